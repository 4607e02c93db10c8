//! The way out of a conflict of constraints, for units that are never run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Project;
use crate::error::{self, Problem};
use crate::resolve::{self, Conflict};
use crate::scan::Unit;

impl Project {
    /// Adds one `exclude` line, for the units of all the conflicts among these failures.
    pub(super) fn with_conflicts_excluded(&self, failures: anyhow::Error) -> anyhow::Error {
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
            *hint += &self.exclusion_of(folders.iter().map(PathBuf::as_path));
        }
        error::several(problems)
    }

    /// Gives the same advice for the conflicts that show without asking a source.
    pub(super) fn exclusion_of_conflicts(&self, units: &[Unit]) -> String {
        let needs = resolve::needs(units);
        let conflicts = needs.filter(|need| !need.requirement.constraint.is_satisfiable());
        self.exclusion_of(conflicts.map(|need| need.unit.folder.as_path()))
    }

    /// Gives the end of a hint, which is empty where none of the folders can be excluded.
    fn exclusion_of<'a>(&self, folders: impl Iterator<Item = &'a Path>) -> String {
        let can_exclude = |folder: &&Path| folder.is_absolute() && !self.is_path(folder);
        let folders: BTreeSet<&Path> = folders.filter(can_exclude).collect();
        if folders.is_empty() {
            return String::new();
        }
        let patterns = toml::Value::from(self.exclude_with(&folders));
        format!(
            "; or, if these units are never run, put this in tfbake.toml:\nexclude = {patterns}"
        )
    }
}
