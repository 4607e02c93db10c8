//! How a lock is out of date, which is what `--locked` asks.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Lock, PinChanges, SignerChange};
use crate::module::ModuleChange;

/// A lock diff is the entries that a run without `--locked` would write differently. The pins of
/// layers and the base's tools do not count, as a build works without them.
#[derive(Debug, Default, Serialize)]
pub struct LockDiff {
    pub added: BTreeSet<String>,
    pub removed: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub changed: BTreeSet<String>,
    #[serde(skip)]
    pub has_new_signer: bool,
    #[serde(skip)]
    pub has_unpinned_module: bool,
}

impl LockDiff {
    pub fn between(old: &Lock, new: &Lock) -> Self {
        let PinChanges { added, changed, removed, modules, .. } = PinChanges::between(old, new);
        let mut diff = Self::default();
        diff.added.extend(added.iter().map(|pin| pin.id.to_string()));
        diff.removed.extend(removed.iter().map(|pin| pin.id.to_string()));
        for pin in &changed {
            let signer = old.get(&pin.id).and_then(|old| SignerChange::between(old, pin));
            diff.has_new_signer |= signer.is_some();
            diff.changed.insert(signer.map_or(pin.id.to_string(), |signer| signer.to_string()));
        }
        for change in modules {
            let (gone, come) = match change {
                ModuleChange::Added { new } => (None, Some(new)),
                ModuleChange::Removed { old } => (Some(old), None),
                ModuleChange::Replaced { old, new } | ModuleChange::Moved { old, new } => {
                    (Some(old), Some(new))
                }
            };
            diff.removed.extend(gone.map(|pin| format!("module {}", pin.id)));
            diff.added.extend(come.map(|pin| format!("module {}", pin.id)));
        }
        if old.base_pin() != new.base_pin() {
            diff.removed.extend(old.base_pin().map(|pin| format!("base {pin}")));
            diff.added.extend(new.base_pin().map(|pin| format!("base {pin}")));
        }
        diff
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.changed.is_empty()
    }

    /// Gives a line for each entry.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (verb, entries) in
            [("add", &self.added), ("remove", &self.removed), ("change", &self.changed)]
        {
            lines.extend(entries.iter().map(|entry| format!("would {verb}: {entry}")));
        }
        lines
    }
}
