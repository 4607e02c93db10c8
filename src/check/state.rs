//! Providers that no file names, and that `init` installs all the same because a state has them.

use std::collections::BTreeSet;

use super::findings::{GapKind, WordedFinding};
use super::{Check, Findings, provider};
use crate::hcl::Place;
use crate::provider::{Address, Constraint, Engine};
use crate::resolve::{self, Need};
use crate::scan::{ExtraProvider, PulledState, Unit, installed_for_state};

fn only_in_states(check: &Check) -> Vec<ExtraProvider> {
    let named: BTreeSet<&Address> =
        resolve::needs(check.scan).map(|need| &need.requirement.address).collect();
    let mut extra = Vec::new();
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
                    extra.push(ExtraProvider::new(&address, constraint, place.clone(), engine));
                }
            }
        }
    }
    extra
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
    for need in only_in_states(check).iter().map(Need::of_extra) {
        judge_need(check, need, findings);
        state_only.insert(need.requirement.address.clone());
    }
    state_only
}

fn judge_need(check: &Check, need: Need, findings: &mut Findings) {
    for platform in check.platforms {
        // With no unit, it has one wording.
        let Some(WordedFinding { own: mut finding, .. }) = provider::judge(check, need, platform)
        else {
            continue;
        };
        if finding.kind == GapKind::NotInMirror {
            let source = need.requirement.address.short(need.engine);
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
        findings.gap(finding, need.asker, []);
    }
}
