//! Learns what a later build needs to know of the base's files and of the launcher's image, which the
//! lock records with their pins.

use anyhow::Result;

use super::base::{FoundBase, pinned_image};
use super::{ImagePlan, LockOptions, Project, Services};
use crate::image::write::{ImageInputs, ImageSettings, LauncherSupply, Site};
use crate::lock::{LauncherPin, Lock, LockMode, LockedBase};
use crate::support::platform::Platform;

/// A surveyor reads those images once, so that no release has to.
pub struct Surveyor<'a> {
    pub project: &'a Project,
    pub options: &'a LockOptions,
    pub previous: &'a Lock,
    pub inputs: &'a ImageInputs<'a>,
    /// It is `None` for a run that makes no image.
    pub image: Option<&'a ImagePlan<'a>>,
    pub launchers: &'a LauncherSupply<'a>,
    pub services: &'a Services,
}

impl Surveyor<'_> {
    /// Completes the record, where the run has a reason to. A build works without it, so a failure
    /// only gives a warning.
    pub fn complete(&self, locked: &mut LockedBase, launchers: &mut [LauncherPin]) {
        if !self.is_due() {
            // A run that may not read the base leaves empty records, which the next `lock` fills.
            for platform in self.previous.base.iter().flat_map(|base| base.files.keys()) {
                locked.files.entry(platform.clone()).or_default();
            }
            return;
        }
        let mut base = match self.open(locked) {
            Ok(base) => base,
            // A bot may have no login for the base, and its change is most likely not about that.
            Err(_) if locked.files.values().any(|facts| !facts.paths.is_empty()) => return,
            Err(error) => return self.warn(&error),
        };
        if let Err(error) = self.record(&mut base, launchers) {
            self.warn(&error);
        }
        *locked = base.locked;
    }

    fn settings(&self) -> &ImageSettings {
        self.image.map_or(&self.project.runner.image, |image| &image.release.image)
    }

    fn is_due(&self) -> bool {
        let Self { project, options, previous, .. } = self;
        if options.lock_mode == LockMode::Locked || project.runner.bases.is_trial() {
            return false;
        }
        let is_needed = match self.image {
            Some(image) => image.runners.iter().any(|runner| runner.site.knows_base()),
            None if project.offline => false,
            None => {
                let had_record = previous.base.as_ref().is_some_and(|base| !base.files.is_empty());
                had_record || self.settings().needs_base_files(None, self.inputs)
            }
        };
        is_needed || options.upgrade_base
    }

    fn open(&self, locked: &LockedBase) -> Result<FoundBase> {
        let image = pinned_image(&locked.pin, self.services)?;
        Ok(FoundBase { image, locked: locked.clone() })
    }

    fn record(&self, found: &mut FoundBase, launchers: &mut [LauncherPin]) -> Result<()> {
        let earlier = self.previous.base.as_ref().filter(|_| !self.options.prune);
        for platform in self.project.platforms.iter().filter(|platform| platform.is_linux()) {
            let base = found.for_platform(platform)?;
            let earlier = earlier.and_then(|base| base.files.get(platform));
            let cache = &self.services.cache;
            let site = Site::survey(self.settings(), platform, &base, self.inputs, earlier, cache)?;
            found.locked.files.insert(platform.clone(), site.facts());
            self.pin_launcher_layer(&site, platform, launchers);
        }
        Ok(())
    }

    fn pin_launcher_layer(&self, site: &Site, platform: &Platform, pins: &mut [LauncherPin]) {
        match self.launchers.pin_layer(site, platform) {
            Ok(found) => {
                for pin in pins {
                    pin.layers.remove(platform);
                    let own = found.filter(|(reference, _)| **reference == pin.image.reference);
                    pin.layers.extend(own.map(|(_, layer)| (platform.clone(), layer)));
                }
            }
            Err(error) => self
                .services
                .progress
                .warn(&format!("the launcher's layer is not pinned: {error:#}")),
        }
    }

    fn warn(&self, error: &anyhow::Error) {
        self.services.progress.warn(&format!(
            "the base's files are not recorded, so a release will download the base: {error:#}"
        ));
    }
}
