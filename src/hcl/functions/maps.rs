//! Functions on objects and maps.

use super::Input::Outline;
use super::{Args, Function, MANY};
use crate::hcl::values::{Answer, Failure, Members, Shape, Type, Value};

pub const FUNCTIONS: &[Function] = &[
    Function::new("merge", 0..=MANY, |args| merge(args.0)).taking(Outline),
    Function::new("keys", 1..=1, keys).taking(Outline),
    Function::new("values", 1..=1, |args| match args.get(0) {
        Value::Map(element, members) => {
            Ok(Value::List(element.clone(), members.values().cloned().collect()))
        }
        object => Ok(Value::tuple(object.as_members()?.values().cloned())),
    })
    .taking(Outline),
    Function::new("zipmap", 2..=2, zip_map).taking(Outline),
];

fn keys(args: Args) -> Answer<Value> {
    let names = args.get(0).as_members()?.keys().map(|name| Value::from(name.as_str()));
    Ok(match args.get(0) {
        Value::Map(Type::Unknown, _) => Value::List(Type::Unknown, names.collect()),
        Value::Map(..) => Value::List(Type::String, names.collect()),
        _ => Value::tuple(names),
    })
}

fn zip_map(args: Args) -> Answer<Value> {
    let key = |key: &Value| Ok(key.to_text()?.known()?.to_owned());
    let names = args.get(0).as_string_items()?.iter().map(key).collect::<Answer<Vec<String>>>()?;
    let items = args.get(1).as_sequence()?;
    if names.len() != items.len() {
        return Err("there must be as many keys as values".into());
    }
    let members: Members = names.into_iter().zip(items.iter().cloned()).collect();
    Ok(match args.get(1) {
        Value::List(element, _) => Value::Map(element.clone(), members.into()),
        _ => members.into(),
    })
}

/// What is merged in after the last unknown argument is certain.
pub fn merge(args: &[Value]) -> Answer<Value> {
    let mut members = Members::new();
    let mut cause = None;
    let mut has_bare_null = false;
    for arg in args {
        match arg {
            Value::Null(Type::Dynamic | Type::Unknown) => has_bare_null = true,
            Value::Null(Type::Map(_) | Type::Object(_)) => {}
            Value::Object(own) | Value::Map(_, own) => members.extend(Members::clone(own)),
            Value::Unknown(unknown) => {
                members = match &unknown.shape {
                    Shape::Including(certain) => certain.clone(),
                    _ => Members::new(),
                };
                cause = Some(unknown.cause.clone());
            }
            // After such a null, cty no longer checks the types.
            _ if has_bare_null => return Err(Failure::unsure("a merge of what is no object")),
            other => return Err(other.mismatch("an object")),
        }
    }
    Ok(match (cause, shared_element(args)) {
        (Some(cause), _) => Value::unknown(cause, Shape::Including(members)),
        (None, Some(element)) => Value::Map(element, members.into()),
        (None, None) => members.into(),
    })
}

/// Only maps of one type merge into a map.
fn shared_element(args: &[Value]) -> Option<Type> {
    let element = |arg: &Value| match arg {
        Value::Map(element, _) => Some(element.clone()),
        Value::Null(Type::Map(element)) => Some(Type::clone(element)),
        Value::Null(Type::Unknown) => Some(Type::Unknown),
        _ => None,
    };
    let elements = args.iter().map(element).collect::<Option<Vec<Type>>>()?;
    if elements.contains(&Type::Unknown) {
        return Some(Type::Unknown);
    }
    elements.first().filter(|first| elements.iter().all(|other| other == *first)).cloned()
}

/// Merges as Terragrunt does: objects merge, lists are joined, and anything else is replaced. Both
/// values have lost their types.
pub fn deep_merge(earlier: &Value, later: &Value) -> Answer<Value> {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            let mut members = Members::clone(earlier);
            for (name, value) in later.iter() {
                let merged = match members.get(name) {
                    Some(earlier) => deep_merge(earlier, value)?,
                    None => value.clone(),
                };
                members.insert(name.clone(), merged);
            }
            Ok(members.into())
        }
        (Value::Tuple(earlier), Value::Tuple(later)) => {
            Ok(Value::tuple(earlier.iter().chain(later.iter()).cloned()))
        }
        (_, Value::Unknown(unknown))
        | (Value::Unknown(unknown), Value::Object(_) | Value::Tuple(_)) => {
            Ok(Value::unknown(unknown.cause.clone(), Shape::Opaque))
        }
        (Value::Null(_), _) => Ok(later.clone()),
        (_, Value::Object(_) | Value::Tuple(_)) => {
            Err(Failure::unsure("a deep merge of unlike values"))
        }
        _ => Ok(later.clone()),
    }
}
