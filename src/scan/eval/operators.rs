//! Unary and binary operators.

use super::conditional::type_despite_error;
use super::{Context, Evaluation, Evaluator, opaque};
use crate::hcl::syntax::{BinaryOperator, Expr, UnaryOperator};
use crate::hcl::values::{Answer, Failure, Type, Value};

impl Evaluator<'_> {
    pub(super) fn unary(
        &mut self,
        context: Context,
        operator: UnaryOperator,
        operand: &Expr,
    ) -> Evaluation {
        let value = self.evaluate(context, operand)?;
        let answer = match (operator, self.why_unknown(&value)) {
            (UnaryOperator::Not, Some(cause)) => {
                self.may_fail(&cause);
                match self.unknown_bool(context, operand, cause) {
                    Value::Bool(way) => Ok((!way).into()),
                    undecided => Ok(undecided),
                }
            }
            (UnaryOperator::Neg, Some(cause)) => Ok(opaque(cause)),
            (UnaryOperator::Not, None) => value.to_bool().map(|way| (!way).into()),
            (UnaryOperator::Neg, None) => {
                value.to_number().and_then(|number| Ok(number.negate()?.into()))
            }
        };
        context.conclude(operand.line, answer)
    }

    pub(super) fn binary(
        &mut self,
        context: Context,
        whole: &Expr,
        operator: BinaryOperator,
        operands: &[Expr; 2],
    ) -> Evaluation {
        use BinaryOperator::*;
        if matches!(operator, And | Or) {
            return self.logical(context, operator == Or, operands);
        }
        let place = context.file.place(whole.line);
        let left = self.evaluate(context, &operands[0])?;
        let right = self.evaluate(context, &operands[1])?;
        let (answer, unknown_part) = if left.is_null() || right.is_null() {
            (
                apply(operator, &left, &right),
                self.why_unknown(&left).or_else(|| self.why_unknown(&right)),
            )
        } else {
            let (left, left_unknown) = self.settle(&left, &place);
            let (right, right_unknown) = self.settle(&right, &place);
            (apply(operator, &left, &right), left_unknown.or(right_unknown))
        };
        match (answer, unknown_part) {
            (Err(Failure::Unsure(_)), Some(cause))
                if matches!(operator, Plus | Minus | Mul | Div | Mod) =>
            {
                Ok(opaque(cause))
            }
            (Err(Failure::Unsure(_)), Some(cause)) => {
                if !matches!(operator, Eq | NotEq) {
                    self.may_fail(&cause);
                }
                Ok(self.unknown_bool(context, whole, cause))
            }
            (answer, _) => context.conclude(whole.line, answer),
        }
    }

    /// One side that is `decisive` settles it, even where the other is unknown or fails.
    fn logical(&mut self, context: Context, decisive: bool, operands: &[Expr; 2]) -> Evaluation {
        let mut is_settled = false;
        let mut error = None;
        let mut unknown_part = None;
        for operand in operands {
            match self.evaluate(context, operand) {
                Err(cause) => {
                    match type_despite_error(operand) {
                        Type::Number => return Err(cause),
                        Type::Unknown => self.may_fail(&cause),
                        _ => {}
                    }
                    error = Some(cause);
                }
                Ok(value) if let Some(cause) = self.why_unknown(&value) => {
                    self.may_fail(&cause);
                    unknown_part = unknown_part.or(Some(cause));
                }
                Ok(Value::Null(_)) => {
                    return context
                        .conclude(operand.line, Err(Failure::unsure("a null in && or ||")));
                }
                Ok(value) => match value.to_bool() {
                    Ok(way) => is_settled |= way == decisive,
                    Err(failure) => return Err(context.cause(operand.line, failure.into_reason())),
                },
            }
            // Only a `try` needs to know whether the other side is a bool at all.
            if is_settled && !self.catches_errors() {
                break;
            }
        }
        match (unknown_part, error) {
            _ if is_settled => Ok(decisive.into()),
            (Some(cause), _) => Ok(opaque(cause)),
            (None, Some(cause)) => Err(cause),
            (None, None) => Ok((!decisive).into()),
        }
    }
}

fn apply(operator: BinaryOperator, left: &Value, right: &Value) -> Answer<Value> {
    use BinaryOperator::*;
    if matches!(operator, Eq | NotEq) {
        return Ok((left.equals(right)? == (operator == Eq)).into());
    }
    let a = left.to_number()?;
    let b = right.to_number()?;
    Ok(match operator {
        Less => a.compare(&b).is_lt().into(),
        LessEq => (a.compare(&b).is_lt() || a == b).into(),
        Greater => a.compare(&b).is_gt().into(),
        GreaterEq => (a.compare(&b).is_gt() || a == b).into(),
        Plus => a.add(&b)?.into(),
        Minus => a.subtract(&b)?.into(),
        Mul => a.multiply(&b)?.into(),
        Div => a.divide(&b)?.into(),
        _ => a.modulo(&b)?.into(),
    })
}
