//! Learns the versions of a base's tools, which the lock records with its pin.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::{LockOptions, Services};
use crate::image::ContainerEngine;
use crate::oci::StoredImage;
use crate::scan::Unit;
use crate::support::phrase::listing;
use crate::support::platform::Platform;
use crate::tool::{PlatformTools, Tool, Tools};

/// A tool recorder runs a base's tools for their versions, where a run has a reason to.
pub struct ToolRecorder<'a> {
    pub platforms: &'a [Platform],
    /// These are the versions under `[image.tools]`.
    pub declared: &'a Tools,
    pub options: &'a LockOptions,
    pub services: &'a Services,
    /// These are the tools whose versions are worth a download of the base to this run.
    pub wanted: BTreeSet<Tool>,
}

/// Returns the tools on whose versions the units have constraints.
pub fn constrained_tools(units: &[Unit]) -> BTreeSet<Tool> {
    units.iter().flat_map(|unit| unit.toolchain.constrained_tools(unit.engine)).collect()
}

impl ToolRecorder<'_> {
    fn platforms(&self) -> impl Iterator<Item = &Platform> {
        self.platforms.iter().filter(|platform| platform.is_linux())
    }

    /// Tells whether the tools are to be run: by `--upgrade-base`, or because a wanted version is
    /// not known and a container engine answers.
    pub fn is_due(&self, recorded: &PlatformTools) -> bool {
        let declared = self.declared;
        let lacks_a_version = |platform: &Platform| {
            let known = recorded.get(platform).cloned().unwrap_or_default().overlaid_with(declared);
            self.wanted.iter().any(|tool| known.get(*tool).is_none())
        };
        self.options.upgrade_base
            || (self.platforms().any(lacks_a_version) && self.container_engine().is_ok())
    }

    /// Returns the record with what the tools say now. A failure only gives a warning.
    pub fn record(&self, image: &StoredImage, mut recorded: PlatformTools) -> PlatformTools {
        let progress = &self.services.progress;
        let declared = self.declared;
        for platform in self.platforms() {
            let earlier = recorded.remove(platform).unwrap_or_default();
            let found = self.ask(image, platform);
            let tools = match &found {
                Ok(found) => {
                    self.warn_of_contradictions(found, declared);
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
                    "no version is recorded for the base's {} on {platform}: {why}\n\
                     run this where Docker or Podman can run the base, or set the versions under \
                     [image.tools] in tfbake.toml",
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

    fn container_engine(&self) -> Result<ContainerEngine> {
        ContainerEngine::find(self.options.container_engine.as_deref())
    }

    /// Their build information has no version, so they are run, and only ever in a container.
    fn ask(&self, base: &StoredImage, platform: &Platform) -> Result<Tools> {
        let Services { cache, progress, .. } = self.services;
        let platform_image = base.platform_image(platform)?;
        let key = format!("tools {}", platform_image.manifest.digest);
        if let Some(tools) = cache.recall(&key) {
            return Ok(tools);
        }
        let engine = self.container_engine()?;
        progress.note(&format!("Asking the base's tools for their versions, in {engine}"));
        let image = engine.load(&base.bundle_of(&platform_image), &platform_image.platform);
        let tools = image.context("cannot run the base")?.tools(&Tool::ALL)?;
        if tools.0.len() == Tool::ALL.len() {
            cache.remember(&key, &tools)?;
        }
        Ok(tools)
    }

    fn warn_of_contradictions(&self, found: &Tools, declared: &Tools) {
        for (tool, said) in &declared.0 {
            if let Some(real) = found.get(*tool)
                && real != said
            {
                self.services.progress.warn(&format!(
                    "[image.tools] gives {tool} as {said}, but in the base it is {real}\n\
                     `tfbake check` uses the setting, so fix or remove it, unless you add that \
                     tool yourself"
                ));
            }
        }
    }
}
