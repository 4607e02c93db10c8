//! Reads every byte of a target, and checks it against all that the target says of itself.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use crate::artifact::ArtifactId;
use crate::baked::ModulePin;
use crate::error::{Problem, is_verdict, problem};
use crate::mirror::contents::{Contents, Depth, FoundPackage};
use crate::mirror::inventory::Inventory;
use crate::mirror::{indexes, tree};
use crate::oci::{Descriptor, Digest, StoredImage, Variant};
use crate::phrase::listing;
use crate::provider::{Layout, PackageId, Trust};
use crate::source::signature;
use crate::transport::layers::LayerReader;
use crate::transport::{Delta, Target, TargetKind};

/// The report is all that `verify` has found.
#[derive(Default, Serialize)]
pub struct Report {
    pub digest: Option<Digest>,
    pub packages: Vec<Checked>,
    /// Those that have passed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<ModulePin>,
    pub problems: Vec<String>,
    /// What could not be checked, through no fault of the target.
    pub notes: Vec<String>,
    /// The images that an archive's index lists, and that the archive does not hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<String>,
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

pub fn verify(target: &Target, expected: Option<Digest>) -> Result<Report> {
    let mut report = Report::default();
    match &target.kind {
        TargetKind::Lock(_) => {
            return Err(problem!("{} holds no packages to verify", target.name)
                .hint("name the mirror or the image")
                .into());
        }
        TargetKind::Folder(_) if expected.is_some() => {
            return Err(problem!("a directory has no digest")
                .hint(
                    "verify the image that it was copied from with --digest, and the directory \
                     without",
                )
                .into());
        }
        TargetKind::Folder(folder) => {
            report.check_mirror(&Contents::of_folder(folder, Depth::EveryByte)?, &BTreeSet::new())
        }
        TargetKind::Image(image, delta) => {
            let actual = image.root.digest;
            report.digest = Some(actual);
            if let Some(expected) = expected
                && expected != actual
            {
                report.problems.push(format!("the digest is {actual}, not {expected}"));
            }
            if let Some(delta) = delta {
                report.notes.push(format!(
                    "this is a delta on top of {delta}; the layers that it leaves out were not read"
                ));
            }
            report.left_out = image.what_is_left_out();
            match report.check_image(image, delta.as_ref()) {
                Err(error) if is_verdict(&error) => report.problems.push(format!("{error:#}")),
                outcome => outcome?,
            }
        }
    }
    Ok(report)
}

/// Whether the image should have the blob, which a delta need not.
fn is_due(blob: &Descriptor, image: &StoredImage, delta: Option<&Delta>) -> Result<bool> {
    Ok(delta.is_none() || image.store.has(blob)?)
}

impl Report {
    fn check_image(&mut self, image: &StoredImage, delta: Option<&Delta>) -> Result<()> {
        let mut read = BTreeSet::new();
        for variant in image.variants()? {
            read.extend(variant.manifest.parsed.blobs().map(|blob| blob.digest));
            self.check_variant(image, &variant, delta)?;
        }
        // Attestations and the like, which no platform's image lists.
        for blob in image.bundle()?.blobs {
            if !read.contains(&blob.descriptor.digest) && is_due(&blob.descriptor, image, delta)? {
                blob.write_to(&mut std::io::sink())?;
            }
        }
        Ok(())
    }

    fn check_variant(
        &mut self,
        image: &StoredImage,
        variant: &Variant,
        delta: Option<&Delta>,
    ) -> Result<()> {
        let reading = LayerReader::new(image, variant, Depth::EveryByte)?.read()?;
        let faults = reading.ambiguities.iter().chain(&reading.config_fault);
        self.problems.extend(faults.map(Problem::to_string));
        let contents = reading.view.contents;
        let mut unread = BTreeSet::new();
        for (position, damage) in reading.damaged {
            let (descriptor, diff_id) = &variant.layers[position];
            let artifacts = match &contents.inventory {
                Some(inventory) => inventory.artifacts_in(*diff_id),
                None => Vec::new(),
            };
            if is_due(descriptor, image, delta)? {
                let what = if artifacts.is_empty() {
                    format!("layer {} of {}", position + 1, variant.platform)
                } else {
                    listing(&artifacts)
                };
                self.problems.push(format!("{what}: {damage}"));
            }
            unread.extend(artifacts);
        }
        self.check_mirror(&contents, &unread);
        Ok(())
    }

    /// `unread` are the artifacts whose layer has been accounted for already.
    fn check_mirror(&mut self, contents: &Contents, unread: &BTreeSet<ArtifactId>) {
        for (id, why) in &contents.unusable {
            self.problems.push(format!("{id}: {why}"));
        }
        let Some(inventory) = &contents.inventory else {
            self.problems.push(format!(
                "there is no inventory to check against: tfbake did not make this mirror, or \
                 .tfbake is lost (found: {})",
                listing(contents.packages.keys())
            ));
            return;
        };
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
        if inventory.layout == Layout::Packed {
            self.check_indexes(contents, inventory);
        }
        self.check_modules(contents, unread);
    }

    fn check_modules(&mut self, contents: &Contents, unread: &BTreeSet<ArtifactId>) {
        for pin in contents.modules().filter(|pin| !unread.contains(&pin.artifact().id)) {
            match contents.damaged_modules.get(&pin.id) {
                Some(damage) => self.problems.push(format!("module {}: {damage}", pin.id)),
                // Each platform's image has it.
                None if self.modules.contains(pin) => {}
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
                serde_json::from_slice(node.seen.metadata().unwrap_or_default())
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
