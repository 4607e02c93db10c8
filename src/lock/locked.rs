//! What `--locked` allows: nothing that would change `tfbake.lock`.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::{Lock, LockDiff, LockMode, PinChange, SignerChange};
use crate::artifact::ArtifactPin;
use crate::lock;
use crate::oci::Digest;
use crate::support::error::{Problem, problem};

/// Staleness is the entries that a run without `--locked` would write differently. The pins of
/// layers and the base's tools and files do not count, as a build works without them.
#[derive(Debug, Default, Serialize)]
pub struct Staleness {
    pub added: BTreeSet<String>,
    pub removed: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub changed: BTreeSet<String>,
    #[serde(skip)]
    pub has_new_signer: bool,
    #[serde(skip)]
    pub has_unpinned_module: bool,
}

/// This is the image that a build takes for a base that the lock has pinned.
#[derive(Debug, PartialEq)]
pub enum BaseChoice {
    /// This is the one that the tag names now.
    Current,
    Pinned,
}

impl Staleness {
    pub fn between(stored: &Lock, next: &Lock) -> Self {
        let diff = LockDiff::between(stored, next);
        let mut stale = Self::default();
        for change in &diff.pins {
            let (old, new) = match change {
                PinChange::Moved {
                    old: ArtifactPin::Package(old),
                    new: ArtifactPin::Package(new),
                } => {
                    let signer = SignerChange::between(old, new);
                    stale.has_new_signer |= signer.is_some();
                    stale.changed.insert(signer.map_or(new.id.to_string(), |it| it.to_string()));
                    continue;
                }
                PinChange::Moved { new: ArtifactPin::Tool(_), .. } => {
                    stale.changed.insert(change.label());
                    continue;
                }
                PinChange::Added { new } => (None, Some(new)),
                PinChange::Removed { old } => (Some(old), None),
                PinChange::Replaced { old, new } | PinChange::Moved { old, new } => {
                    (Some(old), Some(new))
                }
            };
            stale.removed.extend(old.map(|pin| pin.id().label()));
            stale.added.extend(new.map(|pin| pin.id().label()));
        }
        if let Some([old, new]) = diff.base {
            stale.removed.extend(old.map(|pin| format!("base {pin}")));
            stale.added.extend(new.map(|pin| format!("base {pin}")));
        }
        stale
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.changed.is_empty()
    }

    /// Returns a line for each entry.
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

fn refusal(what: &str) -> Problem {
    problem!("--locked was given, and {} would change:{what}", lock::FILE_NAME).verdict()
}

/// Returns the error for `--locked` where there is no lock.
pub fn no_lock() -> Problem {
    refusal(" it does not exist").hint("run `tfbake mirror`, and commit the lock")
}

pub fn require_unchanged(stale: &Staleness) -> Result<(), Problem> {
    if stale.is_empty() {
        return Ok(());
    }
    let hint = if stale.has_new_signer {
        "ask the publisher whether the new key is theirs; if so, run without --locked, and commit \
         the lock"
    } else if stale.has_unpinned_module {
        "run without --locked, and commit the lock\n\
         if that run skips a template, add the template to exclude in tfbake.toml"
    } else {
        "run without --locked, and commit the lock"
    };
    Err(refusal(&format!("\n{}", stale.lines().join("\n"))).hint(hint))
}

/// The base follows its tag, unless the lock must stay as it is. `current` is `None` where the tag
/// cannot be read.
pub fn choose_base(mode: LockMode, pinned: Digest, current: Option<Digest>) -> BaseChoice {
    if mode == LockMode::Locked && current != Some(pinned) {
        BaseChoice::Pinned
    } else {
        BaseChoice::Current
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lock::LockMode::{Locked, Update};
    use crate::lock::{ImagePin, Lock, LockedBase};
    use crate::provider::Package;
    use crate::provider::samples::{other_bytes, signed, unsigned};

    fn lock(package: Option<Package>, base: Option<&str>) -> Lock {
        let mut lock = Lock::new(base.map(|content| {
            LockedBase::new(ImagePin {
                reference: "registry.example/base:v1".parse().unwrap(),
                digest: Digest::of(content),
            })
        }));
        if let Some(package) = package {
            lock.insert(ArtifactPin::Package(package.pin));
        }
        lock
    }

    #[test]
    fn every_difference_is_refused() {
        let with = |package| lock(Some(package), None);
        let on = |base| lock(None, Some(base));
        let empty = || lock(None, None);
        for (previous, next, refusal) in [
            (lock(Some(signed()), Some("a")), lock(Some(signed()), Some("a")), None),
            (empty(), with(signed()), Some("would add: registry")),
            (with(signed()), empty(), Some("would remove: registry")),
            (with(unsigned()), with(signed()), Some("would change: registry")),
            (with(signed()), with(other_bytes(signed())), Some("would change: registry")),
            (on("a"), on("b"), Some("would remove: base registry")),
            (on("a"), empty(), Some("would remove: base registry")),
            (empty(), on("a"), Some("would add: base registry")),
        ] {
            match (require_unchanged(&Staleness::between(&previous, &next)), refusal) {
                (Ok(()), None) => {}
                (Err(problem), Some(words)) => {
                    assert!(problem.message.contains(words), "{problem}")
                }
                (outcome, _) => panic!("{outcome:?} from {previous:?} to {next:?}"),
            }
        }
    }

    #[test]
    fn only_locked_keeps_a_base_from_following_its_tag() {
        let pinned = Digest::of("pinned");
        let moved = Digest::of("moved");
        for (mode, current, choice) in [
            (Update, Some(pinned), BaseChoice::Current),
            (Update, Some(moved), BaseChoice::Current),
            (Update, None, BaseChoice::Current),
            (Locked, Some(pinned), BaseChoice::Current),
            (Locked, Some(moved), BaseChoice::Pinned),
            (Locked, None, BaseChoice::Pinned),
        ] {
            assert_eq!(choose_base(mode, pinned, current), choice, "{mode:?} {current:?}");
        }
    }
}
