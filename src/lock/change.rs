//! How one lock differs from the one before it.

use std::fmt;

use super::Lock;
use crate::module::ModuleChange;
use crate::provider::{KeyFingerprint, PackageId, Pin, Trust};

/// These are the packages and modules that have come, gone or been pinned anew.
pub struct PinChanges {
    pub added: Vec<Pin>,
    pub changed: Vec<Pin>,
    pub removed: Vec<Pin>,
    pub modules: Vec<ModuleChange>,
    /// How many of the other packages have a new pin for their layer.
    pub layers: usize,
}

impl PinChanges {
    pub fn between(old: &Lock, new: &Lock) -> Self {
        let differing = new.pins().filter(|pin| old.get(&pin.id) != Some(pin)).cloned();
        let (added, changed) = differing.partition(|pin| old.get(&pin.id).is_none());
        let has_new_layer = |pin: &&Pin| {
            old.get(&pin.id) == Some(pin) && old.layers.get(&pin.id) != new.layers.get(&pin.id)
        };
        Self {
            layers: new.pins().filter(has_new_layer).count(),
            added,
            changed,
            removed: old.pins().filter(|pin| new.get(&pin.id).is_none()).cloned().collect(),
            modules: ModuleChange::between(&old.modules, &new.modules),
        }
    }
}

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
