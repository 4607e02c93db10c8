//! Reads every byte of a target, and checks it against all that the target says of itself.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use crate::artifact::ArtifactId;
use crate::error::{Problem, is_verdict, problem};
use crate::mirror::contents::{Contents, Depth, FoundPackage};
use crate::mirror::indexes;
use crate::mirror::tree::Seen;
use crate::oci::{Digest, StoredImage};
use crate::phrase::listing;
use crate::provider::{Layout, PackageId, Trust};
use crate::source::signature;
use crate::transport::layers::LayerReader;
use crate::transport::{Form, Target};

#[derive(Default, Serialize)]
pub struct Report {
    pub digest: Option<Digest>,
    pub packages: Vec<Checked>,
    pub problems: Vec<String>,
    /// What could not be checked, through no fault of the target.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Checked {
    #[serde(flatten)]
    pub id: PackageId,
    #[serde(flatten)]
    pub trust: Trust,
    pub signature: Signature,
}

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
    match &target.form {
        Form::Lock(_) => {
            return Err(problem!("{} holds no packages to verify", target.name)
                .hint("name the mirror or the image")
                .into());
        }
        Form::Folder(_) if expected.is_some() => {
            return Err(problem!("a directory has no digest").hint("verify the image that it was copied from with --digest, and the directory without").into());
        }
        Form::Folder(folder) => {
            report.mirror(&Contents::of_folder(folder, Depth::EveryByte)?, &BTreeSet::new())
        }
        Form::Image(image, delta) => {
            let actual = image.root.digest;
            report.digest = Some(actual);
            report.problems.extend(
                expected
                    .filter(|expected| *expected != actual)
                    .map(|expected| format!("the digest is {actual}, not {expected}")),
            );
            report.notes.extend(delta.iter().map(|delta| {
                format!(
                    "this is a delta on top of {delta}; the layers that it leaves out were not read"
                )
            }));
            if let Err(error) = report.image(image, delta.is_some()) {
                if !is_verdict(&error) {
                    return Err(error);
                }
                report.problems.push(format!("{error:#}"));
            }
        }
    }
    Ok(report)
}

impl Report {
    fn image(&mut self, image: &StoredImage, is_delta: bool) -> Result<()> {
        let mut read = BTreeSet::new();
        for variant in image.variants()? {
            read.extend(variant.manifest.parsed.blobs().map(|blob| blob.digest));
            let mut reader = LayerReader::new(image, &variant);
            reader.failures = Some(BTreeMap::new());
            let view = reader.view(Depth::EveryByte)?;
            let inventory = view.contents.inventory.clone().unwrap_or_default();
            let mut unread = BTreeSet::new();
            for (position, failure) in reader.failures.unwrap_or_default() {
                let (descriptor, diff_id) = &variant.layers[position];
                let mut held: Vec<ArtifactId> =
                    inventory.artifacts().map(|artifact| artifact.id).collect();
                held.retain(|id| inventory.layers.get(id) == Some(diff_id));
                unread.extend(held.clone());
                if !is_delta || image.store.has(descriptor)? {
                    let what = if held.is_empty() {
                        format!("layer {} of {}", position + 1, variant.platform)
                    } else {
                        listing(held)
                    };
                    self.problems.push(format!("{what}: {}", failure.message));
                }
            }
            self.mirror(&view.contents, &unread);
        }
        // Attestations and the like, which no platform's image lists.
        for blob in
            image.bundle()?.blobs.iter().filter(|blob| !read.contains(&blob.descriptor.digest))
        {
            if !is_delta || image.store.has(&blob.descriptor)? {
                blob.write_to(&mut std::io::sink())?;
            }
        }
        Ok(())
    }

    /// `unread` are the packages whose layer has been accounted for already.
    fn mirror(&mut self, contents: &Contents, unread: &BTreeSet<ArtifactId>) {
        let mut problems: Vec<String> =
            contents.unusable.iter().map(|(id, why)| format!("{id}: {why}")).collect();
        let Some(inventory) = &contents.inventory else {
            problems.push(format!("there is no inventory to check against: tfbake did not make this mirror, or .tfbake is lost (found: {})", listing(contents.packages.keys())));
            return self.problems.extend(problems);
        };
        for (id, recorded) in inventory.packages.iter().filter(|(id, _)| {
            !contents.unusable.contains_key(id) && !unread.contains(&id.artifact_id())
        }) {
            match contents.packages.get(id) {
                None => problems.push(format!("{id}: it is in the inventory, and missing")),
                Some(held) if !held.is_recorded => {
                    problems.push(format!(
                        "{id}: it has the wrong bytes: expected {}, got {}",
                        recorded.hashes(),
                        held.package.hashes()
                    ));
                }
                Some(held) if held.layout != inventory.layout => problems.push(format!(
                    "{id}: it is {}, in a mirror that is {}",
                    held.layout, inventory.layout
                )),
                Some(_) if inventory.lost_evidence.contains(id) => problems.push(format!(
                    "{id}: its stored checksums, signature or key are missing or altered"
                )),
                Some(held) => match recheck(held) {
                    Ok(signature) => self.packages.push(Checked {
                        id: id.clone(),
                        trust: recorded.pin.trust.clone(),
                        signature,
                    }),
                    Err(problem) => problems.push(format!("{id}: {problem}")),
                },
            }
        }
        let unlisted = contents.packages.keys().filter(|id| !inventory.packages.contains_key(id));
        problems.extend(
            unlisted.map(|id| format!("{id}: it is unlisted: the inventory does not know it")),
        );

        if inventory.layout == Layout::Packed {
            let expected = indexes::documents(&inventory.indexed());
            for path in expected
                .keys()
                .chain(contents.tree.keys().filter(|path| indexes::is_index(path)))
                .collect::<BTreeSet<_>>()
            {
                let found = contents.tree.get(path).map(|node| {
                    if let Seen::Metadata(bytes) = &node.seen {
                        serde_json::from_slice(bytes).unwrap_or_default()
                    } else {
                        serde_json::Value::Null
                    }
                });
                match (expected.get(path), found) {
                    (_, None) => problems.push(format!("{path}: this index is missing")),
                    (expected, found) if expected != found.as_ref() => {
                        problems.push(format!("{path}: this index does not match the inventory"))
                    }
                    _ => {}
                }
            }
        }
        self.problems.extend(problems);
    }
}

fn recheck(held: &FoundPackage) -> Result<Signature, Problem> {
    let package = &held.package;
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
    Ok(if held.layout == Layout::Packed && package.hashes().original.is_none() {
        Signature::Rechecked
    } else {
        Signature::ZipNotKept
    })
}
