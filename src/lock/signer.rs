//! A change of the key that has signed a package.

use std::fmt;

use crate::provider::{KeyFingerprint, PackageId, Pin, Trust};

/// A signer change is the same bytes under another key, which may be a rotation or a takeover.
#[derive(Debug, PartialEq)]
pub struct SignerChange<'a> {
    id: &'a PackageId,
    before: &'a KeyFingerprint,
    after: &'a KeyFingerprint,
}

impl<'a> SignerChange<'a> {
    pub fn between(old: &'a Pin, new: &'a Pin) -> Option<Self> {
        match (&old.trust, &new.trust) {
            (Trust::Signed { key: before }, Trust::Signed { key: after }) if before != after => {
                Some(Self { id: &new.id, before, after })
            }
            _ => None,
        }
    }
}

impl fmt::Display for SignerChange<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, before, after } = self;
        write!(f, "{id} was signed by key {}, and is now by key {}", before.0, after.0)
    }
}
