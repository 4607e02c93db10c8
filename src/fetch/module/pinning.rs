//! The rules by which a run takes modules by their pins, and makes new ones.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::refusal::refuse;
use super::selector::ModuleSelector;
use crate::module::{ModuleId, ModulePin, ModulePins, RepositoryPaths};
use crate::support::error::Problem;

/// The pinning is what a run knows of baked modules before it scans.
#[derive(Clone, Default)]
pub struct Pinning {
    pub pins: ModulePins,
    pub unpinned: Unpinned,
    /// This is what has the pins, as messages name it.
    pub holder: String,
    /// Their modules need no pin.
    pub reachable_hosts: ReachableHosts,
    pub branches: Branches,
    /// These pinned branches are still to be looked up, and pinned anew if they have moved.
    pub followed: BTreeSet<ModuleId>,
    /// These were pinned before the run, and have the folders of the units that it does not see.
    pub earlier: ModulePins,
    pub includes: Vec<Include>,
    /// They are in the order in which they are tried.
    pub stores: Vec<Arc<dyn ModuleStore>>,
}

/// An include is a `[[module]]` of `tfbake.toml`: what is carried beside the folders in use.
#[derive(Clone)]
pub struct Include {
    pub source: ModuleSelector,
    pub folders: RepositoryPaths,
}

/// This says what becomes of a module that could be baked, and has no pin.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Unpinned {
    /// It is read as it is now, and not baked.
    #[default]
    Fetch,
    Pin,
    /// It is reported as missing.
    Report,
}

/// This says which branches a run may pin. A runner gets a baked branch at one commit, so the user
/// must have chosen that.
#[derive(Clone, Default)]
pub enum Branches {
    #[default]
    Any,
    /// Only the branches among these pins are allowed.
    PinnedIn(ModulePins),
}

/// A module store is a mirror or an image that may have a pinned module's file, and spare its
/// download.
pub trait ModuleStore: Send + Sync {
    /// Writes the file at `path`, or fails.
    fn take(&self, pin: &ModulePin, path: &Path) -> Result<()>;

    /// Tells whether `--offline` may use it.
    fn serves_offline(&self) -> bool;
}

/// The reachable hosts are those from which runners can fetch modules.
#[derive(Clone)]
pub enum ReachableHosts {
    Listed(Vec<String>),
    All,
}

impl Default for ReachableHosts {
    fn default() -> Self {
        Self::Listed(Vec::new())
    }
}

impl ReachableHosts {
    /// An entry without a port stands for every port.
    pub fn contains(&self, host: &str) -> bool {
        let Self::Listed(listed) = self else { return true };
        let names = [host, host.split(':').next().unwrap_or_default()];
        listed.iter().any(|known| names.iter().any(|name| known.eq_ignore_ascii_case(name)))
    }
}

impl Branches {
    pub(super) fn allow(&self, id: &ModuleId) -> bool {
        match self {
            Self::Any => true,
            Self::PinnedIn(pins) => pins.get(id).is_some(),
        }
    }
}

impl Pinning {
    /// Tells whether a scan reads the same modules under both.
    pub fn reads_as(&self, other: &Self) -> bool {
        (&self.pins, self.unpinned) == (&other.pins, other.unpinned)
    }

    /// Returns `None` where no `[[module]]` names the module.
    pub(super) fn included(&self, id: &ModuleId) -> Option<RepositoryPaths> {
        let named = Vec::from_iter(self.includes.iter().filter(|it| it.source.matches(id)));
        (!named.is_empty()).then(|| named.iter().flat_map(|it| it.folders.iter()).collect())
    }

    /// Takes in a pin that this run has made.
    pub(super) fn add(&mut self, pin: ModulePin) -> Result<(), Problem> {
        let id = &pin.id;
        let has_other_content =
            |other: &ModulePin| other.sha256 != pin.sha256 && !other.is_other_part_of(&pin);
        if self.pins.get(id).is_some_and(has_other_content) {
            return Err(refuse(format!(
                "another source is also named {id}, and has different content"
            )));
        }
        self.pins.insert(pin);
        Ok(())
    }
}
