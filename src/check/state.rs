//! Providers that no file names, and that `init` installs all the same because a state has them.

use std::collections::BTreeSet;

use super::findings::GapKind;
use super::{Check, Findings, provider};
use crate::hcl::Place;
use crate::provider::{Address, Constraint, Engine};
use crate::resolve::{self, Need};
use crate::scan::{PulledState, Unit, installed_for_state};

/// One stand-in for a unit, for each provider that only a state needs.
fn only_in_states(check: &Check) -> Vec<Unit> {
    let named: BTreeSet<&Address> =
        resolve::needs(&check.scan.units).map(|need| &need.requirement.address).collect();
    let mut units = Vec::new();
    for PulledState { name, providers } in check.states {
        let place = Place { file: name.as_str().into(), line: 1 };
        for address in providers.iter().filter(|address| !address.is_built_in()) {
            for &engine in check.settings.engines {
                let address = installed_for_state(address, named.contains(address), engine);
                let mut constraints = locked_without_need(&address, engine, &check.scan.units);
                if constraints.is_empty() && !named.contains(&address) {
                    constraints.insert(Constraint::default());
                }
                for constraint in constraints {
                    units.push(Unit::wanting(&address, constraint, place.clone(), engine));
                }
            }
        }
    }
    units
}

/// A unit's lock file goes on pinning a provider for as long as its state has it.
fn locked_without_need(address: &Address, engine: Engine, units: &[Unit]) -> BTreeSet<Constraint> {
    let has_no_need = |unit: &&Unit| unit.engine == engine && !unit.needs(address);
    let pins = units.iter().filter(has_no_need).filter_map(|unit| unit.pin(address));
    pins.filter_map(|(locked, _)| locked.version.to_string().parse().ok()).collect()
}

/// Returns the providers that only a state needs, whether the target has them or not.
pub fn judge(check: &Check, findings: &mut Findings) -> BTreeSet<Address> {
    let mut state_only = BTreeSet::new();
    for need in resolve::needs(&only_in_states(check)) {
        judge_need(check, need, findings);
        state_only.insert(need.requirement.address.clone());
    }
    state_only
}

fn judge_need(check: &Check, need: Need, findings: &mut Findings) {
    for platform in check.platforms {
        let Some(mut finding) = provider::judge(check, need, platform) else { continue };
        if finding.kind == GapKind::NotInMirror {
            let source = need.requirement.address.short(need.unit.engine);
            let constraint = &need.requirement.constraint;
            let version = if constraint.is_any() {
                "a version".to_owned()
            } else {
                format!("version = \"{constraint}\"")
            };
            finding.detail = format!("only the state needs it, and {}", finding.detail);
            finding.fix = format!(
                "add a [[provider]] with source = \"{source}\" and {version} to tfbake.toml, \
                 and {}",
                check.rebuild
            );
        }
        findings.gap(finding, need.unit, []);
    }
}
