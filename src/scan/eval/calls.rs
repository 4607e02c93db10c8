//! Function calls: their arguments, and the functions that need the evaluator itself.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use super::{CONSTANTS, Context, Evaluation, Evaluator, opaque};
use crate::hcl::functions::{self, Args, Function, Input};
use crate::hcl::syntax::Expr;
use crate::hcl::values::{Answer, Entry, Failure, Shape, Text, Type, Value, convert};
use crate::hcl::{Cause, Place};
use crate::support::limits;

const UNKNOWN_TYPE: &str = "the type of an argument cannot be known";

static COMMON: LazyLock<HashMap<&str, &Function>> =
    LazyLock::new(|| functions::common().map(|function| (function.name, function)).collect());

/// These are the ones that are in no table, here and in `surroundings.rs`. Each needs a row in the
/// tests.
#[cfg(test)]
pub const OWN_FUNCTIONS: [&str; 22] = [
    "try",
    "can",
    "lookup",
    "join",
    "file",
    "fileexists",
    "fileset",
    "templatefile",
    "get_env",
    "get_terragrunt_dir",
    "get_original_terragrunt_dir",
    "get_parent_terragrunt_dir",
    "path_relative_to_include",
    "path_relative_from_include",
    "get_repo_root",
    "get_path_to_repo_root",
    "get_path_from_repo_root",
    "find_in_parent_folders",
    "read_terragrunt_config",
    "read_tfvars_file",
    "mark_as_read",
    "abspath",
];

impl Evaluator<'_> {
    pub(super) fn call(
        &mut self,
        context: Context,
        call: &Expr,
        name: &str,
        args: &[Expr],
        expands_last: bool,
    ) -> Evaluation {
        let place = context.file.place(call.line);
        let fail = |reason: &str| Cause::new(place.clone(), format!("{name}(): {reason}"));
        match (name, args) {
            _ if context.scope == CONSTANTS => return Err(fail("no function can be called here")),
            ("try" | "can", _) if expands_last => {
                return Ok(opaque(fail("a scan does not expand its arguments")));
            }
            ("try", _) => {
                return self
                    .first_success(context, args)
                    .ok_or_else(|| fail("every argument failed"));
            }
            ("can", [only]) => return Ok(self.succeeds(context, only)),
            ("can", _) => return Err(fail("it takes one argument")),
            ("run_cmd" | "sops_decrypt_file", _) => {
                let cause = Cause::new(place, format!("{name}() is not run by a scan"));
                return Ok(opaque(
                    cause.hint("write the value in a file, or read it with get_env"),
                ));
            }
            _ => {}
        }
        let mut values =
            args.iter().map(|arg| self.part(context, arg)).collect::<Result<Vec<_>, _>>()?;
        if expands_last && let Some(last) = values.pop() {
            if let Value::Unknown(unknown) = last {
                return Ok(opaque(unknown.cause.clone()));
            }
            values.extend_from_slice(
                last.as_items().map_err(|failure| fail(&failure.into_reason()))?,
            );
        }
        if values.iter().any(Value::has_unknown_type) {
            self.may_fail(&fail(UNKNOWN_TYPE));
        }
        let answer = match name {
            "lookup" => self.lookup(&values, &place),
            "join" => self.join(&values, &place),
            _ => match self.function(context, name) {
                Some(function) => self.apply(function, &values, &place),
                None => return self.surroundings(context, call, name, &values),
            },
        };
        match answer {
            Ok(value) => Ok(value),
            Err(Failure::Refused(reason)) => Err(fail(&reason)),
            Err(Failure::Unsure(reason)) => {
                let unknown_part = values.iter().find_map(|value| self.settle(value, &place).1);
                Ok(opaque(unknown_part.unwrap_or_else(|| fail(&reason))))
            }
        }
    }

    fn function(&self, context: Context, name: &str) -> Option<&'static Function> {
        match COMMON.get(name) {
            Some(function) => Some(function),
            None if self.is_terragrunt(context.scope) => {
                functions::only_in_terragrunt().find(|function| function.name == name)
            }
            None => None,
        }
    }

    fn apply(&mut self, function: &Function, values: &[Value], place: &Place) -> Answer<Value> {
        let mut args = Vec::new();
        for value in values {
            if function.input == Input::Outline {
                args.push(self.force(value.clone()));
                continue;
            }
            let (settled, unknown_part) = self.settle(value, place);
            match unknown_part {
                None => {
                    if self.catches_errors() && settled.type_of().contains(&Type::Unknown) {
                        self.may_fail(&Cause::new(place.clone(), UNKNOWN_TYPE));
                    }
                    args.push(settled);
                }
                Some(cause) if function.input == Input::Known => return Ok(opaque(cause)),
                Some(cause) => {
                    // A string with a hole is a string all the same.
                    if !matches!(settled, Value::Text(_)) {
                        self.may_fail(&cause);
                    }
                    args.push(if function.input == Input::Holes {
                        self.with_holes(&settled)
                    } else {
                        settled
                    });
                }
            }
        }
        if function.name == "nonsensitive" {
            self.may_fail(&Cause::new(
                place.clone(),
                "a scan does not know which values are sensitive",
            ));
        }
        let result = function.call(&args)?;
        // What is only picked out was counted when it was made.
        let is_new = !matches!(function.name, "element" | "one" | "coalescelist");
        Ok(if is_new { self.within_limits(result, place) } else { result })
    }

    /// `jsonencode` and `format` tell 1 from "1", and take lists, so only strings keep their ways.
    fn with_holes(&mut self, value: &Value) -> Value {
        let Value::Unknown(unknown) = value else {
            return value.map_parts(|part| self.with_holes(part));
        };
        let hole = if self.has_only_strings(value) {
            self.text_or_hole(value)
        } else {
            self.text_or_hole(&opaque(unknown.cause.clone()))
        };
        Value::Text(hole.unwrap_or_default())
    }

    fn has_only_strings(&mut self, value: &Value) -> bool {
        match value {
            Value::Text(_) => true,
            Value::Unknown(unknown) => match &unknown.shape {
                Shape::Either(ways) => {
                    self.spend(2) && ways.iter().all(|way| self.has_only_strings(way))
                }
                Shape::Opaque => true,
                Shape::Including(_) | Shape::Entries(_) => false,
            },
            _ => false,
        }
    }

    fn lookup(&mut self, values: &[Value], place: &Place) -> Answer<Value> {
        Args(values).require(2..=3)?;
        let object = &values[0];
        let default = values.get(2);
        let name = values[1].to_text()?;
        let default = match (object, default) {
            (Value::Map(element, _), Some(default)) => {
                let (default, unknown_part) = self.settle(default, place);
                Some(match (element, &default) {
                    (Type::Unknown, Value::Text(_) | Value::Unknown(_)) => default,
                    (Type::Unknown, Value::Null(_)) => Value::Null(Type::Unknown),
                    _ if element.contains(&Type::Unknown) || element.contains(&Type::Dynamic) => {
                        opaque(unknown_part.unwrap_or_else(|| {
                            Cause::new(place.clone(), "the type of the map cannot be known")
                        }))
                    }
                    _ => convert(&default, element)?,
                })
            }
            (Value::Object(_) | Value::Map(..) | Value::Lazy(..) | Value::Unknown(_), _) => {
                default.cloned()
            }
            (other, _) => return Err(other.mismatch("a map")),
        };
        // The default is converted even where it is not used.
        if let (Value::Map(..), Some(Value::Unknown(unknown))) = (object, &default) {
            self.may_fail(&unknown.cause);
        }
        self.member(object, name.known()?).or_else(|missing| default.ok_or(missing))
    }

    /// An element that may not be there becomes a choice between its text and none.
    fn join(&mut self, values: &[Value], place: &Place) -> Answer<Value> {
        Args(values).require(2..=usize::MAX)?;
        let separator = self.text_or_hole(&values[0])?;
        let mut entries = Vec::new();
        for list in &values[1..] {
            match list {
                Value::Unknown(unknown) if let Shape::Entries(own) = &unknown.shape => {
                    entries.extend_from_slice(own)
                }
                _ => {
                    let certain = |item: &Value| Entry {
                        key: Value::NULL,
                        value: item.clone(),
                        depends_on: None,
                    };
                    entries.extend(list.as_string_items()?.iter().map(certain));
                }
            }
        }
        let mut text = Text::default();
        for (index, entry) in entries.iter().enumerate() {
            if text.string.len() as u64 > limits::CONFIG_FILE_BYTES {
                break;
            }
            if let Value::Unknown(unknown) = &entry.value {
                self.may_fail(&unknown.cause);
            }
            let mut piece = Text::default();
            piece.push(&*self.text_or_hole(&entry.value)?, place);
            if index + 1 < entries.len() {
                piece.push(&separator, place);
            }
            match entry.depends_on.clone() {
                Some(cause) => {
                    text.push(&self.choice(cause, [piece.into(), Arc::default()]), place)
                }
                None => text.push(&piece, place),
            }
        }
        Ok(self.within_limits(text.into(), place))
    }
}
