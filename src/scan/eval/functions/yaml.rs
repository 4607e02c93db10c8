//! YAML as the engines read it, which is neither 1.1 nor 1.2: `yes` and `off` are booleans, `010`
//! is ten, `1_000` is a string, and a repeated key wins. So only the syntax is left to the parser.

use std::collections::HashMap;
use std::str::Chars;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use crate::limits;
use crate::scan::eval::{Members, Value};

/// `None` also for invalid YAML, since the engines' parser takes some that this one refuses.
pub fn decode(text: &str) -> Option<Value> {
    let mut reader =
        Reader { parser: Parser::new_from_str(text), anchors: HashMap::new(), merged: 0 };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            Event::StreamStart | Event::DocumentStart | Event::DocumentEnd => {}
            Event::StreamEnd => return documents.pop().filter(|_| documents.is_empty()),
            first => documents.push(reader.node(first, 0)?),
        }
    }
}

struct Reader<'a> {
    parser: Parser<Chars<'a>>,
    anchors: HashMap<usize, Value>,
    /// How many members merges have copied.
    merged: u64,
}

impl Reader<'_> {
    fn next(&mut self) -> Option<Event> {
        Some(self.parser.next_token().ok()?.0)
    }

    fn node(&mut self, first: Event, depth: usize) -> Option<Value> {
        let (anchor, value) = match first {
            Event::Alias(anchor) => return self.anchors.get(&anchor).cloned(),
            Event::Scalar(text, TScalarStyle::Plain, anchor, None) => (anchor, plain(&text)),
            Event::Scalar(text, _, anchor, tag)
                if tag.as_ref().is_none_or(|tag| tag.suffix == "str") =>
            {
                (anchor, text.into())
            }
            Event::SequenceStart(anchor, _) => (anchor, Value::list(self.children(depth)?)),
            Event::MappingStart(anchor, _) => (anchor, self.mapping(depth)?.into()),
            _ => return None,
        };
        self.anchors.insert(anchor, value.clone());
        Some(value)
    }

    fn children(&mut self, depth: usize) -> Option<Vec<Value>> {
        let mut children = Vec::new();
        loop {
            match self.next().filter(|_| depth < limits::NESTING)? {
                Event::SequenceEnd | Event::MappingEnd => return Some(children),
                first => children.push(self.node(first, depth + 1)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Option<Members> {
        let mut members = Members::new();
        for [key, value] in self.children(depth)?.as_chunks().0 {
            match key.to_str().ok()? {
                key if key != "<<" => _ = members.insert(key, value.clone()),
                _ => {
                    let other = value
                        .as_object()
                        .ok()
                        .filter(|_| self.merged < limits::CONFIG_FILE_BYTES / 8)?;
                    self.merged += other.len() as u64;
                    members.extend(other.clone());
                }
            }
        }
        Some(members)
    }
}

fn plain(text: &str) -> Value {
    let in_base =
        |prefix, base| Some(i64::from_str_radix(text.strip_prefix(prefix)?, base).ok()? as f64);
    let decimal = || text.parse().ok().filter(|number: &f64| number.is_finite());
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Value::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Value::Bool(false)
        }
        _ => match in_base("0x", 16).or_else(|| in_base("0o", 8)).or_else(decimal) {
            Some(number) => Value::Number(number),
            None if text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok() => {
                format!("{text}T00:00:00Z").into()
            }
            None => text.into(),
        },
    }
}
