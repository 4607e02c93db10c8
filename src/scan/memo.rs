//! What the threads of a scan work out once between them.

use std::ffi::{OsStr, OsString};
use std::sync::{Arc, OnceLock, RwLock};

use foldhash::HashMap;

use crate::support::parallel;

/// A memo goes by paths or texts, as raw bytes, which hash far faster than a path's components.
/// Unlike a `OnceMap`, it lets all threads read at once, and copies no key that it knows.
pub struct Memo<V>(RwLock<HashMap<OsString, Arc<OnceLock<V>>>>);

impl<V> Default for Memo<V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<V: Clone> Memo<V> {
    pub fn known(&self, key: impl AsRef<OsStr>) -> Option<V> {
        parallel::read(&self.0).get(key.as_ref())?.get().cloned()
    }

    pub fn get(&self, key: impl AsRef<OsStr>, compute: impl FnOnce() -> V) -> V {
        if let Some(value) = self.known(&key) {
            return value;
        }
        let cell = parallel::write(&self.0).entry(key.as_ref().into()).or_default().clone();
        cell.get_or_init(compute).clone()
    }
}
