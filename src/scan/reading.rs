//! One reading of one unit, in one guess at what is unknown: the walk over its module tree.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::declarations::{Call, Declarations};
use super::disk::File;
use super::eval::{Assignments, Caller, Context, Evaluator, ModuleScope};
use super::module::Module;
use super::remote::{Dialect, Location, Modules, Source};
use super::values::{ScopeId, Value, text};
use super::workspace::{CONFIGURATION, Content, TESTS, Workspace, is_override};
use super::{Cause, Origin, Place, RemoteModule, Requirement, UnitLockFile};
use crate::provider::unit_lock::{self, UnitLock};
use crate::provider::{Address, Constraint, Engine};
use crate::{files, limits};

#[derive(Default)]
pub struct Findings {
    pub providers: BTreeMap<Address, Requirement>,
    pub unresolved: Vec<Cause>,
    pub modules: Vec<RemoteModule>,
    pub lock: Option<UnitLockFile>,
    /// The folders that were read as modules.
    pub used: BTreeSet<PathBuf>,
    /// By `terraform_binary`.
    pub named_engine: Option<(Engine, Place)>,
}

pub struct Reading<'a> {
    pub evaluator: Evaluator<'a>,
    pub engine: Engine,
    pub findings: Findings,
    modules: &'a Modules,
    /// The chain of modules that leads to the present one.
    callers: Vec<PathBuf>,
    /// Modules that give the same answer whoever calls them.
    finished: BTreeSet<PathBuf>,
    /// Where the engine runs, unless Terragrunt makes a copy for it.
    working_folder: Option<PathBuf>,
    /// How many of the callers, and of the present module, `init` would fetch.
    fetched_callers: usize,
    visits: usize,
    computed_sources: usize,
}

impl<'a> Reading<'a> {
    pub fn new(evaluator: Evaluator<'a>, engine: Engine, modules: &'a Modules) -> Self {
        let findings = Findings::default();
        Self {
            evaluator,
            engine,
            findings,
            modules,
            callers: Vec::new(),
            finished: BTreeSet::new(),
            working_folder: None,
            fetched_callers: 0,
            visits: 0,
            computed_sources: 0,
        }
    }

    /// Notes a failure, and lets the reading go on without that part.
    pub fn keep<T>(&mut self, outcome: Result<T, Cause>) -> Option<T> {
        let cause = match outcome {
            Ok(value) => return Some(value),
            Err(cause) => self.evaluator.explain(cause),
        };
        if !self.findings.unresolved.contains(&cause) {
            self.findings.unresolved.push(cause);
        }
        None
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
        let requirement = self
            .findings
            .providers
            .entry(address.clone())
            .or_insert_with(|| Requirement::new(address));
        requirement.constraint.and(constraint);
        let origin = Origin { place, constraint: constraint.clone(), is_declared };
        if !requirement.origins.contains(&origin) {
            requirement.origins.push(origin);
        }
    }

    pub fn root_module(&mut self, workspace: &Workspace, unit: Option<ScopeId>, place: &Place) {
        let disk = self.evaluator.disk;
        let contents = workspace.list(disk, &workspace.folder).unwrap_or_default();
        let lock = contents.get(unit_lock::FILE_NAME).map(|content| self.lock(content)).transpose();
        self.findings.lock = self.keep(lock).flatten();

        self.working_folder = unit.is_none().then(|| workspace.folder.clone());
        let file = |content: &Content| Assignments::File(content.parse(disk));
        let is_automatic = |name: &str| name.trim_end_matches(".json").ends_with(".auto.tfvars");
        let defaults = ["terraform.tfvars", "terraform.tfvars.json"]
            .into_iter()
            .filter_map(|name| contents.get(name));
        let mut assignments = Vec::from_iter(unit.map(Assignments::Inputs));
        assignments.push(Assignments::Environment);
        assignments.extend(defaults.map(file));
        assignments.extend(unit.map(Assignments::NullInputs));
        assignments.extend(
            contents
                .iter()
                .filter(|(name, _)| is_automatic(name))
                .map(|(_, content)| file(content)),
        );
        let caller = Caller::Root(assignments);
        let Some((module, scope)) = self.module(workspace, &workspace.folder, caller, place) else {
            return;
        };

        let in_tests = workspace.list(disk, &workspace.folder.join("tests")).unwrap_or_default();
        for (_, content) in
            TESTS.select(&contents, self.engine).chain(TESTS.select(&in_tests, self.engine))
        {
            let Some(file) = self.declared(content) else { continue };
            let declarations = Declarations::of(&file, self.engine, &mut self.evaluator);
            for block in declarations
                .providers
                .iter()
                .filter(|_| self.engine == Engine::OpenTofu)
                .collect::<Vec<_>>()
            {
                module.note_use(
                    self,
                    &block.local_name,
                    block.constraint.as_ref(),
                    file.place(block.line),
                );
            }
            for hole in &declarations.holes {
                self.keep::<()>(Err(Cause::new(file.place(hole.line), &hole.name)));
            }
            for call in &declarations.calls {
                self.call(workspace, &workspace.folder, scope, &[(&file, call)]);
            }
        }
    }

    fn lock(&self, content: &Content) -> Result<UnitLockFile, Cause> {
        let name = self.evaluator.disk.name(content.path());
        let pins = UnitLock::parse(&content.text(self.evaluator.disk)?);
        let pins = pins.map_err(|error| {
            Cause::new(
                Place { file: name.clone(), line: 1 },
                format!("the lock file is not valid: {error:#}"),
            )
        })?;
        Ok(UnitLockFile { name, pins })
    }

    /// Parses a file and notes its flaws.
    fn declared(&mut self, content: &Content) -> Option<Rc<File>> {
        let parsed =
            content.parse(self.evaluator.disk).map_err(|cause| self.blame_choice(content, cause));
        let file = self.keep(parsed)?;
        for flaw in &Declarations::of(&file, self.engine, &mut self.evaluator).flaws {
            self.keep::<()>(Err(Cause::new(file.place(flaw.line), flaw.reason.clone())));
        }
        Some(file)
    }

    /// Generated text may not parse only because a choice in it is still open.
    fn blame_choice(&self, content: &Content, cause: Cause) -> Cause {
        let cause = self.evaluator.explain(cause);
        let Content::Generated(_, generated) = content else { return cause };
        let mut holes =
            text::holes(&generated.string).filter_map(|number| self.evaluator.hole(number));
        let fork = cause.fork.or_else(|| holes.find_map(|hole| hole.cause.fork));
        Cause { fork, ..cause }
    }

    fn module(
        &mut self,
        workspace: &Workspace,
        folder: &Path,
        caller: Caller,
        place: &Place,
    ) -> Option<(Module, ScopeId)> {
        let disk = self.evaluator.disk;
        let canonical = disk.canonical(folder);
        self.findings.used.extend(workspace.layers(folder).into_iter().chain([canonical.clone()]));
        self.visits += 1;
        let contents = if self.callers.contains(&canonical) {
            Err(format!("the module {} calls itself, in a cycle", disk.name(folder)))
        } else if self.callers.len() >= limits::NESTING || self.visits > limits::MODULES_PER_UNIT {
            Err(format!(
                "the modules are past the limit of {} deep or {} in all",
                limits::NESTING,
                limits::MODULES_PER_UNIT
            ))
        } else if self.finished.contains(folder) {
            self.visits -= 1;
            return None;
        } else {
            workspace.list(disk, folder)
        };
        let contents = self.keep(contents.map_err(|reason| Cause::new(place.clone(), reason)))?;

        let selected = CONFIGURATION.select(&contents, self.engine);
        let mut files: Vec<(Rc<File>, bool)> = selected
            .filter_map(|(stem, content)| Some((self.declared(content)?, is_override(stem))))
            .collect();
        files.sort_by_key(|(_, is_override)| *is_override);
        let module = Module::read(self, &files);
        let is_fetched = self.fetched_callers > 0;
        let scope = self.evaluator.open_module(ModuleScope {
            files: files.iter().map(|(file, _)| file.clone()).collect(),
            caller,
            working_folder: self.working_folder.clone(),
            path: (!is_fetched).then(|| files::relative(folder, &workspace.folder)),
        });

        // An override's block adds to the block of that name; any other is a call of its own.
        let mut calls: Vec<Vec<(&Rc<File>, &Call)>> = Vec::new();
        for (file, is_override) in &files {
            for call in &Declarations::of(file, self.engine, &mut self.evaluator).calls {
                match calls.iter_mut().find(|blocks| *is_override && blocks[0].1.name == call.name)
                {
                    Some(blocks) => blocks.push((file, call)),
                    None => calls.push(vec![(file, call)]),
                }
            }
        }
        let computed_before = self.computed_sources;
        // The engines resolve a module's links before they go on from it, but not the root's.
        let base = if self.callers.is_empty() || workspace.layers(folder).len() > 1 {
            folder
        } else {
            &canonical
        }
        .to_owned();
        self.callers.push(canonical);
        calls.iter().for_each(|blocks| self.call(workspace, &base, scope, blocks));
        self.callers.pop();
        if self.computed_sources == computed_before {
            self.finished.insert(folder.to_owned());
        }
        Some((module, scope))
    }

    fn call(
        &mut self,
        workspace: &Workspace,
        folder: &Path,
        scope: ScopeId,
        blocks: &[(&Rc<File>, &Call)],
    ) {
        let mut argument = |name: &str| {
            let Some((file, expr)) = blocks
                .iter()
                .rev()
                .find_map(|(file, call)| Some((file, call.body.attribute(name)?)))
            else {
                return Ok(None);
            };
            self.computed_sources += usize::from(expr.literal().is_none());
            let place = file.place(expr.line);
            match self.evaluator.value(Context::new(scope, file), expr) {
                Value::Null(_) => Ok(None),
                value => Ok(Some((
                    self.evaluator.known_text(&value, &format!("the module's {name}"), &place)?,
                    place,
                ))),
            }
        };
        let no_source =
            || Cause::new(blocks[0].0.place(blocks[0].1.line), "the module has no source");
        let (source, version): (Result<_, Cause>, _) = (argument("source"), argument("version"));
        let located =
            source.and_then(|source| source.ok_or_else(no_source)).and_then(|(source, place)| {
                let version = version?.map(|(version, _)| version);
                Ok((
                    self.locate(&source, version.as_deref(), Dialect::Terraform, folder, &place)?,
                    place,
                ))
            });
        if let Some((child, place)) = self.keep(located) {
            let name = blocks[0].1.name.clone();
            let blocks =
                blocks.iter().map(|(file, call)| (Rc::clone(file), call.body.clone())).collect();
            let is_fetched = self.findings.modules.iter().any(|module| module.place == place);
            self.fetched_callers += usize::from(is_fetched);
            self.module(workspace, &child, Caller::Call { scope, name, blocks }, &place);
            self.fetched_callers -= usize::from(is_fetched);
        }
    }

    /// The folder of a module, which is fetched if it is remote.
    pub fn locate(
        &mut self,
        source: &str,
        version: Option<&str>,
        dialect: Dialect,
        from: &Path,
        place: &Place,
    ) -> Result<PathBuf, Cause> {
        let (disk, fail) =
            (self.evaluator.disk, |reason: String| Cause::new(place.clone(), reason));
        let Source { location, subfolder } =
            Source::parse(source, version, dialect, self.engine).map_err(fail)?;
        let root = match &location {
            Location::Local(path) => {
                let folder = files::resolve(&files::resolve(from, path), &subfolder);
                let fetched = disk.fetched.borrow();
                let is_left = |package: &PathBuf| {
                    from.starts_with(package)
                        && !disk.canonical(&folder).starts_with(disk.canonical(package))
                };
                if fetched.keys().any(is_left) {
                    return Err(fail(format!("{source} leads out of the fetched module")));
                }
                if dialect == Dialect::Terragrunt && !disk.exists(&folder) {
                    return Err(fail(format!(
                        "the source folder {} does not exist",
                        disk.name(&folder)
                    )));
                }
                return Ok(folder);
            }
            Location::Remote(remote) => {
                let fetched = self.modules.fetch(remote);
                let hosts = fetched
                    .as_ref()
                    .map_or_else(|_| vec![remote.host()], |fetched| fetched.hosts.clone());
                let module = RemoteModule {
                    source: crate::net::redact(source),
                    hosts,
                    place: place.clone(),
                };
                if !self.findings.modules.contains(&module) {
                    self.findings.modules.push(module);
                }
                let fetched = fetched.map_err(|problem| {
                    fail(format!("cannot fetch the module {remote}: {}", problem.message))
                })?;
                disk.fetched
                    .borrow_mut()
                    .entry(fetched.package.clone())
                    .or_insert_with(|| remote.to_string());
                fetched.folder()
            }
        };
        super::remote::descend(&root, &subfolder).map_err(fail)
    }
}
