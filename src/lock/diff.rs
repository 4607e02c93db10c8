//! How one lock differs from another.

use std::fmt;

use serde::Serialize;

use super::{ImagePin, Lock};
use crate::artifact::{ArtifactPin, ArtifactPins};
use crate::module::ModulePin;
use crate::provider::Pin;
use crate::tool::ToolPin;

/// A lock diff is all that differs between two locks, except the base's tools and files.
pub struct LockDiff {
    pub pins: Vec<PinChange>,
    /// These are the old pin of the base and the new one, where they differ.
    pub base: Option<[Option<ImagePin>; 2]>,
    /// This many packages keep their own pin, and have a new one for their layer.
    pub layers: usize,
}

/// A pin change is an artifact that was added, removed or pinned again.
#[derive(Serialize)]
#[serde(tag = "change", rename_all = "lowercase")]
pub enum PinChange {
    Added {
        new: ArtifactPin,
    },
    Removed {
        old: ArtifactPin,
    },
    /// Another ref or version of a module or a tool has taken its place.
    Replaced {
        old: ArtifactPin,
        new: ArtifactPin,
    },
    /// The same id has other content, or other trust.
    Moved {
        old: ArtifactPin,
        new: ArtifactPin,
    },
}

impl LockDiff {
    pub fn between(old: &Lock, new: &Lock) -> Self {
        let has_new_layer = |pin: &&Pin| {
            old.package(&pin.id) == Some(pin) && old.layers.get(&pin.id) != new.layers.get(&pin.id)
        };
        let bases = [old.base_pin().cloned(), new.base_pin().cloned()];
        Self {
            pins: PinChange::between(old.pins(), new.pins()),
            base: (bases[0] != bases[1]).then_some(bases),
            layers: new.packages().filter(has_new_layer).count(),
        }
    }
}

impl PinChange {
    /// Lists the changes to the old pins first, and then the pins that are new.
    pub fn between(old: &ArtifactPins, new: &ArtifactPins) -> Vec<Self> {
        let mut added: Vec<&ArtifactPin> =
            new.iter().filter(|pin| old.get(&pin.id()).is_none()).collect();
        let mut changes = Vec::new();
        for pin in old.iter().filter(|pin| new.get(&pin.id()) != Some(pin)) {
            let old = pin.clone();
            if let Some(moved) = new.get(&pin.id()) {
                changes.push(Self::Moved { old, new: moved.clone() });
            } else if let Some(at) = replacement_of(pin, &added) {
                changes.push(Self::Replaced { old, new: added.remove(at).clone() });
            } else {
                changes.push(Self::Removed { old });
            }
        }
        changes.extend(added.into_iter().map(|new| Self::Added { new: new.clone() }));
        changes
    }

    /// Returns the new pin or, if there is none, the old one.
    pub fn pin(&self) -> &ArtifactPin {
        match self {
            Self::Added { new } | Self::Replaced { new, .. } | Self::Moved { new, .. } => new,
            Self::Removed { old } => old,
        }
    }

    /// Describes it in a list that may have several kinds.
    pub fn label(&self) -> String {
        self.pin().kind().label(self)
    }
}

/// Returns the position of another ref or version of the same module or tool. Of a repository's many
/// refs, one that has the same folders is the likeliest.
fn replacement_of(old: &ArtifactPin, added: &[&ArtifactPin]) -> Option<usize> {
    if let Some(old) = old.as_tool() {
        let role = |pin: &ToolPin| (pin.id.name.clone(), pin.id.platform.clone(), pin.is_default);
        return added.iter().position(|new| new.as_tool().map(role) == Some(role(old)));
    }
    let old = old.as_module()?;
    let modules = added.iter().enumerate().filter_map(|(at, new)| Some((at, new.as_module()?)));
    let others = modules.filter(|(_, new)| new.id.has_source_of(&old.id));
    let shares_a_folder = |new: &ModulePin| new.folders.iter().any(|path| old.folders.covers(path));
    others
        .min_by_key(|(_, new)| (new.folders != old.folders, !shares_a_folder(new)))
        .map(|(at, _)| at)
}

impl fmt::Display for PinChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commit = |pin: &ArtifactPin| pin.as_module()?.commit;
        match self {
            Self::Added { new } => write!(f, "{} is added ({})", new.id(), new.short_content()),
            Self::Removed { old } => write!(f, "{} is removed ({})", old.id(), old.short_content()),
            Self::Replaced { old, new } => write!(f, "{} -> {}", old.id(), new.revision()),
            Self::Moved { old, new } if commit(old) != commit(new) => {
                let (from, to) = (old.short_content(), new.short_content());
                write!(f, "{} has MOVED: {from} -> {to}", old.id())
            }
            Self::Moved { old: ArtifactPin::Module(old), new: ArtifactPin::Module(new) }
                if old.folders != new.folders =>
            {
                write!(f, "{} now carries {}, instead of {}", old.id, new.folders, old.folders)
            }
            Self::Moved { old: ArtifactPin::Module(old), new: ArtifactPin::Module(new) }
                if old.sha256 == new.sha256 && old.absent != new.absent =>
            {
                write!(
                    f,
                    "{} has the same files, and these paths in use do not exist: {}",
                    old.id, new.absent
                )
            }
            Self::Moved { old: ArtifactPin::Module(old), new: ArtifactPin::Module(new) }
                if old.sha256 == new.sha256 && old.is_branch != new.is_branch =>
            {
                let now = if new.is_branch { "now" } else { "no longer" };
                write!(f, "{} is {now} followed as a branch", old.id)
            }
            Self::Moved { old: ArtifactPin::Module(old), new: ArtifactPin::Module(new) }
                if old.sha256 == new.sha256 && old.discovery != new.discovery =>
            {
                write!(f, "{} now has these services of its host: {}", old.id, new.discovery)
            }
            Self::Moved { old: ArtifactPin::Tool(old), new: ArtifactPin::Tool(new) }
                if old.sha256 == new.sha256 =>
            {
                if old.files != new.files {
                    write!(f, "{} has OTHER FILES, from the same download", old.id)
                } else if old.trust != new.trust {
                    write!(f, "{} was {}, and is now {}", old.id, old.trust, new.trust)
                } else {
                    let now = if new.is_default { "now" } else { "no longer" };
                    write!(f, "{} {now} has the plain name", old.id)
                }
            }
            Self::Moved { old, new } => {
                let (from, to) = (old.short_hash(), new.short_hash());
                write!(f, "{} has OTHER BYTES: {from} -> {to}", old.id())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lock::samples::lock;

    #[test]
    fn each_pin_that_differs_is_one_change() {
        for (old, new, expected) in [
            (&["signed", "net 1.0.0"][..], &["signed", "net 1.0.0"][..], &[][..]),
            (&["signed"], &["net 1.0.0"], &["removed", "added"]),
            (&["unsigned"], &["signed"], &["moved"]),
            (&["net 1.0.0"], &["net 1.0.0 other"], &["moved"]),
            (&["net 1.0.0"], &["net 2.0.0", "net 3.0.0"], &["replaced", "added"]),
            (&["net 1.0.0"], &["dns 2.0.0"], &["removed", "added"]),
        ] {
            let changes = LockDiff::between(&lock(old), &lock(new)).pins;
            let names = changes.iter().map(|change| serde_json::json!(change)["change"].clone());
            assert_eq!(Vec::from_iter(names), expected, "{old:?} to {new:?}");
        }
    }
}
