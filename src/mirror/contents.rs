//! What a mirror really holds, whoever made it, and whether it is in a folder or in layers.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::Damage;
use super::found_packages::packages_in;
use super::inventory::{self, Inventory};
use super::tree::{self, FileInfo, FileLocation, Node, Tree};
use crate::artifact::{Artifact, ArtifactId, ArtifactKind, Artifacts};
use crate::oci::DiffId;
use crate::provider::PackageId;

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Takes the inventory's word for the packages that it lists.
    Inventory,
    /// Does what `Inventory` does, and reads those of tfbake's layers that the inventory does not
    /// speak for.
    OwnLayers,
    EveryByte,
}

/// The contents of a mirror are its files, and the artifacts that they make up.
#[derive(Default)]
pub struct Contents {
    pub inventory: Option<Inventory>,
    /// These are the ones that `init` would find and could use. A package with other bytes than the
    /// inventory lists is among them, as what it really is.
    pub artifacts: Artifacts,
    pub damage: BTreeMap<ArtifactId, Damage>,
    pub tree: Tree,
    /// In a mirror that another program made, a package's path may be in another letter case.
    paths: BTreeMap<ArtifactId, String>,
}

pub enum ArtifactPlace {
    File(String),
    /// It ends in a slash.
    Folder(String),
}

impl ArtifactPlace {
    /// Returns the path inside the artifact, if the file belongs to it. It is empty for a lone
    /// file.
    pub fn inner_path<'p>(&self, path: &'p str) -> Option<&'p str> {
        match self {
            Self::File(own) => (own == path).then_some(""),
            Self::Folder(folder) => path.strip_prefix(folder),
        }
    }
}

impl Contents {
    pub fn of_folder(folder: &Path, depth: Depth) -> Result<Self> {
        let (mut tree, folders) = tree::walk(folder)?;
        let metadata = tree.iter().filter(|(path, _)| tree::is_metadata(path));
        tree::require_small_metadata(metadata.map(|(_, node)| node.size).sum())?;
        tree::read_files(folder, &mut tree, |path, _| tree::is_metadata(path))?;

        // The walk leaves out what is no readable file, so the inventory is read by its name.
        let listed = inventory::read_file(folder)?.map(|json| Inventory::parse(&json, |_| None));
        let trusted = match (depth, listed.transpose()?) {
            (Depth::Inventory | Depth::OwnLayers, Some(inventory)) => inventory,
            _ => Inventory::default(),
        };
        tree::read_files(folder, &mut tree, |path, node| must_be_read(path, node, &trusted))?;
        tree::mark_empty_packages(&mut tree, folders);
        Self::of_tree(tree)
    }

    pub fn of_tree(tree: Tree) -> Result<Self> {
        let mut contents = Self::default();
        let inventory = inventory_in(&tree)?;
        for (id, (path, files)) in packages_in(&tree) {
            let recorded = inventory.as_ref().and_then(|inventory| inventory.package(&id));
            let damage = match files.identify(&id, recorded) {
                Ok((artifact, damage)) => {
                    contents.artifacts.insert(artifact);
                    damage
                }
                Err(why) => Some(Damage::Unusable(why.message)),
            };
            let id = ArtifactId::Package(id);
            contents.damage.extend(damage.map(|damage| (id.clone(), damage)));
            contents.paths.insert(id, path.to_owned());
        }
        for artifact in inventory.iter().flat_map(|inventory| inventory.artifacts.iter()) {
            let id = artifact.id();
            if contents.paths.contains_key(&id) {
                continue;
            }
            if let Some(damage) = Damage::of_files(artifact, &tree) {
                contents.damage.insert(id, damage);
            } else {
                contents.artifacts.insert(artifact.clone());
            }
        }
        Ok(Self { inventory, tree, ..contents })
    }

    /// Returns all that the inventory lists, whole or not.
    pub fn listed(&self) -> impl Iterator<Item = &Artifact> {
        self.inventory.iter().flat_map(|inventory| inventory.artifacts.iter())
    }

    pub fn is_listed(&self, id: &ArtifactId) -> bool {
        self.inventory.as_ref().is_some_and(|inventory| inventory.artifacts.get(id).is_some())
    }

    /// Tells whether the inventory lists the artifact, and its bytes agree.
    pub fn is_as_listed(&self, id: &ArtifactId) -> bool {
        self.is_listed(id) && !self.damage.contains_key(id)
    }

    /// Returns what is wrong with the bytes in the place of an artifact that the inventory lists.
    pub fn alteration(&self, id: &ArtifactId) -> Option<&Damage> {
        self.damage.get(id).filter(|damage| **damage != Damage::Missing && self.is_listed(id))
    }

    pub fn place_of(&self, artifact: &Artifact) -> ArtifactPlace {
        let path = self.paths.get(&artifact.id()).cloned().unwrap_or_else(|| artifact.path());
        if artifact.is_folder() {
            ArtifactPlace::Folder(format!("{path}/"))
        } else {
            ArtifactPlace::File(path)
        }
    }

    /// Returns the artifact's files in the tree, each with its path in the mirror and its inner
    /// path.
    pub fn files_of(&self, artifact: &Artifact) -> Vec<(&str, &str, &Node)> {
        let place = self.place_of(artifact);
        let (ArtifactPlace::File(start) | ArtifactPlace::Folder(start)) = &place;
        let from_start = self.tree.range(start.clone()..);
        from_start
            .map_while(|(path, node)| Some((path.as_str(), place.inner_path(path)?, node)))
            .collect()
    }
}

/// Tells whether the file belongs to an artifact for which the inventory's word will not do.
fn must_be_read(path: &str, node: &Node, trusted: &Inventory) -> bool {
    match ArtifactKind::owning(path) {
        // Modules are small.
        Some(ArtifactKind::Module) => return true,
        // Only the inventory knows a tool, and a size that differs shows without a reading.
        Some(ArtifactKind::Tool) => return trusted.artifacts.tools().next().is_none(),
        _ => {}
    }
    let Some((id, inner)) = PackageId::from_path(path) else { return false };
    let Some(artifact) = trusted.artifacts.get(&ArtifactId::Package(id)) else { return true };
    match artifact.size() {
        Some(size) => inner.is_some() || size != node.size,
        None => inner.is_none(),
    }
}

pub fn inventory_in(tree: &Tree) -> Result<Option<Inventory>> {
    let read = |path: &str| Some(tree.get(path)?.info.metadata()?.to_vec());
    read(inventory::FILE).map(|json| Inventory::parse(&json, read)).transpose()
}

/// Stands for the files that an image's inventory lists, so that their layers need not be read.
pub fn listed_files(inventory: &Inventory, position_of: impl Fn(&DiffId) -> Option<usize>) -> Tree {
    let mut tree = Tree::new();
    for artifact in inventory.artifacts.iter() {
        let Some(position) = inventory.layers.get(&artifact.id()).and_then(&position_of) else {
            continue;
        };
        let mut add = |path, size, executable| {
            let location = FileLocation::UnreadLayer(position);
            tree.insert(path, Node { size, executable, location, info: FileInfo::Nothing });
        };
        if let Some(stored) = artifact.as_package() {
            let mut path = artifact.path();
            if artifact.is_folder() {
                path += &format!("/terraform-provider-{}", stored.package.id().address.name);
            }
            add(path, artifact.size().unwrap_or(0), artifact.is_folder());
        }
        for file in artifact.own_files() {
            add(file.path, file.size, file.is_program);
        }
    }
    tree
}
