//! Compares a mirror with its own inventory, as far as it has been read.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::contents::Contents;
use super::inventory::Inventory;
use super::{Damage, indexes};
use crate::artifact::{Artifact, ArtifactId, ArtifactKind, ArtifactPin, Provenance};
use crate::fetch::provider::signature;
use crate::provider::{Layout, Trust};
use crate::support::error::{Problem, problem};

const UNLISTED: &str = "it is not listed in the inventory";

/// An inventory check is what is as the inventory says, and what is not.
#[derive(Default)]
pub struct InventoryCheck {
    pub passed: Vec<(ArtifactPin, Signature)>,
    pub problems: Vec<String>,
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
        let ids =
            contents.artifacts.iter().map(Artifact::id).chain(contents.damage.keys().cloned());
        for id in BTreeSet::from_iter(ids) {
            let outcome = match (
                contents.damage.get(&id),
                contents.artifacts.get(&id),
                &contents.inventory,
            ) {
                (Some(Damage::Unusable(why)), ..) => Err(problem!("{why}")),
                _ if unread.contains(&id) => continue,
                (Some(damage), ..) => Err(problem!("{damage}")),
                (None, Some(artifact), Some(inventory)) => {
                    check_record(artifact, inventory).map(|signature| (artifact.pin(), signature))
                }
                (None, ..) => continue,
            };
            match outcome {
                Ok(passed) => check.passed.push(passed),
                Err(problem) => check.problems.push(format!("{}: {problem}", id.label())),
            }
        }
        let Some(inventory) = &contents.inventory else { return check };
        if inventory.layout == Layout::Packed {
            check.check_indexes(contents, inventory);
        }
        let own_files = contents.listed().flat_map(Artifact::own_files);
        let listed: BTreeSet<String> = own_files.map(|file| file.path).collect();
        for path in contents.tree.keys() {
            if ArtifactKind::owning(path).is_some() && !listed.contains(path) {
                check.problems.push(format!("{path}: {UNLISTED}"));
            }
        }
        check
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

/// Checks what the inventory says of an artifact beside its bytes.
fn check_record(artifact: &Artifact, inventory: &Inventory) -> Result<Signature, Problem> {
    if inventory.artifacts.get(&artifact.id()).is_none() {
        return Err(problem!("{UNLISTED}"));
    }
    if let Some(found) = artifact.as_package().filter(|found| found.layout != inventory.layout) {
        return Err(problem!("it is {}, in a mirror that is {}", found.layout, inventory.layout));
    }
    if inventory.lost_evidence.contains(&artifact.id()) {
        return Err(problem!("its stored checksums, signature or key are missing or altered"));
    }
    artifact.provenance().map_or(Ok(Signature::None), recheck)
}

fn recheck(provenance: Provenance) -> Result<Signature, Problem> {
    let Provenance { trust, evidence, published, is_as_published } = provenance;
    let Trust::Signed { key } = trust else { return Ok(Signature::None) };
    if evidence.is_none() {
        return Ok(Signature::NotStored);
    }
    let signer = signature::recheck_evidence(evidence, published)?.fingerprint;
    if signer != *key {
        return Err(problem!(
            "it is recorded as signed by key {}, and the stored signature is by {}",
            key.0,
            signer.0
        ));
    }
    Ok(if is_as_published { Signature::Rechecked } else { Signature::ZipNotKept })
}
