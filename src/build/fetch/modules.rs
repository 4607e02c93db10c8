//! Takes the files of the baked modules, which the scan has left in the cache, to the mirror
//! and into layers.

use anyhow::{Context, Result};

use crate::artifact::Artifact;
use crate::build::plan::ImagePlan;
use crate::cache::{Cache, VerifiedFile};
use crate::image::write::{ArtifactLayer, Runner};
use crate::mirror::Mirror;
use crate::module::{ModulePin, ModulePins};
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
            let artifact = Artifact::module(pin);
            if mirror.holds(&artifact)? {
                Ok(())
            } else {
                mirror.stage(&artifact, &file_of(pin, cache)?)
            }
        }))?;
    }
    let Some(image) = image else { return Ok(Vec::new()) };
    error::all(image.runners.iter().map(|runner| {
        let layers = error::all(parallel::map(&runner.group_modules(pins), |pins| {
            let made = layer_of(pins, runner, cache)?;
            image.push_early(std::slice::from_ref(&made.layer.blob))?;
            Ok(made)
        }))?;
        Ok((runner.platform.clone(), layers))
    }))
}

fn layer_of(pins: &[&ModulePin], runner: &Runner, cache: &Cache) -> Result<ArtifactLayer> {
    let files = error::all(pins.iter().map(|pin| file_of(pin, cache)))?;
    let contents: Vec<_> = pins.iter().map(|pin| Artifact::module(pin)).zip(&files).collect();
    runner.file_layer(&contents, cache)
}

fn file_of(pin: &ModulePin, cache: &Cache) -> Result<VerifiedFile> {
    let file = cache.module_file(pin.sha256);
    file.with_context(|| format!("the cache has lost the module {}; run again", pin.id))
}
