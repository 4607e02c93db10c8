//! What an expression evaluates to: a value of cty, which may be unknown in whole or in part.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::number::Number;
use super::text::{self, Text};
use super::types::Type;
use super::{Answer, Failure};
use crate::hcl::Cause;

pub type Members = BTreeMap<String, Value>;

/// A value is what an expression comes to. A collection comes with its elements' type. Where that
/// is `Type::Unknown`, the elements are right, but a list may really be a tuple and a map an
/// object.
#[derive(Clone, Debug)]
pub enum Value {
    Null(Type),
    Bool(bool),
    Number(Number),
    Text(Arc<Text>),
    Tuple(Arc<[Value]>),
    List(Type, Arc<[Value]>),
    Set(Type, Arc<[Value]>),
    Object(Arc<Members>),
    Map(Type, Arc<Members>),
    /// This is an object whose members are evaluated only when asked for.
    Lazy(ScopeId, Section),
    Unknown(Arc<Unknown>),
}

/// This names a configuration file or a module, among those that one evaluator has opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScopeId(pub usize);

/// A section says which of a scope's objects a lazy value stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Section {
    Locals,
    /// These are the locals as another file sees them, once they have been through JSON.
    ExportedLocals,
    Variables,
    /// This is what `read_terragrunt_config` and an exposed include give.
    Config,
}

/// An unknown is a value that a scan cannot work out, with why.
#[derive(Debug)]
pub struct Unknown {
    pub cause: Cause,
    pub shape: Shape,
}

/// The shape is what is known of an unknown value.
#[derive(Debug)]
pub enum Shape {
    Opaque,
    /// This is an object that has at least these members.
    Including(Members),
    /// This is one of two values, by a condition that is not decided.
    Either([Value; 2]),
    /// This is what a `for` gives where it is not known which rounds it keeps.
    Entries(Vec<Entry>),
}

/// An entry is one element of a collection, which may or may not be there.
#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Value,
    pub value: Value,
    /// It is `None` for one that is certainly there.
    pub depends_on: Option<Cause>,
}

impl Value {
    pub const NULL: Self = Self::Null(Type::Dynamic);

    pub fn unknown(cause: Cause, shape: Shape) -> Self {
        Self::Unknown(Arc::new(Unknown { cause, shape }))
    }

    pub fn tuple(items: impl IntoIterator<Item = Value>) -> Self {
        Self::Tuple(items.into_iter().collect())
    }

    pub fn strings<S: Into<String>>(items: impl IntoIterator<Item = S>) -> Self {
        Self::List(Type::String, items.into_iter().map(|item| item.into().into()).collect())
    }

    pub fn type_of(&self) -> Type {
        match self {
            Self::Null(ty) => ty.clone(),
            Self::Bool(_) => Type::Bool,
            Self::Number(_) => Type::Number,
            Self::Text(_) => Type::String,
            Self::Tuple(items) => Type::Tuple(items.iter().map(Self::type_of).collect()),
            Self::List(element, _) => Type::list(element.clone()),
            Self::Set(element, _) => Type::set(element.clone()),
            Self::Map(element, _) => Type::map(element.clone()),
            Self::Object(members) => {
                let attributes = members.iter().map(|(name, item)| (name.clone(), item.type_of()));
                Type::Object(Arc::new(attributes.collect()))
            }
            Self::Lazy(..) | Self::Unknown(_) => Type::Unknown,
        }
    }

    /// Returns the values directly inside this one.
    pub fn parts(&self) -> Vec<&Value> {
        match self {
            Self::Tuple(items) | Self::List(_, items) | Self::Set(_, items) => {
                items.iter().collect()
            }
            Self::Object(members) | Self::Map(_, members) => members.values().collect(),
            _ => Vec::new(),
        }
    }

    /// Returns the same kind of value, with each of its parts changed.
    pub fn map_parts(&self, mut change: impl FnMut(&Value) -> Value) -> Self {
        let mut members = |members: &Members| {
            Arc::new(members.iter().map(|(name, item)| (name.clone(), change(item))).collect())
        };
        match self {
            Self::Object(old) => Self::Object(members(old)),
            Self::Map(element, old) => Self::Map(element.clone(), members(old)),
            Self::Tuple(items) => Self::tuple(items.iter().map(change)),
            Self::List(element, items) => {
                Self::List(element.clone(), items.iter().map(change).collect())
            }
            Self::Set(element, items) => {
                Self::Set(element.clone(), items.iter().map(change).collect())
            }
            other => other.clone(),
        }
    }

    /// Returns the strings in it, at any depth.
    pub fn inner_strings(&self) -> Vec<&str> {
        match self {
            Self::Text(text) => vec![&text.string],
            Self::Object(members) | Self::Map(_, members) => {
                members.values().flat_map(Self::inner_strings).collect()
            }
            other => {
                other.as_items().unwrap_or_default().iter().flat_map(Self::inner_strings).collect()
            }
        }
    }

    /// Returns what is left after a trip through JSON or a file: tuples, objects and bare nulls.
    pub fn without_types(&self) -> Self {
        match self.map_parts(Self::without_types) {
            Self::Null(_) => Self::NULL,
            Self::List(_, items) | Self::Set(_, items) => Self::Tuple(items),
            Self::Map(_, members) => Self::Object(members),
            other => other,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null(_))
    }

    /// Tells whether it is a null or a collection that is known except for its type.
    pub fn has_unknown_type(&self) -> bool {
        matches!(self, Self::Null(ty) | Self::List(ty, _) | Self::Set(ty, _) | Self::Map(ty, _) if ty.contains(&Type::Unknown))
    }

    pub fn is_wholly_known(&self) -> bool {
        match self {
            Self::Lazy(..) | Self::Unknown(_) => false,
            Self::Text(text) => !text::has_hole(&text.string),
            other => other.parts().into_iter().all(Self::is_wholly_known),
        }
    }

    pub fn mismatch(&self, wanted: &str) -> Failure {
        let found = match self {
            Self::Unknown(_) => return Failure::unsure("an unknown value"),
            Self::Null(_) => "null",
            Self::Tuple(_) => "a tuple",
            Self::Object(_) | Self::Lazy(..) => "an object",
            other => other.type_of().name(),
        };
        format!("expected {wanted}, found {found}").into()
    }

    pub fn to_text(&self) -> Answer<Arc<Text>> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Bool(value) => Ok(Arc::new(value.to_string().into())),
            Self::Number(value) => Ok(Arc::new(value.to_string().into())),
            other => Err(other.mismatch("a string")),
        }
    }

    pub fn to_str(&self) -> Answer<String> {
        Ok(self.to_text()?.string.clone())
    }

    pub fn to_bool(&self) -> Answer<bool> {
        match self {
            Self::Bool(value) => Ok(*value),
            Self::Text(text) => match text.known()? {
                "true" | "1" => Ok(true),
                "false" | "0" => Ok(false),
                _ => Err(self.mismatch("a bool")),
            },
            other => Err(other.mismatch("a bool")),
        }
    }

    pub fn to_number(&self) -> Answer<Number> {
        match self {
            Self::Number(value) => Ok(value.clone()),
            Self::Text(text) => Number::parse(text.known()?),
            other => Err(other.mismatch("a number")),
        }
    }

    pub fn to_index(&self) -> Answer<usize> {
        let index = usize::try_from(self.to_number()?.to_i64()?);
        index.map_err(|_| "the number must not be negative".into())
    }

    /// Returns the items of a tuple, a list or a set.
    pub fn as_items(&self) -> Answer<&[Value]> {
        match self {
            Self::Tuple(items) | Self::List(_, items) | Self::Set(_, items) => Ok(items),
            other => Err(other.mismatch("a list")),
        }
    }

    /// Returns the items of a list that is to be one of strings. Even an empty list must have a
    /// type that allows that.
    pub fn as_string_items(&self) -> Answer<&[Value]> {
        match self {
            Self::List(element, _) | Self::Set(element, _)
                if !element.converts_to(&Type::String) =>
            {
                Err("expected a list of strings".into())
            }
            other => other.as_items(),
        }
    }

    /// Returns the items of a tuple or a list.
    pub fn as_sequence(&self) -> Answer<&[Value]> {
        match self {
            Self::Set(..) => Err(self.mismatch("a list")),
            other => other.as_items(),
        }
    }

    /// Returns the members of an object or a map.
    pub fn as_members(&self) -> Answer<&Members> {
        match self {
            Self::Object(members) | Self::Map(_, members) => Ok(members),
            other => Err(other.mismatch("an object")),
        }
    }

    /// Does HCL's `==`, under which values of different types differ, and all nulls are equal.
    pub fn equals(&self, other: &Self) -> Answer<bool> {
        let is_unknown = |value: &Self| matches!(value, Self::Unknown(_));
        if (self.is_null() || other.is_null()) && !is_unknown(self) && !is_unknown(other) {
            return Ok(self.is_null() && other.is_null());
        }
        if !self.is_wholly_known() || !other.is_wholly_known() {
            return Err(Failure::unsure("a comparison of unknown values"));
        }
        if !self.is_same(other) {
            return Ok(false);
        }
        let types = [self.type_of(), other.type_of()];
        if types.iter().any(|ty| ty.contains(&Type::Unknown)) {
            return Err(Failure::unsure("a comparison of values of unknown type"));
        }
        Ok(types[0] == types[1])
    }

    /// Tells whether two known values hold the same, whatever their types.
    pub fn is_same(&self, other: &Self) -> bool {
        let all_same = || {
            let own = self.parts();
            let others = other.parts();
            own.len() == others.len() && own.iter().zip(others).all(|(a, b)| a.is_same(b))
        };
        match (self, other) {
            (Self::Null(_), Self::Null(_)) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Number(a), Self::Number(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a.string == b.string,
            (Self::Object(a) | Self::Map(_, a), Self::Object(b) | Self::Map(_, b)) => {
                a.keys().eq(b.keys()) && all_same()
            }
            _ => self.as_items().is_ok() && other.as_items().is_ok() && all_same(),
        }
    }
}

impl From<Text> for Value {
    fn from(text: Text) -> Self {
        Self::Text(Arc::new(text.normalised()))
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

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::Number(number)
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Number(count.into())
    }
}

impl From<Members> for Value {
    fn from(members: Members) -> Self {
        Self::Object(Arc::new(members))
    }
}
