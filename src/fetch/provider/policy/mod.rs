//! The rules, without I/O: which bytes may be reused, and what trust they get.
//! Callers gather the facts and act on the answers.

pub mod reuse;
#[cfg(test)]
mod samples;
pub mod trust;

use crate::provider::{Package, Pin};

/// A policy is what the user has asked for, as far as it bears on one package.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    pub offline: bool,
    pub require_signature: bool,
    /// Its source is asked even about a pinned package, which shows if that was released again.
    pub is_upgrade: bool,
}

/// A package's history is what earlier runs have recorded of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct History<'a> {
    pub locked: Option<&'a Pin>,
    /// It tells whether the lock's entry is no longer as tfbake wrote it.
    pub is_edited: bool,
    /// This is the record in the mirror's inventory.
    pub mirrored: Option<&'a Package>,
}

impl<'a> History<'a> {
    /// Returns the pin that the package's bytes must match. The lock's word beats the mirror's.
    pub fn pin(self) -> Option<&'a Pin> {
        self.locked.or(self.mirrored.map(|package| &package.pin))
    }

    fn is_signed(self) -> bool {
        self.pin().is_some_and(|pin| pin.trust.is_signed())
    }
}

impl Policy {
    /// Tells whether the run wants more than the pin can say, and so the source's word.
    fn wants_fresh_word(self, history: History) -> bool {
        self.is_upgrade || (self.require_signature && !history.is_signed())
    }
}
