//! The packages that the engines would find among the files of a mirror, whoever put them there.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Damage;
use super::tree::{FileInfo, Node, Tree};
use crate::artifact::Artifact;
use crate::provider::{Hashes, Layout, Package, PackageId, Pin, Trust};
use crate::support::error::{Problem, problem};
use crate::support::hash::H1;

pub enum PackageFiles<'a> {
    Zip(&'a Node),
    /// The files are named by their paths in the folder.
    Folder(Vec<(&'a str, &'a Node)>),
}

/// Returns each package with its path and its files. Given both forms, the engines take the folder.
pub fn packages_in(tree: &Tree) -> BTreeMap<PackageId, (&str, PackageFiles<'_>)> {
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
    /// Returns the inventory's record where the bytes agree with it. Otherwise it returns what the
    /// bytes show, with how they differ from the record.
    pub fn identify(
        &self,
        id: &PackageId,
        recorded: Option<&Package>,
    ) -> Result<(Artifact, Option<Damage>), Problem> {
        let (layout, size, hashes) = match self {
            Self::Zip(node) => (Layout::Packed, node.size, hashes_of_zip(node)?),
            Self::Folder(files) => (Layout::Unpacked, 0, hashes_of_folder(id, files)?),
        };
        let Some(hashes) = hashes else {
            let package = recorded.ok_or_else(|| problem!("the inventory no longer lists it"))?;
            return Ok((Artifact::package(package, layout), None));
        };
        if let Some(package) = recorded
            && package.hashes().as_stored(layout).verify(hashes.as_stored(layout)).is_ok()
        {
            return Ok((Artifact::package(package, layout), None));
        }
        let damage = recorded.map(|package| Damage::wrong_bytes(package.hashes(), &hashes));
        let pin = Pin { id: id.clone(), hashes, trust: Trust::FirstUse };
        Ok((Artifact::package(&Package { pin, size, evidence: None }, layout), damage))
    }
}

/// Returns `None` for a zip that was not read.
fn hashes_of_zip(node: &Node) -> Result<Option<Hashes>, Problem> {
    match &node.info {
        FileInfo::Zip(_, Ok(hashes)) => Ok(Some(hashes.clone())),
        FileInfo::Zip(zh, Err(why)) => Err(problem!("{why} (its hash is zh:{zh})")),
        _ => Ok(None),
    }
}

/// Returns `None` unless every file was read.
fn hashes_of_folder(id: &PackageId, files: &[(&str, &Node)]) -> Result<Option<Hashes>, Problem> {
    id.require_program(files.iter().map(|(path, node)| (*path, node.executable)))?;
    let mut hashed = Vec::new();
    for (path, node) in files {
        let FileInfo::Hash(hash) = node.info else { return Ok(None) };
        hashed.push((path, hash));
    }
    Ok(Some(Hashes { zh: None, original: None, h1: H1::of(hashed), h1_unpacked: None }))
}
