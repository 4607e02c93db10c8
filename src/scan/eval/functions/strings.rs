//! Functions on strings and paths, and those that decode a string.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use regex::Regex;

use super::{Answer, Args, LONGEST_RANGE, yaml};
use crate::limits::CONFIG_FILE_BYTES;
use crate::scan::eval::{Members, Value};

pub fn apply(name: &str, args: Args) -> Answer<Option<Value>> {
    let text = |index| args.text(index);
    Ok(Some(match name {
        "lower" => text(0)?.to_lowercase().into(),
        "upper" => text(0)?.to_uppercase().into(),
        "title" => {
            let mut starts_word = true;
            let capital = |c: char| {
                let is_first =
                    std::mem::replace(&mut starts_word, !c.is_alphanumeric() && c != '_');
                c.to_uppercase().next().filter(|_| is_first).unwrap_or(c)
            };
            text(0)?.chars().map(capital).collect::<String>().into()
        }
        "strrev" => text(0)?.chars().rev().collect::<String>().into(),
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
        "yamldecode" => return Ok(yaml::decode(&text(0)?)),
        "csvdecode" => return Ok(unquoted_csv(&text(0)?)),
        _ => return Ok(None),
    }))
}

fn replace(subject: &str, sought: &str, replacement: &str) -> Option<Value> {
    if subject.len().saturating_mul(replacement.len()) as u64 > 16 * CONFIG_FILE_BYTES {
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

/// Knows `%s`, `%v`, `%d`, `%t` and `%q`, with an index, and `%d` with a width; `None` for the rest.
fn format(pattern: &str, args: &[Value]) -> Answer<Option<String>> {
    static VERB: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?<zero>0)?(?<width>[0-9])?(\[(?<index>[1-9])\])?(?<verb>[svdtq%])")
            .expect("a valid pattern")
    });
    let (mut out, mut rest, mut position) = (String::new(), pattern, 0);
    while let Some((literal, after)) = rest.split_once('%') {
        let Some(found) = VERB.captures(after).filter(|_| out.len() as u64 <= CONFIG_FILE_BYTES)
        else {
            return Ok(None);
        };
        out += literal;
        rest = &after[found[0].len()..];
        if &found["verb"] == "%" {
            out.push('%');
            continue;
        }
        let number = |name| found.name(name).and_then(|digit| digit.as_str().parse::<usize>().ok());
        position = number("index").unwrap_or(position + 1);
        let Ok(text) = args.get(position - 1).ok_or("too few arguments")?.to_str() else {
            return Ok(None);
        };
        out += &match (&found["verb"], number("width"), text.parse::<i64>()) {
            ("d", Some(width), Ok(whole)) if found.name("zero").is_some() => {
                format!("{whole:0width$}")
            }
            ("d", width, Ok(whole)) => format!("{whole:0$}", width.unwrap_or(0)),
            (_, Some(_), _) => return Ok(None),
            ("q", ..) => serde_json::Value::from(text).to_string(),
            _ => text,
        };
    }
    Ok(Some(out + rest))
}

fn unquoted_csv(text: &str) -> Option<Value> {
    let mut lines =
        Some(text).filter(|text| !text.contains('"'))?.lines().filter(|line| !line.is_empty());
    let names = lines.next()?.split(',').map(str::to_owned);
    let row = |line: &str| {
        names.clone().zip(line.split(',').map(Value::from)).collect::<Members>().into()
    };
    Some(Value::list(lines.map(row)))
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
