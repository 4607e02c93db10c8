//! Why something is not known, and where that shows.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use anyhow::Result;
use serde::{Serialize, Serializer};

use super::Place;
use crate::fetch::module::Unbaked;

/// A cause says why a value is unknown, an expression failed, or a unit is unresolved.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cause {
    pub place: Place,
    pub reason: String,
    /// It says what to do, where that is known.
    pub hint: Option<String>,
    /// Deciding this would make more known.
    pub fork: Option<Fork>,
    /// It is set where what is missing is what a template lacks.
    pub lack: Option<Lack>,
    /// It is set where a module fails by the rules of baking, and not by its own fault.
    pub unbaked: Option<Unbaked>,
    /// It is set for a module that the job can fetch from these hosts, in a way that tfbake lacks.
    pub unsupported_hosts: Option<Arc<Vec<String>>>,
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
    /// Goes one step further along the path.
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
            hint: None,
            fork: None,
            lack: None,
            unbaked: None,
            unsupported_hosts: None,
        }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Makes a cause that no waiver covers.
    pub fn refusal_to_bake(place: Place, reason: String, hint: &str) -> Self {
        Self { unbaked: Some(Unbaked::Refused), ..Self::new(place, reason).hint(hint) }
    }

    /// Returns the reason, with any hint on a line below it.
    pub fn explanation(&self) -> String {
        match &self.hint {
            Some(hint) => format!("{}\n{hint}", self.reason),
            None => self.reason.clone(),
        }
    }

    pub fn for_lack_of(self, lack: Lack) -> Self {
        Self { lack: Some(lack), ..self }
    }

    /// Makes the cause for `what`, at `place`, which this one leaves unknown.
    pub fn makes_unknown(&self, what: &str, place: &Place) -> Self {
        let source =
            if self.place == *place { String::new() } else { format!(" ({})", self.place) };
        let reason = format!("{what} cannot be known: {}{source}", self.reason);
        let general = || "write the value in the file, so that a scan can read it".to_owned();
        let hint = self.hint.clone().or_else(|| self.lack.is_none().then(general));
        Self { place: place.clone(), reason, hint, ..self.clone() }
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Reported<'a> {
            #[serde(flatten)]
            place: &'a Place,
            reason: String,
        }
        // The report has a hint only for a module that is not baked.
        let reason = if self.unbaked.is_some() { self.explanation() } else { self.reason.clone() };
        Reported { place: &self.place, reason }.serialize(serializer)
    }
}
