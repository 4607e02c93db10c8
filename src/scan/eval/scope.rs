//! What names mean: `local`, `var`, `path`, `include`, `values`, and a template's variables.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::includes::TerragruntConfig;
use super::variables::Caller;
use super::{Context, Evaluation, Evaluator, config, opaque};
use crate::hcl::syntax::{Block, Body};
use crate::hcl::values::{Members, ScopeId, Section, Shape, Value};
use crate::hcl::{Cause, Fork, Lack};
use crate::scan::file::File;
use crate::support::files;

/// This scope is for expressions that may refer to nothing, and call nothing.
pub const CONSTANTS: ScopeId = ScopeId(0);

/// A scope is the names that an expression can see, each worked out once.
pub(super) struct Scope {
    pub kind: ScopeKind,
    /// It is the same in every reading of the unit, unlike the scope's number.
    pub identity: Fork,
    /// This is an error that was met here, and taken for an unknown value.
    pub error: Option<Cause>,
    members: HashMap<(Section, String), Member>,
}

enum Member {
    /// Meeting this again shows a cycle.
    UnderWay,
    Absent,
    Evaluated(Value),
}

pub(super) enum ScopeKind {
    Constants,
    Terragrunt(Box<TerragruntConfig>),
    Module(Arc<ModuleScope>),
    Template { variables: Value, outer: ScopeId },
}

/// A module scope is one call of a Terraform module.
#[derive(Clone)]
pub struct ModuleScope {
    pub files: Vec<Arc<File>>,
    pub caller: Caller,
    /// This is the folder that the engine runs in, unless Terragrunt makes a copy for it.
    pub working_folder: Option<PathBuf>,
    /// This is `path.module`, unless `init` chooses where the module goes.
    pub path: Option<String>,
    /// It stands for `path.root` and `path.cwd` where only a search for paths reads the module.
    pub root: Option<String>,
    /// It tells whether a variable is unknown unless it has `const = true`.
    pub sees_only_const: bool,
}

impl Scope {
    fn new(kind: ScopeKind, identity: Fork) -> Self {
        Self { kind, identity, error: None, members: HashMap::new() }
    }

    pub fn for_constants() -> Self {
        Self::new(ScopeKind::Constants, Fork::default())
    }
}

/// Returns the blocks of one kind in all the files.
pub(super) fn blocks<'f>(
    files: &'f [Arc<File>],
    kind: &str,
    labels: usize,
) -> Vec<(&'f Arc<File>, Block<'f>)> {
    let mut found = Vec::new();
    for file in files {
        let blocks = file.body().blocks(kind, labels).unwrap_or_default();
        found.extend(blocks.into_iter().map(|block| (file, block)));
    }
    found
}

impl Evaluator<'_> {
    pub(super) fn open(&mut self, kind: ScopeKind, identity: Fork) -> ScopeId {
        self.scopes.push(Scope::new(kind, identity));
        ScopeId(self.scopes.len() - 1)
    }

    pub fn open_module(&mut self, module: ModuleScope) -> ScopeId {
        let identity = match &module.caller {
            Caller::Root(_) => Fork::default().then("root"),
            Caller::Call { scope, name, .. } => self.scopes[scope.0].identity.then(name),
        };
        self.open(ScopeKind::Module(module.into()), identity)
    }

    /// Opens a module's scope once more, as Terraform sees it for `required_providers`.
    pub fn open_const_variables_of(&mut self, scope: ScopeId) -> ScopeId {
        let Some(module) = self.module_scope(scope) else { return scope };
        self.open_module(ModuleScope { sees_only_const: true, ..ModuleScope::clone(&module) })
    }

    pub fn module_scope(&self, scope: ScopeId) -> Option<Arc<ModuleScope>> {
        match &self.scopes[scope.0].kind {
            ScopeKind::Module(module) => Some(module.clone()),
            _ => None,
        }
    }

    pub(super) fn open_template(
        &mut self,
        outer: ScopeId,
        variables: Value,
        call: Fork,
    ) -> ScopeId {
        self.open(ScopeKind::Template { variables, outer }, call)
    }

    /// Tells whether Terragrunt's own functions can be called, which in a template file they
    /// cannot.
    pub(super) fn is_terragrunt(&self, scope: ScopeId) -> bool {
        self.config(scope).is_some()
    }

    /// Returns where the relative paths of `file` and its kin start.
    pub(super) fn base_folder(&self, scope: ScopeId) -> Option<PathBuf> {
        match &self.scopes[scope.0].kind {
            ScopeKind::Constants => None,
            ScopeKind::Terragrunt(config) => Some(files::parent(&config.file.path).to_owned()),
            ScopeKind::Module(module) => module.working_folder.clone(),
            ScopeKind::Template { outer, .. } => self.base_folder(*outer),
        }
    }

    fn files(&self, scope: ScopeId) -> Vec<Arc<File>> {
        match &self.scopes[scope.0].kind {
            ScopeKind::Terragrunt(config) => vec![config.file.clone()],
            ScopeKind::Module(module) => module.files.clone(),
            ScopeKind::Constants | ScopeKind::Template { .. } => Vec::new(),
        }
    }

    /// Returns what the first name of a reference stands for.
    pub(super) fn root(&mut self, context: Context, name: &str, line: u32) -> Evaluation {
        let scope = context.scope;
        if let Some(value) = context.instance.and_then(|names| names.get(name)) {
            return Ok(value.clone());
        }
        let unknown = |reason: String| Ok(opaque(context.cause(line, reason)));
        match (&self.scopes[scope.0].kind, name) {
            (ScopeKind::Template { variables, .. }, _) => {
                context.conclude(line, self.member(&variables.clone(), name))
            }
            (ScopeKind::Terragrunt(_) | ScopeKind::Module(_), "local") => {
                Ok(Value::Lazy(scope, Section::Locals))
            }
            (ScopeKind::Module(_), "var") => Ok(Value::Lazy(scope, Section::Variables)),
            (ScopeKind::Module(module), "path") => Ok(paths(
                module,
                context.cause(line, "`terraform init` or Terragrunt chooses this folder"),
            )),
            (ScopeKind::Module(_), "terraform") => {
                let cause = context
                    .cause(line, "the job chooses the workspace, as TF_WORKSPACE is not set");
                let workspace = self.steering(&["TF_WORKSPACE"], &cause.place);
                let known =
                    Members::from_iter(workspace.map(|name| ("workspace".to_owned(), name)));
                Ok(Value::unknown(cause, Shape::Including(known)))
            }
            (ScopeKind::Module(_), _) => {
                unknown(format!("{name} is not known before `terraform init`"))
            }
            (ScopeKind::Terragrunt(_), "include") => Ok(self.exposed_includes(scope)),
            (ScopeKind::Terragrunt(_), "values") => self.stack_values(scope).ok_or_else(|| {
                context
                    .cause(line, "no stack gives this file's folder values")
                    .for_lack_of(Lack::StackValues)
            }),
            (ScopeKind::Terragrunt(_), "feature") => {
                Ok(self.features(scope, &context.file.place(line)))
            }
            (ScopeKind::Terragrunt(_), "dependency") => {
                unknown("a dependency's outputs exist only at run time".to_owned())
            }
            (ScopeKind::Terragrunt(_), "unit" | "stack") => {
                unknown(format!("a scan does not evaluate the path of a {name}"))
            }
            _ => Err(context.cause(line, format!("{name} cannot be used here"))),
        }
    }

    pub(super) fn lazy_member(
        &mut self,
        scope: ScopeId,
        section: Section,
        name: &str,
    ) -> Option<Value> {
        let key = (section, name.to_owned());
        match self.scopes[scope.0].members.get(&key) {
            Some(Member::Evaluated(value)) => return Some(value.clone()),
            Some(Member::Absent) => return None,
            Some(Member::UnderWay) => return self.cycle(scope, name).map(opaque),
            None => self.scopes[scope.0].members.insert(key.clone(), Member::UnderWay),
        };
        let value = match section {
            Section::Locals => self.local(scope, name),
            Section::ExportedLocals => {
                let local = self.lazy_member(scope, Section::Locals, name);
                local.map(|value| self.exported(scope, value))
            }
            Section::Variables => self.module_variable(scope, name),
            Section::Config => self.config_member(scope, name),
        };
        self.scopes[scope.0]
            .members
            .insert(key, value.clone().map_or(Member::Absent, Member::Evaluated));
        value
    }

    fn cycle(&self, scope: ScopeId, name: &str) -> Option<Cause> {
        let files = self.files(scope);
        let mut definitions = blocks(&files, "locals", 0).into_iter();
        let defined = definitions
            .find_map(|(file, block)| Some(file.place(block.body.attribute(name)?.line)));
        let place = defined.or_else(|| Some(files.first()?.place(1)))?;
        Some(Cause::new(place, format!("{name} depends on itself, in a cycle")))
    }

    fn local(&mut self, scope: ScopeId, name: &str) -> Option<Value> {
        let files = self.files(scope);
        let blocks = blocks(&files, "locals", 0);
        let bodies =
            blocks.iter().map(|(_, block)| block.body).chain(files.iter().map(|file| file.body()));
        if let Some(cause) = self.unknown_statement(scope, bodies) {
            return Some(opaque(cause));
        }
        let (file, expr) = blocks
            .iter()
            .rev()
            .find_map(|(file, block)| Some((file, block.body.attribute(name)?)))?;
        Some(self.value(Context::new(scope, file), expr))
    }

    /// In generated text, a hole among the statements of these bodies could define anything.
    pub(super) fn unknown_statement<'b>(
        &self,
        scope: ScopeId,
        bodies: impl IntoIterator<Item = &'b Arc<Body>>,
    ) -> Option<Cause> {
        if self.holes.is_empty() || self.is_terragrunt(scope) {
            return None;
        }
        bodies.into_iter().flat_map(|body| &body.items).find_map(|item| self.hole_in(&item.name))
    }

    /// Turns a lazy object into a plain one, whose members may be lazy in turn.
    pub fn force(&mut self, value: Value) -> Value {
        let Value::Lazy(scope, section) = value else { return value };
        let files = self.files(scope);
        let names: Vec<&str> = match section {
            Section::Locals | Section::ExportedLocals => blocks(&files, "locals", 0)
                .into_iter()
                .flat_map(|(_, block)| block.body.attributes())
                .map(|(item, _)| item.name.as_str())
                .collect(),
            Section::Variables => blocks(&files, "variable", 1)
                .into_iter()
                .map(|(_, block)| block.labels[0])
                .collect(),
            Section::Config => config::MEMBERS.to_vec(),
        };
        let mut members = Members::new();
        for name in names {
            if let Some(value) = self.lazy_member(scope, section, name) {
                members.insert(name.to_owned(), value);
            }
        }
        members.into()
    }

    /// Returns the top-level attributes of a file of constants.
    pub(super) fn attributes_of(&mut self, path: &Path) -> Result<Members, Cause> {
        let file = self.disk.file(path)?;
        Ok(self.attributes(Context::new(CONSTANTS, &file), file.body()))
    }

    pub fn attributes(&mut self, context: Context, body: &Body) -> Members {
        body.attributes()
            .map(|(item, expr)| (item.name.clone(), self.value(context, expr)))
            .collect()
    }
}

fn paths(module: &ModuleScope, cause: Cause) -> Value {
    let or_unknown = |path: Option<String>| path.map_or_else(|| opaque(cause.clone()), Value::from);
    let working_folder = module.working_folder.as_ref().map(|folder| folder.display().to_string());
    Value::from(Members::from([
        ("root".to_owned(), module.root.as_deref().unwrap_or(".").into()),
        ("module".to_owned(), or_unknown(module.path.clone())),
        ("cwd".to_owned(), or_unknown(working_folder.or(module.root.clone()))),
    ]))
}
