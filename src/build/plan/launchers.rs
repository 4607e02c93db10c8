//! The images that `[image] launcher` names, and what the lock is to pin of them.

use anyhow::{Result, ensure};

use super::{Goal, LockOptions, Project, Services};
use crate::image::write::{LauncherSupply, ReleasedLaunchers};
use crate::lock::{ImagePin, LauncherPin, Lock, LockMode};
use crate::oci::Reference;

/// A pin that is missing is made, and one that is there moves only on request. A registry that
/// cannot be read only gives a warning, as the image may need no launcher.
pub fn launcher_pins(
    project: &Project,
    options: &LockOptions,
    goal: &Goal,
    previous: &Lock,
    services: &Services,
) -> Vec<LauncherPin> {
    if options.lock_mode == LockMode::Locked {
        return previous.launchers.clone();
    }
    let look_up = |reference: &Reference| -> Result<LauncherPin> {
        ensure!(!project.offline || matches!(goal, Goal::Image(_)), "--offline was given");
        let digest = services.registries.image(reference)?.root.digest;
        Ok(LauncherPin::new(ImagePin { reference: reference.clone(), digest }))
    };
    let progress = &services.progress;
    let mut pins = Vec::new();
    for reference in project.runner.image.customisation.launcher.images() {
        let earlier = previous.launcher(reference).cloned();
        if earlier.is_some() && !options.upgrade && !options.upgrade_base {
            pins.extend(earlier);
            continue;
        }
        match look_up(reference) {
            Ok(pin) => match earlier.filter(|earlier| earlier.image == pin.image) {
                // The survey of the base pins its layers anew.
                Some(_) if options.upgrade_base => pins.push(pin),
                Some(same) => pins.push(same),
                None => {
                    progress.note(&format!("The launcher is taken from {}", pin.image));
                    pins.push(pin);
                }
            },
            Err(error) => {
                progress.warn(&format!(
                    "cannot pin the launcher docker://{reference}: {error:#}\n\
                     --locked needs that pin, so run `tfbake lock` again where the image can be \
                     read"
                ));
                pins.extend(earlier);
            }
        }
    }
    pins
}

pub fn launcher_supply<'a>(
    project: &'a Project,
    goal: &Goal<'a>,
    pins: &'a [LauncherPin],
    services: &'a Services,
) -> LauncherSupply<'a> {
    let mut supply = LauncherSupply {
        sources: &project.runner.image.customisation.launcher.sources,
        pins,
        released: None,
        registry: "REGISTRY",
        platforms: &project.platforms,
        progress: &services.progress,
        registries: &services.registries,
        cache: &services.cache,
    };
    if let Goal::Image(release) = goal {
        let earlier: &dyn ReleasedLaunchers = &*release.earlier;
        supply.released = (!release.has_mirror).then_some(earlier);
        supply.registry = &release.tags[0].host;
    }
    supply
}
