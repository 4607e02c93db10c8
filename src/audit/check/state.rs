//! Providers that no file names, and that `init` installs all the same because a state has them.

use std::collections::BTreeSet;

use super::{Check, GapKind, Tally, provider};
use crate::provider::{Address, Constraint};
use crate::resolve::{self, Need};
use crate::scan::{Place, PulledState, Unit, installed_for_state};

/// One stand-in for a unit, for each provider that only a state needs.
pub fn only_in_states(check: &Check) -> Vec<Unit> {
    let named: BTreeSet<&Address> =
        resolve::needs(check.units).map(|need| &need.requirement.address).collect();
    let mut units = Vec::new();
    for PulledState { name, providers } in check.states {
        let place = Place { file: name.as_str().into(), line: 1 };
        for address in providers.iter().filter(|address| !address.is_built_in()) {
            for &engine in check.engines {
                let address = installed_for_state(address, named.contains(address), engine);
                if !named.contains(&address) {
                    units.push(Unit::wanting(
                        &address,
                        Constraint::default(),
                        place.clone(),
                        engine,
                    ));
                }
            }
        }
    }
    units
}

pub fn judge(check: &Check, need: Need, tally: &mut Tally) {
    for platform in check.platforms {
        let Some(mut finding) = provider::judge(check, need, platform) else { continue };
        if finding.kind == GapKind::NotInMirror {
            let source = need.requirement.address.short(need.unit.engine);
            finding.detail = format!("only the state needs it, and {}", finding.detail);
            finding.fix = format!(
                "add a [[provider]] with source = \"{source}\" and a version to tfbake.toml, \
                 and {}",
                check.remake
            );
        }
        tally.gap(finding, need.unit, []);
    }
}
