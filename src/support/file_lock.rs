//! Runs taking turns, by the system's advisory locks, which end with the process.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};

use super::files;
use super::progress::Progress;

/// A file lock keeps other runs out of something for as long as it lives.
pub struct FileLock {
    _file: File,
}

/// Sharing says whether other runs may hold the same lock.
#[derive(Clone, Copy)]
pub enum Sharing {
    Exclusive,
    Shared,
}

impl FileLock {
    /// Creates the file if it must. `what` names what it guards, for a run that has to wait.
    pub fn on_file(path: &Path, sharing: Sharing, what: &str, progress: &Progress) -> Result<Self> {
        files::create_folder(files::parent(path))?;
        let file = File::options().read(true).append(true).create(true).open(path);
        file.and_then(|file| Self::take(file, sharing, what, progress))
            .with_context(|| format!("cannot lock {}", path.display()))
    }

    /// Writes nothing, and so works in a read-only folder too.
    pub fn on_folder(
        path: &Path,
        sharing: Sharing,
        what: &str,
        progress: &Progress,
    ) -> Result<Self> {
        File::open(path)
            .and_then(|folder| Self::take(folder, sharing, what, progress))
            .with_context(|| format!("cannot lock {}", path.display()))
    }

    fn take(file: File, sharing: Sharing, what: &str, progress: &Progress) -> io::Result<Self> {
        let attempt = match sharing {
            Sharing::Exclusive => file.try_lock(),
            Sharing::Shared => file.try_lock_shared(),
        };
        if attempt.is_err() {
            progress.note(&format!("Waiting for another tfbake run that is using {what}"));
            match sharing {
                Sharing::Exclusive => file.lock()?,
                Sharing::Shared => file.lock_shared()?,
            }
        }
        Ok(Self { _file: file })
    }
}
