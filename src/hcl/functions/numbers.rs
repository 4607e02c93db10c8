//! Functions on numbers.

use std::cmp::Ordering;

use num_bigint::BigInt;

use super::{Args, Function, MANY};
use crate::hcl::values::{Answer, Failure, Number, Type, Value};

/// This is cty's own limit.
const LONGEST_RANGE: usize = 1024;
const MOST_DIGITS: usize = 200;

pub const FUNCTIONS: &[Function] = &[
    Function::new("abs", 1..=1, |args| Ok(args.number(0)?.abs().into())),
    Function::new("ceil", 1..=1, |args| Ok(args.number(0)?.ceil().into())),
    Function::new("floor", 1..=1, |args| Ok(args.number(0)?.floor().into())),
    Function::new("min", 1..=MANY, |args| extreme(args, Ordering::Less)),
    Function::new("max", 1..=MANY, |args| extreme(args, Ordering::Greater)),
    Function::new("sum", 1..=1, sum),
    Function::new("parseint", 2..=2, parse_int),
    Function::new("range", 1..=3, range),
];

fn extreme(args: Args, wanted: Ordering) -> Answer<Value> {
    let mut best = args.number(0)?;
    for arg in args.0 {
        let number = arg.to_number()?;
        if number.compare(&best) == wanted {
            best = number;
        }
    }
    Ok(best.into())
}

fn sum(args: Args) -> Answer<Value> {
    let (first, rest) = args.get(0).as_items()?.split_first().ok_or("the list is empty")?;
    if matches!(first, Value::Text(_)) {
        return Err(Failure::unsure(
            "a sum that starts with a string, on which the engines differ",
        ));
    }
    let mut total = first.to_number()?;
    for item in rest {
        total = total.add(&item.to_number()?)?;
    }
    Ok(total.into())
}

fn parse_int(args: Args) -> Answer<Value> {
    let Value::Text(text) = args.get(0) else { return Err(args.get(0).mismatch("a string")) };
    let digits = text.string.strip_prefix(['+', '-']).unwrap_or(&text.string);
    let base = match args.number(1)?.to_i64()? {
        base @ 2..=36 if digits.len() <= MOST_DIGITS => base as u32,
        2..=62 => return Err(Failure::unsure("such a base or so many digits")),
        _ => return Err("the base must be from 2 to 62".into()),
    };
    match BigInt::parse_bytes(text.string.as_bytes(), base) {
        Some(whole) if digits.chars().all(|c| c.is_digit(base)) => Ok(Number::whole(whole)?.into()),
        _ => Err("not a whole number in that base".into()),
    }
}

fn range(args: Args) -> Answer<Value> {
    let zero = Number::from(0_i64);
    let (mut next, end) = match args.0.len() {
        1 => (zero.clone(), args.number(0)?),
        _ => (args.number(0)?, args.number(1)?),
    };
    let step = match args.0.len() {
        3 => args.number(2)?,
        _ => Number::from(if end.compare(&next).is_lt() { -1_i64 } else { 1 }),
    };
    if step == zero {
        return Err(Failure::unsure("a step of zero"));
    }
    let direction = step.compare(&zero);
    if next.compare(&end) == direction {
        return Err("the step leads away from the end".into());
    }
    let mut items = Vec::new();
    while end.compare(&next) == direction && end != next {
        if items.len() == LONGEST_RANGE {
            return Err(format!("it has more than {LONGEST_RANGE} values").into());
        }
        items.push(next.clone().into());
        next = next.add(&step)?;
    }
    Ok(Value::List(Type::Number, items.into()))
}
