//! Holds a mirror against its own inventory, as far as it has been read.

use std::collections::BTreeSet;

use serde::Serialize;

use super::contents::{Contents, FoundPackage};
use super::inventory::Inventory;
use super::{indexes, tree};
use crate::artifact::ArtifactId;
use crate::fetch::provider::signature;
use crate::module::ModulePin;
use crate::provider::{Layout, PackageId, Trust};
use crate::support::error::{Problem, problem};

/// An agreement is what is as the inventory says, and what is not.
#[derive(Default)]
pub struct InventoryCheck {
    pub packages: Vec<Checked>,
    pub modules: Vec<ModulePin>,
    pub problems: Vec<String>,
}

/// A checked package is one that has passed.
#[derive(Serialize)]
pub struct Checked {
    #[serde(flatten)]
    pub id: PackageId,
    #[serde(flatten)]
    pub trust: Trust,
    pub signature: Signature,
}

/// This says how far a package's signature could be checked again.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Signature {
    None,
    Rechecked,
    /// It covers a zip, which an unpacked or repacked package no longer is.
    ZipNotKept,
    NotStored,
}

impl InventoryCheck {
    /// `unread` are the artifacts whose layer has been accounted for already.
    pub fn of(contents: &Contents, unread: &BTreeSet<ArtifactId>) -> Self {
        let mut check = Self::default();
        for (id, why) in &contents.unusable {
            check.problems.push(format!("{id}: {why}"));
        }
        if let Some(inventory) = &contents.inventory {
            check.check_packages(contents, inventory, unread);
            if inventory.layout == Layout::Packed {
                check.check_indexes(contents, inventory);
            }
            check.check_modules(contents, unread);
        }
        check
    }

    fn check_packages(
        &mut self,
        contents: &Contents,
        inventory: &Inventory,
        unread: &BTreeSet<ArtifactId>,
    ) {
        for (id, recorded) in &inventory.packages {
            if contents.unusable.contains_key(id) || unread.contains(&id.artifact_id()) {
                continue;
            }
            match check_package(id, contents, inventory) {
                Ok(signature) => {
                    let trust = recorded.pin.trust.clone();
                    self.packages.push(Checked { id: id.clone(), trust, signature });
                }
                Err(problem) => self.problems.push(format!("{id}: {problem}")),
            }
        }
        for id in contents.packages.keys() {
            if !inventory.packages.contains_key(id) {
                self.problems.push(format!("{id}: it is unlisted: the inventory does not know it"));
            }
        }
    }

    fn check_modules(&mut self, contents: &Contents, unread: &BTreeSet<ArtifactId>) {
        for pin in contents.modules().filter(|pin| !unread.contains(&pin.artifact().id)) {
            match contents.damaged_modules.get(&pin.id) {
                Some(damage) => self.problems.push(format!("module {}: {damage}", pin.id)),
                None => self.modules.push(pin.clone()),
            }
        }
        let listed: BTreeSet<String> = contents.modules().map(ModulePin::path).collect();
        for path in contents.tree.keys() {
            if tree::is_module_file(path) && !listed.contains(path) {
                self.problems
                    .push(format!("{path}: it is unlisted: the inventory does not know it"));
            }
        }
    }

    fn check_indexes(&mut self, contents: &Contents, inventory: &Inventory) {
        let expected = indexes::documents(&inventory.indexed());
        let mut paths: BTreeSet<&String> = expected.keys().collect();
        paths.extend(contents.tree.keys().filter(|path| indexes::is_index(path)));
        for path in paths {
            let Some(node) = contents.tree.get(path) else {
                self.problems.push(format!("{path}: this index is missing"));
                continue;
            };
            let found: serde_json::Value =
                serde_json::from_slice(node.info.metadata().unwrap_or_default())
                    .unwrap_or_default();
            if expected.get(path) != Some(&found) {
                self.problems.push(format!("{path}: this index does not match the inventory"));
            }
        }
    }
}

fn check_package(
    id: &PackageId,
    contents: &Contents,
    inventory: &Inventory,
) -> Result<Signature, Problem> {
    let Some(found) = contents.packages.get(id) else {
        return Err(problem!("it is in the inventory, and missing"));
    };
    if let Some(damage) = contents.damage(id) {
        return Err(Problem::new(damage));
    }
    if found.layout != inventory.layout {
        return Err(problem!("it is {}, in a mirror that is {}", found.layout, inventory.layout));
    }
    if inventory.lost_evidence.contains(id) {
        return Err(problem!("its stored checksums, signature or key are missing or altered"));
    }
    recheck(found)
}

fn recheck(found: &FoundPackage) -> Result<Signature, Problem> {
    let package = &found.package;
    let Trust::Signed { key } = &package.pin.trust else { return Ok(Signature::None) };
    if package.evidence.is_none() {
        return Ok(Signature::NotStored);
    }
    let signer = signature::recheck(package)?.fingerprint;
    if signer != *key {
        return Err(problem!(
            "it is recorded as signed by key {}, and the stored signature is by {}",
            key.0,
            signer.0
        ));
    }
    Ok(if found.layout == Layout::Packed && package.hashes().original.is_none() {
        Signature::Rechecked
    } else {
        Signature::ZipNotKept
    })
}
