//! Which modules a project bakes.

use crate::fetch::module::{Include, ReachableHosts};
use crate::module::ModulePins;

pub struct ModuleSettings {
    /// It is `None` where neither a flag nor `tfbake.toml` says.
    pub mode: Option<ModuleMode>,
    pub reachable_hosts: ReachableHosts,
    pub includes: Vec<Include>,
}

/// The module mode says whether remote modules go into the mirror. With `Skip` they are read for
/// their providers, and runners fetch them.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ModuleMode {
    Bake,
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
