//! The base of an image, as the user names it.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use serde_with::DeserializeFromStr;

use crate::lock::Lock;
use crate::oci::Reference;
use crate::support::error::Problem;

/// A base name is what the user has asked to build on.
#[derive(Clone, PartialEq, DeserializeFromStr)]
pub enum BaseName {
    /// This is no base at all, and has no digest to pin.
    Scratch,
    Image(Reference),
}

impl BaseName {
    pub fn reference(&self) -> Option<&Reference> {
        match self {
            Self::Scratch => None,
            Self::Image(reference) => Some(reference),
        }
    }

    /// Tells whether the lock has the pin for this base, which for `scratch` is none.
    pub fn is_pinned_in(&self, lock: &Lock) -> bool {
        self.reference() == lock.base_pin().map(|pin| &pin.reference)
    }
}

impl FromStr for BaseName {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if text == "scratch" { Ok(Self::Scratch) } else { text.parse().map(Self::Image) }
    }
}

impl fmt::Display for BaseName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scratch => f.write_str("scratch"),
            Self::Image(reference) => reference.fmt(f),
        }
    }
}
