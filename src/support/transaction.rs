//! Changes to several files that happen together or not at all. All bytes are written beforehand,
//! out of sight, so that the change itself is a series of renames.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files::{self, Staging};
use super::interrupt;

/// A transaction is a list of renames. A signal waits for them, and a failure undoes them.
#[derive(Default)]
pub struct Transaction {
    renames: Vec<Rename>,
    /// These are removed, with all that was replaced, when the transaction is dropped.
    stagings: Vec<Staging>,
}

/// A rename is one step of a transaction, into a staging folder or out of one.
pub struct Rename {
    from: PathBuf,
    to: PathBuf,
    /// This is a copy of the file that the rename replaces.
    backup: Option<PathBuf>,
    /// This is what to say if it fails.
    failure: String,
}

impl Rename {
    /// Shows a staged file or folder at a path where nothing is.
    pub fn publishing(staged: PathBuf, path: &Path) -> Self {
        let failure = format!("cannot write {}", path.display());
        Self { from: staged, to: path.to_owned(), backup: None, failure }
    }

    /// Takes a file or folder away at once, so that it is never seen half removed.
    pub fn removing(path: &Path, staging: &Staging) -> Self {
        let failure = format!("cannot remove {}", path.display());
        Self { from: path.to_owned(), to: staging.fresh_path(), backup: None, failure }
    }

    /// Stages a small file. One that it replaces is never absent, not even for a moment.
    pub fn writing(path: &Path, bytes: &[u8], staging: &Staging) -> Result<Self> {
        let staged = staging.stage(path, |file| Ok(file.write_all(bytes)?))?;
        let mut rename = Self::publishing(staged, path);
        if path.is_file() {
            let backup = staging.fresh_path();
            fs::copy(path, &backup).context(rename.failure.clone())?;
            rename.backup = Some(backup);
        }
        Ok(rename)
    }

    /// Notes the folders that it has to create, outermost first.
    fn apply(&self, new_folders: &mut Vec<PathBuf>) -> Result<()> {
        let parent = files::parent(&self.to);
        let missing: Vec<&Path> = parent.ancestors().take_while(|above| !above.exists()).collect();
        new_folders.extend(missing.into_iter().rev().map(Path::to_owned));
        files::create_folder(parent)?;
        fs::rename(&self.from, &self.to).context(self.failure.clone())
    }

    /// The failure that led here is the one to report, so another is skipped.
    fn undo(&self) {
        let _ = match &self.backup {
            Some(backup) => fs::rename(backup, &self.to),
            None => fs::rename(&self.to, &self.from),
        };
    }
}

impl Transaction {
    pub fn push(&mut self, rename: Rename) {
        self.renames.push(rename);
    }

    /// Adds a file that lies anywhere, through a symbolic link if it is one. Tells whether it changes.
    pub fn write(&mut self, path: &Path, bytes: &[u8]) -> Result<bool> {
        let path = files::through_link(path);
        if files::holds(&path, bytes) {
            return Ok(false);
        }
        let staging = Staging::new(files::parent(&path))?;
        self.push(Rename::writing(&path, bytes, &staging)?);
        self.stagings.push(staging);
        Ok(true)
    }

    pub fn append(&mut self, later: Self) {
        self.renames.extend(later.renames);
        self.stagings.extend(later.stagings);
    }

    pub fn commit(self) -> Result<()> {
        let _signals_wait = interrupt::defer();
        let mut new_folders = Vec::new();
        for (index, rename) in self.renames.iter().enumerate() {
            if let Err(error) = rename.apply(&mut new_folders) {
                for done in self.renames[..index].iter().rev() {
                    done.undo();
                }
                for folder in new_folders.iter().rev() {
                    let _ = fs::remove_dir(folder);
                }
                return Err(error);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_undoes_every_earlier_step() {
        let scratch = tempfile::tempdir().unwrap();
        let path = |name: &str| scratch.path().join(name);
        fs::write(path("replaced"), "old").unwrap();
        fs::write(path("removed"), "old").unwrap();
        let staging = Staging::new(scratch.path()).unwrap();

        let mut transaction = Transaction::default();
        transaction.write(&path("replaced"), b"new").unwrap();
        transaction.push(Rename::removing(&path("removed"), &staging));
        transaction.push(Rename::writing(&path("a/b/added"), b"new", &staging).unwrap());
        transaction.push(Rename::writing(&path("replaced/below"), b"new", &staging).unwrap());
        assert!(transaction.commit().is_err());

        drop(staging);
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 2);
        assert_eq!(fs::read(path("replaced")).unwrap(), b"old");
        assert_eq!(fs::read(path("removed")).unwrap(), b"old");
    }
}
