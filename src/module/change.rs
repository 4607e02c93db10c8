//! How one set of module pins differs from another.

use std::fmt;

use serde::Serialize;

use super::{ModulePin, ModulePins};

/// A module change is a pin that has come, gone or given way to another.
#[derive(Serialize)]
#[serde(tag = "change", rename_all = "lowercase")]
pub enum ModuleChange {
    Added {
        new: ModulePin,
    },
    Removed {
        old: ModulePin,
    },
    /// By another ref or version.
    Replaced {
        old: ModulePin,
        new: ModulePin,
    },
    /// The same ref or version has other content.
    Moved {
        old: ModulePin,
        new: ModulePin,
    },
}

impl ModuleChange {
    pub fn between(old: &ModulePins, new: &ModulePins) -> Vec<Self> {
        let mut added: Vec<&ModulePin> =
            new.iter().filter(|pin| old.get(&pin.id).is_none()).collect();
        let mut changes = Vec::new();
        for pin in old.iter().filter(|pin| !new.contains(pin)) {
            let old = pin.clone();
            if let Some(moved) = new.get(&pin.id) {
                changes.push(Self::Moved { old, new: moved.clone() });
            } else if let Some(at) = added.iter().position(|other| other.id.has_source_of(&pin.id))
            {
                changes.push(Self::Replaced { old, new: added.remove(at).clone() });
            } else {
                changes.push(Self::Removed { old });
            }
        }
        changes.extend(added.into_iter().map(|new| Self::Added { new: new.clone() }));
        changes
    }
}

impl fmt::Display for ModuleChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Added { new } => write!(f, "{} is added ({})", new.id, new.short_content()),
            Self::Removed { old } => write!(f, "{} is removed ({})", old.id, old.short_content()),
            Self::Replaced { old, new } => write!(f, "{} -> {}", old.id, new.id.revision),
            Self::Moved { old, new } if old.commit != new.commit => {
                let (from, to) = (old.short_content(), new.short_content());
                write!(f, "{} has MOVED: {from} -> {to}", old.id)
            }
            Self::Moved { old, new } => {
                let (from, to) = (old.short_hash(), new.short_hash());
                write!(f, "{} has OTHER BYTES: {from} -> {to}", old.id)
            }
        }
    }
}
