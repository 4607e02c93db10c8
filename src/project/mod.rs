//! A repository with the settings for one run on it, as plain data. The files beside this one have
//! the steps that several commands start with, such as the scan.

pub mod conflicts;
pub mod left_out;
mod lock_options;
mod modules;
pub mod narrowing;
pub mod pinning;
mod runner;
mod scanning;
mod scope;
mod services;
mod sources;
mod unresolved;

use std::path::PathBuf;

use anyhow::Result;

pub use self::lock_options::LockOptions;
pub use self::modules::{ModuleMode, ModuleSettings};
pub use self::runner::{Bases, RunnerSettings};
pub use self::scanning::{has_seen_all, scan_all, scan_for_units, scan_without_fetching};
pub use self::scope::{Coverage, Folders, ProviderEntry, Scope};
pub use self::services::Services;
pub use self::sources::{ProviderSettings, SourceKind, SourceSetting, open_sources};
pub use self::unresolved::require_resolved;
use crate::check::CheckSettings;
use crate::fetch::provider::Policy;
use crate::fetch::tool::ToolFetcher;
use crate::lock::{self, Lock};
use crate::provider::Layout;
use crate::resolve::ToolEntry;
use crate::scan::{Scan, VersionFiles};
use crate::support::files;
use crate::support::platform::Platform;

/// A project is the settings once flags, variables and `tfbake.toml` are merged. Its paths are absolute.
pub struct Project {
    pub scope: Scope,
    pub platforms: Vec<Platform>,
    pub offline: bool,
    pub lock_path: PathBuf,
    pub mirror: MirrorSettings,
    pub providers: ProviderSettings,
    pub modules: ModuleSettings,
    pub tools: Vec<ToolEntry>,
    pub runner: RunnerSettings,
}

pub struct MirrorSettings {
    pub path: PathBuf,
    pub layout: Layout,
}

impl Project {
    /// Reads the lock for a command that does not write it. Returns `None` where there is none.
    pub fn read_lock(&self) -> Result<Option<Lock>> {
        lock::read(&self.lock_path)
    }

    pub fn version_files(&self) -> VersionFiles {
        VersionFiles::new(files::parent(&self.lock_path), &self.scope.working_folder)
    }

    pub fn tool_fetcher(&self, services: &Services) -> ToolFetcher {
        let Services { hosts, cache, progress, .. } = services.clone();
        ToolFetcher::new(hosts, cache, progress, self.offline)
    }

    /// Returns the policy for a package that is not being upgraded.
    pub fn policy(&self) -> Policy {
        Policy {
            offline: self.offline,
            require_signature: self.providers.require_signature,
            is_upgrade: false,
        }
    }

    pub fn check_settings(&self, scan: &Scan) -> CheckSettings<'_> {
        CheckSettings {
            waives: Box::new(|unit| self.scope.waives(unit)),
            engines: &self.scope.engines,
            layout: self.mirror.layout,
            reachable_hosts: &self.modules.reachable_hosts,
            module_hosts: self.modules.fetched_from(),
            base: self.runner.bases.of_run.as_ref(),
            customisation: &self.runner.image.customisation,
            mirror_path: &self.runner.image.mirror_path,
            tools: &self.tools,
            version_files: self.version_files(),
            exclusion_of_conflicts: conflicts::exclusion(&self.scope, scan),
        }
    }
}
