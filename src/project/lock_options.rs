//! What a run is asked to do to the lock.

use std::sync::Arc;

use crate::artifact::ArtifactId;
use crate::fetch::module::ModuleSelector;
use crate::inspect::TargetSource;
use crate::lock::LockMode;
use crate::module::ModuleId;
use crate::provider::Address;
use crate::tool::ToolName;

/// The lock options come from the command line alone: `tfbake.toml` never names an action.
#[derive(Default)]
pub struct LockOptions {
    pub lock_mode: LockMode,
    pub upgrade: bool,
    pub upgrade_providers: Vec<Address>,
    pub upgrade_modules: Vec<ModuleSelector>,
    pub upgrade_tools: Vec<ToolName>,
    pub upgrade_base: bool,
    /// This is the program that runs the base, for the versions of its tools.
    pub container_engine: Option<String>,
    pub prune: bool,
    pub writes_unit_locks: bool,
    pub pin_from: Option<Arc<TargetSource>>,
}

impl LockOptions {
    pub fn upgrades(&self, address: &Address) -> bool {
        self.upgrade || self.upgrade_providers.contains(address)
    }

    pub fn upgrades_module(&self, id: &ModuleId) -> bool {
        self.upgrade || self.upgrade_modules.iter().any(|selector| selector.matches(id))
    }

    pub fn upgrades_tool(&self, name: &ToolName) -> bool {
        self.upgrade || self.upgrade_tools.contains(name)
    }

    pub fn upgrades_artifact(&self, id: &ArtifactId) -> bool {
        match id {
            ArtifactId::Package(id) => self.upgrades(&id.address),
            ArtifactId::Module(id) => self.upgrades_module(id),
            ArtifactId::Tool(id) => self.upgrades_tool(&id.name),
        }
    }
}
