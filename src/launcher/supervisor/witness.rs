//! Tells a signal for the launcher alone from one that the program has got too.
//!
//! Ctrl-C and most CI systems signal a whole process group. If the launcher passed that on, the
//! engine would get it twice, and would stop at once without saving its state. A signal does not show
//! whom it was sent to, so a witness stands beside the program and notes what it gets.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use signal_hook::iterator::Signals;

use super::RELAYED;
use crate::launcher::own_binary;

pub const ROLE: &str = "--launcher-witness";
/// A sender may signal one process after the other, and the witness last.
const TIME_FOR_SENDER: Duration = Duration::from_millis(50);
/// An older signal has not reached the launcher, and says nothing about a new one.
const MEMORY: Duration = Duration::from_secs(2);

/// This is the launcher's end of a witness.
pub struct Witness {
    line: UnixStream,
    process: Child,
}

impl Witness {
    /// It gets the program's name and arguments, so that `pkill` finds both or neither.
    pub fn start(program: &Command) -> Result<Self> {
        let (line, other_end) = UnixStream::pair()?;
        let process = Command::new(own_binary())
            .arg0(program.get_program())
            .arg(ROLE)
            .arg(program.get_program())
            .args(program.get_args())
            .stdin(OwnedFd::from(other_end))
            .stdout(Stdio::null())
            .spawn()
            .context("cannot start the process that watches for signals")?;
        let mut witness = Self { line, process };
        // Once it answers, it is ready.
        witness.ask(0).context("the process that watches for signals has ended")?;
        Ok(witness)
    }

    pub fn has_seen(&mut self, signal: i32) -> bool {
        std::thread::sleep(TIME_FOR_SENDER);
        self.ask(signal as u8).unwrap_or(false)
    }

    fn ask(&mut self, signal: u8) -> io::Result<bool> {
        let mut answer = [0];
        self.line.write_all(&[signal])?;
        self.line.read_exact(&mut answer)?;
        Ok(answer == [1])
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.line.shutdown(std::net::Shutdown::Both);
        let _ = self.process.wait();
    }
}

/// It has one thread, so a signal that came before a question is noted before the answer.
pub fn run(arguments: &[OsString]) -> Result<()> {
    if let Some(name) = arguments.first().and_then(|program| Path::new(program).file_name()) {
        let _ = std::fs::write("/proc/self/comm", name.as_encoded_bytes());
    }
    let mut signals = Signals::new(RELAYED)?;
    let mut line = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // With a timeout, a signal ends the read at once.
    line.set_read_timeout(Some(MEMORY))?;
    let mut seen: Vec<(i32, Instant)> = Vec::new();
    loop {
        let mut question = [0];
        let received = line.read(&mut question).map_err(|error| error.kind());
        seen.retain(|(_, time)| time.elapsed() < MEMORY);
        seen.extend(signals.pending().map(|signal| (signal, Instant::now())));
        match received {
            Ok(1) => {
                let position =
                    seen.iter().position(|(signal, _)| *signal == i32::from(question[0]));
                let was_seen = position.map(|position| seen.remove(position)).is_some();
                line.write_all(&[was_seen.into()])?;
            }
            Err(io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => {}
            _ => return Ok(()),
        }
    }
}
