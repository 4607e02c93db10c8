//! How one lock differs from the one before it.

use super::Lock;
use crate::baked::ModuleChange;
use crate::provider::Pin;

/// These are the packages and modules that have come, gone or been pinned anew.
pub struct PinChanges {
    pub added: Vec<Pin>,
    pub changed: Vec<Pin>,
    pub removed: Vec<Pin>,
    pub modules: Vec<ModuleChange>,
}

impl PinChanges {
    pub fn between(old: &Lock, new: &Lock) -> Self {
        let differing = new.pins().filter(|pin| old.get(&pin.id) != Some(pin)).cloned();
        let (added, changed) = differing.partition(|pin| old.get(&pin.id).is_none());
        Self {
            added,
            changed,
            removed: old.pins().filter(|pin| new.get(&pin.id).is_none()).cloned().collect(),
            modules: ModuleChange::between(&old.modules, &new.modules),
        }
    }
}
