//! `tfbake.lock` on the disk, and runs taking turns at it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::sides::{self, Sides};
use super::{Lock, MergeRules, format, merge};
use crate::support::error::{Problem, problem};
use crate::support::file_lock::{FileLock, Sharing};
use crate::support::progress::Progress;
use crate::support::transaction::Transaction;
use crate::support::{files, limits};

/// The lock mode says whether a run may change the lock.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum LockMode {
    #[default]
    Update,
    Locked,
}

/// A lock file is `tfbake.lock` as a run found it. No other run can change it while this lives.
pub struct LockFile {
    path: PathBuf,
    /// It is `None` where there is no such file.
    pub stored: Option<Lock>,
    /// It tells whether the file has conflict markers, so that `stored` is both sides of it.
    is_merged: bool,
    _turn: FileLock,
}

/// Returns `None` where there is no such file.
pub fn read(path: &Path) -> Result<Option<Lock>> {
    text_of(path)?.map(|text| parse(&text, path)).transpose()
}

/// A link that leads nowhere is a lock that cannot be read, and not a project without one.
fn text_of(path: &Path) -> Result<Option<String>> {
    let text = files::read_text_if_present(path)?;
    ensure!(
        text.is_some() || !path.is_symlink(),
        problem!("{} is a link that leads nowhere", path.display())
            .hint("restore the file that it names, or remove the link")
    );
    Ok(text)
}

/// Reads a lock that the user names, which may be a pipe.
pub fn read_stream(path: &Path) -> Result<Lock> {
    let text = files::read_limited(files::open(path)?, limits::CONFIG_FILE_BYTES)
        .and_then(|bytes| files::text(&bytes))
        .with_context(|| format!("cannot read {} as a lock", path.display()))?;
    ensure!(!text.is_empty(), "{} is empty", path.display());
    parse(&text, path)
}

fn parse(text: &str, path: &Path) -> Result<Lock> {
    if sides::has_conflict(text) {
        return Err(problem!("{} has a merge conflict", path.display())
            .hint("run `tfbake mirror`, which keeps the pins of both sides, and commit the lock")
            .into());
    }
    let hint = "restore it from git; without it, every version is chosen again";
    format::parse(text).map_err(|error| unusable(error, path, hint))
}

fn unusable(error: anyhow::Error, path: &Path, hint: &str) -> anyhow::Error {
    Problem::wrap(error.context(format!("cannot use {}", path.display()))).or_hint(hint).into()
}

impl LockFile {
    /// Waits for a run that may change the file. It is the folder that is locked: the file is
    /// replaced when it is written, and a second file would litter the user's repository.
    pub fn open(
        path: &Path,
        mode: LockMode,
        rules: &MergeRules,
        progress: &Progress,
    ) -> Result<Self> {
        let real_path = files::through_link(path);
        let sharing = match mode {
            LockMode::Update => Sharing::Exclusive,
            LockMode::Locked => Sharing::Shared,
        };
        let turn =
            FileLock::on_folder(files::parent(&real_path), sharing, super::FILE_NAME, progress)?;
        let text = text_of(path)?;
        let is_merged =
            mode == LockMode::Update && text.as_deref().is_some_and(sides::has_conflict);
        let stored = match text {
            Some(text) if is_merged => {
                let merged = Sides::of(path, &text).and_then(|sides| merge::merge(sides, rules));
                let lock = merged.map_err(|error| unusable(error, path, merge::TAKE_ONE_SIDE))?;
                let name = super::FILE_NAME;
                progress.note(&format!("{name} has a merge conflict; taking both sides' pins"));
                Some(lock)
            }
            Some(text) => Some(parse(&text, path)?),
            None => None,
        };
        Ok(Self { path: path.to_owned(), stored, is_merged, _turn: turn })
    }

    /// Tells whether the file changes.
    pub fn write(&self, lock: &Lock, transaction: &mut Transaction) -> Result<bool> {
        files::sweep(files::parent(&self.path));
        if self.stored.as_ref() == Some(lock) && !self.is_merged {
            return Ok(false);
        }
        transaction.write(&self.path, format::render(lock)?.as_bytes())
    }
}
