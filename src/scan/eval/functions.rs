//! Functions whose result depends on their arguments alone. A new one is one more arm of `apply`.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use regex::Regex;

use super::{Members, Value};

const LONGEST_RANGE: usize = 1024;

type Answer<T> = Result<T, String>;

#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a [Value]);

impl<'a> Args<'a> {
    pub fn get(self, index: usize) -> Answer<&'a Value> {
        self.0.get(index).ok_or_else(|| "too few arguments".to_owned())
    }

    pub fn text(self, index: usize) -> Answer<String> {
        self.get(index)?.to_str()
    }

    fn list(self, index: usize) -> Answer<&'a [Value]> {
        self.get(index)?.as_list()
    }

    fn texts(self, index: usize) -> Answer<Vec<String>> {
        self.list(index)?.iter().map(Value::to_str).collect()
    }

    fn numbers(self) -> Answer<Vec<f64>> {
        self.0.iter().map(Value::to_number).collect()
    }
}

/// `None` for a function, or a use of one, that tfbake does not know.
pub fn call(name: &str, args: Args) -> Option<Answer<Value>> {
    apply(name, args).transpose()
}

fn apply(name: &str, args: Args) -> Answer<Option<Value>> {
    let (text, list) = (|index| args.text(index), |index| args.list(index));
    Ok(Some(match name {
        "lower" => text(0)?.to_lowercase().into(),
        "upper" => text(0)?.to_uppercase().into(),
        "trimspace" => text(0)?.trim().into(),
        "chomp" => text(0)?.trim_end_matches(['\r', '\n']).into(),
        "trim" => text(0)?.trim_matches(&text(1)?.chars().collect::<Vec<_>>()[..]).into(),
        "trimprefix" => text(0)?.strip_prefix(&text(1)?).map_or(args.get(0)?.clone(), Value::from),
        "trimsuffix" => text(0)?.strip_suffix(&text(1)?).map_or(args.get(0)?.clone(), Value::from),
        "startswith" => Value::Bool(text(0)?.starts_with(&text(1)?)),
        "endswith" => Value::Bool(text(0)?.ends_with(&text(1)?)),
        "strcontains" => Value::Bool(text(0)?.contains(&text(1)?)),
        "indent" => {
            return Ok(replace(
                &text(1)?,
                "\n",
                &format!("\n{}", " ".repeat(args.get(0)?.to_index()?.min(LONGEST_RANGE))),
            ));
        }
        "substr" => {
            let (characters, start, length) = (
                text(0)?.chars().collect::<Vec<_>>(),
                args.get(1)?.to_number()?,
                args.get(2)?.to_number()?,
            );
            let start = if start < 0.0 { characters.len() as f64 + start } else { start } as usize;
            characters
                .iter()
                .skip(start)
                .take(if length < 0.0 { usize::MAX } else { length as usize })
                .collect::<String>()
                .into()
        }
        "split" => match text(0)?.as_str() {
            "" => Value::strings(text(1)?.chars()),
            separator => Value::strings(text(1)?.split(separator)),
        },
        "replace" => return Ok(replace(&text(0)?, &text(1)?, &text(2)?)),
        "regex" | "regexall" => {
            let Ok(pattern) = Regex::new(&text(0)?) else { return Ok(None) };
            let subject = text(1)?;
            let mut matches =
                pattern.captures_iter(&subject).map(|found| captured(&pattern, &found));
            if name == "regex" {
                matches.next().ok_or("the pattern does not match")?
            } else {
                Value::list(matches)
            }
        }
        "format" => return Ok(format(&text(0)?, &args.0[1..])?.map(Value::from)),
        "formatlist" => {
            let rounds = args
                .0
                .iter()
                .filter_map(|arg| arg.as_list().ok())
                .map(<[Value]>::len)
                .min()
                .unwrap_or(1);
            let round = |index: usize| {
                args.0[1..]
                    .iter()
                    .map(|arg| arg.as_list().map_or(arg, |items| &items[index]).clone())
                    .collect::<Vec<_>>()
            };
            let lines = (0..rounds)
                .map(|index| format(&text(0)?, &round(index)))
                .collect::<Answer<Option<Vec<_>>>>()?;
            return Ok(lines.map(Value::strings));
        }
        "basename" => match text(0)?.as_str() {
            "" => ".".into(),
            path => path
                .trim_end_matches('/')
                .rsplit('/')
                .next()
                .filter(|name| !name.is_empty())
                .unwrap_or("/")
                .into(),
        },
        "dirname" => clean(
            &text(0)?.rsplit_once('/').map_or(String::new(), |(folder, _)| format!("{folder}/")),
        )
        .into(),
        "base64decode" => {
            String::from_utf8(BASE64_STANDARD.decode(text(0)?).map_err(|_| "not base64")?)
                .map_err(|_| "not UTF-8")?
                .into()
        }
        "base64encode" => BASE64_STANDARD.encode(text(0)?).into(),
        "jsondecode" => serde_json::from_str::<serde_json::Value>(&text(0)?)
            .map_err(|error| format!("invalid JSON on line {}", error.line()))?
            .into(),
        "yamldecode" => return Ok(yaml(&text(0)?)),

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
        "toset" if list(0)?.iter().all(|item| matches!(item, Value::Text(_))) => Value::Set(
            args.texts(0)?
                .into_iter()
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .map(Value::from)
                .collect(),
        ),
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

fn replace(subject: &str, sought: &str, replacement: &str) -> Option<Value> {
    if subject.len().saturating_mul(replacement.len()) as u64
        > 16 * crate::limits::CONFIG_FILE_BYTES
    {
        return None;
    }
    Some(match sought.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
        Some(pattern) => {
            Regex::new(pattern).ok()?.replace_all(subject, replacement).into_owned().into()
        }
        None => subject.replace(sought, replacement).into(),
    })
}

/// A string without groups, an object for named groups, a list for others.
fn captured(pattern: &Regex, found: &regex::Captures) -> Value {
    let value =
        |group: Option<regex::Match>| group.map_or(Value::Null, |group| group.as_str().into());
    let named: Members = pattern
        .capture_names()
        .flatten()
        .map(|name| (name.to_owned(), value(found.name(name))))
        .collect();
    match found.len() {
        1 => value(found.get(0)),
        _ if named.is_empty() => Value::list(found.iter().skip(1).map(value)),
        _ => named.into(),
    }
}

/// Knows `%s`, `%v`, `%d`, `%t` and `%q`, with no width; `None` for other verbs.
fn format(pattern: &str, args: &[Value]) -> Answer<Option<String>> {
    let (mut out, mut args, mut characters) = (String::new(), args.iter(), pattern.chars());
    while let Some(character) = characters.next() {
        let verb = if character == '%' { characters.next() } else { Some('%') };
        match verb {
            Some('%') => out.push(character),
            Some(verb @ ('s' | 'v' | 'd' | 't' | 'q'))
                if out.len() as u64 <= crate::limits::CONFIG_FILE_BYTES =>
            {
                let Ok(text) = args.next().ok_or("too few arguments")?.to_str() else {
                    return Ok(None);
                };
                out += &if verb == 'q' { serde_json::Value::from(text).to_string() } else { text };
            }
            _ => return Ok(None),
        }
    }
    Ok(Some(out))
}

/// Go's `filepath.Clean`.
fn clean(path: &str) -> String {
    let (is_absolute, mut parts) = (path.starts_with('/'), Vec::new());
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || (parts.pop_if(|last| *last != "..").is_none() && !is_absolute) {
            parts.push(part);
        }
    }
    match (is_absolute, parts.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".to_owned(),
        (false, joined) => joined,
    }
}

/// `None` also for invalid YAML, since the engines' parser takes some that this one refuses.
fn yaml(text: &str) -> Option<Value> {
    let mut document: serde_yaml_ng::Value = serde_yaml_ng::from_str(text).ok()?;
    document.apply_merge().ok()?;
    Some(serde_json::to_value(document).ok()?.into())
}
