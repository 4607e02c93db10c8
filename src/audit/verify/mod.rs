//! Reads every byte of a target, and checks it against all that the target says of itself.

mod origin;
mod setup;

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

pub use self::origin::{note_on_names, require_for_copy};
use super::approval::{Approval, Approver};
use crate::artifact::{Artifact, ArtifactId, ArtifactList, Provenance};
use crate::image::Delta;
use crate::image::read::LayerReader;
use crate::inspect::{Target, TargetKind};
use crate::mirror::contents::{Contents, Depth};
use crate::mirror::inventory::Inventory;
use crate::mirror::inventory_check::{InventoryCheck, Signature};
use crate::oci::{Digest, PlatformImage, StoredImage};
use crate::provider::{PackageId, Pin, Trust};
use crate::support::error::{is_verdict, problem};
use crate::support::phrase::{count, listing};

/// The expectations are what a target must meet, beyond agreeing with itself.
pub struct Expectations {
    pub digest: Option<Digest>,
    pub approval: Option<Approval>,
    /// That each package is signed by its publisher.
    pub signatures: bool,
}

#[derive(Default, Serialize)]
pub struct VerifyReport {
    pub digest: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<Approver>,
    /// It tells whether it has failed `--digest` or `--signature`.
    #[serde(skip)]
    pub is_unapproved: bool,
    /// It tells whether the problems have kept it from being opened.
    #[serde(skip)]
    pub is_unread: bool,
    #[serde(flatten)]
    pub passed: ArtifactList<CheckedPackage>,
    pub problems: Vec<String>,
    /// This is what could not be checked, or is worth knowing and is no fault.
    pub notes: Vec<String>,
    /// These are the images that an archive's index lists, and that the archive does not hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<String>,
    /// For a delta, this is the image that has the layers that were not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub builds_on: Option<Digest>,
}

#[derive(Serialize)]
pub struct CheckedPackage {
    #[serde(flatten)]
    pub id: PackageId,
    #[serde(flatten)]
    pub trust: Trust,
    pub signature: Signature,
}

pub fn verify(target: &Target, expected: &Expectations) -> Result<VerifyReport> {
    let mut report = check_every_byte(target, expected, expected.approval.is_some())?;
    if let Some(image) = target.image() {
        report.check_loading(image, expected);
    }
    Ok(report)
}

/// `needs_whole_index` makes it a problem that an archive lacks an image of its index.
fn check_every_byte(
    target: &Target,
    expected: &Expectations,
    needs_whole_index: bool,
) -> Result<VerifyReport> {
    let mut report = VerifyReport::default();
    match &target.kind {
        TargetKind::Lock(_) => {
            return Err(problem!("{} contains no packages to verify", target.name)
                .hint("name the mirror or the image")
                .into());
        }
        TargetKind::Folder(folder) => {
            expected.refuse_a_directory(target)?;
            let contents = Contents::of_folder(folder, Depth::EveryByte)?;
            report.check_mirror(&contents, &BTreeSet::new(), expected);
        }
        TargetKind::Image(image, delta) => {
            report.check_origin(image, expected, needs_whole_index)?;
            if let Some(delta) = delta {
                report.note_delta(delta);
            }
            match report.check_image(image, delta.as_ref(), expected) {
                Err(error) if is_verdict(&error) => report.problems.push(format!("{error:#}")),
                outcome => outcome?,
            }
        }
    }
    Ok(report)
}

impl VerifyReport {
    /// Checks what `docker load` would do with an archive, which is to load all of its images.
    fn check_loading(&mut self, image: &StoredImage, expected: &Expectations) {
        let Some(archive) = image.store.archive() else { return };
        if expected.name_an_image() && !archive.other_images.is_empty() {
            self.disapprove(vec![format!(
                "the archive also contains {}, which would be loaded too; use `tfbake copy` to \
                 extract only the approved image",
                listing(&archive.other_images)
            )]);
        }
        if self.approved_by.is_some() {
            self.notes.extend(note_on_names(image));
        }
    }

    fn note_delta(&mut self, delta: &Delta) {
        self.builds_on = Some(delta.digest);
        self.notes.push(format!(
            "this is a delta on top of {delta}; the layers that are not in it were not read"
        ));
        if !delta.lists_what_it_leaves_out() {
            self.notes.push(
                "it does not list those layers, so a missing layer is found only when you import \
                 it"
                .to_owned(),
            );
        }
    }

    fn check_image(
        &mut self,
        image: &StoredImage,
        delta: Option<&Delta>,
        expected: &Expectations,
    ) -> Result<()> {
        let mut read = BTreeSet::new();
        for platform_image in image.platform_images()? {
            read.extend(platform_image.manifest.parsed.blobs().map(|blob| blob.digest));
            self.check_platform_image(image, &platform_image, delta, expected)?;
        }
        // Attestations and the like, which no platform's image lists.
        let bundle = image.bundle()?;
        for blob in &bundle.blobs {
            let is_left_out = delta.is_some_and(|delta| delta.leaves_out(&blob.descriptor, image));
            if read.insert(blob.descriptor.digest) && !is_left_out {
                blob.write_to(&mut std::io::sink())?;
            }
        }
        read.extend(bundle.manifests().map(|manifest| manifest.digest));
        let Some(archive) = image.store.archive() else { return Ok(()) };
        if expected.name_an_image() {
            self.disapprove(archive.faults_of_blobs(&read)?);
        }
        let strays = archive.unused_entries(&read);
        if !strays.is_empty() && !self.is_unapproved {
            self.notes.push(format!(
                "the archive has {} that the digest does not cover, and that the image does not \
                 use: {}",
                count(strays.len(), "file"),
                listing(strays)
            ));
        }
        Ok(())
    }

    fn check_platform_image(
        &mut self,
        image: &StoredImage,
        platform_image: &PlatformImage,
        delta: Option<&Delta>,
        expected: &Expectations,
    ) -> Result<()> {
        let inspection =
            LayerReader::new(image, platform_image, delta, Depth::EveryByte)?.read()?;
        let contents = &inspection.contents;
        let artifacts_in = |position: usize| match &contents.inventory {
            Some(inventory) => inventory.artifacts_in(platform_image.layers[position].1),
            None => Vec::new(),
        };
        for (&position, damage) in &inspection.damaged {
            let what = match &artifacts_in(position)[..] {
                [] => format!("layer {} of {}", position + 1, platform_image.platform),
                artifacts => listing(artifacts),
            };
            self.problems.push(format!("{what}: {damage}"));
        }
        let unread = inspection.damaged.keys().chain(&inspection.left_out);
        let unread =
            unread.flat_map(|position| artifacts_in(*position)).map(Artifact::id).collect();
        self.check_mirror(contents, &unread, expected);
        self.check_setup(&inspection);
        Ok(())
    }

    /// `unread` are the artifacts whose layer has been accounted for already.
    fn check_mirror(
        &mut self,
        contents: &Contents,
        unread: &BTreeSet<ArtifactId>,
        expected: &Expectations,
    ) {
        let InventoryCheck { passed, problems } = InventoryCheck::of(contents, unread);
        for (pin, signature) in passed {
            if pin.as_tool().is_some() && signature == Signature::ZipNotKept {
                self.notes.push(format!(
                    "the signature of the {} covers its archive, which is not kept; its files \
                     were checked against the inventory",
                    pin.id().label()
                ));
            }
            self.passed.add(pin, |Pin { id, trust, .. }| CheckedPackage { id, trust, signature });
        }
        self.problems.extend(problems);
        match &contents.inventory {
            Some(inventory) if expected.signatures => self.require_signatures(inventory),
            Some(_) => {}
            None => self.problems.push(format!(
                "there is no inventory to check against: tfbake did not make this mirror, or its \
                 .tfbake folder is missing (found: {})",
                listing(contents.artifacts.iter())
            )),
        }
    }

    /// Requires a signature of every package, also of those that a delta leaves out. The
    /// inventory's word alone will not do.
    fn require_signatures(&mut self, inventory: &Inventory) {
        for artifact in inventory.artifacts.iter() {
            let Some(Provenance { trust, evidence, .. }) = artifact.provenance() else { continue };
            let (id, name) = (artifact.id(), artifact.id().label());
            if !trust.is_signed() {
                self.problems.push(format!("{name}: it is {trust}, and a signature is required"));
            } else if evidence.is_none() && !inventory.lost_evidence.contains(&id) {
                self.problems
                    .push(format!("{name}: its signature is required, and is not stored here"));
            }
        }
    }
}
