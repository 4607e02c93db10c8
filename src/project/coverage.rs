//! Whether a run has seen the whole project, without which it may drop no pin.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::{Project, Services};
use crate::fetch::module::{Modules, Pinning};
use crate::scan::{Scan, Unit};
use crate::support::progress::{Progress, Silent};

/// The coverage of a run is how much of the project its settings take in.
pub enum Coverage {
    Whole,
    /// Fewer paths, platforms or engines than `tfbake.toml` names.
    Part,
    /// `tfbake.toml` names no paths, and so stands for every unit below this folder.
    Below(PathBuf),
}

impl Project {
    /// `units` are those that the run has found.
    pub fn is_seen_whole(&self, units: &[Unit], services: &Services) -> bool {
        match &self.coverage {
            Coverage::Whole => true,
            Coverage::Part => false,
            Coverage::Below(root) => !self.has_other_units(root, units, services),
        }
    }

    fn has_other_units(&self, root: &Path, units: &[Unit], services: &Services) -> bool {
        let Ok(whole) = self.scan_without_fetching(&[root.to_owned()], services) else {
            return true;
        };
        let seen: BTreeSet<&PathBuf> = units.iter().map(|unit| &unit.folder).collect();
        whole.units.iter().any(|unit| !seen.contains(&unit.folder))
    }

    /// Takes a look that the user has not asked for, and so prints nothing either.
    pub fn scan_without_fetching(&self, paths: &[PathBuf], services: &Services) -> Result<Scan> {
        let silent: Progress = Arc::new(Silent);
        let offline = true;
        let modules = Modules::new(
            services.hosts.clone(),
            services.cache.clone(),
            silent.clone(),
            offline,
            Pinning::default(),
        );
        self.scan_paths(paths, &modules, &services.environment, &silent)
    }
}
