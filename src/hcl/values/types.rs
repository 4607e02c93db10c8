//! cty's types, and which of them convert to which:
//! <https://github.com/zclconf/go-cty/blob/main/docs/convert.md>.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::unify::unify;

/// This is a type of cty, the value system of the engines.
///
/// <https://github.com/zclconf/go-cty/blob/main/docs/types.md>
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// This is the type of a bare `null`; in a constraint, `any`.
    Dynamic,
    String,
    Number,
    Bool,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>),
    Tuple(Arc<[Type]>),
    Object(Arc<Attributes>),
    /// In a constraint, this is an attribute that may be left out.
    Optional(Arc<Type>),
    /// The engine would know this type, and tfbake does not.
    Unknown,
}

pub type Attributes = BTreeMap<String, Type>;

impl Type {
    pub fn list(element: Self) -> Self {
        Self::List(element.into())
    }

    pub fn set(element: Self) -> Self {
        Self::Set(element.into())
    }

    pub fn map(element: Self) -> Self {
        Self::Map(element.into())
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Number => "a number",
            Self::Bool => "a bool",
            Self::List(_) => "a list",
            Self::Set(_) => "a set",
            Self::Map(_) => "a map",
            Self::Tuple(_) => "a tuple",
            Self::Object(_) => "an object",
            Self::Optional(inner) => inner.name(),
            Self::Dynamic | Self::Unknown => "a value",
        }
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::String | Self::Number | Self::Bool)
    }

    /// Returns the types directly inside this one.
    pub fn parts(&self) -> Vec<Self> {
        match self {
            Self::List(part) | Self::Set(part) | Self::Map(part) | Self::Optional(part) => {
                vec![(**part).clone()]
            }
            Self::Tuple(parts) => parts.to_vec(),
            Self::Object(attributes) => attributes.values().cloned().collect(),
            _ => Vec::new(),
        }
    }

    /// Tells whether this is the sought type, or has it anywhere inside.
    pub fn contains(&self, sought: &Self) -> bool {
        self == sought || self.parts().iter().any(|part| part.contains(sought))
    }

    /// Returns the type of a value that meets this constraint, in which no attribute is missing.
    pub fn without_optionals(&self) -> Self {
        match self {
            Self::Optional(inner) => inner.without_optionals(),
            Self::List(element) => Self::list(element.without_optionals()),
            Self::Set(element) => Self::set(element.without_optionals()),
            Self::Map(element) => Self::map(element.without_optionals()),
            Self::Tuple(parts) => Self::Tuple(parts.iter().map(Self::without_optionals).collect()),
            Self::Object(attributes) => {
                let plain =
                    attributes.iter().map(|(name, ty)| (name.clone(), ty.without_optionals()));
                Self::Object(Arc::new(plain.collect()))
            }
            other => other.clone(),
        }
    }

    /// Tells whether some value of this type converts; a given one may still fail to.
    pub fn converts_to(&self, wanted: &Self) -> bool {
        use Type::*;
        match (self, wanted) {
            _ if self == wanted => true,
            (_, Optional(wanted)) => self.converts_to(wanted),
            (Dynamic | Unknown, _) | (_, Dynamic) => true,
            (Number | Bool, String) | (String, Number | Bool) => true,
            (List(own) | Set(own), List(wanted) | Set(wanted)) | (Map(own), Map(wanted)) => {
                own.converts_to(wanted)
            }
            (Tuple(own), Tuple(wanted)) => {
                own.len() == wanted.len()
                    && own.iter().zip(wanted.iter()).all(|(own, wanted)| own.converts_to(wanted))
            }
            (Tuple(_), List(element) | Set(element)) | (Object(_), Map(element)) => {
                let parts = self.parts();
                self.common_element(element)
                    .is_some_and(|element| parts.iter().all(|part| part.converts_to(&element)))
            }
            (Object(own), Object(wanted)) => {
                wanted.iter().all(|(name, wanted)| match own.get(name) {
                    Some(own) => own.converts_to(wanted),
                    None => matches!(wanted, Optional(_)),
                })
            }
            (Map(own), Object(wanted)) => wanted
                .values()
                .all(|wanted| matches!(wanted, Optional(_)) || own.converts_to(wanted)),
            _ => false,
        }
    }

    /// Returns what the parts of a tuple or an object become, where it becomes a collection of
    /// `wanted`.
    pub fn common_element(&self, wanted: &Self) -> Option<Self> {
        let parts = self.parts();
        if *wanted != Self::Dynamic || parts.is_empty() {
            return Some(wanted.clone());
        }
        if self.contains(&Self::Unknown) {
            return Some(Self::Dynamic);
        }
        let common = unify(&parts)?;
        let is_forced = common == Self::Dynamic && parts.iter().any(|part| *part != Self::Dynamic);
        if is_forced && matches!(self, Self::Tuple(_)) { None } else { Some(common) }
    }
}
