//! The last stage: the proof, the archive, and then the tags.

use std::collections::BTreeSet;

use anyhow::Result;

use super::assemble::AssembledImage;
use crate::artifact::ArtifactPins;
use crate::image::prove;
use crate::inspect::EarlierImages;
use crate::oci::{Digest, StoredImage, TagMove, archive};
use crate::provider::{Address, Pin, Version};
use crate::scan::Scan;
use crate::support::phrase::listing;
use crate::support::progress::Progress;

pub struct Published {
    pub digest: Digest,
    pub tags: Vec<TagMove>,
    /// This is what an image that a tag has left had, and this one lacks.
    pub dropped: BTreeSet<(Address, Version)>,
}

/// `pins` are those of the artifacts that the run has fetched.
pub fn publish(
    image: &AssembledImage,
    scan: &Scan,
    pins: &ArtifactPins,
    progress: &Progress,
) -> Result<Published> {
    let AssembledImage { plan, platform_images, bundle } = image;
    let release = plan.release;
    if let Some(prover) = &release.prover {
        for (runner, (platform, image)) in plan.runners.iter().zip(platform_images) {
            if runner.platform.is_linux() {
                let baked = pins.tools().filter(|pin| pin.id.platform == runner.platform);
                let baked = Vec::from_iter(baked);
                prove::prove(prover, image, platform, &runner.tools, &baked, scan, progress)?;
            }
        }
    }

    let digest = bundle.root.digest;
    if let Some(path) = &release.output {
        archive::save(path, bundle, &release.tags, archive::Annotations::new(), progress)?;
    }
    let mut published = Published { digest, tags: Vec::new(), dropped: BTreeSet::new() };
    let Some(publisher) = &plan.publisher else { return Ok(published) };
    // This comes before the tags move, after which a registry may clean the old image up.
    for old in publisher.previous_images().iter().filter(|old| old.root.digest != digest) {
        published.dropped.extend(dropped_from(old, &release.earlier, pins, progress));
    }
    published.tags = publisher.publish(bundle, |moved| progress.note(&moved.describe(digest)))?;
    Ok(published)
}

/// Warns of what the old image has and the new one lacks, and returns the providers among that.
fn dropped_from(
    old: &StoredImage,
    earlier: &EarlierImages,
    pins: &ArtifactPins,
    progress: &Progress,
) -> BTreeSet<(Address, Version)> {
    let contents = match earlier.read(old) {
        Ok(contents) => contents,
        Err(error) => {
            progress.warn(&format!("cannot tell which versions the previous image had: {error:#}"));
            return BTreeSet::new();
        }
    };
    let versions =
        BTreeSet::from_iter(pins.packages().map(|pin| (&pin.id.address, &pin.id.version)));
    let mut providers = BTreeSet::new();
    let mut lines = String::new();
    for pin in contents.pins.iter() {
        if let Some(Pin { id, .. }) = pin.as_package() {
            let is_kept = versions.contains(&(&id.address, &id.version));
            if !is_kept && providers.insert((id.address.clone(), id.version.clone())) {
                lines += &format!("\n{} {}", id.address, id.version);
            }
        } else if pins.get(&pin.id()).is_none() {
            lines += &format!("\n{}", pin.id().label());
        }
    }
    if !lines.is_empty() {
        progress.warn(&format!(
            "the previous image at {} has versions that the new one does not, and a site on an \
             older commit may need them:{lines}",
            listing(&old.names)
        ));
    }
    providers
}
