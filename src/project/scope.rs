//! Which units a run is about.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::hcl::Place;
use crate::provider::{Constraint, Engine};
use crate::scan::{STACK_FOLDER, Site, Unit};
use crate::support::files;

/// The scope of a run is what it scans, and what it may leave out.
pub struct Scope {
    pub working_folder: PathBuf,
    pub paths: Vec<PathBuf>,
    /// It tells whether the command line or `tfbake.toml` gave the paths.
    pub has_named_paths: bool,
    pub excluded: Folders,
    pub engines: Vec<Engine>,
    pub sites: Vec<Site>,
    pub provider_entries: Vec<ProviderEntry>,
    /// The units in these folders may stay unresolved.
    pub waived: Folders,
    pub allow_unresolved: bool,
    /// The units in these folders may download from addresses that a scan cannot know.
    pub unknown_downloads_allowed: Folders,
    pub coverage: Coverage,
}

/// A provider entry is a `[[provider]]`, which is wanted although no configuration names it.
pub struct ProviderEntry {
    pub source: String,
    pub constraint: Constraint,
    pub place: Place,
}

/// The coverage of a run is how much of the project its settings take in.
pub enum Coverage {
    Whole,
    /// The run has fewer paths, platforms or engines than `tfbake.toml` names.
    Part,
    /// `tfbake.toml` names no paths, and so stands for every unit below this folder.
    Below(PathBuf),
}

#[derive(Default)]
pub struct Folders {
    pub root: PathBuf,
    pub patterns: Vec<String>,
    pub globs: globset::GlobSet,
}

impl Folders {
    pub fn contains(&self, folder: &Path) -> bool {
        !self.globs.is_empty()
            && Path::new(&files::relative(folder, &self.root))
                .ancestors()
                .any(|above| self.globs.is_match(above))
    }

    /// Returns what the patterns would have to be to take in these folders too.
    pub fn patterns_with(&self, folders: &BTreeSet<&Path>) -> Vec<String> {
        let pattern = |folder: &&Path| globset::escape(&files::relative(folder, &self.root));
        self.patterns.iter().cloned().chain(folders.iter().map(pattern)).collect()
    }
}

impl Scope {
    /// Tells whether a run may go on although this unit is unresolved.
    pub fn waives(&self, unit: &Unit) -> bool {
        self.allow_unresolved || self.waived.contains(&unit.folder)
    }

    pub fn is_path(&self, folder: &Path) -> bool {
        self.paths.iter().any(|path| path.starts_with(folder))
    }

    /// Returns the highest folders, below the paths, whose units all need a stack's values or a
    /// parent's files.
    pub fn template_folders<'a>(&self, units: &'a [Unit]) -> BTreeSet<&'a Path> {
        let (templates, others): (Vec<&Unit>, Vec<&Unit>) =
            units.iter().partition(|unit| unit.unresolved.iter().any(|cause| cause.lack.is_some()));
        let in_use: BTreeSet<&Path> =
            others.iter().flat_map(|unit| unit.folder.ancestors()).collect();
        let highest = |unit: &'a Unit| {
            let is_free = |above: &&Path| !in_use.contains(above) && !self.is_path(above);
            unit.folder.ancestors().take_while(is_free).last()
        };
        let is_on_disk = |folder: &&Path| !folder.iter().any(|name| name == STACK_FOLDER);
        templates.into_iter().filter_map(highest).filter(is_on_disk).collect()
    }
}
