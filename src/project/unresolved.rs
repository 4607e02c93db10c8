//! What the user is told of units that a scan could not make out.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Scope;
use crate::fetch::module::Unbaked;
use crate::hcl::{Cause, Place, Places};
use crate::scan::Unit;
use crate::support::error::{self, Problem, problem};
use crate::support::phrase::{count, listing};
use crate::support::progress::Progress;

const MOST_CAUSES_SHOWN: usize = 20;
const HOW_TO_GO_ON: &str = "\
    to go on anyway, list the providers that the unit may need under [[provider]] in tfbake.toml, \
    and add the unit to allow_unresolved\n\
    or pass --allow-unresolved, which does that for every unit in this run";

/// These are the places and the units that share one reason.
#[derive(Default)]
struct Sharers<'a> {
    places: BTreeSet<&'a Place>,
    units: BTreeSet<&'a str>,
    hint: Option<&'a str>,
}

/// Stops where a unit's providers may be more than were found, unless the user has allowed it.
pub fn require_resolved(scope: &Scope, units: &[Unit], progress: &Progress) -> Result<()> {
    let mut reasons = BTreeMap::<(bool, &str), Sharers>::new();
    let mut unsupported = Vec::new();
    let mut has_other_cause = false;
    for unit in units.iter().filter(|unit| !unit.unresolved.is_empty()) {
        let is_waived = scope.waives(unit);
        for cause in unit.unresolved.iter().filter(|cause| cause.unbaked.is_none()) {
            let sharers = reasons.entry((is_waived, &cause.reason)).or_default();
            sharers.places.insert(&cause.place);
            sharers.units.insert(&unit.path);
            sharers.hint = cause.hint.as_deref();
            match &cause.unsupported_hosts {
                _ if is_waived => {}
                Some(hosts) => unsupported.push((unit, &hosts[..])),
                None => has_other_cause = true,
            }
        }
    }
    let mut reasons = Vec::from_iter(reasons);
    reasons.sort_by_key(|(_, sharers)| sharers.places.first().copied());
    let mut problems = Vec::new();
    for ((is_waived, reason), Sharers { places, units, hint }) in reasons {
        let message = format!(
            "{}: {reason}\nthis leaves {} unresolved",
            Places::of(places).long_listing(),
            listing(units)
        );
        if is_waived {
            progress.warn(&format!("{message}, so providers may be missing"));
            continue;
        }
        let mut problem = Problem::new(message);
        problem.hint = hint.map(str::to_owned);
        problems.push(problem);
    }
    if problems.len() > MOST_CAUSES_SHOWN {
        let hidden = problems.split_off(MOST_CAUSES_SHOWN).len();
        problems.push(problem!("and {}, which `tfbake scan` lists", count(hidden, "more cause")));
    }
    let mut for_all = Vec::from_iter(hint_for_templates(scope, units));
    if has_other_cause {
        for_all.push(HOW_TO_GO_ON.to_owned());
    }
    if !unsupported.is_empty() {
        for_all.push(hint_for_unsupported(scope, &unsupported));
    }
    add_closing_hints(&mut problems, &for_all);
    problems.extend(refusals_to_bake(units));
    error::none(problems)
}

/// Adds hints that come once, after all problems. The last problems that share a hint still do.
fn add_closing_hints(problems: &mut [Problem], closing: &[String]) {
    let Some(own) = problems.last().map(|last| last.hint.clone()) else { return };
    let joined = Vec::from_iter(own.iter().chain(closing).cloned()).join("\n");
    for problem in problems.iter_mut().rev().take_while(|problem| problem.hint == own) {
        problem.hint = Some(joined.clone());
    }
}

fn hint_for_templates(scope: &Scope, units: &[Unit]) -> Option<String> {
    let templates = scope.template_folders(units);
    (!templates.is_empty()).then(|| {
        let patterns = toml::Value::from(scope.excluded.patterns_with(&templates));
        format!(
            "if a unit is only a template, which gets its values or its parent file elsewhere, put \
             this in tfbake.toml:\nexclude = {patterns}"
        )
    })
}

/// Each unit comes with the hosts of one such module. Its lock file knows that module's providers.
fn hint_for_unsupported(scope: &Scope, units: &[(&Unit, &[String])]) -> String {
    let folders = units.iter().map(|(unit, _)| unit.folder.as_path()).collect();
    let hosts = BTreeSet::from_iter(units.iter().flat_map(|(_, hosts)| hosts.iter().cloned()));
    let mut hint = format!(
        "move a module that tfbake cannot read to git, a registry or an https:// archive\n\
         or, if runners can reach it, add this to tfbake.toml, with a [[provider]] for each \
         provider that the module needs:\n\
         allow_unresolved = {}\n\
         reachable_hosts = {}",
        toml::Value::from(scope.waived.patterns_with(&folders)),
        toml::Value::from(Vec::from_iter(hosts))
    );
    let locks = units.iter().filter_map(|(unit, _)| unit.lock.as_ref());
    let locked = locks.flat_map(|lock| &lock.pins.0);
    let mut providers: BTreeSet<_> =
        locked.map(|(address, pin)| (address.to_string(), pin.version.to_string())).collect();
    if providers.is_empty() {
        providers.insert(("NAMESPACE/NAME".to_owned(), "VERSION".to_owned()));
    }
    for (source, version) in providers {
        hint += &format!("\n[[provider]]\nsource = {source:?}\nversion = {version:?}");
    }
    hint
}

/// Returns an error for each module that cannot be baked. `allow_unresolved` does not apply to these.
fn refusals_to_bake(units: &[Unit]) -> Vec<Problem> {
    let causes = units.iter().flat_map(|unit| &unit.unresolved);
    let causes: BTreeSet<&Cause> = causes.filter(|cause| cause.unbaked.is_some()).collect();
    let problem_of = |cause: &Cause| {
        let mut problem = problem!("{}: {}", cause.place, cause.reason);
        problem.hint = cause.hint.clone();
        if cause.unbaked == Some(Unbaked::Altered) { problem.verdict() } else { problem }
    };
    causes.into_iter().map(problem_of).collect()
}
