//! Programs that end when the run does, with all that they have started.

use std::io;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System};

use super::interrupt::Cleanup;

/// This is the time in which a program may tidy up before it is killed.
const GRACE: Duration = Duration::from_secs(1);
const LOOK_AGAIN: Duration = Duration::from_millis(10);

/// Starts a program. The cleanup ends it, and must be dismissed once it has been waited for.
///
/// It stays in this process group, as ssh could not ask for a passphrase from another.
pub fn spawn(command: &mut Command) -> io::Result<(Child, Cleanup)> {
    let ending_of = |child: &Child| {
        let id = Pid::from_u32(child.id());
        move || end_with_descendants(id)
    };
    Cleanup::with(|| command.spawn(), ending_of)
}

/// Returns once they are gone, so that none writes into a folder that is removed next.
fn end_with_descendants(root: Pid) {
    let Ok(mut system) = System::new() else { return };
    let family = stop_with_descendants(root, &mut system);
    send(&system, &family, Signal::Term);
    send(&system, &family, Signal::Continue);
    let start = Instant::now();
    while start.elapsed() < GRACE {
        refresh(&mut system, ProcessesToUpdate::Some(&family));
        let mut left = family.iter().filter_map(|id| system.process(*id));
        if left.all(|process| process.status() == ProcessStatus::Zombie) {
            return;
        }
        std::thread::sleep(LOOK_AGAIN);
    }
    send(&system, &family, Signal::Kill);
}

/// A stopped program starts no other, so the list that this returns is whole.
fn stop_with_descendants(root: Pid, system: &mut System) -> Vec<Pid> {
    let mut family = Vec::new();
    let mut newest = vec![root];
    refresh(system, ProcessesToUpdate::Some(&newest));
    while !newest.is_empty() {
        send(system, &newest, Signal::Stop);
        family.append(&mut newest);
        refresh(system, ProcessesToUpdate::All);
        for (id, process) in system.processes() {
            if !family.contains(id) && process.parent().is_some_and(|it| family.contains(&it)) {
                newest.push(*id);
            }
        }
    }
    family
}

fn refresh(system: &mut System, which: ProcessesToUpdate) {
    let forgets_ended = true;
    let only_the_basics = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(which, forgets_ended, only_the_basics);
}

fn send(system: &System, ids: &[Pid], signal: Signal) {
    for process in ids.iter().filter_map(|id| system.process(*id)) {
        process.kill_with(signal);
    }
}
