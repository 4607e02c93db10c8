//! What must be undone when the run ends early, whether by an error or by a signal.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, RwLock};

use super::parallel::{self, lock};

type Undo = Box<dyn FnOnce() + Send>;

static PENDING: Mutex<BTreeMap<u64, Undo>> = Mutex::new(BTreeMap::new());

static DEFERRED: Mutex<()> = Mutex::new(());

/// A thread reads this while it makes or undoes something, and the process does not end meanwhile.
static UNDER_WAY: RwLock<()> = RwLock::new(());

/// A cleanup runs its action when it is dropped, or when the process is interrupted.
pub struct Cleanup(u64);

impl Cleanup {
    pub fn new(undo: impl FnOnce() + Send + 'static) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        lock(&PENDING).insert(id, Box::new(undo));
        Self(id)
    }

    /// Makes something together with its cleanup, so that no signal comes between the two.
    pub fn with<T, U: FnOnce() + Send + 'static>(
        make: impl FnOnce() -> io::Result<T>,
        undo_of: impl FnOnce(&T) -> U,
    ) -> io::Result<(T, Self)> {
        let _signals_wait = parallel::read(&UNDER_WAY);
        let made = make()?;
        let cleanup = Self::new(undo_of(&made));
        Ok((made, cleanup))
    }

    /// Drops the action, as there is nothing left to undo.
    pub fn dismiss(self) {
        lock(&PENDING).remove(&self.0);
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        let _signals_wait = parallel::read(&UNDER_WAY);
        let undo = lock(&PENDING).remove(&self.0);
        if let Some(undo) = undo {
            undo();
        }
    }
}

/// An interruption waits for as long as the guard lives. It is for short work that must end whole.
pub fn defer() -> MutexGuard<'static, ()> {
    lock(&DEFERRED)
}

/// Undoes everything, newest first, and exits. The locks are held to the end, so that other threads
/// stop at their next temporary file and do not report the ones that vanished.
pub fn exit(status: i32) -> ! {
    let _nothing_deferred = defer();
    let _nothing_under_way = parallel::write(&UNDER_WAY);
    let mut pending = lock(&PENDING);
    while let Some((_, undo)) = pending.pop_last() {
        undo();
    }
    std::process::exit(status)
}

/// Tells whether the run is meant to outlive its terminal, as under `nohup`.
pub fn ignores_hangup() -> bool {
    const HANGUP_BIT: u64 = 1;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    match status.lines().find_map(|line| line.strip_prefix("SigIgn:")) {
        Some(mask) => u64::from_str_radix(mask.trim(), 16).is_ok_and(|it| it & HANGUP_BIT != 0),
        // Only Linux has that file. `nohup` also takes the terminal away from a program.
        None => !io::stderr().is_terminal(),
    }
}
