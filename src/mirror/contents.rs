//! What a mirror really holds, whoever made it, and whether it lies in a folder or in layers.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::indexes;
use super::inventory::{self, Inventory};
use crate::artifact::{H1, Hashing, Sha256};
use crate::cache::hash_file;
use crate::provider::{Hashes, Layout, Package, PackageId, Pin, Trust};
use crate::scratch::ScratchFile;
use crate::zips::Zip;
use crate::{files, limits, parallel};

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Takes the inventory's word for the packages that it lists.
    Inventory,
    EveryByte,
}

/// By path in the mirror.
pub type Tree = BTreeMap<String, Node>;

#[derive(Clone)]
pub struct Node {
    pub size: u64,
    pub executable: bool,
    /// In an image, the position of the layer that has the file.
    pub layer: Option<usize>,
    pub seen: Seen,
}

/// What was learnt by reading a file.
#[derive(Clone)]
pub enum Seen {
    Nothing,
    Metadata(Vec<u8>),
    Hash(Sha256),
    Zip(Sha256, Result<Hashes, String>),
}

impl Seen {
    pub fn in_stream(path: &str, mut reader: impl Read) -> Result<Self> {
        match PackageId::from_path(path) {
            Some((id, None)) => {
                // A zip is read from its end, so it must lie on disk.
                let mut copy = Hashing::new(ScratchFile::create()?);
                files::copy(&mut reader.take(limits::DOWNLOAD_BYTES + 1), &mut copy)?;
                Ok(Self::zip(&id, &copy.inner.path, copy.hash()))
            }
            Some(_) => {
                let mut hashing = Hashing::new(io::sink());
                files::copy(&mut reader, &mut hashing)?;
                Ok(Self::Hash(hashing.hash()))
            }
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
        let examine = || {
            let mut zip = Zip::package(file)?;
            require_program(
                id,
                zip.files().iter().map(|entry| (entry.path.as_str(), entry.executable)),
            )
            .map_err(anyhow::Error::msg)?;
            zip.hashes(zh)
        };
        Self::Zip(zh, examine().map_err(|error| format!("{error:#}")))
    }
}

/// `files` is in name order, each with whether it is executable.
fn require_program<'a>(
    id: &PackageId,
    mut files: impl Iterator<Item = (&'a str, bool)>,
) -> Result<(), String> {
    match files.find(|(path, _)| id.is_program_name(path)) {
        Some((_, executable)) if executable || id.platform.os == "windows" => Ok(()),
        Some((path, _)) => Err(format!("its program {path} is not executable")),
        None => Err(format!("it has no program terraform-provider-{} at its top", id.address.name)),
    }
}

fn is_metadata(path: &str) -> bool {
    path == inventory::FILE || path.starts_with(inventory::EVIDENCE) || indexes::is_index(path)
}

/// Lists a folder as the engines walk it: a package may be a link, a folder above it may not.
pub fn list_folder(folder: &Path) -> Result<Tree> {
    let is_walked = |entry: &walkdir::DirEntry| {
        let is_early_link = (1..5).contains(&entry.depth())
            && entry.path_is_symlink()
            && entry.file_type().is_dir();
        !is_early_link && !files::is_staging(entry.file_name())
    };
    let mut tree = Tree::new();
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
                layer: None,
                seen: Seen::Nothing,
            };
            tree.insert(files::relative(entry.path(), folder), node);
        }
    }
    Ok(tree)
}

#[derive(Clone)]
pub struct Held {
    /// The inventory's record where the bytes agree with it, and otherwise what the bytes show.
    pub package: Package,
    pub layout: Layout,
    pub is_recorded: bool,
    /// Of the zip, or of the folder.
    pub path: String,
}

#[derive(Default)]
pub struct Contents {
    pub inventory: Option<Inventory>,
    pub packages: BTreeMap<PackageId, Held>,
    /// Those that `init` would choose and then fail on, with why.
    pub unusable: BTreeMap<PackageId, String>,
    pub tree: Tree,
}

impl Contents {
    pub fn of_folder(folder: &Path, depth: Depth) -> Result<Self> {
        let mut tree = list_folder(folder)?;
        let read_where = |tree: &mut Tree, is_wanted: &dyn Fn(&str, &Node) -> bool| -> Result<()> {
            let paths: Vec<(String, u64)> = tree
                .iter()
                .filter(|(path, node)| is_wanted(path, node))
                .map(|(path, node)| (path.clone(), node.size))
                .collect();
            let seen = parallel::map(&paths, |(path, size)| {
                parallel::on_a_core(*size, || Seen::in_file(path, &folder.join(path)))
            });
            for ((path, _), seen) in paths.into_iter().zip(seen) {
                let seen = seen?;
                tree.entry(path).and_modify(|node| node.seen = seen);
            }
            Ok(())
        };
        require_small_metadata(
            tree.iter().filter(|(path, _)| is_metadata(path)).map(|(_, node)| node.size).sum(),
        )?;
        read_where(&mut tree, &|path, _| is_metadata(path))?;
        let inventory =
            inventory_in(&tree)?.filter(|_| depth == Depth::Inventory).unwrap_or_default();
        let is_vouched_for = |(id, inner): (PackageId, Option<&str>), node: &Node| {
            let as_recorded = |package: &Package| {
                if inventory.layout == Layout::Packed {
                    inner.is_none() && package.size == node.size
                } else {
                    inner.is_some()
                }
            };
            inventory.packages.get(&id).is_some_and(as_recorded)
        };
        read_where(&mut tree, &|path, node| {
            PackageId::from_path(path).is_some_and(|found| !is_vouched_for(found, node))
        })?;
        Self::of_tree(tree)
    }

    /// What is wrong with the bytes in the place of a package that the inventory lists.
    pub fn damage(&self, id: &PackageId) -> Option<String> {
        let recorded = self.inventory.as_ref()?.packages.get(id)?;
        match self.packages.get(id) {
            Some(found) if found.is_recorded => None,
            Some(found) => Some(format!(
                "it has the wrong bytes: expected {}, got {}",
                recorded.hashes(),
                found.package.hashes()
            )),
            None => self.unusable.get(id).cloned(),
        }
    }

    pub fn of_tree(tree: Tree) -> Result<Self> {
        let mut contents = Self { inventory: inventory_in(&tree)?, ..Self::default() };
        let mut found = BTreeMap::<PackageId, Vec<(&str, Option<&str>, &Node)>>::new();
        for (path, node) in &tree {
            if let Some((id, inner)) = PackageId::from_path(path) {
                found.entry(id).or_default().push((path, inner, node));
            }
        }
        for (id, mut nodes) in found {
            // Given both forms, the engines take the folder.
            let layout = if nodes.iter().any(|(_, inner, _)| inner.is_some()) {
                Layout::Unpacked
            } else {
                Layout::Packed
            };
            nodes.retain(|(_, inner, _)| inner.is_some() == (layout == Layout::Unpacked));
            let (path, inner, first) = nodes[0];
            let path = path[..path.len() - inner.map_or(0, |inner| inner.len() + 1)].to_owned();
            let recorded =
                contents.inventory.as_ref().and_then(|inventory| inventory.packages.get(&id));
            match examine(&id, &nodes, recorded) {
                Ok(hashes) => {
                    let agrees = |package: &&Package| {
                        package.artifact(layout).content.verify(hashes.as_stored(layout)).is_ok()
                    };
                    let recorded = recorded.filter(agrees).cloned();
                    let size = if layout == Layout::Packed { first.size } else { 0 };
                    let as_found = || Package {
                        pin: Pin { id: id.clone(), hashes, trust: Trust::FirstUse },
                        size,
                        evidence: None,
                    };
                    let held = Held {
                        is_recorded: recorded.is_some(),
                        package: recorded.unwrap_or_else(as_found),
                        layout,
                        path,
                    };
                    contents.packages.insert(id, held);
                }
                Err(why) => _ = contents.unusable.insert(id, why),
            }
        }
        Ok(Self { tree, ..contents })
    }
}

fn examine(
    id: &PackageId,
    nodes: &[(&str, Option<&str>, &Node)],
    recorded: Option<&Package>,
) -> Result<Hashes, String> {
    let as_recorded = || {
        recorded
            .map(|package| package.hashes().clone())
            .ok_or_else(|| "the inventory no longer lists it".to_owned())
    };
    match nodes[0] {
        (_, None, Node { seen: Seen::Zip(zh, hashes), .. }) => {
            hashes.clone().map_err(|why| format!("{why} (its hash is zh:{zh})"))
        }
        (_, None, _) => as_recorded(),
        _ => {
            require_program(
                id,
                nodes.iter().filter_map(|(_, inner, node)| Some(((*inner)?, node.executable))),
            )?;
            let hashed = nodes.iter().map(|(_, inner, node)| {
                if let Seen::Hash(hash) = node.seen { Some(((*inner)?, hash)) } else { None }
            });
            let files: Option<Vec<_>> = hashed.collect();
            files.map_or_else(as_recorded, |files| {
                Ok(Hashes { zh: None, original: None, h1: H1::of(files), h1_unpacked: None })
            })
        }
    }
}

pub fn require_small_metadata(bytes: u64) -> Result<()> {
    anyhow::ensure!(
        bytes <= limits::MIRROR_METADATA_BYTES,
        "the mirror's indexes and evidence: {}",
        files::too_large(limits::MIRROR_METADATA_BYTES)
    );
    Ok(())
}

pub fn inventory_in(tree: &Tree) -> Result<Option<Inventory>> {
    Inventory::load(|path| {
        if let Seen::Metadata(bytes) = &tree.get(path)?.seen { Some(bytes.clone()) } else { None }
    })
}
