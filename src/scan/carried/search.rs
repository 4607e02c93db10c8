//! Follows the paths in one module's configuration.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::job::{Job, ModuleInUse};
use super::reference::{self, Reference};
use super::{Excerpt, expressions, is_above};
use crate::hcl::Place;
use crate::hcl::values::{ScopeId, Value};
use crate::module::{RepositoryPaths, links};
use crate::scan::eval::Caller;
use crate::scan::reading::Reading;

/// A start is a folder of an excerpt, from which a relative path leads.
#[derive(Clone)]
pub struct Start {
    pub(super) excerpt: Arc<Excerpt>,
    pub(super) folder: String,
}

/// A search is for one call of one module. `reached.rs` has what it does with files.
pub(super) struct Search<'s, 'a> {
    pub reading: &'s mut Reading<'a>,
    pub module: &'s ModuleInUse,
    pub job: Job<'s>,
    /// In this scope `path.module` has an anchor.
    scope: ScopeId,
    /// These are the paths that have been reached, each in its excerpt's folder.
    seen: HashSet<PathBuf>,
    /// These are still to be looked into.
    waiting: Vec<(Arc<Excerpt>, String)>,
}

impl ModuleInUse {
    /// Returns where its relative paths may start.
    pub(super) fn starts(&self) -> impl Iterator<Item = &Start> {
        self.own.iter().chain(&self.working)
    }
}

impl<'s, 'a> Search<'s, 'a> {
    pub fn new(
        reading: &'s mut Reading<'a>,
        module: &'s ModuleInUse,
        scope: ScopeId,
        job: Job<'s>,
    ) -> Self {
        Self { reading, module, job, scope, seen: HashSet::new(), waiting: Vec::new() }
    }

    pub fn run(mut self) {
        let Some(module) = self.reading.evaluator.module_scope(self.scope) else { return };
        let mut found =
            expressions::references(&mut self.reading.evaluator, self.scope, &module.files);
        match &module.caller {
            Caller::Root(_) => {
                found.extend(self.passed_by(&module.caller));
                found.extend(self.in_hooks_and_arguments());
            }
            Caller::Call { scope, name, .. } if !found.is_empty() => {
                let caller = self.reading.evaluator.module_scope(*scope);
                found.extend(
                    caller.iter().flat_map(|it| expressions::climbs_from_outputs(&it.files, name)),
                );
            }
            Caller::Call { .. } => {}
        }

        let mut words = Vec::new();
        let mut open_folders = Vec::new();
        for (place, reference) in found {
            match reference {
                Reference::Anchored(number, path) => {
                    open_folders.extend(self.follow_anchored(number, &path, &place));
                }
                Reference::Climbing(path) | Reference::FromOwnFolder(path) => {
                    self.follow_from_each_start(&path, &place);
                }
                Reference::Beside(word) | Reference::Word(word) => words.push(word),
                Reference::Top => {}
            }
        }
        if !open_folders.is_empty() {
            self.follow_passed_paths(&open_folders, &module.caller);
        }

        let mut texts = expressions::literals(&module.files);
        texts.extend(words.iter().map(String::as_str));
        self.reach_named(&texts, None);
        if let Caller::Root(_) = module.caller {
            self.read_own_scripts_of_unit(&texts);
        }
        while let Some((excerpt, path)) = self.waiting.pop() {
            self.look_into(&excerpt, &path);
        }
    }

    /// What is unknown in a path may be any relative path that the caller passes in.
    fn follow_passed_paths(&mut self, open_folders: &[Start], caller: &Caller) {
        for (place, reference) in self.passed_by(caller) {
            if let Reference::Climbing(path) = reference {
                for folder in open_folders {
                    self.follow(folder, &path, &place);
                }
            }
        }
    }

    fn passed_by(&mut self, caller: &Caller) -> Vec<(Place, Reference)> {
        let values = self.reading.evaluator.passed_values(caller);
        let place = &self.module.place;
        self.in_values(values.into_iter().map(|value| (place.clone(), value)).collect())
    }

    /// Terragrunt runs these in the module's folder.
    fn in_hooks_and_arguments(&mut self) -> Vec<(Place, Reference)> {
        let evaluator = &mut self.reading.evaluator;
        let layers = self.job.unit.and_then(|unit| evaluator.layers(unit).ok());
        let mut values = Vec::new();
        for layer in layers.unwrap_or_default() {
            for terraform in layer.blocks("terraform", 0).unwrap_or_default() {
                for (_, expr) in terraform.body.inner_bodies().flat_map(|it| it.attributes()) {
                    let value = evaluator.value(layer.context(), expr);
                    values.push((layer.file.place(expr.line), value));
                }
            }
        }
        self.in_values(values)
    }

    fn in_values(&mut self, values: Vec<(Place, Value)>) -> Vec<(Place, Reference)> {
        let mut found = Vec::new();
        for (place, value) in values {
            let (value, _) = self.reading.evaluator.settle(&value, &place);
            let references = value.inner_strings().into_iter().flat_map(expressions::in_string);
            found.extend(references.map(|reference| (place.clone(), reference)));
        }
        found
    }

    /// Follows a script's path from each `working_dir` of the module.
    pub fn follow_from_working_dirs(&mut self, path: &str, place: &Place) {
        let evaluator = &mut self.reading.evaluator;
        let Some(module) = evaluator.module_scope(self.scope) else { return };
        for folder in expressions::working_dirs(evaluator, self.scope, &module.files) {
            if let Reference::Anchored(number, folder) = folder {
                self.follow_anchored(number, &format!("{folder}/{path}"), place);
            }
        }
    }

    fn follow_anchored(&mut self, number: usize, path: &str, place: &Place) -> Option<Start> {
        let excerpt = self.reading.anchors.get(number)?.clone();
        self.follow(&Start { excerpt, folder: String::new() }, &format!("./{path}"), place)
    }

    pub fn follow_from_each_start(&mut self, path: &str, place: &Place) {
        for start in self.module.starts() {
            self.follow(start, path, place);
        }
    }

    /// Has what the path leads to carried, and looked into. Of a path that is not known in full,
    /// it returns the last folder that is.
    pub fn follow(&mut self, start: &Start, relative: &str, place: &Place) -> Option<Start> {
        let excerpt = &start.excerpt;
        let path = links::within(&start.folder, relative.as_ref())?;
        let names = Vec::from_iter(path.split_terminator('/'));
        let end = names.iter().position(|it| reference::is_unknown(it) || it.contains(['*', '?']));
        let known = names[..end.unwrap_or(names.len())].join("/");
        let is_open = end.is_some_and(|end| reference::is_unknown(names[end]));
        let is_above_a_module = self.is_above_a_module(excerpt, &known);
        if is_open || is_above_a_module {
            self.reading.require_known(excerpt, &known, place);
        } else {
            self.carry(excerpt, &known, place);
        }
        // A module's own folder also has its tests and its Makefile, which the job does not run.
        let is_a_module = self.module.starts().any(|start| start.folder == path);
        if !is_above_a_module && !is_a_module {
            self.reach(excerpt, Vec::from_iter(names.into_iter().map(as_pattern)).join("/"));
        }
        is_open.then(|| Start { excerpt: excerpt.clone(), folder: known })
    }

    pub fn carry(&mut self, excerpt: &Excerpt, path: &str, place: &Place) {
        // A lack has been noted, and the search goes on without that file.
        let _ = self.reading.use_paths(excerpt, RepositoryPaths::of(path), place);
    }

    pub fn is_above_a_module(&self, excerpt: &Arc<Excerpt>, path: &str) -> bool {
        let mut own = self.module.starts().filter(|it| Arc::ptr_eq(&it.excerpt, excerpt));
        excerpt.is_above_entry(path) || own.any(|start| is_above(path, &start.folder))
    }

    pub fn reach(&mut self, excerpt: &Arc<Excerpt>, path: String) {
        if self.seen.insert(excerpt.top().join(&path)) {
            self.waiting.push((excerpt.clone(), path));
        }
    }
}

/// Of a name that is computed, only an ending that is written out is known.
fn as_pattern(name: &str) -> String {
    match name.rsplit_once('.') {
        _ if !reference::is_unknown(name) => name.replace('?', "*"),
        Some((_, ending)) if !reference::is_unknown(ending) => format!("*.{ending}"),
        _ => "*".to_owned(),
    }
}
