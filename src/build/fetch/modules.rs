//! Takes the files of the baked modules, which the scan has left in the cache, to the mirror
//! and into layers.

use std::collections::BTreeMap;

use anyhow::Result;

use super::mode::LayerTarget;
use super::reuse;
use crate::artifact::{Artifact, ArtifactId};
use crate::build::plan::Plan;
use crate::cache::Cache;
use crate::image::write::{ArtifactLayer, LayerOptions};
use crate::lock::FileLayerPin;
use crate::mirror::Mirror;
use crate::support::platform::Platform;
use crate::support::{error, parallel};

#[derive(Default)]
pub struct FetchedModules {
    pub layers: Vec<(Platform, ArtifactLayer)>,
    pub layer_pins: BTreeMap<ArtifactId, FileLayerPin>,
}

pub fn stage(plan: &Plan, mirror: Option<&Mirror>, cache: &Cache) -> Result<FetchedModules> {
    let pins = &plan.next.used_modules;
    if let Some(mirror) = mirror {
        error::all(parallel::map(&Vec::from_iter(pins.iter()), |pin| {
            mirror.stage_from(&Artifact::module(pin), cache)
        }))?;
    }
    let mut fetched = FetchedModules::default();
    for (platform, options) in &plan.layer_options {
        let target = plan.image.as_ref().and_then(|image| LayerTarget::of(image, platform));
        let groups = options.group_modules(pins);
        let made = parallel::map(&groups, |group| layer(plan, group, options, target, cache));
        for (group, (pin, layer)) in groups.iter().zip(error::all(made)?) {
            // The lock has one layer for a module, and platforms rarely differ in it.
            if platform.is_linux() {
                for artifact in group {
                    fetched.layer_pins.entry(artifact.id()).or_insert_with(|| pin.clone());
                }
            }
            fetched.layers.extend(layer.map(|layer| (platform.clone(), layer)));
        }
    }
    Ok(fetched)
}

/// Returns the pin of these modules' layer and, for an image, the layer.
fn layer(
    plan: &Plan,
    modules: &[Artifact],
    options: &LayerOptions,
    target: Option<LayerTarget>,
    cache: &Cache,
) -> Result<(FileLayerPin, Option<ArtifactLayer>)> {
    let pin_of = |digests| FileLayerPin {
        digests,
        evidence: None,
        max_layers: (modules.len() > 1).then_some(options.max_module_layers),
        recipe: options.recipe_of_own_files(modules),
    };
    let Some(target) = target else {
        return Ok((pin_of(options.digests_of_own_files(modules, cache)?), None));
    };
    let pinned = plan.next.previous.file_layers.get(&modules[0].id());
    let pinned = pinned.filter(|_| !target.image.release.has_mirror);
    let made = match pinned.and_then(|pin| reuse::file_layer(modules.to_vec(), pin, target)) {
        Some(reused) => reused,
        None => target.runner.file_layer(modules, cache)?,
    };
    target.push_early(&made.layer.blob)?;
    Ok((pin_of(made.layer.digests()), Some(made)))
}
