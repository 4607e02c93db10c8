//! The files of a mirror, and what reading each of them shows.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::{indexes, inventory};
use crate::artifact::ArtifactKind;
use crate::cache::hash_file;
use crate::oci::file_tree::FileOrigin;
use crate::provider::{Hashes, PackageId};
use crate::support::error::Problem;
use crate::support::hash::{Hashing, Sha256};
use crate::support::scratch::ScratchFile;
use crate::support::zips::Zip;
use crate::support::{files, limits, parallel};

/// This is the depth of `HOST/NAMESPACE/TYPE/VERSION/PLATFORM`.
pub const PACKAGE_DEPTH: usize = 5;

/// A tree is the files of a mirror, by their paths in it.
pub type Tree = BTreeMap<String, Node>;

#[derive(Clone)]
pub struct Node {
    pub size: u64,
    pub executable: bool,
    pub location: FileLocation,
    pub info: FileInfo,
}

#[derive(Clone)]
pub enum FileLocation {
    Folder,
    Layer(FileOrigin),
    /// By the inventory's word, the layer at this position has the whole artifact.
    UnreadLayer(usize),
}

impl Node {
    /// The engines take even an empty folder for a package, which this stands for in a tree.
    pub const EMPTY_FOLDER: Self = Self {
        size: 0,
        executable: false,
        location: FileLocation::Folder,
        info: FileInfo::Nothing,
    };

    pub fn origin(&self) -> Option<&FileOrigin> {
        if let FileLocation::Layer(origin) = &self.location { Some(origin) } else { None }
    }

    pub fn layer(&self) -> Option<usize> {
        match self.location {
            FileLocation::Folder => None,
            FileLocation::Layer(FileOrigin { layer, .. }) | FileLocation::UnreadLayer(layer) => {
                Some(layer)
            }
        }
    }
}

#[derive(Clone)]
pub enum FileInfo {
    Nothing,
    Metadata(Vec<u8>),
    Hash(Sha256),
    /// It comes with the package's hashes, or with why `init` could not use it.
    Zip(Sha256, Result<Hashes, Problem>),
}

impl FileInfo {
    pub fn in_stream(path: &str, reader: impl Read) -> Result<Self> {
        match PackageId::from_path(path) {
            Some((id, None)) => {
                // A zip is read from its end, so it must be on disk.
                let mut copy = Hashing::new(ScratchFile::create()?);
                files::copy(&mut reader.take(limits::DOWNLOAD_BYTES + 1), &mut copy)?;
                Ok(Self::zip(&id, &copy.inner.path, copy.hash()))
            }
            Some(_) => Ok(Self::Hash(files::hash(reader)?)),
            None if ArtifactKind::owning(path).is_some() => Ok(Self::Hash(files::hash(reader)?)),
            None if is_metadata(path) => Ok(Self::Metadata(
                files::read_limited(reader, limits::METADATA_BYTES)
                    .with_context(|| format!("cannot read {path}"))?,
            )),
            None => Ok(Self::Nothing),
        }
    }

    fn in_file(path: &str, file: &Path) -> Result<Self> {
        match PackageId::from_path(path) {
            Some((id, None)) => Ok(Self::zip(&id, file, hash_file(file)?)),
            _ => Self::in_stream(path, files::open(file)?),
        }
    }

    fn zip(id: &PackageId, file: &Path, zh: Sha256) -> Self {
        let hashes = || {
            let files = Zip::package(file)?.files();
            id.require_program(files.iter().map(|entry| (entry.path.as_str(), entry.executable)))?;
            Hashes::of_zip(file, zh)
        };
        Self::Zip(zh, hashes().map_err(Problem::wrap))
    }

    pub fn file_hash(&self) -> Option<Sha256> {
        match self {
            Self::Nothing => None,
            Self::Metadata(bytes) => Some(Sha256::of(bytes)),
            Self::Hash(hash) | Self::Zip(hash, _) => Some(*hash),
        }
    }

    pub fn metadata(&self) -> Option<&[u8]> {
        match self {
            Self::Metadata(bytes) => Some(bytes),
            _ => None,
        }
    }
}

/// Gives a node to each of these folders that is a package's, and has no file.
pub fn mark_empty_packages(tree: &mut Tree, folders: impl IntoIterator<Item = String>) {
    for folder in folders {
        let start = format!("{folder}/");
        let is_package = matches!(PackageId::from_path(&start), Some((_, Some(""))));
        let next = tree.range(start.clone()..).next();
        if is_package && !next.is_some_and(|(path, _)| path.starts_with(&start)) {
            tree.insert(start, Node::EMPTY_FOLDER);
        }
    }
}

/// Tells whether `FileInfo` learns anything of a file at this path.
pub fn is_worth_reading(path: &str) -> bool {
    PackageId::from_path(path).is_some()
        || ArtifactKind::owning(path).is_some()
        || is_metadata(path)
}

pub fn is_metadata(path: &str) -> bool {
    path == inventory::FILE || path.starts_with(inventory::EVIDENCE) || indexes::is_index(path)
}

pub fn require_small_metadata(bytes: u64) -> Result<()> {
    ensure!(
        bytes <= limits::MIRROR_METADATA_BYTES,
        "the mirror's indexes and evidence: {}",
        files::too_large(limits::MIRROR_METADATA_BYTES)
    );
    Ok(())
}

pub fn list_folder(folder: &Path) -> Result<Tree> {
    Ok(walk(folder)?.0)
}

/// Returns the files and the folders, as the engines walk them: a package may be a link, and a
/// folder above it may not.
pub fn walk(folder: &Path) -> Result<(Tree, Vec<String>)> {
    let is_walked = |entry: &walkdir::DirEntry| {
        let is_early_link = (1..PACKAGE_DEPTH).contains(&entry.depth())
            && entry.path_is_symlink()
            && entry.file_type().is_dir();
        !is_early_link && !files::is_staging(entry.file_name())
    };
    let mut tree = Tree::new();
    let mut folders = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_walked) {
        let entry = match entry {
            Err(error)
                if error.depth() > 0
                    && error
                        .io_error()
                        .is_none_or(|error| error.kind() == io::ErrorKind::NotFound) =>
            {
                continue;
            }
            entry => {
                entry.with_context(|| format!("cannot read the mirror {}", folder.display()))?
            }
        };
        if entry.file_type().is_file() {
            let found = entry.metadata()?;
            let node = Node {
                size: found.len(),
                executable: files::is_executable(found.mode()),
                location: FileLocation::Folder,
                info: FileInfo::Nothing,
            };
            tree.insert(files::relative(entry.path(), folder), node);
        } else if entry.file_type().is_dir() {
            folders.push(files::relative(entry.path(), folder));
        }
    }
    Ok((tree, folders))
}

/// Reads the wanted files of a folder's tree, on all cores.
pub fn read_files(
    folder: &Path,
    tree: &mut Tree,
    is_wanted: impl Fn(&str, &Node) -> bool,
) -> Result<()> {
    let wanted: Vec<(&String, &mut Node)> =
        tree.iter_mut().filter(|(path, node)| is_wanted(path, node)).collect();
    let info = parallel::map(&wanted, |(path, node)| {
        parallel::on_a_core(node.size, || FileInfo::in_file(path, &folder.join(path)))
    });
    for ((_, node), info) in wanted.into_iter().zip(info) {
        node.info = info?;
    }
    Ok(())
}
