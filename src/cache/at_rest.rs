//! A file at rest is trusted while its size, times and inode are unchanged; bytes on the move are
//! always hashed.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Cache;
use crate::support::files::{self, Stamp};
use crate::support::hash::{Hashing, Sha256};

/// A verified file is one whose hash is known, and is checked again whenever it is copied.
#[derive(Clone)]
pub struct VerifiedFile {
    pub path: PathBuf,
    pub hash: Sha256,
    pub size: u64,
    /// It tells whether this run has read it, or only its stamp.
    was_read: bool,
    cache: Cache,
}

/// This error says that a verified file has changed since it was hashed.
#[derive(Debug, thiserror::Error)]
#[error("{} no longer has the bytes that were verified; run again, and tfbake will replace it", .0.display())]
pub struct Damaged(PathBuf);

impl VerifiedFile {
    /// Fails at the end, with `Damaged`, if the bytes were not the right ones.
    pub fn write_to(&self, out: &mut dyn Write) -> Result<()> {
        let mut file = Hashing::new(files::open(&self.path)?);
        files::copy(&mut file, out)?;
        if file.hash() == self.hash { Ok(()) } else { Err(self.distrust().into()) }
    }

    /// Reads the file unless this run already has.
    pub fn confirm(&self) -> Result<()> {
        if self.was_read { Ok(()) } else { self.write_to(&mut io::sink()) }
    }

    /// Makes the next look at this file read it.
    pub fn distrust(&self) -> Damaged {
        let _ = fs::remove_file(self.cache.fact_path(&stamp_key(&self.path)));
        Damaged(self.path.clone())
    }
}

pub fn hash_file(path: &Path) -> Result<Sha256> {
    files::hash(files::open(path)?).with_context(|| format!("cannot read {}", path.display()))
}

fn stamp_key(path: &Path) -> String {
    format!("stamp {}", path.display())
}

impl Cache {
    /// Returns the file's hash, read only if the file has been touched since it was last hashed.
    pub fn identify(&self, path: &Path) -> Result<VerifiedFile> {
        let found =
            fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        let (hash, was_read) = match self.recall::<(Stamp, Sha256)>(&stamp_key(path)) {
            Some((stamp, hash)) if stamp == Stamp::from(&found) => (hash, false),
            _ => {
                let hash = hash_file(path)?;
                self.remember(&stamp_key(path), &(Stamp::from(&found), hash))?;
                (hash, true)
            }
        };
        Ok(VerifiedFile {
            path: path.to_owned(),
            hash,
            size: found.len(),
            was_read,
            cache: self.clone(),
        })
    }

    pub fn verified(&self, path: &Path, hash: Sha256) -> Option<VerifiedFile> {
        self.identify(path).ok().filter(|file| file.hash == hash)
    }

    /// Reads a file that is about to be renamed, so that no stamp is kept for it.
    pub fn identify_staged(&self, path: &Path) -> Result<VerifiedFile> {
        Ok(self.just_read(path, hash_file(path)?, fs::metadata(path)?.len()))
    }

    /// Notes the hash of a file that was hashed as it was written.
    pub fn vouch_for(&self, path: &Path, hash: Sha256) -> Result<VerifiedFile> {
        let found = fs::metadata(path)?;
        self.remember(&stamp_key(path), &(Stamp::from(&found), hash))?;
        Ok(self.just_read(path, hash, found.len()))
    }

    /// Describes a file that the caller has hashed, and keeps no stamp for it.
    pub fn just_read(&self, path: &Path, hash: Sha256, size: u64) -> VerifiedFile {
        VerifiedFile { path: path.to_owned(), hash, size, was_read: true, cache: self.clone() }
    }
}
