//! Which modules the next lock pins.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use crate::module::ModulePins;
use crate::project::{LockOptions, ModuleSettings};
use crate::resolve::Keep;
use crate::scan::{RemoteModule, Unit};
use crate::support::error::problem;

fn modules_of(units: &[Unit]) -> impl Iterator<Item = &RemoteModule> {
    units.iter().flat_map(|unit| &unit.modules)
}

/// Returns the modules that should be baked and have no pin, by their sources and places.
pub fn lacking_modules(units: &[Unit]) -> BTreeSet<String> {
    let lacking = modules_of(units).filter(|module| module.lack.is_some());
    lacking.map(|module| format!("{} ({})", module.source, module.place)).collect()
}

pub fn pins_of(units: &[Unit]) -> ModulePins {
    modules_of(units).flat_map(|module| &module.pins).collect()
}

/// Returns the pins that the units need, once it is clear that they can be baked together.
pub fn used_pins(units: &[Unit], lock_options: &LockOptions) -> Result<ModulePins> {
    let used = pins_of(units);
    for selector in &lock_options.upgrade_modules {
        ensure!(
            used.iter().any(|pin| selector.matches(&pin.id)),
            problem!("--upgrade-module names {selector}, and no such module is baked here")
                .hint("give a source as a unit or tfbake.lock has it")
        );
    }
    used.require_refs_apart()?;
    Ok(used)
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
