//! Function calls, and the functions that can still answer when a part of their input is unknown.

use super::functions::{self, Args};
use super::text::Text;
use super::{Context, Evaluator, Fork, Members, Outcome, Shape, Value, opaque};
use crate::scan::syntax::Expr;
use crate::scan::{Cause, Place};

/// These only move elements around, so unknown elements do not trouble them.
const STRUCTURAL: [&str; 11] = [
    "concat",
    "element",
    "keys",
    "length",
    "one",
    "reverse",
    "slice",
    "tolist",
    "tomap",
    "values",
    "coalescelist",
];
/// These carry holes in their strings over unchanged.
const CARRY_HOLES: [&str; 5] = ["chomp", "format", "indent", "tostring", "trimspace"];

impl Evaluator<'_> {
    pub(super) fn call(
        &mut self,
        context: Context,
        name: &str,
        args: &[Expr],
        expands_last: bool,
        line: u32,
    ) -> Outcome {
        let place = context.file.place(line);
        let fail = |reason: String| Cause::new(place.clone(), format!("{name}(): {reason}"));
        if matches!(name, "try" | "can") {
            return self
                .attempt(context, name == "can", args, &place)
                .ok_or_else(|| fail("every argument failed".to_owned()));
        }
        if matches!(name, "run_cmd" | "sops_decrypt_file") {
            return Ok(opaque(Cause::new(place, format!("{name}() is not run by a scan"))));
        }
        let mut values =
            args.iter().map(|arg| self.part(context, arg)).collect::<Result<Vec<_>, _>>()?;
        if let Some(last) = values.pop_if(|_| expands_last) {
            if let Some(cause) = self.doubt(&last) {
                return Ok(opaque(cause));
            }
            values.extend_from_slice(last.as_list().map_err(fail)?);
        }
        let result = match self.partial_function(context, name, args.first(), Args(&values), &place)
        {
            Some(result) => result,
            None => self.total_function(context, name, values, &place),
        };
        match result.map_err(fail)? {
            Value::Text(text) if !matches!(name, "file" | "templatefile") => {
                Ok(self.within_limits((*text).clone(), &place))
            }
            value => {
                self.spend(value.as_list().map_or(0, <[Value]>::len));
                Ok(value)
            }
        }
    }

    fn attempt(
        &mut self,
        context: Context,
        is_can: bool,
        args: &[Expr],
        place: &Place,
    ) -> Option<Value> {
        let was_strict = std::mem::replace(&mut self.is_strict, true);
        let first = args.iter().find_map(|arg| self.evaluate(context, arg).ok());
        self.is_strict = was_strict;
        match (first, is_can) {
            // What is unknown here may yet fail there.
            (Some(value), true) => Some(
                self.doubt(&value)
                    .map_or(Value::Bool(true), |cause| opaque(cause.spoils("can()", place))),
            ),
            (None, true) => Some(Value::Bool(false)),
            (first, false) => first,
        }
    }

    fn partial_function(
        &mut self,
        context: Context,
        name: &str,
        first: Option<&Expr>,
        args: Args,
        place: &Place,
    ) -> Option<Result<Value, String>> {
        Some(match name {
            "merge" => self.merge(args),
            "lookup" => self.lookup(args),
            "join" => self.join(Fork::at(first?), args, place),
            "templatefile" => self.template_file(context, args),
            "coalesce" => {
                let is_empty = |value: &Value| {
                    matches!(value, Value::Null) || value.to_str().is_ok_and(|text| text.is_empty())
                };
                args.0
                    .iter()
                    .find(|value| !is_empty(value))
                    .cloned()
                    .ok_or_else(|| "every argument is empty".to_owned())
            }
            "jsonencode" => args.get(0).map(|value| self.json_text(value, place)),
            _ => return None,
        })
    }

    fn total_function(
        &mut self,
        context: Context,
        name: &str,
        mut values: Vec<Value>,
        place: &Place,
    ) -> Result<Value, String> {
        for (index, value) in values.iter_mut().enumerate() {
            let doubt;
            (*value, doubt) = if STRUCTURAL.contains(&name) {
                let forced = self.force(value.clone());
                (forced.clone(), self.doubt(&forced))
            } else if CARRY_HOLES.contains(&name)
                && (matches!(value, Value::Text(_)) || (name == "format" && index > 0))
            {
                (
                    if matches!(value, Value::Unknown(_)) {
                        Value::Text(self.text_or_hole(value)?)
                    } else {
                        value.clone()
                    },
                    None,
                )
            } else if matches!(name, "read_terragrunt_config" | "get_env") && index == 1 {
                // A default need not be known, as it may not be used.
                continue;
            } else {
                self.settle(value, place)
            };
            if let Some(cause) = doubt {
                return Ok(opaque(cause));
            }
        }
        let result = functions::call(name, Args(&values))
            .or_else(|| self.surroundings(context, name, Args(&values), place).transpose());
        result.unwrap_or_else(|| {
            Ok(opaque(Cause::new(place.clone(), format!("{name}() is not evaluated by a scan"))))
        })
    }

    /// What is merged in after the last unknown argument is certain.
    fn merge(&mut self, args: Args) -> Result<Value, String> {
        let (mut members, mut doubt) = (Members::new(), None);
        for arg in args.0 {
            match self.force(arg.clone()) {
                Value::Null => {}
                Value::Unknown(unknown) => {
                    members = if let Shape::Including(certain) = &unknown.shape {
                        certain.clone()
                    } else {
                        Members::new()
                    };
                    doubt = Some(unknown.cause.clone());
                }
                object => members.extend(object.as_object()?.clone()),
            }
        }
        self.spend(members.len());
        Ok(match doubt {
            Some(cause) => Value::unknown(cause, Shape::Including(members)),
            None => members.into(),
        })
    }

    fn lookup(&mut self, args: Args) -> Result<Value, String> {
        if let Some(cause) = self.doubt(args.get(1)?) {
            return Ok(opaque(cause));
        }
        let object = args.get(0)?;
        if !matches!(object, Value::Lazy(..) | Value::Unknown(_)) {
            object.as_object()?;
        }
        self.member(object, &args.text(1)?).or_else(|missing| args.0.get(2).cloned().ok_or(missing))
    }

    fn join(&mut self, fork: Fork, args: Args, place: &Place) -> Result<Value, String> {
        let (separator, mut items) = (self.text_or_hole(args.get(0)?)?, Vec::new());
        for list in &args.0[1..] {
            match list {
                Value::Unknown(unknown) => match &unknown.shape {
                    Shape::Repeating(element) => {
                        let has_any = self
                            .decide(fork.clone(), unknown.cause.spoils("the joined list", place));
                        // Twice, since one element alone would pass for a plain value such as a version.
                        items.extend(std::iter::repeat_n(
                            element.clone(),
                            if has_any { 2 } else { 0 },
                        ));
                    }
                    _ => return Ok(list.clone()),
                },
                _ => items.extend_from_slice(list.as_list()?),
            }
        }
        let mut text = Text::default();
        for (index, item) in items.iter().enumerate() {
            if text.string.len() as u64 > crate::limits::CONFIG_FILE_BYTES {
                break;
            }
            if index > 0 {
                text.push(&separator, place);
            }
            text.push(&*self.text_or_hole(item)?, place);
        }
        Ok(text.into())
    }

    pub(super) fn json_text(&mut self, value: &Value, place: &Place) -> Value {
        match self.settle(value, place).0 {
            unknown @ Value::Unknown(_) => unknown,
            settled => self.json(&settled).to_string().into(),
        }
    }

    /// `value` is settled. An unknown part becomes a string that is a hole.
    fn json(&mut self, value: &Value) -> serde_json::Value {
        match value {
            Value::Bool(value) => (*value).into(),
            Value::Number(number) if number.fract() == 0.0 && number.abs() < 1e15 => {
                (*number as i64).into()
            }
            Value::Number(number) => (*number).into(),
            Value::List(items) | Value::Set(items) => {
                items.iter().map(|item| self.json(item)).collect()
            }
            Value::Object(members) => {
                members.iter().map(|(name, item)| (name.clone(), self.json(item))).collect()
            }
            other => self
                .text_or_hole(other)
                .map_or(serde_json::Value::Null, |text| text.string.as_str().into()),
        }
    }
}
