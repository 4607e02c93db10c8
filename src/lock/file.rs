//! `tfbake.lock` on the disk, and runs taking turns at it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Lock;
use crate::error::Problem;
use crate::file_lock::{FileLock, Sharing};
use crate::files;
use crate::progress::Progress;
use crate::transaction::Transaction;

/// The lock mode says whether a run may change the lock.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum LockMode {
    #[default]
    Update,
    /// By `--locked`.
    Locked,
}

/// A lock file is `tfbake.lock` as a run found it. No other run can change it while this lives.
pub struct LockFile {
    path: PathBuf,
    /// `None` where there is no such file.
    pub stored: Option<Lock>,
    _turn: FileLock,
}

/// Gives `None` where there is no such file.
pub fn read(path: &Path) -> Result<Option<Lock>> {
    let Some(text) = files::read_text_if_present(path)? else { return Ok(None) };
    let lock = Lock::parse(&text).with_context(|| format!("cannot use {}", path.display()));
    let hint = "restore it from git, and finish any merge in it; without it, every version is \
                chosen again";
    Ok(Some(lock.map_err(|error| Problem::wrap(error).or_hint(hint))?))
}

impl LockFile {
    /// Waits for a run that may change the file. It is the folder that is locked: the file is
    /// replaced when it is written, and a second file would litter the user's repository.
    pub fn open(path: &Path, mode: LockMode, progress: &Progress) -> Result<Self> {
        let real_path = files::through_link(path);
        let sharing = match mode {
            LockMode::Update => Sharing::Exclusive,
            LockMode::Locked => Sharing::Shared,
        };
        let turn =
            FileLock::on_folder(files::parent(&real_path), sharing, super::FILE_NAME, progress)?;
        Ok(Self { path: path.to_owned(), stored: read(path)?, _turn: turn })
    }

    /// Tells whether the file changes.
    pub fn write(&self, lock: &Lock, transaction: &mut Transaction) -> Result<bool> {
        files::sweep(files::parent(&self.path));
        if self.stored.as_ref() == Some(lock) {
            return Ok(false);
        }
        transaction.write(&self.path, lock.render()?.as_bytes())
    }
}
