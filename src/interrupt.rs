//! What must be undone when the run ends early, whether by an error or by Ctrl-C.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::parallel::lock;

type Undo = Box<dyn FnOnce() + Send>;

static PENDING: Mutex<BTreeMap<u64, Undo>> = Mutex::new(BTreeMap::new());

/// Runs its action when dropped, or when the process is interrupted.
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
        undo.into_iter().for_each(|undo| undo());
    }
}

/// Undoes everything, newest first, and exits. The lock is held to the end, so that other threads
/// stop at their next temporary file and do not report the ones that vanished.
pub fn exit(status: i32) -> ! {
    let mut pending = lock(&PENDING);
    while let Some((_, undo)) = pending.pop_last() {
        undo();
    }
    std::process::exit(status)
}
