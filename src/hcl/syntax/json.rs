//! The JSON form of HCL. Values are read as slices of the text, which is how they know their line.

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Body, Content, Expr, Flaw, Item, Kind, Lines, native};
use crate::support::limits;

pub fn parse(text: &str) -> Result<Body, Flaw> {
    if text.starts_with('\u{feff}') {
        return Err(Flaw::syntax(1, "the engines refuse JSON that starts with a BOM"));
    }
    let root = serde_json::from_str(text).map_err(|error| Flaw {
        line: error.line() as u32,
        reason: format!("syntax error: {error}"),
    })?;
    let not_an_object =
        || Flaw { line: 1, reason: "the file must contain a JSON object".to_owned() };
    let body = |expr: Expr| {
        if let Kind::JsonObject(body) = expr.kind {
            Ok(body.items.clone())
        } else {
            Err(not_an_object())
        }
    };
    let items = match (JsonParser { text, lines: Lines::of(text) }).expression(root, 0)? {
        Expr { kind: Kind::List(objects), .. } => {
            objects.into_iter().map(body).collect::<Result<Vec<_>, _>>()?.concat()
        }
        object => body(object)?,
    };
    Ok(Body::new(items))
}

struct JsonParser<'a> {
    text: &'a str,
    lines: Lines,
}

impl JsonParser<'_> {
    fn expression(&self, raw: &RawValue, depth: usize) -> Result<Expr, Flaw> {
        let json = raw.get();
        let line = self.lines.at(json.as_ptr().addr() - self.text.as_ptr().addr());
        let flaw =
            |error: serde_json::Error| Flaw { line, reason: format!("syntax error: {error}") };
        if depth > limits::NESTING {
            return Err(Flaw::too_deep(line));
        }
        let kind = match json.as_bytes()[0] {
            b'{' => {
                let mut items = Vec::new();
                for (name, value) in serde_json::from_str::<JsonMembers>(json)
                    .map_err(flaw)?
                    .0
                    .into_iter()
                    .filter(|(name, _)| name != "//")
                {
                    let value = self.expression(value, depth + 1)?;
                    items.push(Item { name, line: value.line, content: Content::Json(value) });
                }
                Kind::JsonObject(Body::new(items).into())
            }
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(json).map_err(flaw)?;
                Kind::List(
                    items
                        .into_iter()
                        .map(|item| self.expression(item, depth + 1))
                        .collect::<Result<_, _>>()?,
                )
            }
            b'"' => {
                let text: String = serde_json::from_str(json).map_err(flaw)?;
                let elements = native::parse_template(&text, Some(line));
                Kind::JsonString(text, elements)
            }
            b'n' => Kind::Null,
            b't' | b'f' => Kind::Bool(json == "true"),
            _ => Kind::Number(json.to_owned()),
        };
        Ok(Expr { line, kind })
    }
}

/// These are an object's members in order and with repeats, as a repeated key is a repeated block.
pub struct JsonMembers<'a>(pub Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for JsonMembers<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for JsonMembers<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
