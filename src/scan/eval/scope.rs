//! What names mean: `local`, `var`, `include`, `values`, and the members of a Terragrunt configuration.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::{Context, Evaluator, Members, Outcome, Value, opaque};
use crate::scan::disk::File;
use crate::scan::syntax::{Body, Expr};
use crate::scan::{Cause, Place};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScopeId(pub(super) usize);

impl ScopeId {
    /// For expressions that must be constant.
    pub const EMPTY: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Section {
    Locals,
    Variables,
    /// What `read_terragrunt_config` and an exposed include give.
    Config,
}

pub(super) struct Scope {
    pub kind: ScopeKind,
    /// `None` while the member is being evaluated, which is how a cycle shows.
    members: HashMap<(Section, String), Option<Option<Value>>>,
}

pub(super) enum ScopeKind {
    Empty,
    Terragrunt(super::config::Config),
    Module {
        files: Vec<Rc<File>>,
        caller: Caller,
    },
    /// A template whose variables are the members of an unknown object.
    Members {
        object: Value,
        outer: ScopeId,
    },
}

/// Who sets a module's variables.
#[derive(Clone)]
pub enum Caller {
    /// For a root module: its tfvars files in the order that they apply, and its Terragrunt unit.
    Root {
        variable_files: Vec<Rc<File>>,
        unit: Option<ScopeId>,
    },
    Call {
        scope: ScopeId,
        blocks: Vec<(Rc<File>, Rc<Body>)>,
    },
}

impl Scope {
    pub fn empty() -> Self {
        Self { kind: ScopeKind::Empty, members: HashMap::new() }
    }
}

/// Each definition in the files' `locals` blocks.
fn locals(files: &[Rc<File>]) -> impl DoubleEndedIterator<Item = (&Rc<File>, &str, &Expr)> {
    let blocks = files.iter().flat_map(|file| {
        file.body()
            .blocks("locals", 0)
            .unwrap_or_default()
            .into_iter()
            .map(move |block| (file, block.body))
    });
    blocks.flat_map(|(file, body)| {
        body.attributes()
            .map(move |(item, expr)| (file, item.name.as_str(), expr))
            .collect::<Vec<_>>()
    })
}

impl Evaluator<'_> {
    pub(super) fn open(&mut self, kind: ScopeKind) -> ScopeId {
        self.scopes.push(Scope { kind, ..Scope::empty() });
        ScopeId(self.scopes.len() - 1)
    }

    pub fn open_module(&mut self, files: Vec<Rc<File>>, caller: Caller) -> ScopeId {
        self.open(ScopeKind::Module { files, caller })
    }

    pub(super) fn open_members(&mut self, outer: ScopeId, object: Value) -> ScopeId {
        self.open(ScopeKind::Members { object, outer })
    }

    fn files(&self, scope: ScopeId) -> Vec<Rc<File>> {
        match &self.scopes[scope.0].kind {
            ScopeKind::Terragrunt(config) => vec![config.file.clone()],
            ScopeKind::Module { files, .. } => files.clone(),
            ScopeKind::Empty | ScopeKind::Members { .. } => Vec::new(),
        }
    }

    /// The first name of a reference.
    pub(super) fn root(&mut self, context: Context, name: &str, line: u32) -> Outcome {
        let scope = context.scope;
        let unknown = |reason: String| Ok(opaque(context.cause(line, reason)));
        match (&self.scopes[scope.0].kind, name) {
            (ScopeKind::Members { object, .. }, _) => {
                self.member(&object.clone(), name).map_err(|reason| context.cause(line, reason))
            }
            (ScopeKind::Terragrunt(_) | ScopeKind::Module { .. }, "local") => {
                Ok(Value::Lazy(scope, Section::Locals))
            }
            (ScopeKind::Module { .. }, "var") => Ok(Value::Lazy(scope, Section::Variables)),
            (ScopeKind::Module { .. }, _) => unknown(format!("{name} is not known before init")),
            (ScopeKind::Terragrunt(_), "include") => Ok(self.exposed_includes(scope)),
            (ScopeKind::Terragrunt(_), "values") => self
                .stack_values(scope)
                .ok_or_else(|| context.cause(line, "no stack gives this file's folder values")),
            (ScopeKind::Terragrunt(_), "feature") => {
                Ok(self.features(scope, &context.file.place(line)))
            }
            (ScopeKind::Terragrunt(_), "dependency" | "unit" | "stack") => {
                unknown(format!("a {name}'s outputs exist only at run time"))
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
            Some(Some(value)) => return value.clone(),
            Some(None) => {
                let files = self.files(scope);
                let defined = locals(&files)
                    .find(|(_, local, _)| *local == name)
                    .map(|(file, _, expr)| file.place(expr.line));
                let place = defined.or_else(|| Some(files.first()?.place(1)))?;
                return Some(opaque(Cause::new(
                    place,
                    format!("{name} depends on itself, in a cycle"),
                )));
            }
            None => self.scopes[scope.0].members.insert(key.clone(), None),
        };
        let value = match section {
            Section::Locals => {
                let files = self.files(scope);
                let last = locals(&files).rfind(|(_, local, _)| *local == name);
                last.map(|(file, _, expr)| self.value(Context::new(scope, file), expr))
            }
            Section::Variables => self.module_variable(scope, name),
            Section::Config => self.config_member(scope, name),
        };
        self.scopes[scope.0].members.insert(key, Some(value.clone()));
        value
    }

    /// Turns a lazy object into a plain one, whose members may be lazy in turn.
    pub fn force(&mut self, value: Value) -> Value {
        let Value::Lazy(scope, section) = value else { return value };
        let files = self.files(scope);
        let names: Vec<&str> = match section {
            Section::Locals => locals(&files).map(|(_, name, _)| name).collect(),
            Section::Variables => files
                .iter()
                .flat_map(|file| file.body().blocks("variable", 1).unwrap_or_default())
                .map(|block| block.labels[0])
                .collect(),
            Section::Config => files
                .iter()
                .flat_map(|file| &file.body().items)
                .map(|item| item.name.as_str())
                .chain(["inputs", "generate"])
                .collect(),
        };
        let members = names
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), self.lazy_member(scope, section, name)?)));
        members.collect::<Members>().into()
    }

    fn module_variable(&mut self, scope: ScopeId, name: &str) -> Option<Value> {
        let ScopeKind::Module { files, caller } = &self.scopes[scope.0].kind else { return None };
        let (files, caller) = (files.clone(), caller.clone());
        let blocks = files.iter().flat_map(|file| {
            file.body()
                .blocks("variable", 1)
                .unwrap_or_default()
                .into_iter()
                .map(move |block| (file, block))
        });
        let declarations: Vec<_> = blocks.filter(|(_, block)| block.labels[0] == name).collect();
        let place = declarations.first().map(|(file, block)| file.place(block.line))?;
        let given = self.argument(&caller, name, &place);
        let default = declarations
            .iter()
            .rev()
            .find_map(|(file, block)| Some((file, block.body.attribute("default")?)));
        let value = given.or_else(|| {
            default.map(|(file, expr)| self.value(Context::new(ScopeId::EMPTY, file), expr))
        });
        Some(value.unwrap_or_else(|| {
            opaque(Cause::new(place, format!("var.{name} has no value in the repository")))
        }))
    }

    fn argument(&mut self, caller: &Caller, name: &str, place: &Place) -> Option<Value> {
        match caller {
            Caller::Call { scope, blocks } => {
                let (file, expr) = blocks
                    .iter()
                    .rev()
                    .find_map(|(file, body)| Some((file, body.attribute(name)?)))?;
                Some(self.value(Context::new(*scope, file), expr))
            }
            Caller::Root { variable_files, unit } => {
                let in_files = variable_files
                    .iter()
                    .rev()
                    .find_map(|file| Some((file, file.body().attribute(name)?)));
                let from_files = in_files
                    .map(|(file, expr)| self.value(Context::new(ScopeId::EMPTY, file), expr));
                from_files.or_else(|| self.variable(&format!("TF_VAR_{name}"), place)).or_else(
                    || {
                        let inputs = self.lazy_member((*unit)?, Section::Config, "inputs")?;
                        self.member(&inputs, name).ok()
                    },
                )
            }
        }
    }

    /// The top-level attributes of a file of constants.
    pub(super) fn attributes_of(&mut self, path: &Path) -> Result<Members, Cause> {
        let file = self.disk.file(path)?;
        Ok(self.attributes(Context::new(ScopeId::EMPTY, &file), file.body()))
    }

    pub(super) fn attributes(&mut self, context: Context, body: &Body) -> Members {
        body.attributes()
            .map(|(item, expr)| (item.name.clone(), self.value(context, expr)))
            .collect()
    }
}
