//! The walk over a unit's module tree.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::declarations::{Call, Declarations};
use super::locate::WrittenSource;
use super::module::{Module, ModuleFile};
use crate::fetch::module::{Dialect, ModuleSource, Remote, SourceContext};
use crate::hcl::syntax::Block;
use crate::hcl::values::{Members, ScopeId, Value, text};
use crate::hcl::{Cause, Place};
use crate::provider::Engine;
use crate::scan::carried::{self, Excerpt, ModuleInUse};
use crate::scan::discover::Use;
use crate::scan::downloads::{Bodies, DownloadingModule};
use crate::scan::eval::{Caller, Context, ModuleScope};
use crate::scan::file::File;
use crate::scan::reading::Reading;
use crate::scan::terragrunt::{
    CONFIGURATION, Content, Located, TESTS, Way, Workspace, is_override,
};
use crate::scan::{is_for_tofu, schema};
use crate::support::{files, limits};

/// This walks a unit's root module and all that it calls.
pub struct ModuleTree<'t, 'a> {
    pub reading: &'t mut Reading<'a>,
    workspace: &'t Workspace,
    /// This is the chain of modules that leads to the present one, each by its real path.
    callers: Vec<(PathBuf, View)>,
    /// These are modules that give the same answer whoever calls them. Two sources with the same
    /// content share a folder, and each needs its own paths.
    finished: HashSet<ModuleKey>,
    /// These are as they were at their last visit.
    downloading: HashMap<ModuleKey, Arc<DownloadingModule>>,
    /// These are searched for paths once all else has been read.
    pub in_use: Vec<ModuleInUse>,
    visits: usize,
    /// This counts the sources, requirements and paths whose values a caller may change.
    computed: usize,
}

type ModuleKey = (PathBuf, View, Option<Remote>);

/// The view says how a module's folder is seen. A unit may call its own source once more, and that
/// instance has none of the files that Terragrunt adds to its copy.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum View {
    Workspace,
    Original,
}

/// A visited module has been read, and its calls go on from it.
pub struct Visited {
    pub module: Module,
    pub downloading: Option<Arc<DownloadingModule>>,
    files: Vec<Arc<File>>,
    scope: ScopeId,
    excerpt: Option<Arc<Excerpt>>,
    /// This is where its relative sources start.
    folder: PathBuf,
    /// It tells whether `init` would fetch it, or a module that it is in.
    is_fetched: bool,
    view: View,
}

impl Visited {
    /// Returns its `backend` and `cloud` blocks.
    pub fn backends(&self) -> Vec<(&File, Block<'_>)> {
        let mut backends = Vec::new();
        for file in &self.files {
            for terraform in file.blocks("terraform", 0).unwrap_or_default() {
                for (kind, labels) in [("backend", 1), ("cloud", 0)] {
                    backends.extend(
                        terraform
                            .body
                            .blocks(kind, labels)
                            .into_iter()
                            .flatten()
                            .map(|block| (&**file, block)),
                    );
                }
            }
        }
        backends
    }
}

/// These are a `module` block, and then those that override it.
pub type Blocks<'f> = [(&'f Arc<File>, &'f Call)];

impl<'t, 'a> ModuleTree<'t, 'a> {
    pub fn new(reading: &'t mut Reading<'a>, workspace: &'t Workspace) -> Self {
        Self {
            reading,
            workspace,
            callers: Vec::new(),
            finished: HashSet::new(),
            downloading: HashMap::new(),
            in_use: Vec::new(),
            visits: 0,
            computed: 0,
        }
    }

    /// Parses a file and notes its flaws.
    pub fn parse(&mut self, content: &Content) -> Option<Arc<File>> {
        let parsed = content
            .parse(self.reading.evaluator.disk)
            .map_err(|cause| self.blame_choice(content, cause));
        let file = self.reading.keep(parsed)?;
        for flaw in &self.declarations(&file).flaws {
            self.reading.fail(Cause::new(file.place(flaw.line), &flaw.reason));
        }
        Some(file)
    }

    pub fn declarations(&mut self, file: &File) -> Arc<Declarations> {
        self.reading.declarations.of(file, &mut self.reading.evaluator)
    }

    /// Generated text may not parse only because a choice in it is still open.
    fn blame_choice(&self, content: &Content, cause: Cause) -> Cause {
        let evaluator = &self.reading.evaluator;
        let cause = evaluator.explain(cause);
        let Content::Generated(_, generated) = content else { return cause };
        let mut holes = text::holes(&generated.string).filter_map(|number| evaluator.hole(number));
        let fork = cause.fork.or_else(|| holes.find_map(|hole| hole.cause.fork));
        Cause { fork, ..cause }
    }

    /// Reads the module and all that it calls.
    pub fn visit(
        &mut self,
        located: Located,
        view: View,
        caller: Caller,
        place: &Place,
    ) -> Option<Visited> {
        let key = key_of(&located, view);
        let Located { folder, is_fetched, excerpt, .. } = located;
        let folder = folder.as_path();
        let canonical = self.reading.evaluator.disk.canonical(folder);
        let how = if matches!(caller, Caller::Root(_)) { Use::Source } else { Use::Module };
        let original = Workspace::plain(folder);
        let seen = if view == View::Workspace { self.workspace } else { &original };
        let on_disk = seen.folders(folder).into_iter();
        self.reading.findings.used.extend(on_disk.map(|folder| (folder, how)));
        let is_cycle = self.callers.contains(&(canonical.clone(), view));
        if self.finished.contains(&key) && !is_cycle {
            return None;
        }
        let parsed = match self.files_of(folder, seen, is_cycle) {
            Ok(parsed) => parsed,
            Err(reason) => return self.reading.keep(Err(Cause::new(place.clone(), reason))),
        };

        // The engines resolve a module's links before they go on from it, but not the root's.
        let keeps_name = self.callers.is_empty() || seen.is_copied(folder);
        let base = if keeps_name { folder.to_owned() } else { canonical.clone() };
        let files: Vec<Arc<File>> = parsed.iter().map(|parsed| parsed.file.clone()).collect();
        let scope = self.reading.evaluator.open_module(ModuleScope {
            files: files.clone(),
            caller,
            working_folder: self.workspace.real_folder(),
            path: (!is_fetched).then(|| files::relative(folder, &self.workspace.folder)),
            root: None,
            sees_only_const: false,
        });
        let computed_before = self.computed;
        let module = Module::read(self.reading, &parsed, scope);
        self.computed += usize::from(module.is_computed);
        // A path from a linked folder goes by its name for the engines, and by its target for a shell.
        for own in BTreeSet::from([folder, canonical.as_path()]) {
            let own = self.reading.start_at(own, excerpt.as_ref());
            let working = self.reading.start_at(&self.workspace.folder, self.workspace.excerpt());
            if own.is_some() || working.is_some() {
                self.computed += usize::from(carried::has_paths(&files));
                self.in_use.push(ModuleInUse { scope, own, working, place: place.clone() });
            }
        }
        let mut visited = Visited {
            module,
            downloading: None,
            files,
            scope,
            excerpt,
            folder: base,
            is_fetched,
            view,
        };

        self.callers.push((canonical, view));
        let mut downloading_calls = Vec::new();
        for blocks in calls(&parsed) {
            if let Some(called) = self.call(&visited, &blocks) {
                downloading_calls.push((blocks[0].1.name.clone(), bodies_of(&blocks), called));
            }
        }
        self.callers.pop();
        visited.downloading =
            DownloadingModule::new(folder, &parsed, downloading_calls).map(Arc::new);
        match &visited.downloading {
            Some(downloading) => self.downloading.insert(key.clone(), downloading.clone()),
            None => self.downloading.remove(&key),
        };
        if self.computed == computed_before {
            self.finished.insert(key);
        }
        Some(visited)
    }

    /// The overrides come last.
    fn files_of(
        &mut self,
        folder: &Path,
        seen: &Workspace,
        is_cycle: bool,
    ) -> Result<Vec<ModuleFile>, String> {
        let disk = self.reading.evaluator.disk;
        if is_cycle {
            return Err(format!("the module {} calls itself, in a cycle", disk.name(folder)));
        }
        self.visits += 1;
        if self.callers.len() >= limits::NESTING || self.visits > limits::MODULES_PER_UNIT {
            return Err(format!(
                "the modules are past the limit of {} deep or {} in all",
                limits::NESTING,
                limits::MODULES_PER_UNIT
            ));
        }
        let contents = seen.list(disk, folder)?;
        self.reading.findings.toolchain.is_engine_bound |=
            contents.keys().any(|name| is_for_tofu(name));
        let mut files = Vec::new();
        for (stem, content) in CONFIGURATION.select(&contents, self.reading.engine) {
            if let Some(file) = self.parse(content) {
                let found = self.declarations(&file);
                files.push(ModuleFile { file, is_override: is_override(stem), found });
            }
        }
        files.sort_by_key(|file| file.is_override);
        for ModuleFile { file, .. } in &files {
            self.reading.keep(schema::MODULE.check(file, file.body()));
        }
        Ok(files)
    }

    /// Returns the called module, if that downloads something.
    pub fn call(&mut self, caller: &Visited, blocks: &Blocks) -> Option<Arc<DownloadingModule>> {
        let located = self.locate(caller, blocks);
        let (located, view, place) = self.reading.keep(located)?;
        let call = Caller::Call {
            scope: caller.scope,
            name: blocks[0].1.name.clone(),
            blocks: bodies_of(blocks),
            names: Members::new(),
        };
        // A module that was finished before is not visited again.
        let earlier = (!self.downloading.is_empty()).then(|| key_of(&located, view));
        let is_fetched = caller.is_fetched || located.is_fetched;
        match self.visit(Located { is_fetched, ..located }, view, call, &place) {
            Some(visited) => visited.downloading,
            None => self.downloading.get(&earlier?).cloned(),
        }
    }

    fn locate(
        &mut self,
        caller: &Visited,
        blocks: &Blocks,
    ) -> Result<(Located, View, Place), Cause> {
        let Some((source, place)) = self.argument(caller, blocks, "source")? else {
            let (file, call) = blocks[0];
            return Err(Cause::new(file.place(call.line), "the module has no source"));
        };
        let version = self.argument(caller, blocks, "version")?.map(|(version, _)| version);
        let written = WrittenSource {
            source: &source,
            version: version.as_deref(),
            dialect: Dialect::Terraform,
            place: &place,
        };
        self.require_fit_for_test(blocks, written)?;
        let mut located = self.reading.locate(written, &caller.folder, caller.excerpt.as_ref())?;
        let mut view = if source.starts_with('.') { caller.view } else { View::Original };
        if view == View::Workspace
            && let Way::Outside(reached) = self.workspace.way(&caller.folder, &source)
        {
            if self.reading.evaluator.disk.exists(&reached) {
                located.folder = reached;
                view = View::Original;
            } else if self.workspace.is_own_source() {
                self.reading.findings.leaves_unit = Some(place.clone());
            } else {
                let reason = format!(
                    "{source} leads out of what Terragrunt copies; in terraform.source, put // \
                     after a folder that contains both modules"
                );
                return Err(Cause::new(place, reason));
            }
        }
        Ok((located, view, place))
    }

    /// In a test's `run` block, only OpenTofu takes more than a path or a registry's module.
    fn require_fit_for_test(
        &mut self,
        blocks: &Blocks,
        written: WrittenSource,
    ) -> Result<(), Cause> {
        let engine = self.reading.engine;
        let is_test = TESTS.stem(&blocks[0].0.path.to_string_lossy(), engine).is_some();
        let context = SourceContext::without_unit(written.dialect, engine);
        let is_elsewhere = || {
            !written.source.starts_with('.')
                && ModuleSource::parse(written.source, &context)
                    .is_ok_and(|it| !it.is_in_registry())
        };
        if !is_test || !is_elsewhere() {
            return Ok(());
        }
        self.reading.findings.toolchain.is_engine_bound = true;
        let reason = "a terraform test can call only a local path or a registry's module; call this \
             source from a local module";
        match engine {
            Engine::Terraform => Err(Cause::new(written.place.clone(), reason)),
            Engine::OpenTofu => Ok(()),
        }
    }

    fn argument(
        &mut self,
        caller: &Visited,
        blocks: &Blocks,
        name: &str,
    ) -> Result<Option<(String, Place)>, Cause> {
        let last =
            blocks.iter().rev().find_map(|(file, call)| Some((file, call.body.attribute(name)?)));
        let Some((file, expr)) = last else { return Ok(None) };
        self.computed += usize::from(expr.literal().is_none());
        let place = file.place(expr.line);
        let evaluator = &mut self.reading.evaluator;
        match evaluator.value(Context::new(caller.scope, file), expr) {
            Value::Null(_) => Ok(None),
            value => Ok(Some((
                evaluator.known_text(&value, &format!("the module's {name}"), &place)?,
                place,
            ))),
        }
    }
}

fn key_of(located: &Located, view: View) -> ModuleKey {
    (located.folder.clone(), view, located.excerpt.as_ref().map(|excerpt| excerpt.remote.clone()))
}

fn bodies_of(blocks: &Blocks) -> Bodies {
    blocks.iter().map(|(file, call)| (Arc::clone(file), call.body.clone())).collect()
}

/// An override's block adds to the block of that name; any other is a call of its own.
fn calls(files: &[ModuleFile]) -> Vec<Vec<(&Arc<File>, &Call)>> {
    let mut calls: Vec<Vec<_>> = Vec::new();
    let mut positions = HashMap::new();
    for ModuleFile { file, is_override, found } in files {
        for call in &found.calls {
            let position = *positions.entry(&call.name).or_insert(calls.len());
            match calls.get_mut(position) {
                Some(blocks) if *is_override => blocks.push((file, call)),
                _ => calls.push(vec![(file, call)]),
            }
        }
    }
    calls
}
