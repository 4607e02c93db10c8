//! An artifact's files on their way into a staging folder, hashed as they go by.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::support::content_hash::ContentHash;
use crate::support::files;
use crate::support::hash::{H1, Hashing, Sha256};
use crate::support::zips::Zip;

/// This is the inner path of an artifact that is one file.
pub const LONE_FILE: &str = "";

/// An artifact copy takes one file, or the files of one folder. Its bytes go when it is dropped.
pub struct ArtifactCopy {
    /// It is `None` where only the hashes are wanted.
    staged: Option<PathBuf>,
    /// It has the hash of each file so far, by its path inside the artifact.
    pub hashes: BTreeMap<String, Sha256>,
}

impl ArtifactCopy {
    pub fn new(staged: Option<PathBuf>) -> Self {
        Self { staged, hashes: BTreeMap::new() }
    }

    pub fn add(
        &mut self,
        inner: &str,
        executable: bool,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        ensure!(
            inner == LONE_FILE || files::is_contained(inner),
            "{inner:?} is not a usable file name"
        );
        let out: Box<dyn Write> = match self.path_of(inner) {
            Some(path) => {
                let file = files::create(&path)?;
                files::set_mode(&path, executable)?;
                Box::new(file)
            }
            None => Box::new(io::sink()),
        };
        let mut out = Hashing::new(out);
        write(&mut out)?;
        self.hashes.insert(inner.to_owned(), out.hash());
        Ok(())
    }

    pub fn add_files_of(&mut self, zip: &Path) -> Result<()> {
        let mut zip = Zip::package(zip)?;
        for entry in zip.files() {
            self.add(&entry.path, entry.executable, |out| zip.read(&entry, out))?;
        }
        Ok(())
    }

    pub fn path_of(&self, inner: &str) -> Option<PathBuf> {
        Some(files::resolve(self.staged.as_ref()?, inner))
    }

    pub fn content(&self) -> ContentHash {
        match self.hashes.get(LONE_FILE) {
            Some(hash) => ContentHash::File(*hash),
            None => ContentHash::Folder(H1::of(self.hashes.clone())),
        }
    }

    /// Returns where the bytes lie, once the disk has them.
    pub fn keep(mut self) -> Result<Option<PathBuf>> {
        for path in self.hashes.keys().filter_map(|inner| self.path_of(inner)) {
            files::open(&path)?.sync_data()?;
        }
        Ok(self.staged.take())
    }
}

impl Drop for ArtifactCopy {
    fn drop(&mut self) {
        if let Some(path) = &self.staged {
            let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        }
    }
}
