//! `a ? b : c`, `try` and `can`.

use super::{Context, Decision, Evaluation, Evaluator, opaque};
use crate::hcl::syntax::{BinaryOperator, Element, Expr, Kind, Step, UnaryOperator};
use crate::hcl::values::{Answer, Failure, Members, Shape, Type, Value, convert, unify};
use crate::hcl::{Cause, Fork};

/// This is the branch that is not taken, whose type the result must share.
struct OtherBranch {
    comes_first: bool,
    /// This is why a part of either branch's type is not known.
    cause: Cause,
}

impl Evaluator<'_> {
    pub(super) fn condition(&mut self, context: Context, expr: &Expr) -> Result<Decision, Cause> {
        let value = self.part(context, expr)?;
        match self.why_unknown(&value) {
            Some(cause) => {
                self.may_fail(&cause);
                let cause = cause.makes_unknown("the condition", &context.file.place(expr.line));
                Ok(self.decide(self.fork_at(context, expr).then("condition"), cause))
            }
            None => match value.to_bool() {
                Ok(way) => Ok(Decision::Made(way)),
                Err(failure) => Err(context.cause(expr.line, failure.into_reason())),
            },
        }
    }

    pub(super) fn conditional(&mut self, context: Context, parts: &[Expr; 3]) -> Evaluation {
        let [condition, then, otherwise] = parts;
        match self.condition(context, condition)? {
            Decision::Made(true) => self.branch(context, then, otherwise, false),
            Decision::Made(false) => self.branch(context, otherwise, then, true),
            Decision::Open(cause) => {
                let ways = [then, otherwise]
                    .map(|way| self.tentatively(context, |this| this.value(context, way)));
                Ok(either(cause, ways))
            }
        }
    }

    fn branch(
        &mut self,
        context: Context,
        taken: &Expr,
        other: &Expr,
        comes_first: bool,
    ) -> Evaluation {
        let value = self.evaluate(context, taken)?;
        // A string stays as it is unless the whole fails, which only a `try` needs to know.
        let is_final = matches!(value, Value::Text(_)) && !self.catches_errors();
        if is_final || matches!(value, Value::Unknown(_)) {
            return Ok(value);
        }
        let (other_type, other_unknown) = self.type_of_branch(context, other);
        if other_type == Type::Dynamic {
            return Ok(value);
        }
        if matches!(value, Value::Null(Type::Dynamic)) {
            let is_known = !other_type.contains(&Type::Unknown);
            return Ok(Value::Null(if is_known { other_type } else { Type::Unknown }));
        }
        let place = context.file.place(taken.line);
        let (value, own_unknown) = self.settle(&value, &place);
        let cause = other_unknown.or(own_unknown).map_or_else(
            || Cause::new(place.clone(), "the type of the conditional cannot be known"),
            |cause| cause.makes_unknown("the type of the conditional", &place),
        );
        let fork = self.fork_at(context, taken).then("type");
        let unified = self.unified(&value, &other_type, &OtherBranch { comes_first, cause }, fork);
        context.conclude(taken.line, unified)
    }

    /// An error in the branch that is not taken is dropped, but may leave a type behind.
    fn type_of_branch(&mut self, context: Context, expr: &Expr) -> (Type, Option<Cause>) {
        match self.catching(context, expr) {
            (Err(_), _) => (type_despite_error(expr), None),
            (Ok(Value::Unknown(unknown)), _) => (type_by_form(expr), Some(unknown.cause.clone())),
            (Ok(value), risk) => {
                let (value, unknown_part) = self.settle(&value, &context.file.place(expr.line));
                let is_literal = matches!(expr.kind, Kind::List(_) | Kind::Object(_));
                match risk {
                    Some(risk) if !is_literal => (type_by_form(expr), Some(risk)),
                    _ => (value.type_of(), unknown_part),
                }
            }
        }
    }

    fn unified(
        &mut self,
        value: &Value,
        other_type: &Type,
        other: &OtherBranch,
        fork: Fork,
    ) -> Answer<Value> {
        let mut types = [value.type_of(), other_type.clone()];
        if !types.iter().any(|ty| ty.contains(&Type::Unknown)) {
            types.rotate_left(usize::from(other.comes_first));
            let wanted = unify(&types).ok_or("the two results must have one type")?;
            if is_converted_twice(value, other_type, &wanted) {
                return Err(Failure::unsure("a choice between mixed elements and this collection"));
            }
            return convert(value, &wanted);
        }
        self.may_fail(&other.cause);
        match (value, other_type) {
            (Value::Object(members), Type::Object(types)) if members.keys().eq(types.keys()) => {
                let mut unified = Members::new();
                for ((name, member), ty) in members.iter().zip(types.values()) {
                    unified.insert(name.clone(), self.unified(member, ty, other, fork.then(name))?);
                }
                Ok(unified.into())
            }
            (Value::Tuple(items) | Value::List(_, items), Type::Tuple(_) | Type::List(_)) => {
                Ok(self.blurred_list(items, &other.cause, fork))
            }
            _ => Ok(self.blurred(value, &other.cause, fork)),
        }
    }

    /// The value once it has been converted to a type that is not known: each number and bool may
    /// have become a string, and each sequence a set.
    fn blurred(&self, value: &Value, cause: &Cause, fork: Fork) -> Value {
        let choose = |kept: Value, converted: Answer<Value>| {
            let converted = converted.unwrap_or_else(|_| opaque(cause.clone()));
            match self.decide(fork, cause.clone()) {
                Decision::Made(true) => kept,
                Decision::Made(false) => converted,
                Decision::Open(cause) => either(cause, [kept, converted]),
            }
        };
        match value {
            Value::Null(_) => Value::Null(Type::Unknown),
            Value::Bool(_) | Value::Number(_) => {
                choose(value.clone(), convert(value, &Type::String))
            }
            Value::Tuple(items) | Value::List(_, items) | Value::Set(_, items) => {
                let list = self.blurred_list(items, cause, fork);
                let set = match convert(&list, &Type::set(Type::Dynamic)) {
                    Ok(Value::Set(_, items)) => Ok(Value::Set(Type::Unknown, items)),
                    _ => Err(Failure::unsure("this set")),
                };
                if items.is_empty() { list } else { choose(list, set) }
            }
            Value::Object(members) | Value::Map(_, members) => {
                let blur = |(name, item): (&String, &Value)| {
                    (name.clone(), self.blurred(item, cause, fork.then(name)))
                };
                Value::Map(Type::Unknown, members.iter().map(blur).collect::<Members>().into())
            }
            Value::Text(_) | Value::Lazy(..) | Value::Unknown(_) => value.clone(),
        }
    }

    fn blurred_list(&self, items: &[Value], cause: &Cause, fork: Fork) -> Value {
        let blur = |(index, item)| self.blurred(item, cause, fork.then(index));
        Value::List(Type::Unknown, items.iter().enumerate().map(blur).collect())
    }

    /// Returns `None` where every argument fails.
    pub(super) fn first_success(&mut self, context: Context, args: &[Expr]) -> Option<Value> {
        for (index, arg) in args.iter().enumerate() {
            let (Ok(value), risk) = self.catching(context, arg) else { continue };
            let Some(risk) = risk else { return Some(value) };
            let Some(fallback) = self.first_success(context, &args[index + 1..]) else {
                self.may_fail(&risk);
                return Some(value);
            };
            let cause = risk.makes_unknown("the result of try()", &context.file.place(arg.line));
            return Some(match self.decide(self.fork_at(context, arg).then("try"), cause) {
                Decision::Made(true) => value,
                Decision::Made(false) => fallback,
                Decision::Open(cause) => either(cause, [value, fallback]),
            });
        }
        None
    }

    /// `can`.
    pub(super) fn succeeds(&mut self, context: Context, arg: &Expr) -> Value {
        match self.catching(context, arg) {
            (Ok(_), Some(risk)) => self.unknown_bool(
                context,
                arg,
                risk.makes_unknown("can()", &context.file.place(arg.line)),
            ),
            (outcome, _) => outcome.is_ok().into(),
        }
    }

    /// Makes an unknown with a fork of its own, so that all who use this value agree on it.
    pub(super) fn unknown_bool(&self, context: Context, expr: &Expr, cause: Cause) -> Value {
        match self.decide(self.fork_at(context, expr), cause) {
            Decision::Made(way) => way.into(),
            Decision::Open(cause) => either(cause, [true.into(), false.into()]),
        }
    }
}

/// Beside a list or a map, a tuple or an object of mixed elements first becomes one. Where that
/// needs a further conversion, cty applies it to the mixed original, which may fail.
fn is_converted_twice(value: &Value, other_type: &Type, wanted: &Type) -> bool {
    let (Value::Tuple(_) | Value::Object(_), Type::List(_) | Type::Map(_)) = (value, other_type)
    else {
        return false;
    };
    let elements = value.type_of().parts();
    let is_mixed = elements.windows(2).any(|pair| pair[0] != pair[1]);
    is_mixed && unify(&elements).as_slice() != wanted.parts()
}

fn either(cause: Cause, ways: [Value; 2]) -> Value {
    match &ways {
        [Value::Text(first), Value::Text(second)] if first.string == second.string => {
            ways[0].clone()
        }
        _ => Value::unknown(cause, Shape::Either(ways)),
    }
}

/// Returns what an expression's type is, whatever its parts give.
fn type_by_form(expr: &Expr) -> Type {
    use BinaryOperator::*;
    match &expr.kind {
        Kind::Template(elements) => match &elements[..] {
            [Element::Value(only)] => type_by_form(only),
            _ => Type::String,
        },
        Kind::Unary(UnaryOperator::Neg, _) | Kind::Binary(Plus | Minus | Mul | Div | Mod, _) => {
            Type::Number
        }
        Kind::Unary(..) | Kind::Binary(..) => Type::Bool,
        _ => Type::Unknown,
    }
}

/// Returns what is left of the type of an expression that fails.
pub(super) fn type_despite_error(expr: &Expr) -> Type {
    let is_plain = |step: &Step| match step {
        Step::Attribute(_) | Step::LegacyIndex(_) => true,
        Step::Index(index) => match &index.kind {
            Kind::Number(_) => true,
            _ => index.literal().is_some() || type_despite_error(index) == Type::Dynamic,
        },
        Step::Splat { .. } => false,
    };
    match &expr.kind {
        Kind::Variable(_) | Kind::Call { .. } => Type::Dynamic,
        Kind::Traversal(root, steps)
            if steps.iter().all(is_plain) && type_despite_error(root) == Type::Dynamic =>
        {
            Type::Dynamic
        }
        Kind::Template(elements) if let [Element::Value(only)] = &elements[..] => {
            type_despite_error(only)
        }
        _ => type_by_form(expr),
    }
}
