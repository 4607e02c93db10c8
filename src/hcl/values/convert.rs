//! Converts a value to a type, as cty does for arguments, variables and conditionals.

use std::cmp::Ordering;

use super::types::{Attributes, Type};
use super::unify::unify;
use super::{Answer, Failure, Members, Value};

/// `value` has nothing lazy in it. Its unknown parts stay as they are.
pub fn convert(value: &Value, wanted: &Type) -> Answer<Value> {
    let own = value.type_of();
    if !own.converts_to(wanted) {
        return Err(value.mismatch(wanted.name()));
    }
    match (value, wanted) {
        (_, Type::Optional(wanted)) => convert(value, wanted),
        (_, Type::Dynamic) | (Value::Unknown(_), _) => Ok(value.clone()),
        _ if own == *wanted && !own.contains(&Type::Unknown) => Ok(value.clone()),
        (Value::Null(own), _) => Ok(Value::Null(filled_in(&wanted.without_optionals(), own))),
        (_, Type::String) => Ok(Value::Text(value.to_text()?)),
        (_, Type::Number) => Ok(Value::Number(value.to_number()?)),
        (_, Type::Bool) => Ok(Value::Bool(value.to_bool()?)),
        (_, Type::List(element)) => {
            let (element, items) = elements(value, &own, element)?;
            Ok(Value::List(element, items.into()))
        }
        (_, Type::Set(element)) => {
            // Unlike a list's, the elements of a set are not unified once more after their conversion.
            if **element != Type::Dynamic && element.contains(&Type::Dynamic) {
                return Err(Failure::unsure("a set with any in the type of its elements"));
            }
            let (element, items) = elements(value, &own, element)?;
            set_of(element, items)
        }
        (_, Type::Map(element)) => {
            let (element, items) = elements(value, &own, element)?;
            let members: Members = value.as_members()?.keys().cloned().zip(items).collect();
            Ok(Value::Map(element, members.into()))
        }
        (Value::Tuple(items), Type::Tuple(wanted)) => {
            let items = items.iter().zip(wanted.iter()).map(|(item, wanted)| convert(item, wanted));
            Ok(Value::Tuple(items.collect::<Answer<_>>()?))
        }
        (_, Type::Object(wanted)) => to_object(value.as_members()?, wanted),
        _ => Err(value.mismatch(wanted.name())),
    }
}

/// A null keeps what it knew of its type wherever `wanted` says `any`.
fn filled_in(wanted: &Type, own: &Type) -> Type {
    let element = |wanted: &Type| match unify(&own.parts()) {
        Some(own) => filled_in(wanted, &own),
        None => wanted.clone(),
    };
    match wanted {
        _ if *own == Type::Dynamic || !wanted.contains(&Type::Dynamic) => wanted.clone(),
        _ if own.contains(&Type::Unknown) => Type::Unknown,
        Type::Dynamic => own.clone(),
        Type::List(wanted) => Type::list(element(wanted)),
        Type::Set(wanted) => Type::set(element(wanted)),
        Type::Map(wanted) => Type::map(element(wanted)),
        _ => Type::Unknown,
    }
}

/// Returns the converted elements of a collection, and the type that they share.
fn elements(value: &Value, own: &Type, wanted: &Type) -> Answer<(Type, Vec<Value>)> {
    let differing = || Failure::from("the elements must all have one type");
    let element = own.common_element(wanted).ok_or_else(differing)?;
    let converted = value.parts().into_iter().map(|item| convert(item, &element));
    let mut items = converted.collect::<Answer<Vec<Value>>>()?;
    if !element.contains(&Type::Dynamic) {
        return Ok((element.without_optionals(), items));
    }
    if own.contains(&Type::Unknown) {
        // What the known elements become depends on the others.
        if items.iter().all(|item| matches!(item, Value::Text(_) | Value::Unknown(_))) {
            return Ok((Type::Unknown, items));
        }
        return Err(Failure::unsure("a collection of unknown type"));
    }
    let types = |items: &[Value]| Vec::from_iter(items.iter().map(Value::type_of));
    let element = match (items.is_empty(), own) {
        (true, Type::List(own) | Type::Set(own) | Type::Map(own)) if element == Type::Dynamic => {
            (**own).clone()
        }
        (true, _) => element.without_optionals(),
        (false, _) => {
            let common = unify(&types(&items)).ok_or_else(differing)?;
            items = items.iter().map(|item| convert(item, &common)).collect::<Answer<_>>()?;
            common
        }
    };
    if types(&items).iter().any(|ty| *ty != element) {
        return Err(Failure::unsure("a collection of nulls and values of several types"));
    }
    Ok((element, items))
}

fn to_object(members: &Members, wanted: &Attributes) -> Answer<Value> {
    let attribute = |(name, wanted): (&String, &Type)| match (members.get(name), wanted) {
        (Some(value), _) => Ok((name.clone(), convert(value, wanted)?)),
        (None, Type::Optional(_)) => Ok((name.clone(), Value::Null(wanted.without_optionals()))),
        (None, _) => Err(format!("the attribute {name:?} is required").into()),
    };
    Ok(wanted.iter().map(attribute).collect::<Answer<Members>>()?.into())
}

/// The items have the type `element`. A set is kept in the order in which a loop visits it.
pub fn set_of(element: Type, mut items: Vec<Value>) -> Answer<Value> {
    if !items.iter().all(Value::is_wholly_known) {
        return Err(Failure::unsure("a set of unknown values"));
    }
    if element.is_primitive() {
        items.sort_by(primitive_order);
    } else {
        let mut keyed = items
            .into_iter()
            .map(|item| Ok((sort_key(&item)?, item)))
            .collect::<Answer<Vec<_>>>()?;
        keyed.sort_by(|(a, _), (b, _)| a.cmp(b));
        items = keyed.into_iter().map(|(_, item)| item).collect();
    }
    items.dedup_by(|a, b| a.is_same(b));
    Ok(Value::Set(element, items.into()))
}

fn primitive_order(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Text(a), Value::Text(b)) => a.string.cmp(&b.string),
        (Value::Number(a), Value::Number(b)) => a.compare(b),
        (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        _ => a.is_null().cmp(&b.is_null()),
    }
}

/// cty orders structures by the text that it hashes.
fn sort_key(value: &Value) -> Answer<String> {
    const MOST_DIGITS: usize = 6;
    let unsure = || Failure::unsure("the order of this set");
    let joined = |[open, close]: [char; 2]| {
        let keys = value.parts().into_iter().map(|part| Ok(sort_key(part)? + ";"));
        Ok(format!("{open}{}{close}", keys.collect::<Answer<String>>()?))
    };
    match value {
        Value::Null(_) => Ok("~".to_owned()),
        Value::Bool(value) => Ok(if *value { "T" } else { "F" }.to_owned()),
        Value::Number(number) => {
            Some(number.to_string()).filter(|text| text.len() < MOST_DIGITS).ok_or_else(unsure)
        }
        Value::Text(text) if text.string.bytes().all(|b| b == b' ' || b.is_ascii_graphic()) => {
            Ok(serde_json::Value::from(text.string.as_str()).to_string())
        }
        Value::List(..) | Value::Set(..) => joined(['[', ']']),
        Value::Tuple(_) | Value::Object(_) => joined(['<', '>']),
        Value::Map(_, members) => {
            let pair = |(name, item): (&String, &Value)| {
                Ok(format!("{}:{};", sort_key(&name.as_str().into())?, sort_key(item)?))
            };
            Ok(format!("{{{}}}", members.iter().map(pair).collect::<Answer<String>>()?))
        }
        _ => Err(unsure()),
    }
}
