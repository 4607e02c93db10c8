//! What one layer does to the files below it.
//!
//! <https://github.com/opencontainers/image-spec/blob/main/layer.md#applying-changesets>

mod unpacking;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fmt;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use self::unpacking::Unpacking;
use super::layer::{self, OPAQUE_WHITEOUT};
use super::{Descriptor, DiffId, EntryKind, FileTree, Store, TarEntry};
use crate::support::error::problem;
use crate::support::hash::Sha256;
use crate::support::{files, limits};

const WHITEOUT: &[u8] = b".wh.";

/// A changeset is a layer's entries in order, each with its hash if it was asked for.
pub struct Changeset(Vec<(TarEntry, Option<Sha256>)>);

/// An ambiguity is an entry whose effect depends on the program that unpacks it.
#[derive(Debug)]
pub struct Ambiguity {
    pub layer: usize,
    /// These are the entry's own, and then any other that some program would change for it.
    pub paths: Vec<PathBuf>,
    why: &'static str,
}

impl fmt::Display for Ambiguity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "layer {} has {:?} {}", self.layer + 1, self.paths[0], self.why)
    }
}

/// Returns the name that a whiteout hides.
fn hidden_by(name: &OsStr) -> Option<&OsStr> {
    name.as_bytes().strip_prefix(WHITEOUT).map(OsStr::from_bytes)
}

/// Returns the path that an entry changes, with all below it unless the entry is a folder.
fn subject_of(entry: &TarEntry) -> PathBuf {
    let path = entry.path();
    match path.file_name() {
        Some(name) if name == OPAQUE_WHITEOUT => files::parent(&path).to_owned(),
        Some(name) => files::resolve(files::parent(&path), hidden_by(name).unwrap_or(name)),
        None => path,
    }
}

pub fn is_whiteout(entry: &TarEntry) -> bool {
    entry.path().file_name().and_then(hidden_by).is_some()
}

fn is_folder(entry: &TarEntry) -> bool {
    entry.kind == EntryKind::Folder && !is_whiteout(entry)
}

impl Changeset {
    /// `look` gets each regular file with its number and its path, and gives its hash if it has
    /// one.
    pub fn read(
        store: &dyn Store,
        (descriptor, diff_id): &(Descriptor, DiffId),
        mut look: impl FnMut(usize, &Path, &mut dyn Read) -> Result<Option<Sha256>>,
    ) -> Result<Self> {
        let mut entries = Vec::new();
        let (mut names, mut previous) = (0, PathBuf::new());
        let found = layer::read(store, descriptor, &mut |number, entry, content| {
            names += name_bytes(entry, &previous);
            let limit = limits::LAYER_NAME_BYTES;
            ensure!(names <= limit, "the list of its files: {}", files::too_large(limit));
            previous = entry.path();
            let is_file = entry.kind == EntryKind::File && !is_whiteout(entry);
            let hash = if is_file { look(number, &entry.path(), content)? } else { None };
            entries.push((entry.clone(), hash));
            Ok(())
        })?;
        let digest = descriptor.digest;
        ensure!(
            found == *diff_id,
            problem!("the layer {digest} unpacks to {found}, and the config lists {diff_id}")
                .verdict()
        );
        Ok(Self(entries))
    }

    /// Tells whether any entry may change what is at or below `top`.
    pub fn touches(&self, top: &Path) -> bool {
        self.0.iter().any(|(entry, _)| {
            let subject = subject_of(entry);
            subject.starts_with(top) || (top.starts_with(&subject) && !is_folder(entry))
        })
    }

    /// Returns the first path that it changes outside `top`, apart from the folders that lead
    /// there.
    pub fn first_beyond(&self, top: &Path) -> Option<PathBuf> {
        let is_beyond = |entry: &&TarEntry| {
            let subject = subject_of(entry);
            let leads_there = is_folder(entry) && top.starts_with(&subject);
            !leads_there && !subject.starts_with(top)
        };
        self.0.iter().map(|(entry, _)| entry).find(is_beyond).map(subject_of)
    }

    /// Tells whether it names each folder before it writes there, or `known` has that folder.
    /// Otherwise the folder may be a link of a lower layer, and lead anywhere.
    pub fn stands_on(&self, known: &FileTree) -> bool {
        let mut named = HashSet::from([PathBuf::from("/")]);
        self.0.iter().all(|(entry, _)| {
            let path = entry.path();
            let is_placed = path
                .parent()
                .is_none_or(|folder| named.contains(folder) || known.is_folder(folder));
            if entry.kind == EntryKind::Folder {
                named.insert(path);
            }
            is_placed
        })
    }

    /// Returns what its whiteouts hide.
    pub fn hidden_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().map(|(entry, _)| entry).filter(|entry| is_whiteout(entry)).map(subject_of)
    }

    /// `layer` is its position in the image.
    pub fn apply(&self, layer: usize, tree: &mut FileTree) -> Vec<Ambiguity> {
        let mut unpacking = Unpacking::new(tree, layer);
        for (number, (entry, hash)) in self.0.iter().enumerate() {
            unpacking.take(number, entry, *hash);
        }
        unpacking.ambiguities
    }
}

/// Returns what a tree must hold for the entry: its names, and those of the folders that are new
/// since the entry before it.
fn name_bytes(entry: &TarEntry, previous: &Path) -> u64 {
    let path = entry.path();
    let new = path.ancestors().take_while(|above| !previous.starts_with(above));
    let attributes = entry.attributes.keys().map(|name| name.len() + size_of::<Sha256>());
    let paths = new.chain([entry.link.as_path()]).map(|path| path.as_os_str().len());
    paths.chain(attributes).sum::<usize>() as u64
}

#[cfg(test)]
mod tests;
