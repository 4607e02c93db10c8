//! A module's input variables: who sets them, in which order, and what their `type` makes of that.

use std::sync::Arc;

use super::scope::{ScopeKind, blocks};
use super::{CONSTANTS, Context, Evaluator, opaque};
use crate::hcl::functions::to_json;
use crate::hcl::syntax::{self, Body, Expr};
use crate::hcl::values::{Members, ScopeId, Section, Type, Value, convert};
use crate::hcl::{Cause, Place};
use crate::scan::file::File;
use crate::support::secrecy::Secrecy;

/// The caller is who sets a module's variables.
#[derive(Clone)]
pub enum Caller {
    /// These are in the order in which they apply, so that the last one wins.
    Root(Vec<Assignments>),
    /// This is a `module` block, and its overrides. `names` has `each` or `count`, where one instance
    /// is meant.
    Call { scope: ScopeId, name: String, blocks: Vec<(Arc<File>, Arc<Body>)>, names: Members },
}

/// These are the values that one file, flag or environment gives a root module.
#[derive(Clone)]
pub enum Assignments {
    /// These are a Terragrunt unit's `inputs`, which it passes as `TF_VAR_` variables.
    Inputs(ScopeId),
    /// These are the ones that are null, which it writes to a file.
    NullInputs(ScopeId),
    Environment,
    /// These are the `env_vars` of an `extra_arguments` block.
    ExtraEnvironment(Value),
    File(Result<Arc<File>, Cause>),
    /// This is `-var NAME=TEXT`.
    Flag {
        name: String,
        text: String,
    },
    /// This could set any variable.
    Unknown(Cause),
}

enum Given {
    Value(Value),
    /// This is from the environment or the command line, and is parsed according to the type.
    Text(Value),
}

/// This is what a `variable` block and its overrides say.
struct Declaration<'f> {
    place: Place,
    constraint: Option<(&'f Arc<File>, &'f Expr)>,
    default: Option<Value>,
    is_nullable: bool,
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
        let mut constant =
            |(file, expr): (&Arc<File>, _)| self.value(Context::new(CONSTANTS, file), expr);
        let declaration = Declaration {
            place: declarations.first().map(|(file, block)| file.place(block.line))?,
            constraint: last("type"),
            default: last("default").map(&mut constant),
            is_nullable: last("nullable")
                .is_none_or(|nullable| constant(nullable).to_bool().unwrap_or(true)),
        };
        let [is_const, is_sensitive, is_ephemeral] = ["const", "sensitive", "ephemeral"]
            .map(|flag| last(flag).is_some_and(|it| constant(it).to_bool().unwrap_or(false)));
        if module.sees_only_const && !is_const {
            let reason = format!("var.{name} does not have const = true");
            return Some(opaque(Cause::new(declaration.place, reason)));
        }
        let given = self.given(&module.caller, name, &declaration.place);
        let value = self.typed(name, given, &declaration).unwrap_or_else(opaque);
        let is_named_so = matches!(&value, Value::Text(text) if Secrecy::of(name, &text.string) == Secrecy::ByName);
        if is_sensitive || is_ephemeral || is_named_so {
            self.sensitive.extend(value.inner_strings().into_iter().map(str::to_owned));
        }
        Some(value)
    }

    /// Returns all that the caller's files give the module, for whichever variable.
    pub fn passed_values(&mut self, caller: &Caller) -> Vec<Value> {
        let mut values = Vec::new();
        match caller {
            Caller::Call { scope, blocks, .. } => {
                for (file, body) in blocks {
                    let mut arguments = self.attributes(Context::new(*scope, file), body);
                    arguments.remove("source");
                    values.push(arguments.into());
                }
            }
            Caller::Root(all) => {
                for assignments in all {
                    values.extend(match assignments {
                        Assignments::Inputs(unit) => {
                            self.lazy_member(*unit, Section::Config, "inputs")
                        }
                        Assignments::File(Ok(file)) => {
                            Some(self.attributes(Context::new(CONSTANTS, file), file.body()).into())
                        }
                        Assignments::ExtraEnvironment(variables) => Some(variables.clone()),
                        Assignments::Flag { text, .. } => Some(text.as_str().into()),
                        _ => None,
                    });
                }
            }
        }
        values
    }

    fn given(&mut self, caller: &Caller, name: &str, place: &Place) -> Option<Given> {
        match caller {
            Caller::Root(all) => {
                all.iter().rev().find_map(|assignments| self.assigned(assignments, name, place))
            }
            Caller::Call { scope, blocks, names, .. } => {
                if let Some(cause) =
                    self.unknown_statement(*scope, blocks.iter().map(|(_, body)| body))
                {
                    return Some(Given::Value(opaque(cause)));
                }
                let (file, expr) = blocks
                    .iter()
                    .rev()
                    .find_map(|(file, body)| Some((file, body.attribute(name)?)))?;
                Some(Given::Value(self.value(Context::new(*scope, file).with_names(names), expr)))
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
            Assignments::ExtraEnvironment(variables) => {
                self.member(variables, &format!("TF_VAR_{name}")).ok().map(Given::Text)
            }
            Assignments::File(Ok(file)) => {
                if let Some(cause) = self.unknown_statement(CONSTANTS, [file.body()]) {
                    return Some(Given::Value(opaque(cause)));
                }
                let expr = file.body().attribute(name)?;
                Some(Given::Value(self.value(Context::new(CONSTANTS, file), expr)))
            }
            Assignments::Flag { name: own, text } if own == name => {
                Some(Given::Text(text.as_str().into()))
            }
            Assignments::Flag { .. } => None,
            Assignments::File(Err(cause)) | Assignments::Unknown(cause) => {
                Some(Given::Value(opaque(cause.clone())))
            }
        }
    }

    fn input(&mut self, unit: ScopeId, name: &str) -> Option<Value> {
        let inputs = self.lazy_member(unit, Section::Config, "inputs")?;
        self.member(&inputs, name).ok()
    }

    fn typed(
        &mut self,
        name: &str,
        given: Option<Given>,
        declaration: &Declaration,
    ) -> Result<Value, Cause> {
        let place = &declaration.place;
        let fail = |reason: &str| Cause::new(place.clone(), format!("var.{name} {reason}"));
        let constraint = match declaration.constraint {
            Some((file, expr)) => Some(self.type_constraint(file, expr)?),
            None => None,
        };
        let given = match given {
            Some(Given::Value(value)) => Some(value),
            Some(Given::Text(value)) => {
                let is_literal =
                    constraint.as_ref().is_none_or(|constraint| constraint.ty.is_primitive());
                Some(self.parsed(value, is_literal, place)?)
            }
            None => None,
        };
        let value = match given {
            Some(Value::Null(_)) if !declaration.is_nullable => declaration.default.clone(),
            given => given.or_else(|| declaration.default.clone()),
        };
        let value = value.ok_or_else(|| {
            fail("has no value in the repository")
                .hint(format!("give it a default, or set TF_VAR_{name} as the job does"))
        })?;
        let Some(constraint) = constraint.filter(|constraint| constraint.ty != Type::Dynamic)
        else {
            return Ok(value);
        };
        let (value, unknown_part) = self.settle(&value, place);
        if let Value::Unknown(unknown) = &value {
            return Err(unknown.cause.clone());
        }
        convert(&constraint.with_defaults(&value), &constraint.ty).map_err(|failure| {
            unknown_part.unwrap_or_else(|| {
                fail(&format!("does not suit its type: {}", failure.into_reason()))
            })
        })
    }

    /// A text is the value itself for a primitive type or for none, and an expression otherwise.
    /// Terragrunt writes an input that is no string as JSON.
    fn parsed(&mut self, value: Value, is_literal: bool, place: &Place) -> Result<Value, Cause> {
        match (&value, is_literal) {
            (Value::Text(_), true) => return Ok(value),
            (Value::Text(_), false) | (_, true) => {}
            (_, false) => return Ok(value),
        }
        if let (_, Some(cause)) = self.settle(&value, place) {
            return Err(cause);
        }
        // The text may be a secret, so no part of it is quoted.
        let invalid =
            || Cause::new(place.clone(), "the value that this variable is given is not valid");
        let Value::Text(text) = value else {
            return to_json(&value).map(Value::from).map_err(|_| invalid());
        };
        let expr = syntax::parse_expression(&text.string, place.line).map_err(|_| invalid())?;
        let file = File::without_statements(place.file.as_ref().as_ref(), place.file.clone());
        Ok(self.value(Context::new(CONSTANTS, &file), &expr))
    }
}
