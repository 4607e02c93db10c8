//! Takes the files of the baked modules, which the scan has left in the cache, to the mirror
//! and into layers.

use anyhow::{Context, Result};

use super::plan::Plan;
use crate::artifact::Artifact;
use crate::cache::{Cache, VerifiedFile};
use crate::image::write::{ArtifactLayer, Runner};
use crate::mirror::Mirror;
use crate::module::ModulePin;
use crate::support::{error, parallel};

/// Gives the layers of each of the release's runners.
pub fn stage_all(plan: &Plan, mirror: Option<&Mirror>) -> Result<Vec<Vec<ArtifactLayer>>> {
    let cache = &plan.services.cache;
    let pins: Vec<&ModulePin> = plan.next.used_modules.iter().collect();
    error::all(parallel::map(&pins, |pin| {
        if let Some(mirror) = mirror
            && !mirror.holds(&Artifact::module(pin))?
        {
            mirror.stage(&Artifact::module(pin), &file_of(pin, cache)?)?;
        }
        Ok(())
    }))?;
    let Some(release) = &plan.release else { return Ok(Vec::new()) };
    error::all(release.runners.iter().map(|runner| {
        error::all(parallel::map(&runner.group_modules(&plan.next.used_modules), |pins| {
            let made = layer_of(pins, runner, cache)?;
            release.push_early(std::slice::from_ref(&made.layer.blob))?;
            Ok(made)
        }))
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
