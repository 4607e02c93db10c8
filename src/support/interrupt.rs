//! What must be undone when the run ends early, whether by an error or by Ctrl-C.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::parallel::lock;

type Undo = Box<dyn FnOnce() + Send>;

static PENDING: Mutex<BTreeMap<u64, Undo>> = Mutex::new(BTreeMap::new());

static DEFERRED: Mutex<()> = Mutex::new(());

/// A cleanup runs its action when it is dropped, or when the process is interrupted.
pub struct Cleanup(u64);

impl Cleanup {
    pub fn new(undo: impl FnOnce() + Send + 'static) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        lock(&PENDING).insert(id, Box::new(undo));
        Self(id)
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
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

/// Undoes everything, newest first, and exits. The lock is held to the end, so that other threads
/// stop at their next temporary file and do not report the ones that vanished.
pub fn exit(status: i32) -> ! {
    let _nothing_under_way = defer();
    let mut pending = lock(&PENDING);
    while let Some((_, undo)) = pending.pop_last() {
        undo();
    }
    std::process::exit(status)
}
