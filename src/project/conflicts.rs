//! The way out of a conflict of constraints, for units that are never run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Scope;
use crate::resolve::{self, Conflict, Need};
use crate::scan::{STACK_FOLDER, Scan, Unit};
use crate::support::error::{self, Problem};
use crate::support::files;
use crate::support::phrase::long_listing;

/// Adds one `exclude` line, for the units of all the conflicts among these failures.
pub fn with_exclusion(failures: anyhow::Error, scope: &Scope, units: &[Unit]) -> anyhow::Error {
    let mut problems = error::problems(failures);
    let mut folders = BTreeSet::<PathBuf>::new();
    let mut last: Option<&mut Problem> = None;
    for problem in &mut problems {
        if let Some(Conflict(own)) = error::find(&problem.clone().into()) {
            folders.extend(own.iter().cloned());
            last = Some(problem);
        }
    }
    if let Some(Problem { hint: Some(hint), .. }) = last {
        *hint += &exclusion_of(scope, folders.iter().map(PathBuf::as_path), units);
    }
    error::several(problems)
}

/// Returns the same advice for the conflicts that show without asking a source.
pub fn exclusion(scope: &Scope, scan: &Scan) -> String {
    let units = &scan.units;
    let needs = resolve::needs(scan);
    let conflicts = needs.filter(|need| !need.requirement.constraint.is_satisfiable());
    exclusion_of(scope, conflicts.filter_map(Need::folder).map(PathBuf::as_path), units)
}

/// Returns the end of a hint, which is empty where none of the folders can be excluded.
fn exclusion_of<'a>(
    scope: &Scope,
    folders: impl Iterator<Item = &'a Path>,
    units: &[Unit],
) -> String {
    let can_exclude = |folder: &&Path| !scope.is_path(folder);
    let folders: BTreeSet<&Path> = folders.map(written_folder).filter(can_exclude).collect();
    if folders.is_empty() {
        return String::new();
    }
    // A pattern covers all that is below its folder.
    let is_below = |unit: &&Unit| {
        !folders.contains(&*unit.folder) && unit.folder.ancestors().any(|it| folders.contains(it))
    };
    let below = BTreeSet::from_iter(units.iter().filter(is_below).map(|unit| &unit.path));
    let mut left_out = "these units".to_owned();
    if !below.is_empty() {
        left_out += &format!(" and those below them ({})", long_listing(below));
    }
    let patterns = toml::Value::from(scope.excluded.patterns_with(&folders));
    format!("\nif {left_out} are never run, put this in tfbake.toml:\nexclude = {patterns}")
}

/// A unit that a stack generates can be excluded only with the stack.
fn written_folder(unit: &Path) -> &Path {
    let generated = unit.ancestors().filter(|above| above.ends_with(STACK_FOLDER)).last();
    generated.map_or(unit, files::parent)
}
