//! Which modules a project bakes.

use crate::fetch::module::{Include, ReachableHosts};
use crate::module::ModulePins;

pub struct ModuleSettings {
    /// It is `None` where neither a flag nor `tfbake.toml` says.
    pub mode: Option<ModuleMode>,
    pub reachable_hosts: ReachableHosts,
    pub includes: Vec<Include>,
}

/// The module mode says whether remote modules go into the mirror.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ModuleMode {
    /// Pin them in the lock, and serve them from the mirror
    Bake,
    /// Read them for their providers; runners fetch them
    Skip,
}

impl ModuleSettings {
    pub fn bakes(&self) -> bool {
        self.mode != Some(ModuleMode::Skip)
    }

    /// Returns the hosts from which runners fetch modules themselves.
    pub fn fetched_from(&self) -> ReachableHosts {
        if self.bakes() { self.reachable_hosts.clone() } else { ReachableHosts::All }
    }

    pub fn without_reachable(&self, mut pins: ModulePins) -> ModulePins {
        pins.retain(|pin| !self.reachable_hosts.contains(pin.id.host()));
        pins
    }
}
