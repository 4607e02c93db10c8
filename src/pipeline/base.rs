//! The base image: what its name leads to, and what the lock is to pin.

use std::str::FromStr;

use anyhow::{Context, Result};

use super::{Actions, Project, Services};
use crate::artifact::Platform;
use crate::error::{Problem, problem};
use crate::image::Base;
use crate::lock::{BasePin, Lock, LockMode};
use crate::oci::{Reference, StoredImage};
use crate::policy::locked::{self, BaseChoice, LockChange};

/// A base name is what the user has asked to build on.
#[derive(Clone, PartialEq)]
pub enum BaseName {
    /// No base at all, which has no digest to pin.
    Scratch,
    Image(Reference),
}

/// A found base is the image to build on, with its pin.
pub struct FoundBase {
    pub image: StoredImage,
    pub pin: BasePin,
}

impl FoundBase {
    pub fn for_platform(&self, platform: &Platform) -> Result<Base> {
        let variant = self.image.variant(platform);
        let variant =
            variant.with_context(|| format!("cannot use the base {}", self.pin.reference))?;
        Ok(Base { image: self.image.clone(), variant, pin: self.pin.clone() })
    }
}

impl BaseName {
    pub fn reference(&self) -> Option<&Reference> {
        match self {
            Self::Scratch => None,
            Self::Image(reference) => Some(reference),
        }
    }
}

impl FromStr for BaseName {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if text == "scratch" { Ok(Self::Scratch) } else { text.parse().map(Self::Image) }
    }
}

impl Project {
    /// Whether a run on this base is to pin it. Another than the project's is a trial.
    pub(super) fn pins_base(&self, base: &BaseName, actions: &Actions) -> bool {
        actions.upgrade_base || self.base.as_ref().is_none_or(|own| own == base)
    }
}

/// Gives `None` for `scratch`.
pub fn find(
    base: &BaseName,
    project: &Project,
    lock: &Lock,
    actions: &Actions,
    services: &Services,
) -> Result<Option<FoundBase>> {
    let Some(reference) = base.reference() else { return Ok(None) };
    let mut mode = actions.lock_mode;
    let has_pin = lock.base.as_ref().is_some_and(|pin| pin.reference == *reference);
    if mode == LockMode::Locked && !has_pin && !project.pins_base(base, actions) {
        services.progress.warn(&format!(
            "{reference} is not the base of tfbake.toml, so no pin holds it under --locked"
        ));
        mode = LockMode::Update;
    }
    look_up(reference, lock, mode, services).map(Some)
}

fn look_up(
    reference: &Reference,
    lock: &Lock,
    mode: LockMode,
    services: &Services,
) -> Result<FoundBase> {
    let current = || {
        let image = services.registries.image(reference);
        image.with_context(|| format!("cannot read the base {reference}"))
    };
    let image = match &lock.base {
        Some(pin) if pin.reference == *reference => {
            pinned_or_current(pin, current(), mode, services)?
        }
        _ => {
            locked::allow(mode, LockChange::AddBase(reference))?;
            current()?
        }
    };
    let pin = BasePin { reference: reference.clone(), digest: image.root.digest };
    Ok(FoundBase { image, pin })
}

fn pinned_or_current(
    pin: &BasePin,
    current: Result<StoredImage>,
    mode: LockMode,
    services: &Services,
) -> Result<StoredImage> {
    let BasePin { reference, digest: pinned } = pin;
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
                .warn(&format!("the tag {reference} {change}; building on the pinned {pinned}"));
            Ok(image)
        }
    }
}

/// The pin that `mirror --upgrade-base` leaves: of the named base, or else of the one in the lock.
pub fn renew_pin(
    named: Option<&BaseName>,
    lock: &Lock,
    services: &Services,
) -> Result<Option<BasePin>> {
    let reference = match (named, &lock.base) {
        (Some(BaseName::Scratch), _) => return Ok(None),
        (Some(BaseName::Image(reference)), _) | (None, Some(BasePin { reference, .. })) => {
            reference
        }
        (None, None) => {
            return Err(problem!("--upgrade-base has no base to look up")
                .hint("pass --base, or set base under [image] in tfbake.toml")
                .into());
        }
    };
    Ok(Some(look_up(reference, lock, LockMode::Update, services)?.pin))
}
