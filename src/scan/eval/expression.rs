//! Operators, collections, references and `for`.

use std::collections::BTreeMap;

use super::{Bindings, Context, Evaluator, Fork, Members, Outcome, Shape, Value, opaque};
use crate::scan::Cause;
use crate::scan::syntax::{BinaryOperator, Expr, For, Kind, Loop, Step, UnaryOperator};

/// Returns early with an unknown value unless the given one is known.
macro_rules! known {
    ($evaluator:expr, $value:expr) => {{
        let value = $value;
        if let Some(cause) = $evaluator.doubt(&value) {
            return Ok(opaque(cause));
        }
        value
    }};
}

/// The rounds of a loop, each as the variables that it binds.
pub(super) enum Rounds {
    Known(Vec<Members>),
    /// Any number of rounds like this one.
    Unknown(Members, Cause),
}

impl Evaluator<'_> {
    pub(super) fn expression(&mut self, context: Context, expr: &Expr) -> Outcome {
        let fail = |reason: String| context.cause(expr.line, reason);
        Ok(match &expr.kind {
            Kind::Null => Value::Null,
            Kind::Bool(value) => Value::Bool(*value),
            Kind::Number(value) => Value::Number(*value),
            Kind::Invalid(reason) => return Err(fail(reason.clone())),
            Kind::Template(elements) => self.template(context, elements, expr.line)?,
            Kind::Variable(name) => {
                let bound = std::iter::successors(context.bindings, |bindings| bindings.outer)
                    .find_map(|bindings| bindings.values.get(name));
                bound.cloned().map_or_else(|| self.root(context, name, expr.line), Ok)?
            }
            Kind::List(items) => Value::List(
                items.iter().map(|item| self.part(context, item)).collect::<Result<_, _>>()?,
            ),
            Kind::Object(items) => {
                let mut members = Members::new();
                for (key, item) in items {
                    let key = known!(self, self.evaluate(context, key)?);
                    members.insert(key.to_str().map_err(fail)?, self.part(context, item)?);
                }
                members.into()
            }
            Kind::JsonObject(body) => {
                let members = body
                    .attributes()
                    .map(|(item, value)| Ok((item.name.clone(), self.part(context, value)?)));
                members.collect::<Result<Members, Cause>>()?.into()
            }
            Kind::Call { name, args, expands_last } => {
                self.call(context, name, args, *expands_last, expr.line)?
            }
            Kind::Traversal(root, steps) => {
                let root = self.evaluate(context, root)?;
                self.traverse(context, root, steps, expr.line)?
            }
            Kind::Conditional(parts) => {
                let [condition, then, otherwise] = &**parts;
                let branch = if self.condition(context, condition)? { then } else { otherwise };
                self.evaluate(context, branch)?
            }
            Kind::Unary(operator, operand) => {
                let operand = known!(self, self.evaluate(context, operand)?);
                match operator {
                    UnaryOperator::Not => Value::Bool(!operand.to_bool().map_err(fail)?),
                    UnaryOperator::Neg => Value::Number(-operand.to_number().map_err(fail)?),
                }
            }
            Kind::Binary(operator, operands) => {
                self.binary(context, *operator, operands, expr.line)?
            }
            Kind::For(each) => self.for_expression(context, each)?,
        })
    }

    pub(super) fn condition(&mut self, context: Context, expr: &Expr) -> Result<bool, Cause> {
        let value = self.part(context, expr)?;
        match self.doubt(&value) {
            Some(cause) => Ok(self.decide(
                Fork::at(expr),
                cause.spoils("the condition", &context.file.place(expr.line)),
            )),
            None => value.to_bool().map_err(|reason| context.cause(expr.line, reason)),
        }
    }

    fn binary(
        &mut self,
        context: Context,
        operator: BinaryOperator,
        [left, right]: &[Expr; 2],
        line: u32,
    ) -> Outcome {
        use BinaryOperator::*;
        let fail = |reason: String| context.cause(line, reason);
        if matches!(operator, And | Or) {
            // One known side can settle it, whatever the other is.
            let (decisive, mut doubt) = (operator == Or, None);
            for side in [left, right] {
                let value = self.part(context, side)?;
                match self.doubt(&value) {
                    Some(cause) => doubt = doubt.or(Some(cause)),
                    None if value.to_bool().map_err(fail)? == decisive => {
                        return Ok(Value::Bool(decisive));
                    }
                    None => {}
                }
            }
            return Ok(doubt.map_or(Value::Bool(!decisive), opaque));
        }
        let place = context.file.place(line);
        let operands = [self.evaluate(context, left)?, self.evaluate(context, right)?];
        let [(left, left_doubt), (right, right_doubt)] =
            operands.map(|operand| self.settle(&operand, &place));
        let is_known_not_null = |value: &Value| !matches!(value, Value::Null | Value::Unknown(_));
        if matches!(operator, Eq | NotEq)
            && [(&left, &right), (&right, &left)]
                .iter()
                .any(|(a, b)| matches!(a, Value::Null) && is_known_not_null(b))
        {
            return Ok(Value::Bool(operator == NotEq));
        }
        if let Some(cause) = left_doubt.or(right_doubt) {
            return Ok(opaque(cause));
        }
        if matches!(operator, Eq | NotEq) {
            return Ok(Value::Bool(left.equals(&right) == (operator == Eq)));
        }
        let (a, b) = (left.to_number().map_err(fail)?, right.to_number().map_err(fail)?);
        Ok(match operator {
            Less => Value::Bool(a < b),
            LessEq => Value::Bool(a <= b),
            Greater => Value::Bool(a > b),
            GreaterEq => Value::Bool(a >= b),
            Plus => Value::Number(a + b),
            Minus => Value::Number(a - b),
            Mul => Value::Number(a * b),
            Div | Mod if b == 0.0 => return Err(fail("division by zero".to_owned())),
            Div => Value::Number(a / b),
            _ => Value::Number(a % b),
        })
    }

    fn traverse(
        &mut self,
        context: Context,
        mut value: Value,
        steps: &[Step],
        line: u32,
    ) -> Outcome {
        let fail = |reason: String| context.cause(line, reason);
        let mut steps = steps;
        while let Some((step, rest)) = steps.split_first() {
            steps = rest;
            value = match step {
                Step::Attribute(name) => self.member(&value, name).map_err(fail)?,
                Step::Index(index) => {
                    match (known!(self, self.evaluate(context, index)?), &value) {
                        (index, Value::List(items)) => {
                            items.get(index.to_index().map_err(fail)?).cloned().ok_or_else(
                                || fail("the index is past the end of the list".to_owned()),
                            )?
                        }
                        (key, _) => {
                            self.member(&value, &key.to_str().map_err(fail)?).map_err(fail)?
                        }
                    }
                }
                Step::Splat { is_full } => {
                    let (each, after) = rest.split_at(
                        rest.iter()
                            .take_while(|step| *is_full || matches!(step, Step::Attribute(_)))
                            .count(),
                    );
                    steps = after;
                    let items = match known!(self, value) {
                        Value::Null => Vec::new(),
                        Value::List(items) | Value::Set(items) => items.to_vec(),
                        single => vec![single],
                    };
                    Value::List(
                        items
                            .into_iter()
                            .map(|item| self.traverse(context, item, each, line))
                            .collect::<Result<_, _>>()?,
                    )
                }
            };
        }
        Ok(value)
    }

    pub fn member(&mut self, value: &Value, name: &str) -> Result<Value, String> {
        let found = match value {
            Value::Lazy(scope, section) => self.lazy_member(*scope, *section, name),
            Value::Unknown(unknown) => match &unknown.shape {
                Shape::Including(members) if members.contains_key(name) => {
                    members.get(name).cloned()
                }
                _ => Some(opaque(unknown.cause.clone())),
            },
            other => other.as_object()?.get(name).cloned(),
        };
        found.ok_or_else(|| format!("there is no attribute {name:?}"))
    }

    pub(super) fn rounds(&mut self, context: Context, over: &Loop) -> Result<Rounds, Cause> {
        let bind = |key: Value, value: &Value| {
            over.key
                .iter()
                .map(|name| (name.clone(), key.clone()))
                .chain([(over.value.clone(), value.clone())])
                .collect()
        };
        let collection = self.part(context, &over.collection)?;
        let rounds: Vec<Members> = match self.force(collection) {
            Value::Unknown(unknown) => {
                let any = opaque(unknown.cause.clone());
                let element =
                    if let Shape::Repeating(element) = &unknown.shape { element } else { &any };
                return Ok(Rounds::Unknown(bind(any.clone(), element), unknown.cause.clone()));
            }
            Value::Object(members) => {
                members.iter().map(|(name, item)| bind(name.as_str().into(), item)).collect()
            }
            Value::Set(items) => items.iter().map(|item| bind(item.clone(), item)).collect(),
            other => {
                let items = other
                    .as_list()
                    .map_err(|reason| context.cause(over.collection.line, reason))?;
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| bind(Value::Number(index as f64), item))
                    .collect()
            }
        };
        self.spend(rounds.len());
        Ok(Rounds::Known(rounds))
    }

    pub(super) fn with<T>(
        &mut self,
        context: Context,
        values: &Members,
        work: impl FnOnce(&mut Self, Context) -> T,
    ) -> T {
        work(
            self,
            Context { bindings: Some(&Bindings { values, outer: context.bindings }), ..context },
        )
    }

    fn for_expression(&mut self, context: Context, each: &For) -> Outcome {
        let rounds = match self.rounds(context, &each.over)? {
            Rounds::Known(rounds) => rounds,
            Rounds::Unknown(_, cause) if each.key.is_some() => return Ok(opaque(cause)),
            Rounds::Unknown(round, cause) => {
                let element =
                    self.with(context, &round, |this, context| this.value(context, &each.value));
                return Ok(Value::unknown(cause, Shape::Repeating(element)));
            }
        };
        let (mut items, mut groups) = (Vec::new(), BTreeMap::<String, Vec<Value>>::new());
        for (number, values) in rounds.iter().enumerate() {
            let bindings = Bindings { values, outer: context.bindings };
            let context = Context { bindings: Some(&bindings), ..context };
            if let Some(condition) = &each.condition {
                let keeps = self.part(context, condition)?;
                // Each element may go its own way, and the result's length can matter.
                let fork = || Fork::Named(format!("{:?} {number}", Fork::at(condition)));
                let is_kept = match self.doubt(&keeps) {
                    Some(cause) => self.decide(
                        fork(),
                        cause.spoils("the condition", &context.file.place(condition.line)),
                    ),
                    None => {
                        keeps.to_bool().map_err(|reason| context.cause(condition.line, reason))?
                    }
                };
                if !is_kept {
                    continue;
                }
            }
            let item = self.part(context, &each.value)?;
            let Some(key) = &each.key else {
                items.push(item);
                continue;
            };
            let fail = |reason: String| context.cause(key.line, reason);
            let group = groups
                .entry(known!(self, self.evaluate(context, key)?).to_str().map_err(fail)?)
                .or_default();
            if !group.is_empty() && !each.groups {
                return Err(fail("two elements have the same key".to_owned()));
            }
            group.push(item);
        }
        let member = |(name, mut group): (String, Vec<Value>)| {
            (name, if each.groups { Value::list(group) } else { group.remove(0) })
        };
        Ok(if each.key.is_some() {
            groups.into_iter().map(member).collect::<Members>().into()
        } else {
            Value::list(items)
        })
    }
}
