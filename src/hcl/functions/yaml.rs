//! YAML as the engines read it, which is neither 1.1 nor 1.2: `yes` and `off` are booleans, `010`
//! is ten, `1_000` is a string, and a repeated key wins. So only the syntax is left to the parser.

use std::collections::HashMap;
use std::str::Chars;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use crate::hcl::values::{Failure, Members, Number, Value};
use crate::support::limits;

/// Returns `None` also for invalid YAML, since the engines' parser takes some that this one
/// refuses.
pub fn decode(text: &str) -> Option<Value> {
    let mut decoder = YamlDecoder {
        parser: Parser::new_from_str(text.trim_start_matches('\u{feff}')),
        anchors: HashMap::new(),
        merged: 0,
    };
    let mut documents = Vec::new();
    loop {
        match decoder.next()? {
            Event::StreamStart | Event::DocumentStart | Event::DocumentEnd => {}
            Event::StreamEnd if documents.len() == 1 => return documents.pop(),
            Event::StreamEnd => return None,
            first => documents.push(decoder.node(first, 0)?),
        }
    }
}

struct YamlDecoder<'a> {
    parser: Parser<Chars<'a>>,
    anchors: HashMap<usize, Value>,
    /// This is how many members merges have copied.
    merged: u64,
}

impl YamlDecoder<'_> {
    fn next(&mut self) -> Option<Event> {
        Some(self.parser.next_token().ok()?.0)
    }

    fn node(&mut self, first: Event, depth: usize) -> Option<Value> {
        let (anchor, value) = match first {
            Event::Alias(anchor) => return self.anchors.get(&anchor).cloned(),
            Event::Scalar(text, TScalarStyle::Plain, anchor, None) => (anchor, plain(&text)?),
            Event::Scalar(text, _, anchor, tag)
                if tag.as_ref().is_none_or(|tag| tag.suffix == "str") =>
            {
                (anchor, text.into())
            }
            Event::SequenceStart(anchor, _) => (anchor, Value::tuple(self.children(depth)?)),
            Event::MappingStart(anchor, _) => (anchor, self.mapping(depth)?.into()),
            _ => return None,
        };
        self.anchors.insert(anchor, value.clone());
        Some(value)
    }

    fn children(&mut self, depth: usize) -> Option<Vec<Value>> {
        if depth >= limits::NESTING {
            return None;
        }
        let mut children = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd | Event::MappingEnd => return Some(children),
                first => children.push(self.node(first, depth + 1)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Option<Members> {
        let mut members = Members::new();
        for [key, value] in self.children(depth)?.as_chunks().0 {
            match key.to_str().ok()? {
                key if key != "<<" => {
                    members.insert(key, value.clone());
                }
                _ if self.merged >= limits::CONFIG_FILE_BYTES / 8 => return None,
                _ => {
                    let other = value.as_members().ok()?;
                    self.merged += other.len() as u64;
                    members.extend(other.clone());
                }
            }
        }
        Some(members)
    }
}

/// Returns `None` for a scalar that looks like a time, or like a number of a rarer form.
fn plain(text: &str) -> Option<Value> {
    let in_base = |prefix, base| {
        let digits: &str =
            text.strip_prefix(prefix).filter(|rest| !rest.starts_with(['+', '-']))?;
        i64::from_str_radix(digits, base).ok()
    };
    let is_dated = text.get(..5).is_some_and(|start| {
        start.strip_suffix('-').is_some_and(|year| year.parse::<u16>().is_ok())
    });
    let unsigned = text.trim_start_matches(['+', '-']).to_ascii_lowercase();
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::NULL),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Some(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(false.into())
        }
        _ if is_dated && is_date(text) => Some(format!("{text}T00:00:00Z").into()),
        _ if is_dated && text[5..].contains('-') => None,
        _ if unsigned == ".inf" || unsigned == ".nan" => None,
        _ if unsigned.starts_with("0x") || unsigned.starts_with("0o") => {
            Some(Number::from(in_base("0x", 16).or_else(|| in_base("0o", 8))?).into())
        }
        _ if unsigned.contains(['i', 'p']) => Some(text.into()),
        _ => match Number::parse(text) {
            Ok(number) => Some(number.into()),
            Err(Failure::Refused(_)) => Some(text.into()),
            Err(Failure::Unsure(_)) => None,
        },
    }
}

/// Tells whether it is exactly `YYYY-MM-DD`, and a day that exists.
fn is_date(text: &str) -> bool {
    text.parse::<chrono::NaiveDate>().is_ok_and(|date| date.to_string() == text)
}
