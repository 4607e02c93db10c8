//! Takes the files of the baked modules, which the scan has left in the cache, to the mirror
//! and into layers.

use anyhow::Result;

use crate::artifact::Artifact;
use crate::build::plan::ImagePlan;
use crate::cache::Cache;
use crate::image::write::ArtifactLayer;
use crate::mirror::Mirror;
use crate::module::ModulePins;
use crate::support::platform::Platform;
use crate::support::{error, parallel};

/// Returns the layers of each of the image's platforms.
pub fn stage(
    pins: &ModulePins,
    mirror: Option<&Mirror>,
    image: Option<&ImagePlan>,
    cache: &Cache,
) -> Result<Vec<(Platform, Vec<ArtifactLayer>)>> {
    if let Some(mirror) = mirror {
        error::all(parallel::map(&Vec::from_iter(pins.iter()), |pin| {
            mirror.stage_from(&Artifact::module(pin), cache)
        }))?;
    }
    let Some(image) = image else { return Ok(Vec::new()) };
    error::all(image.runners.iter().map(|runner| {
        let layers = error::all(parallel::map(&runner.group_modules(pins), |pins| {
            let artifacts = Vec::from_iter(pins.iter().map(|pin| Artifact::module(pin)));
            let made = runner.file_layer(&artifacts, cache)?;
            image.push_early(std::slice::from_ref(&made.layer.blob))?;
            Ok(made)
        }))?;
        Ok((runner.platform.clone(), layers))
    }))
}
