//! Evaluates a unit's modules once more for their paths, in each way that its job may run them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::Excerpt;
use super::reference::ANCHOR;
use super::search::{Search, Start};
use crate::hcl::Place;
use crate::hcl::values::ScopeId;
use crate::scan::eval::{Assignments, Caller, ModuleScope};
use crate::scan::reading::Reading;
use crate::scan::terragrunt::Workspace;

/// This stands for a folder that is in no excerpt.
const ELSEWHERE: &str = "/elsewhere";

/// This is one call of a module that is in an excerpt, or that runs in one.
pub struct ModuleInUse {
    pub scope: ScopeId,
    pub own: Option<Start>,
    /// This is the folder in which the engine runs.
    pub working: Option<Start>,
    pub place: Place,
}

/// A job is what the modules of one unit have in common.
#[derive(Clone, Copy)]
pub struct Job<'j> {
    pub workspace: &'j Workspace,
    /// This is the Terragrunt configuration, if there is one.
    pub unit: Option<ScopeId>,
}

/// These are the scopes in which `path.module` has an anchor, under one set of root variables.
struct AnchoredScopes<'s> {
    assignments: &'s [Assignments],
    by_scope: HashMap<ScopeId, ScopeId>,
}

impl Reading<'_> {
    /// Returns `None` where no search from this folder could change what is carried.
    pub fn start_at(&self, folder: &Path, excerpt: Option<&Arc<Excerpt>>) -> Option<Start> {
        let excerpt = excerpt?.clone();
        let is_baked = !excerpt.fetched.pins.is_empty();
        let may_change = self.modules.makes_pins() || !excerpt.fetched.paths.is_whole();
        let is_searched = is_baked && may_change && !self.evaluator.hides_a_variable();
        Some(Start { folder: excerpt.path_of(folder).filter(|_| is_searched)?, excerpt })
    }

    /// Notes the paths that the modules use, where the root module gets these `assignments`.
    pub fn search(&mut self, modules: &[ModuleInUse], assignments: &[Assignments], job: Job) {
        let mut scopes = AnchoredScopes { assignments, by_scope: HashMap::new() };
        for module in modules {
            let scope = scopes.open(self, module.scope, Some(module));
            Search::new(self, module, scope, job).run();
        }
    }

    fn anchored(&mut self, start: Option<&Start>) -> String {
        let Some(Start { excerpt, folder }) = start else { return ELSEWHERE.to_owned() };
        self.anchors.push(excerpt.clone());
        format!("{ANCHOR}{}/{folder}", self.anchors.len() - 1)
    }
}

impl AnchoredScopes<'_> {
    /// Opens the scopes of its callers too.
    fn open(
        &mut self,
        reading: &mut Reading,
        scope: ScopeId,
        module: Option<&ModuleInUse>,
    ) -> ScopeId {
        let Some(original) = reading.evaluator.module_scope(scope) else { return scope };
        let mut caller = original.caller.clone();
        match &mut caller {
            Caller::Root(assignments) => *assignments = self.assignments.to_vec(),
            Caller::Call { scope: outer, .. } => *outer = self.of_caller(reading, *outer),
        }
        let path = reading.anchored(module.and_then(|it| it.own.as_ref()));
        let root = reading.anchored(module.and_then(|it| it.working.as_ref()));
        let anchored = reading.evaluator.open_module(ModuleScope {
            files: original.files.clone(),
            caller,
            working_folder: None,
            path: Some(path),
            root: Some(root),
            sees_only_const: false,
        });
        self.by_scope.insert(scope, anchored);
        anchored
    }

    /// A caller that is in use itself has come before its modules.
    fn of_caller(&mut self, reading: &mut Reading, scope: ScopeId) -> ScopeId {
        match self.by_scope.get(&scope) {
            Some(anchored) => *anchored,
            None => self.open(reading, scope, None),
        }
    }
}
