//! An archive's entries by name, whether it is a tar file or an OCI layout directory.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use walkdir::WalkDir;

use super::tar_file::TarFile;
use super::volumes::Parts;
use super::{DOCKER_MANIFEST, INDEX, blob_named};
use crate::oci::Digest;
use crate::support::{error, files, limits, parallel};

#[derive(Clone, PartialEq)]
pub enum Entry {
    /// This is a plain file, with the place of its bytes.
    File(Range<u64>),
    Folder,
    /// This is a link in a tar file, with the name that it leads to.
    Link(String),
    Other,
}

/// These are the entries of one archive, with a way to read its plain files.
pub struct Entries {
    path: PathBuf,
    /// It is `None` for a directory.
    tar: Option<TarFile>,
    pub by_name: BTreeMap<String, Entry>,
}

/// Refuses one more entry if there are `count` already and that is the limit.
pub fn require_room(count: usize) -> Result<()> {
    let limit = limits::ARCHIVE_ENTRIES;
    ensure!(count < limit, "it has more entries than the limit of {limit}");
    Ok(())
}

impl Entries {
    pub fn of_tar(path: &Path, parts: Parts) -> Result<Self> {
        let tar = TarFile::open(parts)?;
        let are_unlisted = tar.parts.are_unlisted();
        let entries = Self { path: path.to_owned(), by_name: tar.entries()?, tar: Some(tar) };
        // With no list of the parts' hashes, only the blobs can show which part is damaged.
        if are_unlisted {
            let damaged = entries.misnamed_blobs(&BTreeSet::new())?;
            error::all(damaged.iter().map(|name| {
                Err::<(), _>(entries.blame(&[name], anyhow!("{name} has different bytes")))
            }))?;
        }
        Ok(entries)
    }

    pub fn of_directory(path: &Path) -> Result<Self> {
        let mut by_name = BTreeMap::new();
        for found in WalkDir::new(path).min_depth(1) {
            let found = found?;
            require_room(by_name.len())?;
            let entry = match found.file_type() {
                kind if kind.is_file() => Entry::File(0..found.metadata()?.len()),
                kind if kind.is_dir() => Entry::Folder,
                _ => Entry::Other,
            };
            by_name.insert(files::relative(found.path(), path), entry);
        }
        Ok(Self { path: path.to_owned(), tar: None, by_name })
    }

    pub fn is_directory(&self) -> bool {
        self.tar.is_none()
    }

    fn place(&self, name: &str) -> Option<&Range<u64>> {
        match self.by_name.get(name)? {
            Entry::File(place) => Some(place),
            _ => None,
        }
    }

    pub fn has_file(&self, name: &str) -> bool {
        self.place(name).is_some()
    }

    /// Opens a plain file. A link is never followed.
    pub fn open(&self, name: &str) -> Result<io::Take<Box<dyn Read + '_>>> {
        let Some(place) = self.place(name) else { bail!("{} lacks {name}", self.path.display()) };
        let reader: Box<dyn Read> = match &self.tar {
            Some(tar) => Box::new(tar.parts.reader_at(place.start)),
            None => Box::new(files::open(&self.path.join(name))?),
        };
        Ok(reader.take(place.end - place.start))
    }

    pub fn read_small(&self, name: &str) -> Result<Vec<u8>> {
        files::read_limited(self.open(name)?, limits::MANIFEST_BYTES)
            .with_context(|| format!("cannot read {name}"))
    }

    /// Reads the files under `blobs/`, except those of `skipped`, and names each that does not have
    /// the hash in its name.
    pub fn misnamed_blobs(&self, skipped: &BTreeSet<Digest>) -> Result<Vec<&str>> {
        let files = self.by_name.keys().filter(|name| self.has_file(name));
        let mut blobs = Vec::from_iter(files.filter_map(|name| Some((name, blob_named(name)?))));
        blobs.retain(|(_, digest)| !skipped.contains(digest));
        let misnamed = error::all(parallel::map(&blobs, |(name, digest)| {
            let blob = self.open(name)?;
            let found = parallel::on_a_core(blob.limit(), || files::hash(blob))?;
            Ok((Digest(found) != *digest).then_some(name.as_str()))
        }))?;
        Ok(misnamed.into_iter().flatten().collect())
    }

    /// Names the parts that hold the indexes, which no digest covers.
    pub fn blame_indexes(&self, error: anyhow::Error) -> anyhow::Error {
        self.blame(&[INDEX, DOCKER_MANIFEST], error)
    }

    fn blame(&self, names: &[&str], error: anyhow::Error) -> anyhow::Error {
        let places = names.iter().filter_map(|name| self.place(name).cloned());
        let span = places.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        match (&self.tar, span) {
            (Some(tar), Some(span)) => tar.parts.blame(span, error),
            _ => error,
        }
    }
}
