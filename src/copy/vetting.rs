//! Refuses a source that disagrees with its own inventory. A copy gets a new inventory and new
//! indexes, which would hide the fault from `verify`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::{Target, TargetKind};
use crate::artifact::ArtifactKind;
use crate::image::labels::Labels;
use crate::image::read::LayerReader;
use crate::inspect::{ReadLevel, TargetContents, View};
use crate::mirror::contents::Depth;
use crate::mirror::inventory;
use crate::mirror::inventory_check::InventoryCheck;
use crate::oci::PlatformImage;
use crate::support::error::{self, Problem, problem};

/// Reads the source of a copy of its artifacts.
pub fn read_vetted(source: &Target) -> Result<TargetContents> {
    let contents = source.read(ReadLevel::Usable)?;
    require_as_inventory(source, &contents.views)?;
    Ok(contents)
}

/// Checks the source of a copy of the whole image. One that tfbake did not make is not read.
pub fn vet_image(source: &Target) -> Result<()> {
    let TargetKind::Image(image, delta) = &source.kind else { return Ok(()) };
    let platform_images = match image.platform_images() {
        // What is no container image, such as a signature, is copied all the same.
        Err(error) if !error::is_verdict(&error) => Vec::new(),
        platform_images => platform_images?,
    };
    let is_ours = |platform_image: &PlatformImage| {
        Labels::of(platform_image).is_ok_and(|labels| labels.is_some())
    };
    if !platform_images.iter().any(is_ours) {
        return Ok(());
    }
    source.require_layers(&platform_images, ReadLevel::Usable)?;
    let mut views = Vec::new();
    for platform_image in platform_images.iter().filter(|platform_image| is_ours(platform_image)) {
        let mut inspection =
            LayerReader::new(image, platform_image, delta.as_ref(), Depth::OwnLayers)?.read()?;
        // The copy has the same config, which the inventory says nothing of.
        inspection.config_fault = None;
        views.push(View::of_image(inspection)?);
    }
    require_as_inventory(source, &views)
}

fn require_as_inventory(source: &Target, views: &[View]) -> Result<()> {
    let mut faults = Vec::new();
    for view in views {
        if view.contents.inventory.is_some() {
            faults.extend(InventoryCheck::of(&view.contents, &BTreeSet::new()).problems);
        } else if has_had_an_inventory(view) {
            faults.push(format!("{} is lost", inventory::FILE));
        }
    }
    let refusal = |fault: &String| -> Problem {
        problem!("{} does not match its inventory: {fault}", source.name)
            .hint("nothing was copied; get a new copy of the source, or make it again")
            .verdict()
    };
    error::none(faults.iter().map(refusal).collect())
}

fn has_had_an_inventory(view: &View) -> bool {
    let is_remnant = |path: &String| {
        path.starts_with(inventory::EVIDENCE) || ArtifactKind::owning(path).is_some()
    };
    let is_our_folder = view.image().is_some_and(|image| {
        image.labels.as_ref().is_some_and(|labels| image.roots == [Path::new(&labels.mirror_path)])
    });
    is_our_folder || view.contents.tree.keys().any(is_remnant)
}
