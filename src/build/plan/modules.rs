//! Which modules the next lock pins.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use crate::fetch::module::Include;
use crate::module::{ModulePin, ModulePins, RepositoryPaths};
use crate::project::{LockOptions, ModuleSettings, narrowing};
use crate::resolve::Keep;
use crate::scan::{RemoteModule, Unit, pins_of};
use crate::support::error::problem;
use crate::support::progress::Progress;

fn modules_of(units: &[Unit]) -> impl Iterator<Item = &RemoteModule> {
    units.iter().flat_map(|unit| &unit.modules)
}

/// Returns the modules that should be baked and have no pin, by their sources and places.
pub fn lacking_modules(units: &[Unit]) -> BTreeSet<String> {
    let lacking = modules_of(units).filter(|module| module.lack.is_some());
    // A pin that is there lacks a path, which the source need not show.
    let name = |module: &RemoteModule| match &module.lack {
        Some(lack) if !module.pins.is_empty() => format!("{lack} ({})", module.place),
        _ => format!("{} ({})", module.source, module.place),
    };
    lacking.map(name).collect()
}

/// Names what the pins carry and no unit uses. A whole repository may stay under `--locked`, as
/// locks of the second format have no other.
pub fn spare_paths(units: &[Unit]) -> BTreeSet<String> {
    let spare = narrowing::spare_pins(units).into_iter().filter(|(pin, _)| !pin.folders.is_whole());
    let name = |(pin, used): (ModulePin, _)| {
        format!("{} of the module {}", pin.paths().without(&used), pin.id)
    };
    spare.map(name).collect()
}

/// Returns the pins that the units need, among which each `--upgrade-module` must name one.
pub fn used_pins(units: &[Unit], lock_options: &LockOptions) -> Result<ModulePins> {
    let used = pins_of(units);
    for selector in &lock_options.upgrade_modules {
        ensure!(
            used.iter().any(|pin| selector.matches(&pin.id)),
            problem!("--upgrade-module names {selector}, and no such module is baked here")
                .hint("write the source as it is in a unit or in tfbake.lock")
        );
    }
    Ok(used)
}

/// A misspelt source or path would otherwise leave files behind in silence.
pub fn warn_of_idle_includes(settings: &ModuleSettings, used: &ModulePins, progress: &Progress) {
    for Include { source, folders } in &settings.includes {
        let pins = Vec::from_iter(used.iter().filter(|pin| source.matches(&pin.id)));
        let idle: RepositoryPaths =
            folders.iter().filter(|path| pins.iter().all(|pin| pin.absent.covers(path))).collect();
        if pins.is_empty() {
            progress.warn(&format!("[[module]] names {source}, and no such module is baked here"));
        } else if !idle.is_empty() {
            progress.warn(&format!("[[module]] includes {idle}, where {source} has no file"));
        }
    }
}

/// Returns the `used` pins, and those of the previous lock that stay although no unit needs them.
pub fn next_pins(
    settings: &ModuleSettings,
    mut pins: ModulePins,
    used: &ModulePins,
    keep: Keep,
) -> ModulePins {
    if settings.bakes() {
        pins = settings.without_reachable(pins);
    }
    pins.retain(|pin| match keep {
        Keep::Everything => true,
        Keep::LastVersions => used.of_source(pin.id.kind, &pin.id.source).is_empty(),
        Keep::Nothing => false,
    });
    pins.extend(used.iter());
    pins
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fetch::module::ReachableHosts;
    use crate::module::samples::pins;

    #[test]
    fn an_unused_pin_stays_as_far_as_the_run_cannot_rule_it_out() {
        let previous = ["dns 1.0.0", "net 1.0.0"];
        for (keep, reachable, expected) in [
            (Keep::Everything, "", &["dns 1.0.0", "net 1.0.0", "net 2.0.0"][..]),
            (Keep::LastVersions, "", &["dns 1.0.0", "net 2.0.0"]),
            (Keep::Nothing, "", &["net 2.0.0"]),
            (Keep::Everything, "registry.example", &["net 2.0.0"]),
        ] {
            let reachable_hosts = ReachableHosts::Listed(vec![reachable.to_owned()]);
            let settings = ModuleSettings { mode: None, reachable_hosts, includes: Vec::new() };
            let next = next_pins(&settings, pins(&previous), &pins(&["net 2.0.0"]), keep);
            assert_eq!(next, pins(expected));
        }
    }
}
