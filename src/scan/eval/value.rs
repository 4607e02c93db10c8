//! What an expression evaluates to, which may be unknown in whole or in part.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::scope::{ScopeId, Section};
use super::text::Text;
use crate::scan::Cause;

pub type Members = BTreeMap<String, Value>;

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Number(f64),
    Text(Rc<Text>),
    List(Rc<[Value]>),
    /// Sorted; differs from a list in that a loop's key is the element.
    Set(Rc<[Value]>),
    Object(Rc<Members>),
    /// An object whose members are evaluated only when asked for.
    Lazy(ScopeId, Section),
    Unknown(Rc<Unknown>),
}

#[derive(Debug)]
pub struct Unknown {
    pub cause: Cause,
    pub shape: Shape,
}

/// What is known of an unknown value.
#[derive(Debug)]
pub enum Shape {
    Opaque,
    /// A list of any length, whose elements are like this one.
    Repeating(Value),
    /// An object that has at least these members.
    Including(Members),
}

impl Value {
    pub fn unknown(cause: Cause, shape: Shape) -> Self {
        Self::Unknown(Rc::new(Unknown { cause, shape }))
    }

    pub fn list(items: impl IntoIterator<Item = Value>) -> Self {
        Self::List(items.into_iter().collect())
    }

    pub fn strings<S: Into<String>>(items: impl IntoIterator<Item = S>) -> Self {
        Self::list(items.into_iter().map(|item| item.into().into()))
    }

    fn type_error<T>(&self, wanted: &str) -> Result<T, String> {
        let found = match self {
            Self::Null => "null",
            Self::Bool(_) => "a bool",
            Self::Number(_) => "a number",
            Self::Text(_) => "a string",
            Self::List(_) | Self::Set(_) => "a list",
            Self::Object(_) | Self::Lazy(..) => "an object",
            Self::Unknown(_) => "an unknown value",
        };
        Err(format!("expected {wanted}, found {found}"))
    }

    pub fn to_text(&self) -> Result<Rc<Text>, String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Bool(value) => Ok(Rc::new(value.to_string().into())),
            Self::Number(value) => Ok(Rc::new(value.to_string().into())),
            other => other.type_error("a string"),
        }
    }

    pub fn to_str(&self) -> Result<String, String> {
        Ok(self.to_text()?.string.clone())
    }

    pub fn to_bool(&self) -> Result<bool, String> {
        match self {
            Self::Bool(value) => Ok(*value),
            Self::Text(text) => text.string.parse().or_else(|_| self.type_error("a bool")),
            other => other.type_error("a bool"),
        }
    }

    pub fn to_number(&self) -> Result<f64, String> {
        match self {
            Self::Number(value) => Ok(*value),
            Self::Text(text) => text.string.parse().or_else(|_| self.type_error("a number")),
            other => other.type_error("a number"),
        }
    }

    pub fn to_index(&self) -> Result<usize, String> {
        let number = self.to_number()?;
        if number >= 0.0 && number.fract() == 0.0 {
            Ok(number as usize)
        } else {
            self.type_error("a whole number from 0 up")
        }
    }

    pub fn as_list(&self) -> Result<&[Value], String> {
        match self {
            Self::List(items) | Self::Set(items) => Ok(items),
            other => other.type_error("a list"),
        }
    }

    pub fn as_object(&self) -> Result<&Members, String> {
        if let Self::Object(members) = self { Ok(members) } else { self.type_error("an object") }
    }

    /// Only for values that are known throughout.
    pub fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Number(a), Self::Number(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a.string == b.string,
            (Self::List(a), Self::List(b)) | (Self::Set(a), Self::Set(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.equals(b))
            }
            (Self::Object(a), Self::Object(b)) => {
                a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| a.equals(b))
            }
            _ => false,
        }
    }
}

impl From<Text> for Value {
    fn from(text: Text) -> Self {
        Self::Text(Rc::new(text))
    }
}

impl From<String> for Value {
    fn from(string: String) -> Self {
        Text::from(string).into()
    }
}

impl From<&str> for Value {
    fn from(string: &str) -> Self {
        string.to_owned().into()
    }
}

impl From<Members> for Value {
    fn from(members: Members) -> Self {
        Self::Object(Rc::new(members))
    }
}

impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(value),
            Json::Number(value) => Self::Number(value.as_f64().unwrap_or(f64::NAN)),
            Json::String(value) => value.into(),
            Json::Array(items) => Self::list(items.into_iter().map(Self::from)),
            Json::Object(members) => members
                .into_iter()
                .map(|(name, value)| (name, value.into()))
                .collect::<Members>()
                .into(),
        }
    }
}
