//! Literals, collections and references.

use super::{CONSTANTS, Context, Evaluation, Evaluator, opaque};
use crate::hcl::syntax::{Body, Expr, Kind, Step};
use crate::hcl::values::{Answer, Failure, Members, Number, Shape, Type, Value};

impl Evaluator<'_> {
    pub(super) fn expression(&mut self, context: Context, expr: &Expr) -> Evaluation {
        let line = expr.line;
        match &expr.kind {
            Kind::Null => Ok(Value::NULL),
            Kind::Bool(value) => Ok((*value).into()),
            Kind::Number(written) => {
                context.conclude(line, Number::parse(written).map(Value::from))
            }
            Kind::Template(elements) => self.template(context, elements, line),
            // Where nothing can be referred to, a JSON string is no template.
            Kind::JsonString(text, _) if context.scope == CONSTANTS => Ok(text.as_str().into()),
            Kind::JsonString(_, Ok(elements)) => self.template(context, elements, line),
            Kind::JsonString(_, Err(flaw)) => Err(context.cause(line, &flaw.reason)),
            Kind::Variable(name) => self.name(context, name, line),
            Kind::List(items) => self.tuple(context, items),
            Kind::Object(items) => self.object(context, items),
            Kind::JsonObject(body) => self.json_object(context, body),
            Kind::Call { name, args, expands_last } => {
                self.call(context, expr, name, args, *expands_last)
            }
            Kind::Traversal(root, steps) => {
                let root = self.evaluate(context, root)?;
                self.traverse(context, root, steps, line)
            }
            Kind::Conditional(parts) => self.conditional(context, parts),
            Kind::Unary(operator, operand) => self.unary(context, *operator, operand),
            Kind::Binary(operator, operands) => self.binary(context, expr, *operator, operands),
            Kind::For(each) => self.for_expression(context, each),
        }
    }

    fn name(&mut self, context: Context, name: &str, line: u32) -> Evaluation {
        let mut levels = std::iter::successors(context.bindings, |bindings| bindings.outer);
        if let Some(bound) = levels.find_map(|bindings| bindings.values.get(name)) {
            return Ok(bound.clone());
        }
        match self.hole_in(name) {
            Some(cause) => Ok(opaque(cause)),
            None => self.root(context, name, line),
        }
    }

    fn tuple(&mut self, context: Context, items: &[Expr]) -> Evaluation {
        let mut values = Vec::new();
        for item in items {
            // In generated text, a bare hole may stand for any number of elements.
            if let Kind::Variable(name) = &item.kind
                && let Some(cause) = self.hole_in(name)
            {
                return Ok(opaque(cause));
            }
            values.push(self.part(context, item)?);
        }
        Ok(Value::tuple(values))
    }

    fn object(&mut self, context: Context, items: &[(Expr, Expr)]) -> Evaluation {
        let mut members = Members::new();
        for (key, item) in items {
            let name = self.evaluate(context, key)?;
            if let Some(cause) = self.why_unknown(&name) {
                return Ok(opaque(cause));
            }
            let name =
                name.to_str().map_err(|failure| context.cause(key.line, failure.into_reason()))?;
            members.insert(name, self.part(context, item)?);
        }
        Ok(members.into())
    }

    fn json_object(&mut self, context: Context, body: &Body) -> Evaluation {
        let mut members = Members::new();
        for (item, value) in body.attributes() {
            if let Some(cause) = self.hole_in(&item.name) {
                return Ok(opaque(cause));
            }
            if context.scope != CONSTANTS && (item.name.contains("${") || item.name.contains("%{"))
            {
                return context
                    .conclude(item.line, Err(Failure::unsure("a template in a JSON key")));
            }
            members.insert(item.name.clone(), self.part(context, value)?);
        }
        Ok(members.into())
    }

    fn traverse(
        &mut self,
        context: Context,
        mut value: Value,
        mut steps: &[Step],
        line: u32,
    ) -> Evaluation {
        while let Some((step, rest)) = steps.split_first() {
            steps = rest;
            value = match step {
                Step::Attribute(name) => context.conclude(line, self.member(&value, name))?,
                Step::Index(index) | Step::LegacyIndex(index) => {
                    let key = self.evaluate(context, index)?;
                    match self.why_unknown(&key) {
                        Some(cause) => opaque(cause),
                        None => context.conclude(line, self.index(&value, &key))?,
                    }
                }
                Step::Splat { is_full } => {
                    let belongs = |step: &&Step| {
                        *is_full || matches!(step, Step::Attribute(_) | Step::LegacyIndex(_))
                    };
                    let (for_each, after) = rest.split_at(rest.iter().take_while(belongs).count());
                    steps = after;
                    self.splat(context, value, for_each, line)?
                }
            };
        }
        Ok(value)
    }

    fn index(&mut self, value: &Value, key: &Value) -> Answer<Value> {
        match value {
            Value::Tuple(items) | Value::List(_, items) => {
                let item = items.get(key.to_index()?);
                Ok(item.ok_or("the index is past the end of the list")?.clone())
            }
            _ => self.member(value, &key.to_str()?),
        }
    }

    pub fn member(&mut self, value: &Value, name: &str) -> Answer<Value> {
        let found = match value {
            Value::Lazy(scope, section) => self.lazy_member(*scope, *section, name),
            Value::Unknown(unknown) => match &unknown.shape {
                Shape::Including(members) if members.contains_key(name) => {
                    members.get(name).cloned()
                }
                _ => Some(opaque(unknown.cause.clone())),
            },
            other => other.as_members()?.get(name).cloned(),
        };
        found.ok_or_else(|| format!("there is no attribute {name:?}").into())
    }

    fn splat(&mut self, context: Context, source: Value, steps: &[Step], line: u32) -> Evaluation {
        let items = match &source {
            Value::Unknown(unknown) => return Ok(opaque(unknown.cause.clone())),
            Value::Null(Type::Unknown) => {
                return context.conclude(line, Err(Failure::unsure("a splat of this null")));
            }
            Value::Null(Type::Tuple(_) | Type::List(_) | Type::Set(_)) => {
                return Err(context.cause(line, "a splat cannot be applied to a null list"));
            }
            Value::Null(_) => Vec::new(),
            Value::Tuple(items) | Value::List(_, items) | Value::Set(_, items) => items.to_vec(),
            single => vec![single.clone()],
        };
        self.spend(items.len());
        let mut results = Vec::new();
        for item in items {
            let result = self.traverse(context, item, steps, line)?;
            if let Value::Unknown(unknown) = &result {
                self.may_fail(&unknown.cause);
            }
            results.push(result);
        }
        match source {
            Value::List(element, _) | Value::Set(element, _) => match type_after(element, steps) {
                Ok(element) => Ok(Value::List(element, results.into())),
                Err(Failure::Unsure(_)) if !results.is_empty() => {
                    Ok(Value::List(Type::Unknown, results.into()))
                }
                Err(failure) => context.conclude(line, Err(failure)),
            },
            _ => Ok(Value::tuple(results)),
        }
    }
}

/// Returns the type that the steps lead to. Even an empty list has it.
fn type_after(mut ty: Type, steps: &[Step]) -> Answer<Type> {
    for step in steps {
        ty = match (&ty, step) {
            (Type::Object(attributes), Step::Attribute(name)) => attributes
                .get(name)
                .ok_or_else(|| format!("there is no attribute {name:?}"))?
                .clone(),
            _ => return Err(Failure::unsure("this splat")),
        };
    }
    Ok(ty)
}
