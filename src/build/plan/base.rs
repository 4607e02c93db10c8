//! The base image: what its name leads to, and what the lock is to pin.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::Services;
use super::base_tools::ToolRecorder;
use crate::image::BaseName;
use crate::image::write::{Base, Remembering};
use crate::lock::locked::{self, BaseChoice};
use crate::lock::{ImagePin, Lock, LockMode, LockedBase};
use crate::oci::{Reference, StoredImage};
use crate::project::{Bases, LockOptions};
use crate::support::error::problem;
use crate::support::platform::Platform;

/// A base finder looks a base up, by the lock's pin where the run must keep that.
pub struct BaseFinder<'a> {
    pub bases: &'a Bases,
    pub lock: &'a Lock,
    pub options: &'a LockOptions,
    pub offline: bool,
    pub recorder: ToolRecorder<'a>,
    pub services: &'a Services,
}

pub struct FoundBase {
    pub image: StoredImage,
    pub locked: LockedBase,
}

impl FoundBase {
    pub fn for_platform(&self, platform: &Platform) -> Result<Base> {
        let LockedBase { pin, tools, files } = &self.locked;
        let platform_image = self.image.platform_image(platform);
        let platform_image =
            platform_image.with_context(|| format!("cannot use the base {}", pin.reference))?;
        let tools = tools.get(platform).cloned().unwrap_or_default();
        let files = files.get(platform).cloned().unwrap_or_default();
        Ok(Base { image: self.image.clone(), platform_image, pin: pin.clone(), tools, files })
    }
}

impl BaseFinder<'_> {
    /// Returns `None` for `scratch`.
    pub fn find(&self, base: &BaseName) -> Result<Option<FoundBase>> {
        let Self { lock, options, services, recorder, .. } = self;
        let Some(reference) = base.reference() else { return Ok(None) };
        if options.lock_mode == LockMode::Locked && !base.is_pinned_in(lock) {
            services.progress.warn(&format!(
                "{reference} is not the base of tfbake.toml, so --locked has no pin for it"
            ));
        }
        let mut image = look_up(reference, lock, options.lock_mode, services)?;
        image.store = Arc::new(Remembering { store: image.store, cache: services.cache.clone() });
        let pin = ImagePin { reference: reference.clone(), digest: image.root.digest };
        let mut locked = lock.knowledge_of(pin);
        if options.upgrade_base {
            locked.files.clear();
        }
        if recorder.is_due(&locked.tools) {
            locked.tools = recorder.record(&image, locked.tools);
        }
        let had_tools = lock.base.as_ref().is_some_and(|base| !base.tools.is_empty());
        if had_tools && locked.tools.is_empty() && !self.bases.is_trial() {
            services.progress.warn(
                "the versions of the base's tools are no longer known; --upgrade-base records them",
            );
        }
        Ok(Some(FoundBase { image, locked }))
    }

    /// Returns what the lock is to say of the base after a run that makes no image. Such a run makes
    /// a pin that is missing, and follows the tag only by `--upgrade-base`.
    pub fn pin_without_building(&self) -> Result<Option<LockedBase>> {
        let Self { lock, options, bases, .. } = self;
        let pinned = lock.base_pin().map(|pin| BaseName::Image(pin.reference.clone()));
        let base = bases.of_run.clone().or(pinned);
        let pin_again = |base| Ok(self.find(base)?.map(|found| found.locked));
        if options.upgrade_base {
            let no_base = problem!("--upgrade-base has no base to look up")
                .hint("pass --base, or set base under [image] in tfbake.toml");
            return pin_again(base.as_ref().ok_or(no_base)?);
        }
        let may_change = options.lock_mode == LockMode::Update && !bases.is_trial();
        let Some(base) = base.as_ref().filter(|_| may_change) else { return Ok(lock.base.clone()) };
        if base.is_pinned_in(lock) {
            return Ok(lock.base.clone().map(|locked| self.with_missing_tools(locked)));
        }
        let outcome = match base {
            BaseName::Image(_) if self.offline => Err(anyhow!("--offline was given")),
            _ => pin_again(base),
        };
        Ok(outcome.unwrap_or_else(|error| {
            self.services.progress.warn(&format!(
                "the base {base} is not pinned: {error:#}\n\
                 --locked needs that pin, so run `tfbake mirror` again where the base can be read"
            ));
            lock.base.clone()
        }))
    }

    fn with_missing_tools(&self, mut locked: LockedBase) -> LockedBase {
        let Self { services, recorder, .. } = self;
        if self.offline || !recorder.is_due(&locked.tools) {
            return locked;
        }
        match pinned_image(&locked.pin, services) {
            Ok(image) => locked.tools = recorder.record(&image, locked.tools),
            Err(error) => {
                services.progress.warn(&format!("cannot record the base's tools: {error:#}"))
            }
        }
        locked
    }
}

/// Opens the very image that is pinned. Where the cache has seen it, only a layer costs a request.
pub fn pinned_image(pin: &ImagePin, services: &Services) -> Result<StoredImage> {
    Remembering::image_at(pin, &services.registries, &services.cache)
}

fn look_up(
    reference: &Reference,
    lock: &Lock,
    mode: LockMode,
    services: &Services,
) -> Result<StoredImage> {
    let current = || {
        let image = services.registries.image(reference);
        image.with_context(|| format!("cannot read the base {reference}"))
    };
    match lock.base_pin() {
        Some(pin) if pin.reference == *reference => {
            pinned_or_current(pin, current(), mode, services)
        }
        _ => current(),
    }
}

fn pinned_or_current(
    pin: &ImagePin,
    current: Result<StoredImage>,
    mode: LockMode,
    services: &Services,
) -> Result<StoredImage> {
    let ImagePin { reference, digest: pinned } = pin;
    let now = current.as_ref().ok().map(|image| image.root.digest);
    match locked::choose_base(mode, *pinned, now) {
        BaseChoice::Current => {
            if let Some(now) = now
                && now != *pinned
            {
                services
                    .progress
                    .note(&format!("The base {reference} has moved from {pinned} to {now}"));
            }
            current
        }
        BaseChoice::Pinned => {
            let image = services.registries.image(&reference.at(*pinned));
            let image = image.with_context(|| format!("cannot read the pinned base {pin}"))?;
            let change = match now {
                Some(now) => format!("has moved to {now}"),
                None => "cannot be read".to_owned(),
            };
            services
                .progress
                .warn(&format!("the tag {reference} {change}\nbuilding on the pinned {pinned}"));
            Ok(image)
        }
    }
}
