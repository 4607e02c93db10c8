//! Whether the units' own lock files accept the packages that were fetched.

use std::collections::BTreeMap;

use anyhow::Result;

use super::obtain::Obtained;
use crate::provider::Layout;
use crate::resolve::{Choice, HashMismatch, Need, Selection, Wording, blame};
use crate::support::error;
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
    let mut shared = BTreeMap::<_, (HashMismatch, Vec<Need>)>::new();
    for Choice { need, version, .. } in &selection.choices {
        let mut mismatches = Vec::new();
        let mut is_known = false;
        for package in releases.get(&(&need.requirement.address, version)).into_iter().flatten() {
            let id = package.id();
            match need.hash_mismatch(package.hashes(), &id.platform, layout) {
                Some(mismatch) => mismatches.push((id, mismatch)),
                None => is_known = true,
            }
        }
        for (id, mismatch) in mismatches {
            let is_error = id.platform.is_linux() || !is_known;
            let key = (id, is_error, mismatch.problem(*need, Wording::EachUnit).message);
            shared.entry(key).or_insert((mismatch, Vec::new())).1.push(*need);
        }
    }
    let mut problems = Vec::new();
    for ((id, is_error, _), (mismatch, needs)) in shared {
        let wording = if needs.len() == 1 { Wording::ThisUnit } else { Wording::EachUnit };
        let problem = blame(mismatch.problem(needs[0], wording), &id.to_string(), &needs);
        if is_error {
            problems.push(problem);
        } else {
            let hint = problem.hint.as_deref().unwrap_or_default();
            progress.warn(&format!("{problem}\n{hint}"));
        }
    }
    error::none(problems)
}
