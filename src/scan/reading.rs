//! One reading of one unit, in one guess at what is unknown, and what it finds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashSet;

use super::carried::{Excerpt, UsedPaths};
use super::discover::Use;
use super::eval::Evaluator;
use super::terraform::DeclarationCache;
use super::unit::UnitLockFile;
use super::{Download, Origin, RemoteModule, Requirement, Toolchain};
use crate::fetch::module::Modules;
use crate::hcl::{Cause, Place};
use crate::provider::{Address, Constraint, Engine};

#[derive(Default)]
pub struct UnitFindings {
    pub providers: BTreeMap<Address, Requirement>,
    pub unresolved: Vec<Cause>,
    pub modules: Vec<RemoteModule>,
    pub downloads: BTreeSet<Download>,
    pub used_paths: UsedPaths,
    pub lock: Option<UnitLockFile>,
    pub lock_refusal: Option<Cause>,
    pub readonly_lock: Option<Place>,
    /// These are the root module's files, except for the generated ones.
    pub configuration: Vec<PathBuf>,
    pub has_backend: bool,
    pub used: BTreeSet<(PathBuf, Use)>,
    /// These are the `.tf` files that were read as text.
    pub fragments: BTreeSet<PathBuf>,
    /// This is a module call that leaves the folder of a unit with no source. An older Terragrunt
    /// runs such a unit in place, where that works.
    pub leaves_unit: Option<Place>,
    pub toolchain: Toolchain,
}

/// A reading is one pass through a unit, in one world.
pub struct Reading<'a> {
    pub evaluator: Evaluator<'a>,
    pub engine: Engine,
    pub findings: UnitFindings,
    pub modules: &'a Modules,
    pub declarations: &'a DeclarationCache,
    /// It stands for a job's `-test-directory`.
    pub test_folder: Option<&'a str>,
    /// A path in a search names one of these by its number.
    pub anchors: Vec<Arc<Excerpt>>,
    /// This is what the findings' lists hold already.
    causes: HashSet<Cause>,
    later_origins: HashSet<(Address, Origin)>,
    remote_modules: HashSet<RemoteModule>,
}

impl<'a> Reading<'a> {
    pub fn new(
        evaluator: Evaluator<'a>,
        engine: Engine,
        modules: &'a Modules,
        declarations: &'a DeclarationCache,
    ) -> Self {
        Self {
            evaluator,
            engine,
            findings: UnitFindings::default(),
            modules,
            declarations,
            test_folder: None,
            anchors: Vec::new(),
            causes: HashSet::default(),
            later_origins: HashSet::default(),
            remote_modules: HashSet::default(),
        }
    }

    /// Leaves the unit unresolved. The reading goes on without that part.
    pub fn fail(&mut self, cause: Cause) {
        let cause = self.evaluator.explain(cause);
        if self.causes.insert(cause.clone()) {
            self.findings.unresolved.push(cause);
        }
    }

    pub fn keep<T>(&mut self, outcome: Result<T, Cause>) -> Option<T> {
        outcome.map_err(|cause| self.fail(cause)).ok()
    }

    pub fn require(
        &mut self,
        address: &Address,
        constraint: &Constraint,
        place: Place,
        is_declared: bool,
    ) {
        if address.is_built_in() {
            return;
        }
        let origin = Origin { place, constraint: constraint.clone(), is_declared };
        // Most have one origin, which then needs neither the set nor room for more.
        let Some(requirement) = self.findings.providers.get_mut(address) else {
            let first = Requirement::first(address, origin);
            self.findings.providers.insert(address.clone(), first);
            return;
        };
        if requirement.origins[0] != origin
            && self.later_origins.insert((address.clone(), origin.clone()))
        {
            requirement.constraint.and(constraint);
            requirement.origins.push(origin);
        }
    }

    /// Notes a required provider whose address the other engine would read as another.
    pub fn note_default_host(&mut self, address: &Address) {
        if let Some(requirement) = self.findings.providers.get_mut(address) {
            requirement.has_default_host = true;
            self.findings.toolchain.is_engine_bound = true;
        }
    }

    pub fn note_remote(&mut self, module: RemoteModule) {
        if self.remote_modules.insert(module.clone()) {
            self.findings.modules.push(module);
        }
    }
}
