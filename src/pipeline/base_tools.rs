//! Learns the versions of a base's tools, which `--upgrade-base` records with its pin.

use anyhow::{Context, Result};

use super::{Actions, Project, Services};
use crate::artifact::Platform;
use crate::image::ContainerEngine;
use crate::lock::Lock;
use crate::oci::StoredImage;
use crate::phrase::listing;
use crate::tools::{PlatformTools, Tool, Tools};

/// What is on record for this base once the run is over.
pub fn record(
    image: &StoredImage,
    project: &Project,
    lock: &Lock,
    actions: &Actions,
    services: &Services,
) -> PlatformTools {
    let progress = &services.progress;
    let mut recorded = lock.tools_of(image.root.digest);
    if !actions.upgrade_base {
        return recorded;
    }
    let declared = &project.customisation.tools;
    for platform in project.platforms.iter().filter(|platform| platform.is_linux()) {
        let earlier = recorded.remove(platform).unwrap_or_default();
        let found = ask(image, platform, actions, services);
        let tools = match &found {
            Ok(found) => {
                warn_of_contradictions(found, declared, services);
                found.clone().overlaid_with(declared)
            }
            Err(_) => earlier.overlaid_with(declared),
        };
        let unknown =
            Vec::from_iter(Tool::ALL.into_iter().filter(|tool| tools.get(*tool).is_none()));
        if !unknown.is_empty() {
            let why = found
                .map_or_else(|error| format!("{error:#}"), |_| "no answer to --version".into());
            progress.warn(&format!(
                "no version is recorded for the base's {} on {platform}: {why}\nrun this where \
                 Docker or Podman can run the base, or give them under [image.tools] in tfbake.toml",
                listing(unknown)
            ));
        }
        if !tools.is_empty() {
            progress.note(&format!("The base's tools on {platform}: {tools}"));
            recorded.insert(platform.clone(), tools);
        }
    }
    recorded
}

/// Their build information has no version, so they are run, and only ever in a container.
fn ask(
    base: &StoredImage,
    platform: &Platform,
    actions: &Actions,
    services: &Services,
) -> Result<Tools> {
    let variant = base.variant(platform)?;
    let key = format!("tools {}", variant.manifest.digest);
    if let Some(tools) = services.cache.recall(&key) {
        return Ok(tools);
    }
    let engine = ContainerEngine::find(actions.container_engine.as_deref())?;
    services.progress.note(&format!("Asking the base's tools for their versions, in {engine}"));
    let image = engine.load(&base.bundle_of(&variant), &variant.platform);
    let tools = image.context("cannot run the base")?.tools(&Tool::ALL)?;
    if tools.0.len() == Tool::ALL.len() {
        services.cache.remember(&key, &tools)?;
    }
    Ok(tools)
}

fn warn_of_contradictions(found: &Tools, declared: &Tools, services: &Services) {
    for (tool, said) in &declared.0 {
        if let Some(real) = found.get(*tool)
            && real != said
        {
            services.progress.warn(&format!(
                "[image.tools] gives {tool} as {said}, and in the base it is {real}; check goes by \
                 the setting, so mend or remove it unless you add that tool yourself"
            ));
        }
    }
}
