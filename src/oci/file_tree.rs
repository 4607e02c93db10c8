//! An image's files as a container sees them. Every command that looks into an image goes by this.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Access, PathKind, path_kind};
use crate::support::files;
use crate::support::hash::Sha256;

/// A file tree is what an image's layers leave, by absolute path.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FileTree(pub(super) BTreeMap<PathBuf, Entry>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    /// Its access is `None` where the layers have only what is in it.
    Folder(Option<Access>),
    File(File),
    /// This is a symbolic link, with its target as it is written.
    Link(PathBuf),
    Special,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File {
    pub size: u64,
    pub access: Access,
    /// These are the extended attributes, such as capabilities.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, Sha256>,
    /// It is set where the reader of its layer has hashed it.
    pub hash: Option<Sha256>,
    pub origin: FileOrigin,
}

/// The origin of a file is the entry of a layer that has its bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileOrigin {
    /// This is the layer's position, lowest first.
    pub layer: usize,
    /// This is the entry's number there, as a path may repeat.
    pub entry: usize,
    pub path: PathBuf,
}

impl File {
    pub fn is_executable(&self) -> bool {
        files::is_executable(self.access.mode)
    }

    /// Tells whether both have the same bytes, as far as is known.
    pub fn has_bytes_of(&self, other: &Self) -> bool {
        match (self.hash, other.hash) {
            (Some(own), Some(other)) => own == other,
            _ => self.origin == other.origin,
        }
    }
}

impl Entry {
    pub fn access(&self) -> Option<Access> {
        match self {
            Self::Folder(access) => *access,
            Self::File(file) => Some(file.access),
            Self::Link(_) | Self::Special => None,
        }
    }
}

impl FileTree {
    /// Returns what is at this very path, with no link followed.
    pub fn get(&self, path: &Path) -> Option<&Entry> {
        self.0.get(path)
    }

    pub fn kind(&self, path: &Path) -> PathKind {
        match self.get(path) {
            None => PathKind::Absent,
            Some(Entry::Folder(access)) => PathKind::Folder(*access),
            Some(Entry::File(file)) if file.is_executable() => PathKind::Program,
            Some(Entry::File(_) | Entry::Special) => PathKind::File,
            Some(Entry::Link(target)) => PathKind::Link(target.clone()),
        }
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        matches!(self.get(path), Some(Entry::Folder(_)))
    }

    /// Returns the path itself, and all below it.
    pub fn within<'a>(&'a self, top: &Path) -> impl Iterator<Item = (&'a PathBuf, &'a Entry)> {
        self.0.range(top.to_owned()..).take_while(move |(path, _)| path.starts_with(top))
    }

    /// Does what `within` does for each of the paths that is there, after the folders that lead to
    /// it.
    pub fn along<'a>(&'a self, tops: &[PathBuf]) -> impl Iterator<Item = (&'a PathBuf, &'a Entry)> {
        tops.iter().filter(|top| self.get(top).is_some()).flat_map(|top| {
            let above = top.ancestors().skip(1).filter_map(|above| self.0.get_key_value(above));
            above.chain(self.within(top))
        })
    }

    /// Follows every link on the way, as far as the tree goes.
    pub fn real_path(&self, path: &Path) -> PathBuf {
        let Ok(real) = path_kind::real_path(path, &|path| Ok::<_, Infallible>(self.kind(path)));
        real
    }

    /// Returns what opening the path would give.
    pub fn file(&self, path: &Path) -> Option<&File> {
        match self.get(&self.real_path(path))? {
            Entry::File(file) => Some(file),
            _ => None,
        }
    }

    pub fn has_program(&self, path: &Path) -> bool {
        self.file(path).is_some_and(File::is_executable)
    }

    /// Takes away the path and all below it, except for what is to stay.
    pub(super) fn remove(&mut self, top: &Path, stays: impl Fn(&Path) -> bool) {
        let paths = self.within(top).map(|(path, _)| path);
        let hidden: Vec<PathBuf> = paths.filter(|path| !stays(path)).cloned().collect();
        for path in hidden {
            self.0.remove(&path);
        }
    }
}
