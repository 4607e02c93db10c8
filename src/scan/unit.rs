//! What a scan has found out about one unit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::reading::UnitFindings;
use super::{Download, Toolchain, UsedPaths};
use crate::fetch::module::{ModuleCall, ModulePublisher, ReachableHosts, Unbaked};
use crate::hcl::{Cause, Place};
use crate::module::{ModulePin, ModulePins};
use crate::provider::unit_lock::{Locked, UnitLock};
use crate::provider::{Address, Constraint, Engine};
use crate::support::files;
use crate::tool::Tool;

/// A unit is a folder in which `init` is run, with all that it needs.
#[derive(Serialize)]
pub struct Unit {
    /// It is relative to the working folder.
    pub path: String,
    #[serde(skip)]
    pub folder: PathBuf,
    /// It tells whether the folder is one in which a lock file can be kept.
    #[serde(skip)]
    pub is_real: bool,
    pub engine: Engine,
    #[serde(skip)]
    pub toolchain: Toolchain,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<String>,
    pub unresolved: Vec<Cause>,
    pub providers: Vec<Requirement>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<RemoteModule>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub downloads: BTreeSet<Download>,
    #[serde(skip)]
    pub used_paths: UsedPaths,
    #[serde(skip)]
    pub lock: Option<UnitLockFile>,
    /// This is why `init` will stop at the lock file, whatever the mirror holds.
    #[serde(skip)]
    pub lock_refusal: Option<Cause>,
    /// This is where `init` is given `-lockfile=readonly`.
    #[serde(skip)]
    pub readonly_lock: Option<Place>,
    /// It tells whether its state may be remote, and so have providers that no file shows.
    #[serde(skip)]
    pub has_backend: bool,
}

/// An extra provider is wanted although no configuration names it, by a `[[provider]]` or a state.
/// It has no folder, no lock file and no job.
pub struct ExtraProvider {
    /// This is the file that asks for it, which reports list among the units.
    pub file: Arc<str>,
    pub engine: Engine,
    pub requirement: Requirement,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Requirement {
    pub address: Address,
    /// It is joined over the unit's module tree.
    pub constraint: Constraint,
    pub origins: Vec<Origin>,
    /// These are the environment variables that decided it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
    /// It tells whether it is the engine that gives the address its host.
    #[serde(skip)]
    pub has_default_host: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Origin {
    #[serde(flatten)]
    pub place: Place,
    #[serde(skip)]
    pub constraint: Constraint,
    /// It is false where a name that `required_providers` lacks implied the provider.
    #[serde(skip)]
    pub is_declared: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct RemoteModule {
    /// It has no credentials.
    pub source: String,
    /// This is the name under which the places in its files are shown.
    #[serde(skip)]
    pub name: String,
    /// These are the ones that `init` would contact for it.
    pub hosts: Vec<String>,
    #[serde(flatten)]
    pub place: Place,
    #[serde(skip)]
    pub publisher: ModulePublisher,
    #[serde(skip)]
    pub can_be_baked: bool,
    /// None unless it is baked.
    #[serde(skip)]
    pub pins: Vec<ModulePin>,
    /// It is set where it is baked.
    #[serde(skip)]
    pub call: Option<ModuleCall>,
    /// For one that should be baked and has no pin, or whose pin lacks a path, what is pinned in
    /// its place.
    #[serde(skip)]
    pub lack: Option<String>,
    /// It tells whether it has a pin whose file could not be fetched.
    #[serde(skip)]
    pub is_unavailable: bool,
}

/// This is a unit's `.terraform.lock.hcl`, with the name that messages give it.
pub struct UnitLockFile {
    pub name: Arc<str>,
    pub pins: UnitLock,
}

impl ExtraProvider {
    pub fn new(address: &Address, constraint: Constraint, place: Place, engine: Engine) -> Self {
        let file = place.file.clone();
        let origin = Origin { place, constraint, is_declared: true };
        Self { file, engine, requirement: Requirement::first(address, origin) }
    }
}

impl Requirement {
    pub(super) fn first(address: &Address, origin: Origin) -> Self {
        Self {
            address: address.clone(),
            constraint: origin.constraint.clone(),
            origins: vec![origin],
            variables: Vec::new(),
            has_default_host: false,
        }
    }
}

/// Returns the pins of the modules that the units use.
pub fn pins_of(units: &[Unit]) -> ModulePins {
    units.iter().flat_map(|unit| &unit.modules).flat_map(|module| &module.pins).collect()
}

/// Terragrunt prefers tofu where it finds both engines. This is the one to tell it of, if the other
/// would fail and no unit's `terraform_binary` would be overruled.
pub fn engine_for_terragrunt(units: &[Unit], engines: &[Engine]) -> Option<Engine> {
    let &[engine] = engines else { return None };
    let toolchains = || units.iter().map(|unit| &unit.toolchain);
    let binaries: Vec<_> = toolchains().filter_map(|toolchain| toolchain.binary.as_ref()).collect();
    let wrapped = toolchains().filter(|toolchain| toolchain.has_terragrunt).count();
    let units_decide = !binaries.is_empty() && binaries.len() == wrapped;
    let overrules_none =
        binaries.iter().all(|binary| binary.text.as_deref() == Some(engine.program()));
    // What could not be read may well be bound to the engine.
    let is_bound = |unit: &Unit| unit.toolchain.is_engine_bound || !unit.unresolved.is_empty();
    let is_needed = units.iter().any(is_bound) && !units_decide;
    (is_needed && overrules_none).then_some(engine)
}

impl RemoteModule {
    /// Returns the hosts that `init` would have to reach for it, and cannot.
    pub fn hosts_outside(&self, reachable: &ReachableHosts) -> Vec<&String> {
        if !self.pins.is_empty() {
            return Vec::new();
        }
        self.hosts.iter().filter(|host| !reachable.contains(host)).collect()
    }
}

impl Unit {
    pub(super) fn new(
        path: String,
        folder: PathBuf,
        engine: Engine,
        mut findings: UnitFindings,
    ) -> Self {
        // That is no unknown, and the module's own record tells of it.
        if findings.modules.iter().any(|module| module.lack.is_some()) {
            findings.unresolved.retain(|cause| cause.unbaked != Some(Unbaked::Missing));
        }
        Self {
            path,
            folder,
            is_real: false,
            engine,
            toolchain: findings.toolchain,
            sites: Vec::new(),
            unresolved: findings.unresolved,
            providers: findings.providers.into_values().collect(),
            modules: findings.modules,
            downloads: findings.downloads,
            used_paths: findings.used_paths,
            lock: findings.lock,
            lock_refusal: findings.lock_refusal,
            readonly_lock: findings.readonly_lock,
            has_backend: findings.has_backend,
        }
    }

    /// Tells whether its job may take a token from the CLI config.
    pub fn may_need_login(&self) -> bool {
        let is_tfe = |it: &Requirement| it.address.to_string().ends_with("/hashicorp/tfe");
        self.toolchain.asks_private_host || self.providers.iter().any(is_tfe)
    }

    /// Tells whether its job runs the program under its plain name.
    pub fn runs(&self, tool: Tool) -> bool {
        match &self.toolchain.binary {
            _ if tool == Tool::Terragrunt => self.toolchain.has_terragrunt,
            Some(binary) => binary.text.as_deref() == Some(tool.program()),
            None => tool == self.engine.into(),
        }
    }

    pub fn needs(&self, address: &Address) -> bool {
        self.providers.iter().any(|requirement| requirement.address == *address)
    }

    /// Returns the providers that its lock file has and its files do not need. That is none where a
    /// part of the unit could not be read.
    pub fn spare_lock_entries(&self) -> Vec<&Address> {
        let is_read_whole =
            self.unresolved.is_empty() && self.modules.iter().all(|module| module.lack.is_none());
        let Some(lock) = self.lock.as_ref().filter(|_| is_read_whole) else { return Vec::new() };
        lock.pins.0.keys().filter(|address| !self.needs(address)).collect()
    }

    /// Tells whether a program of this name or path comes with the repository, and not with the
    /// runner.
    pub fn brings_program(&self, program: &str) -> bool {
        let repository = files::repository_root(&self.folder).unwrap_or(&self.folder);
        let is_relative = program.contains('/') && !program.starts_with('/');
        is_relative || Path::new(program).starts_with(repository)
    }

    /// Returns what the unit's own lock file says of a provider, and that file's name.
    pub fn pin(&self, address: &Address) -> Option<(Locked, &str)> {
        let lock = self.lock.as_ref()?;
        Some((lock.pins.pin(address, self.engine)?, &lock.name))
    }
}
