//! JSON, YAML, CSV and Base64.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine as _, alphabet};
use serde_json::value::RawValue;

use super::{Args, Function, Input, yaml};
use crate::hcl::syntax::JsonMembers;
use crate::hcl::values::{Answer, Failure, Members, Number, Type, Value};
use crate::support::limits;

/// It is as lenient as Go's.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub const FUNCTIONS: &[Function] = &[
    Function::new("jsonencode", 1..=1, |args| Ok(to_json(args.get(0))?.into()))
        .taking(Input::Holes),
    Function::new("jsondecode", 1..=1, json_decode),
    Function::new("yamldecode", 1..=1, |args| {
        yaml::decode(&args.text(0)?).ok_or_else(|| Failure::unsure("this YAML"))
    }),
    Function::new("csvdecode", 1..=1, csv_decode),
    Function::new("base64encode", 1..=1, |args| Ok(BASE64.encode(args.text(0)?).into())),
    Function::new("base64decode", 1..=1, |args| {
        let bytes = BASE64.decode(args.text(0)?.replace(['\r', '\n'], ""));
        Ok(String::from_utf8(bytes.map_err(|_| "not Base64")?).map_err(|_| "not UTF-8")?.into())
    }),
];

pub fn to_json(value: &Value) -> Answer<String> {
    let member =
        |(name, item): (&String, &Value)| Ok(format!("{}:{}", quote(name), to_json(item)?));
    match value {
        Value::Null(_) => Ok("null".to_owned()),
        Value::Text(text) => Ok(quote(&text.string)),
        Value::Object(members) | Value::Map(_, members) => {
            Ok(format!("{{{}}}", members.iter().map(member).collect::<Answer<Vec<_>>>()?.join(",")))
        }
        Value::Tuple(items) | Value::List(_, items) | Value::Set(_, items) => {
            Ok(format!("[{}]", items.iter().map(to_json).collect::<Answer<Vec<_>>>()?.join(",")))
        }
        other => other.to_str(),
    }
}

/// Go also escapes what means something in HTML and JavaScript.
pub fn quote(text: &str) -> String {
    let mut quoted = serde_json::Value::from(text).to_string();
    for special in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        quoted = quoted.replace(special, &format!("\\u{:04x}", u32::from(special)));
    }
    quoted
}

fn json_decode(args: Args) -> Answer<Value> {
    let text = args.text(0)?;
    let mut documents = serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>();
    match (documents.next(), documents.next()) {
        (Some(Ok(only)), None) => from_json(only, 0),
        // cty overlooks a closing bracket after the end.
        (Some(Ok(_)), Some(Err(_))) => Err(Failure::unsure("JSON with more after its end")),
        (Some(Err(error)), _) => Err(format!("invalid JSON on line {}", error.line()).into()),
        _ => Err("not one JSON value".into()),
    }
}

/// Converts from the text of each value, so that no digit of a number is lost.
fn from_json(raw: &RawValue, depth: usize) -> Answer<Value> {
    let json = raw.get();
    let unsure = |_| Failure::unsure("this JSON");
    if depth > limits::NESTING {
        return Err(Failure::unsure("JSON past the limit of nesting"));
    }
    match json.as_bytes()[0] {
        b'{' => {
            let mut members = Members::new();
            for (name, item) in serde_json::from_str::<JsonMembers>(json).map_err(unsure)?.0 {
                let name = Value::from(name).to_str()?;
                if members.insert(name, from_json(item, depth + 1)?).is_some() {
                    return Err(Failure::unsure("JSON with a repeated key"));
                }
            }
            Ok(members.into())
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(json).map_err(unsure)?;
            let items = items.into_iter().map(|item| from_json(item, depth + 1));
            Ok(Value::Tuple(items.collect::<Answer<_>>()?))
        }
        b'"' => Ok(serde_json::from_str::<String>(json).map_err(unsure)?.into()),
        b'n' => Ok(Value::NULL),
        b't' | b'f' => Ok((json == "true").into()),
        _ => Ok(Number::parse(json)?.into()),
    }
}

fn csv_decode(args: Args) -> Answer<Value> {
    let text = args.text(0)?.replace("\r\n", "\n");
    if text.contains(['"', '\r']) {
        return Err(Failure::unsure("CSV with quotes"));
    }
    let mut lines = text.lines().filter(|line| !line.is_empty());
    let names: Vec<&str> = lines.next().ok_or("there is no header")?.split(',').collect();
    if BTreeSet::from_iter(&names).len() < names.len() {
        return Err("two columns have one name".into());
    }
    let row = |line: &str| {
        let cells: Vec<Value> = line.split(',').map(Value::from).collect();
        if cells.len() != names.len() {
            return Err("a row has the wrong number of fields".into());
        }
        Ok(Members::from_iter(names.iter().map(|name| (*name).to_owned()).zip(cells)).into())
    };
    let attributes = names.iter().map(|name| ((*name).to_owned(), Type::String));
    Ok(Value::List(
        Type::Object(Arc::new(attributes.collect())),
        lines.map(row).collect::<Answer<_>>()?,
    ))
}
