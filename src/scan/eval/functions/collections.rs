//! Functions on lists, sets, maps and numbers, and the conversions.

use std::collections::BTreeSet;

use super::{Answer, Args, LONGEST_RANGE};
use crate::scan::eval::{Members, Value};

pub fn apply(name: &str, args: Args) -> Answer<Option<Value>> {
    let list = |index| args.list(index);
    Ok(Some(match name {
        "length" => Value::Number(match args.get(0)? {
            Value::Text(text) => text.string.chars().count(),
            Value::Object(members) => members.len(),
            other => other.as_list()?.len(),
        } as f64),
        "keys" => Value::strings(args.get(0)?.as_object()?.keys()),
        "values" => Value::list(args.get(0)?.as_object()?.values().cloned()),
        "zipmap" => {
            args.texts(0)?.into_iter().zip(list(1)?.iter().cloned()).collect::<Members>().into()
        }
        "concat" => Value::list((0..args.0.len()).map(list).collect::<Answer<Vec<_>>>()?.concat()),
        "contains" | "index" => {
            let sought = args.get(1)?;
            let position = list(0)?.iter().position(|item| item.equals(sought));
            if name == "contains" {
                Value::Bool(position.is_some())
            } else {
                Value::Number(position.ok_or("no such element")? as f64)
            }
        }
        "element" => match (list(0)?, args.get(1)?.to_number()?) {
            ([], _) => return Err("the list is empty".to_owned()),
            (items, index) => items[(index as i64).rem_euclid(items.len() as i64) as usize].clone(),
        },
        "slice" => Value::list(
            list(0)?
                .get(args.get(1)?.to_index()?..args.get(2)?.to_index()?)
                .ok_or("the range is outside the list")?
                .to_vec(),
        ),
        "one" => match list(0)? {
            [] => Value::Null,
            [only] => only.clone(),
            _ => return Err("the list has more than one element".to_owned()),
        },
        "sort" => {
            let mut texts = args.texts(0)?;
            texts.sort();
            Value::strings(texts)
        }
        "reverse" => Value::list(list(0)?.iter().rev().cloned()),
        "distinct" => {
            let items = list(0)?;
            if items.len() > LONGEST_RANGE {
                return Ok(None);
            }
            Value::list(
                items
                    .iter()
                    .enumerate()
                    .filter(|(at, item)| !items[..*at].iter().any(|seen| seen.equals(item)))
                    .map(|(_, item)| item.clone()),
            )
        }
        "compact" => Value::strings(
            list(0)?.iter().filter_map(|item| item.to_str().ok()).filter(|text| !text.is_empty()),
        ),
        "flatten" => Value::list(flatten(list(0)?)),
        "coalescelist" => args
            .0
            .iter()
            .find(|arg| arg.as_list().is_ok_and(|items| !items.is_empty()))
            .ok_or("every list is empty")?
            .clone(),
        "alltrue" | "anytrue" => {
            let truths = list(0)?.iter().map(Value::to_bool).collect::<Answer<Vec<_>>>()?;
            Value::Bool(if name == "alltrue" {
                !truths.contains(&false)
            } else {
                truths.contains(&true)
            })
        }
        "chunklist" => match args.get(1)?.to_index()? {
            0 => return Ok(None),
            size => Value::list(list(0)?.chunks(size).map(|chunk| Value::list(chunk.to_vec()))),
        },

        "abs" => Value::Number(args.get(0)?.to_number()?.abs()),
        "ceil" => Value::Number(args.get(0)?.to_number()?.ceil()),
        "floor" => Value::Number(args.get(0)?.to_number()?.floor()),
        "sum" => Value::Number(Args(list(0)?).numbers()?.into_iter().sum()),
        "parseint" => match args.get(1)?.to_index()? {
            base @ 2..=36 => Value::Number(
                i64::from_str_radix(&args.text(0)?, base as u32)
                    .map_err(|_| "not a whole number")? as f64,
            ),
            _ => return Ok(None),
        },
        "min" => {
            Value::Number(args.numbers()?.into_iter().reduce(f64::min).ok_or("too few arguments")?)
        }
        "max" => {
            Value::Number(args.numbers()?.into_iter().reduce(f64::max).ok_or("too few arguments")?)
        }
        "range" => match args.numbers()?[..] {
            [end] if (0.0..=LONGEST_RANGE as f64).contains(&end) => {
                Value::list((0..end.ceil() as usize).map(|n| Value::Number(n as f64)))
            }
            [start, end] if (0.0..=LONGEST_RANGE as f64).contains(&(end - start)) => Value::list(
                (0..(end - start).ceil() as usize).map(|n| Value::Number(start + n as f64)),
            ),
            _ => return Ok(None),
        },

        "tostring" | "tonumber" | "tobool" | "tolist" | "tomap" | "toset"
            if matches!(args.get(0)?, Value::Null) =>
        {
            Value::Null
        }
        "tostring" => Value::Text(args.get(0)?.to_text()?),
        "tonumber" => Value::Number(args.get(0)?.to_number()?),
        "tobool" => Value::Bool(args.get(0)?.to_bool()?),
        "tolist" => Value::list(list(0)?.to_vec()),
        "tomap" => args.get(0)?.as_object()?.clone().into(),
        "toset" | "setunion" | "setintersection" | "setsubtract" => return set_of(name, args),
        "sensitive" | "nonsensitive" | "mark_as_read" => args.get(0)?.clone(),
        _ => return Ok(None),
    }))
}

fn flatten(items: &[Value]) -> Vec<Value> {
    items
        .iter()
        .flat_map(|item| item.as_list().map_or_else(|_| vec![item.clone()], flatten))
        .collect()
}

/// Only for sets of strings, whose order is known.
fn set_of(name: &str, args: Args) -> Answer<Option<Value>> {
    let mut sets = Vec::new();
    for index in 0..args.0.len() {
        if !args.list(index)?.iter().all(|item| matches!(item, Value::Text(_))) {
            return Ok(None);
        }
        sets.push(BTreeSet::from_iter(args.texts(index)?));
    }
    let combined = sets.into_iter().reduce(|first, second| match name {
        "setintersection" => &first & &second,
        "setsubtract" => &first - &second,
        _ => &first | &second,
    });
    Ok(combined.map(|set| Value::Set(set.into_iter().map(Value::from).collect())))
}
