//! The third stage: the layers become an image.

use anyhow::Result;

use super::fetch::FetchedArtifacts;
use super::plan::ImagePlan;
use crate::artifact::Artifact;
use crate::image::write::combine;
use crate::mirror::inventory::Inventory;
use crate::oci::{Bundle, ImagePlatform};

/// An assembled image is complete, and is neither saved nor tagged.
pub struct AssembledImage<'a> {
    pub plan: &'a ImagePlan<'a>,
    /// These are the images of the plan's runners, in the same order.
    pub platform_images: Vec<(ImagePlatform, Bundle)>,
    /// This is the only one of them, or their index.
    pub bundle: Bundle,
}

pub fn assemble<'a>(plan: &'a ImagePlan, fetched: &FetchedArtifacts) -> Result<AssembledImage<'a>> {
    let mut platform_images = Vec::new();
    for runner in &plan.runners {
        let mut inventory = Inventory::new(plan.release.image.layout);
        let is_for_runner =
            |it: &&Artifact| it.platform().is_none_or(|own| *own == runner.platform);
        inventory.artifacts.extend(fetched.artifacts.iter().filter(is_for_runner).cloned());
        let layers = fetched.layers.get(&runner.platform).map_or(&[][..], Vec::as_slice);
        platform_images.push((runner.image_platform(), runner.assemble(layers, inventory)?));
    }
    Ok(AssembledImage { plan, bundle: combine(&platform_images)?, platform_images })
}
