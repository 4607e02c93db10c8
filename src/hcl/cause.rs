//! Why something is not known, and where that shows.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::Serialize;

use crate::fetch::module::Unbaked;

/// A place is a line of a file, as messages name it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Place {
    pub file: Arc<str>,
    pub line: u32,
}

/// A cause says why a value is unknown, an expression failed, or a unit is unresolved.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Cause {
    #[serde(flatten)]
    pub place: Place,
    pub reason: String,
    /// Deciding this would make more known.
    #[serde(skip)]
    pub fork: Option<Fork>,
    /// Set where what is missing is what a template lacks.
    #[serde(skip)]
    pub lack: Option<Lack>,
    /// Set where a module fails by the rules of baking, and not by its own fault.
    #[serde(skip)]
    pub unbaked: Option<Unbaked>,
    /// Whether it is a module that could not be had, and no unknown value.
    #[serde(skip)]
    pub is_failed_fetch: bool,
}

/// A lack is something that a template gets only from the place that it is copied to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lack {
    StackValues,
    ParentFile,
}

/// A fork is a point at which something unknown chooses between two ways. It is the hash of the
/// path that leads there, and so the same in every reading of a unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fork(u64);

impl Fork {
    /// One step further along the path.
    pub fn then(self, step: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (self, step).hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl Cause {
    pub fn new(place: Place, reason: impl Into<String>) -> Self {
        Self {
            place,
            reason: reason.into(),
            fork: None,
            lack: None,
            unbaked: None,
            is_failed_fetch: false,
        }
    }

    /// No waiver covers it. The last line of `reason` is the cure.
    pub fn refusal_to_bake(place: Place, reason: String) -> Self {
        Self { unbaked: Some(Unbaked::Refused), ..Self::new(place, reason) }
    }

    pub fn for_lack_of(self, lack: Lack) -> Self {
        Self { lack: Some(lack), ..self }
    }

    /// For where this cause leaves `what`, at `place`, unknown.
    pub fn makes_unknown(&self, what: &str, place: &Place) -> Self {
        let source =
            if self.place == *place { String::new() } else { format!(" ({})", self.place) };
        let reason = format!("{what} cannot be known: {}{source}", self.reason);
        Self { place: place.clone(), reason, ..self.clone() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
