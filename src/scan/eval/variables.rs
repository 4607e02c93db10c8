//! A module's input variables: who sets them, in which order, and what their `type` makes of that.

use std::rc::Rc;

use super::scope::{ScopeKind, blocks};
use super::{CONSTANTS, Context, Evaluator, opaque};
use crate::scan::disk::File;

use crate::scan::syntax::Body;
use crate::scan::values::{ScopeId, Section, Value};
use crate::scan::{Cause, Place};

/// Who sets a module's variables.
pub enum Caller {
    /// In the order in which they apply, so that the last one wins.
    Root(Vec<Assignments>),
    /// A `module` block, and its overrides.
    Call { scope: ScopeId, name: String, blocks: Vec<(Rc<File>, Rc<Body>)> },
}

/// One source of values for a root module.
pub enum Assignments {
    /// A Terragrunt unit's `inputs`, which it passes as `TF_VAR_` variables.
    Inputs(ScopeId),
    /// Those of them that are null, which it writes to a file.
    NullInputs(ScopeId),
    Environment,
    File(Result<Rc<File>, Cause>),
}

enum Given {
    Value(Value),
    /// From the environment or the command line, and to be parsed according to the type.
    Text(Value),
}

impl Evaluator<'_> {
    pub(super) fn module_variable(&mut self, scope: ScopeId, name: &str) -> Option<Value> {
        let ScopeKind::Module(module) = &self.scopes[scope.0].kind else { return None };
        let module = module.clone();
        let mut declarations = blocks(&module.files, "variable", 1);
        declarations.retain(|(_, block)| block.labels[0] == name);
        let bodies = declarations
            .iter()
            .map(|(_, block)| block.body)
            .chain(module.files.iter().map(|file| file.body()));
        if let Some(cause) = self.unknown_statement(scope, bodies) {
            return Some(opaque(cause));
        }
        let last = |attribute| {
            declarations
                .iter()
                .rev()
                .find_map(|(file, block)| Some((*file, block.body.attribute(attribute)?)))
        };
        let place = declarations.first().map(|(file, block)| file.place(block.line))?;
        Some(match (self.given(&module.caller, name, &place), last("default")) {
            (Some(Given::Value(value) | Given::Text(value)), _) => value,
            (None, Some((file, expr))) => self.value(Context::new(CONSTANTS, file), expr),
            (None, None) => {
                opaque(Cause::new(place, format!("var.{name} has no value in the repository")))
            }
        })
    }

    fn given(&mut self, caller: &Caller, name: &str, place: &Place) -> Option<Given> {
        match caller {
            Caller::Root(all) => {
                all.iter().rev().find_map(|assignments| self.assigned(assignments, name, place))
            }
            Caller::Call { scope, blocks, .. } => {
                if let Some(cause) =
                    self.unknown_statement(*scope, blocks.iter().map(|(_, body)| body))
                {
                    return Some(Given::Value(opaque(cause)));
                }
                let (file, expr) = blocks
                    .iter()
                    .rev()
                    .find_map(|(file, body)| Some((file, body.attribute(name)?)))?;
                Some(Given::Value(self.value(Context::new(*scope, file), expr)))
            }
        }
    }

    fn assigned(&mut self, assignments: &Assignments, name: &str, place: &Place) -> Option<Given> {
        match assignments {
            Assignments::Inputs(unit) => match self.input(*unit, name)? {
                Value::Null(_) => None,
                input => Some(Given::Text(input)),
            },
            Assignments::NullInputs(unit) => {
                self.input(*unit, name).filter(Value::is_null).map(Given::Value)
            }
            Assignments::Environment => {
                self.variable(&format!("TF_VAR_{name}"), place).map(Given::Text)
            }
            Assignments::File(Ok(file)) => {
                if let Some(cause) = self.unknown_statement(CONSTANTS, [file.body()]) {
                    return Some(Given::Value(opaque(cause)));
                }
                let expr = file.body().attribute(name)?;
                Some(Given::Value(self.value(Context::new(CONSTANTS, file), expr)))
            }
            Assignments::File(Err(cause)) => Some(Given::Value(opaque(cause.clone()))),
        }
    }

    fn input(&mut self, unit: ScopeId, name: &str) -> Option<Value> {
        let inputs = self.lazy_member(unit, Section::Config, "inputs")?;
        self.member(&inputs, name).ok()
    }
}
