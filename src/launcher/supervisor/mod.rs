//! Runs the real program as the launcher's child, with the signals and the exit status that it would
//! have without the launcher.
//!
//! As the parent, the launcher outlives the program and waits for every process that it starts. So
//! the program finds no child that it did not start, and no process is left for PID 1 to reap.

mod janitor;
mod witness;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};
use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};
use signal_hook::consts::signal::*;
use signal_hook::iterator::Signals;

pub use self::janitor::Janitor;
use self::witness::Witness;

/// These are the signals that one process sends to another, except those of job control.
const RELAYED: [i32; 9] =
    [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGWINCH];
/// A shell adds this to the number of the signal that has ended a program.
const ENDED_BY_SIGNAL: u8 = 128;

/// Returns `None` unless the first argument names a role. An emulator may not keep `argv[0]`.
pub fn run_role(arguments: &[OsString]) -> Option<Result<ExitCode>> {
    let (role, rest) = arguments.split_first()?;
    let outcome = match role.to_str()? {
        janitor::ROLE => janitor::run(rest),
        witness::ROLE => witness::run(rest),
        _ => return None,
    };
    Some(outcome.map(|()| ExitCode::SUCCESS))
}

/// Returns once the program has ended. It stays in the launcher's process group, and so keeps the
/// terminal.
pub fn supervise(mut program: Command, janitor: &mut Janitor) -> Result<ExitStatus> {
    // While this signal is ignored, a child leaves no exit status.
    let mut signals = Signals::new([SIGCHLD])?;
    let mut witness = Witness::start(&program)?;
    let child = program.spawn();
    let child = child.with_context(|| format!("cannot run {}", program.get_program().display()))?;
    let child = Pid::from_child(&child);
    janitor.watch(Some(child));
    // This comes last, so that the program inherits what the launcher was told to ignore.
    RELAYED.into_iter().try_for_each(|signal| signals.add_signal(signal))?;

    let relay = signals.handle();
    let status = std::thread::scope(|scope| {
        scope.spawn(|| {
            for signal in signals.forever().filter(|signal| *signal != SIGCHLD) {
                if !witness.has_seen(signal)
                    && let Some(signal) = Signal::from_named_raw(signal)
                {
                    let _ = process::kill_process(child, signal);
                }
            }
        });
        let status = wait_for(child);
        relay.close();
        status
    });
    janitor.watch(None);
    status
}

/// As PID 1, the launcher also gets the container's orphans, and reaps them.
fn wait_for(child: Pid) -> Result<ExitStatus> {
    loop {
        let ended = retry_on_intr(|| process::wait(WaitOptions::empty()))?;
        if let Some((_, status)) = ended.filter(|(id, _)| *id == child) {
            return Ok(ExitStatus::from_raw(status.as_raw()));
        }
    }
}

/// Ends the launcher by the signal that has ended the program, or returns the program's status.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or_default() as u8);
    };
    // PID 1 cannot end by a signal of its own.
    if !process::getpid().is_init() {
        // The launcher's core dump would replace the program's.
        let _ = process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    ExitCode::from(ENDED_BY_SIGNAL + signal as u8)
}
