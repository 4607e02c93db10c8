//! Which paths of its repository each pin ends up with.

use super::scanning::has_seen_all;
use super::{Scope, Services};
use crate::module::{ModulePin, ModulePins, RepositoryPaths};
use crate::scan::{Unit, UsedPaths, pins_of};

/// Returns each pin that has more than the units use, with what they use.
pub fn spare_pins(units: &[Unit]) -> Vec<(ModulePin, RepositoryPaths)> {
    let mut spare = with_used_paths(units);
    spare.retain(|(pin, used)| !used.covers_all(&pin.paths()));
    spare
}

/// Returns the pins that must get other paths, each with those. A run that has not seen the whole
/// project keeps the paths of the `earlier` pins, since other units may use them.
pub fn changes(
    scope: &Scope,
    units: &[Unit],
    earlier: &ModulePins,
    services: &Services,
) -> Vec<(ModulePin, RepositoryPaths)> {
    // The run stops at such a module, whose paths are not all known.
    if units.iter().flat_map(|unit| &unit.unresolved).any(|cause| cause.unbaked.is_some()) {
        return Vec::new();
    }
    let mut changes = with_used_paths(units);
    let earlier_paths = |pin: &ModulePin| earlier.get(&pin.id).map(ModulePin::paths);
    let would_drop = |(pin, used): &(ModulePin, RepositoryPaths)| {
        earlier_paths(pin).is_some_and(|earlier| !used.covers_all(&earlier))
    };
    if changes.iter().any(would_drop) && !has_seen_all(scope, units, services) {
        for (pin, paths) in &mut changes {
            paths.add(&earlier_paths(pin).unwrap_or_default());
        }
    }
    changes.retain(|(pin, paths)| pin.paths() != *paths);
    changes
}

fn with_used_paths(units: &[Unit]) -> Vec<(ModulePin, RepositoryPaths)> {
    let mut used = UsedPaths::default();
    units.iter().for_each(|unit| used.add(&unit.used_paths));
    let pins = pins_of(units);
    pins.iter().filter_map(|pin| Some((pin.clone(), used.of(&pin.id)?.clone()))).collect()
}
