//! What a mirror really holds, whoever made it, and whether it lies in a folder or in layers.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use anyhow::Result;

use super::inventory::{self, Inventory};
use super::tree::{self, FileInfo, FileLocation, Node, Tree};
use crate::artifact::{Artifact, ArtifactId};
use crate::module::{ModuleId, ModulePin};
use crate::oci::DiffId;
use crate::provider::{Hashes, Layout, Package, PackageId, Pin, Trust};
use crate::support::error::{Problem, problem};
use crate::support::hash::H1;

/// The depth says how much of a mirror is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Takes the inventory's word for the packages that it lists.
    Inventory,
    /// As `Inventory`, and reads those of tfbake's layers that the inventory does not speak for.
    OwnLayers,
    EveryByte,
}

/// A found package is one that the engines would find in the mirror, and could use.
#[derive(Clone)]
pub struct FoundPackage {
    /// The inventory's record where the bytes agree with it, and otherwise what the bytes show.
    pub package: Package,
    pub layout: Layout,
    pub is_recorded: bool,
}

/// The contents of a mirror are its files, and the packages that they make up.
#[derive(Default)]
pub struct Contents {
    pub inventory: Option<Inventory>,
    pub packages: BTreeMap<PackageId, FoundPackage>,
    /// Those that `init` would choose and then fail on, with why.
    pub unusable: BTreeMap<PackageId, String>,
    /// Those that the inventory lists, and whose files are missing or altered, with how.
    pub damaged_modules: BTreeMap<ModuleId, String>,
    pub tree: Tree,
    /// Where each artifact lies, which in another's mirror may be spelt in other letter case.
    paths: BTreeMap<ArtifactId, String>,
}

/// This is where an artifact lies in one mirror.
pub enum ArtifactPlace {
    File(String),
    /// With a slash at its end.
    Folder(String),
}

impl ArtifactPlace {
    /// The path inside the artifact, if the file belongs to it. It is empty for a lone file.
    pub fn inner_path<'p>(&self, path: &'p str) -> Option<&'p str> {
        match self {
            Self::File(own) => (own == path).then_some(""),
            Self::Folder(folder) => path.strip_prefix(folder),
        }
    }
}

/// The files that make up one package.
enum PackageFiles<'a> {
    Zip(&'a Node),
    /// By their paths in the folder.
    Folder(Vec<(&'a str, &'a Node)>),
}

impl FoundPackage {
    pub fn artifact(&self) -> Artifact {
        self.package.artifact(self.layout)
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
        let mut contents = Self { inventory: inventory_in(&tree)?, ..Self::default() };
        for (id, (path, files)) in packages_in(&tree) {
            contents.paths.insert(id.artifact_id(), path.to_owned());
            match files.identify(&id, contents.recorded(&id)) {
                Ok(found) => {
                    contents.packages.insert(id, found);
                }
                Err(why) => {
                    contents.unusable.insert(id, why.message);
                }
            }
        }
        let damage = |pin: &ModulePin| Some((pin.id.clone(), module_damage(pin, &tree)?));
        let damaged_modules = contents.modules().filter_map(damage).collect();
        Ok(Self { tree, damaged_modules, ..contents })
    }

    fn recorded(&self, id: &PackageId) -> Option<&Package> {
        self.inventory.as_ref()?.packages.get(id)
    }

    /// All that the inventory lists, which is what the launcher offers.
    pub fn modules(&self) -> impl Iterator<Item = &ModulePin> {
        self.inventory.iter().flat_map(|inventory| inventory.modules.iter())
    }

    pub fn artifacts(&self) -> impl Iterator<Item = Artifact> {
        let modules = self.modules().filter(|pin| !self.damaged_modules.contains_key(&pin.id));
        self.packages.values().map(FoundPackage::artifact).chain(modules.map(ModulePin::artifact))
    }

    pub fn place_of(&self, artifact: &Artifact) -> ArtifactPlace {
        let path = self.paths.get(&artifact.id).unwrap_or(&artifact.path);
        if artifact.is_folder() {
            ArtifactPlace::Folder(format!("{path}/"))
        } else {
            ArtifactPlace::File(path.clone())
        }
    }

    /// The artifact's files in the tree, each with its path in the mirror and its inner path.
    pub fn files_of(&self, artifact: &Artifact) -> Vec<(&str, &str, &Node)> {
        let place = self.place_of(artifact);
        let (ArtifactPlace::File(start) | ArtifactPlace::Folder(start)) = &place;
        let from_start = self.tree.range(start.clone()..);
        from_start
            .map_while(|(path, node)| Some((path.as_str(), place.inner_path(path)?, node)))
            .collect()
    }

    /// The artifacts that cannot be used, and those that are not as the inventory lists them.
    pub fn flaws(&self) -> Vec<Problem> {
        let mut flaws: Vec<Problem> =
            self.unusable.iter().map(|(id, why)| problem!("{id} is unusable: {why}")).collect();
        for (id, damage) in &self.damaged_modules {
            flaws.push(problem!("the module {id} is unusable: {damage}"));
        }
        let Some(inventory) = &self.inventory else { return flaws };
        for id in inventory.packages.keys() {
            let is_as_listed = self.packages.get(id).is_some_and(|found| found.is_recorded);
            if !is_as_listed && !self.unusable.contains_key(id) {
                flaws.push(problem!("{id} is in the inventory, but is missing or has other bytes"));
            }
        }
        flaws
    }

    /// What is wrong with the bytes in the place of a package that the inventory lists.
    pub fn damage(&self, id: &PackageId) -> Option<String> {
        let recorded = self.recorded(id)?;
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
}

fn module_damage(pin: &ModulePin, tree: &Tree) -> Option<String> {
    let wrong = |expected: &dyn Display, found: &dyn Display| {
        Some(format!("it has the wrong bytes: expected {expected}, got {found}"))
    };
    match tree.get(&pin.path()) {
        None => Some("it is in the inventory, and missing".to_owned()),
        Some(Node { info: FileInfo::Hash(hash), .. }) if *hash != pin.sha256 => {
            wrong(&pin.sha256, hash)
        }
        Some(Node { size, .. }) if *size != pin.size => wrong(&pin.size, size),
        Some(_) => None,
    }
}

/// Whether the file belongs to an artifact for which the inventory's word will not do.
fn must_be_read(path: &str, node: &Node, trusted: &Inventory) -> bool {
    // Modules are small.
    if tree::is_module_file(path) {
        return true;
    }
    let Some((id, inner)) = PackageId::from_path(path) else { return false };
    let Some(package) = trusted.packages.get(&id) else { return true };
    match package.artifact(trusted.layout).size {
        Some(size) => inner.is_some() || size != node.size,
        None => inner.is_none(),
    }
}

/// Each package with its path and its files. Given both forms, the engines take the folder.
fn packages_in(tree: &Tree) -> BTreeMap<PackageId, (&str, PackageFiles<'_>)> {
    let mut packages = BTreeMap::new();
    for (path, node) in tree {
        let Some((id, inner)) = PackageId::from_path(path) else { continue };
        let Some(inner) = inner else {
            packages.entry(id).or_insert((path.as_str(), PackageFiles::Zip(node)));
            continue;
        };
        if let Some((_, PackageFiles::Folder(files))) = packages.get_mut(&id) {
            files.push((inner, node));
        } else {
            let folder = &path[..path.len() - inner.len() - 1];
            packages.insert(id, (folder, PackageFiles::Folder(vec![(inner, node)])));
        }
    }
    packages
}

impl PackageFiles<'_> {
    /// Holds the files against the inventory's record, if there is one.
    fn identify(
        &self,
        id: &PackageId,
        recorded: Option<&Package>,
    ) -> Result<FoundPackage, Problem> {
        let (layout, size, hashes) = match self {
            Self::Zip(node) => (Layout::Packed, node.size, hashes_of_zip(node)?),
            Self::Folder(files) => (Layout::Unpacked, 0, hashes_of_folder(id, files)?),
        };
        let as_recorded = |package: &Package| FoundPackage {
            package: package.clone(),
            layout,
            is_recorded: true,
        };
        let Some(hashes) = hashes else {
            return recorded
                .map(as_recorded)
                .ok_or_else(|| problem!("the inventory no longer lists it"));
        };
        if let Some(package) = recorded
            && package.artifact(layout).content.verify(hashes.as_stored(layout)).is_ok()
        {
            return Ok(as_recorded(package));
        }
        let pin = Pin { id: id.clone(), hashes, trust: Trust::FirstUse };
        Ok(FoundPackage {
            package: Package { pin, size, evidence: None },
            layout,
            is_recorded: false,
        })
    }
}

/// Gives `None` for a zip that was not read.
fn hashes_of_zip(node: &Node) -> Result<Option<Hashes>, Problem> {
    match &node.info {
        FileInfo::Zip(_, Ok(hashes)) => Ok(Some(hashes.clone())),
        FileInfo::Zip(zh, Err(why)) => Err(problem!("{why} (its hash is zh:{zh})")),
        _ => Ok(None),
    }
}

/// Gives `None` unless every file was read.
fn hashes_of_folder(id: &PackageId, files: &[(&str, &Node)]) -> Result<Option<Hashes>, Problem> {
    id.require_program(files.iter().map(|(path, node)| (*path, node.executable)))?;
    let mut hashed = Vec::new();
    for (path, node) in files {
        let FileInfo::Hash(hash) = node.info else { return Ok(None) };
        hashed.push((path, hash));
    }
    Ok(Some(Hashes { zh: None, original: None, h1: H1::of(hashed), h1_unpacked: None }))
}

pub fn inventory_in(tree: &Tree) -> Result<Option<Inventory>> {
    let read = |path: &str| Some(tree.get(path)?.info.metadata()?.to_vec());
    read(inventory::FILE).map(|json| Inventory::parse(&json, read)).transpose()
}

/// Stands for the files that an image's inventory lists, so that their layers need not be read.
pub fn listed_files(inventory: &Inventory, position_of: impl Fn(&DiffId) -> Option<usize>) -> Tree {
    let mut tree = Tree::new();
    for (id, package) in &inventory.packages {
        let artifact = package.artifact(inventory.layout);
        let Some(position) = inventory.layers.get(&artifact.id).and_then(&position_of) else {
            continue;
        };
        let path = if artifact.is_folder() {
            format!("{}/terraform-provider-{}", artifact.path, id.address.name)
        } else {
            artifact.path
        };
        let size = artifact.size.unwrap_or(0);
        tree.insert(
            path,
            Node {
                size,
                executable: true,
                location: FileLocation::UnreadLayer(position),
                info: FileInfo::Nothing,
            },
        );
    }
    for artifact in inventory.modules.iter().map(ModulePin::artifact) {
        if let Some(position) = inventory.layers.get(&artifact.id).and_then(&position_of) {
            let size = artifact.size.unwrap_or(0);
            let node = Node {
                size,
                executable: false,
                location: FileLocation::UnreadLayer(position),
                info: FileInfo::Nothing,
            };
            tree.insert(artifact.path, node);
        }
    }
    tree
}
