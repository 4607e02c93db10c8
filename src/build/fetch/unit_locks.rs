//! Whether the units' own lock files accept the packages that were fetched.

use std::collections::BTreeMap;

use anyhow::Result;

use super::obtain::Obtained;
use crate::provider::Layout;
use crate::resolve::{Choice, Need, Selection, blame};
use crate::support::error::{self, Problem};
use crate::support::progress::Progress;

/// A runner that would refuse a package is an error. So is a package that a unit's lock file knows
/// on no platform; otherwise a gap on a desktop platform is only a warning.
pub fn require_accepted(
    selection: &Selection,
    packages: &[Obtained],
    layout: Layout,
    progress: &Progress,
) -> Result<()> {
    let mut releases = BTreeMap::<_, Vec<_>>::new();
    for Obtained { package, .. } in packages {
        releases.entry((&package.id().address, &package.id().version)).or_default().push(package);
    }
    let mut shared = BTreeMap::<_, (Problem, Vec<Need>)>::new();
    for Choice { need, version, .. } in &selection.choices {
        let mut refusals = Vec::new();
        let mut is_known = false;
        for package in releases.get(&(&need.requirement.address, version)).into_iter().flatten() {
            let id = package.id();
            match need.refusal_of(package.hashes(), &id.platform, layout) {
                Some(refusal) => refusals.push((id, refusal)),
                None => is_known = true,
            }
        }
        for (id, refusal) in refusals {
            let is_error = id.platform.is_linux() || !is_known;
            let key = (id, is_error, need.unit.in_general(&refusal.message));
            shared.entry(key).or_insert((refusal, Vec::new())).1.push(*need);
        }
    }
    let mut problems = Vec::new();
    for ((id, is_error, general), (mut refusal, needs)) in shared {
        if let [first, _, ..] = needs[..] {
            refusal.message = general;
            refusal.hint = refusal.hint.map(|hint| first.unit.in_general(&hint));
        }
        let problem = blame(refusal, &id.to_string(), &needs);
        if is_error {
            problems.push(problem);
        } else {
            let hint = problem.hint.as_deref().unwrap_or_default();
            progress.warn(&format!("{problem}\n{hint}"));
        }
    }
    error::none(problems)
}
