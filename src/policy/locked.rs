//! What `--locked` allows: nothing that would change `tfbake.lock`.

use std::collections::BTreeSet;

use crate::baked::ModuleId;
use crate::error::{Problem, problem};
use crate::lock::{self, BasePin, Lock, LockMode, SignerChange};
use crate::oci::{Digest, Reference};
use crate::phrase::listing;
use crate::provider::PackageId;

/// A lock change is a way in which a run finds that it would have to write the lock.
#[derive(Debug, PartialEq)]
pub enum LockChange<'a> {
    Create,
    AddVersion,
    AddBase(&'a Reference),
    AddPackages(Vec<&'a PackageId>),
    /// Their pins would be changed or dropped.
    ChangePackages(Vec<&'a PackageId>),
    ChangeSigners(Vec<SignerChange<'a>>),
    /// By their sources and places.
    AddModules(Vec<String>),
    ChangeModules(Vec<&'a ModuleId>),
    /// From this pin.
    ChangeBase(Option<&'a BasePin>),
}

/// This is the image that a build takes for a base that the lock has pinned.
#[derive(Debug, PartialEq)]
pub enum BaseChoice {
    /// The one that the tag names now.
    Current,
    Pinned,
}

pub fn allow(mode: LockMode, change: LockChange) -> Result<(), Problem> {
    if mode == LockMode::Update {
        return Ok(());
    }
    let mut hint = "run without --locked, and commit the lock";
    let what = match change {
        LockChange::Create => {
            hint = "run `tfbake mirror`, and commit the lock";
            "it does not exist".to_owned()
        }
        LockChange::AddVersion => "it has no version that matches".to_owned(),
        LockChange::AddBase(reference) => {
            hint = "run `tfbake mirror --upgrade-base`, or build without --locked, and commit \
                    the lock";
            format!("it has no pin for the base {reference}")
        }
        LockChange::AddPackages(ids) => format!("it lacks {}", listing(ids)),
        LockChange::ChangePackages(ids) => format!("in {}", listing(ids)),
        LockChange::ChangeSigners(changes) => {
            hint = "ask the publisher whether the new key is theirs; if so, run without --locked, \
                    and commit the lock";
            listing(changes)
        }
        LockChange::AddModules(modules) => {
            hint = "run without --locked, and commit the lock; a template that such a run leaves out \
                    belongs under exclude in tfbake.toml";
            format!("it has no pin for the module {}", listing(modules))
        }
        LockChange::ChangeModules(ids) => format!("in the module {}", listing(ids)),
        LockChange::ChangeBase(pin) => format!("its base is {}", listing(pin)),
    };
    Err(problem!("--locked was given, and {} would change: {what}", lock::FILE_NAME)
        .hint(hint)
        .verdict())
}

/// Whether a run that needs the packages `ids` may go from one lock to the other.
pub fn allow_next(
    mode: LockMode,
    previous: &Lock,
    next: &Lock,
    ids: &[PackageId],
) -> Result<(), Problem> {
    let unpinned: Vec<&PackageId> = ids.iter().filter(|id| previous.get(id).is_none()).collect();
    if !unpinned.is_empty() {
        return allow(mode, LockChange::AddPackages(unpinned));
    }
    let signers: Vec<SignerChange> =
        previous.pins().filter_map(|old| SignerChange::between(old, next.get(&old.id)?)).collect();
    if !signers.is_empty() {
        return allow(mode, LockChange::ChangeSigners(signers));
    }
    let all: BTreeSet<&PackageId> = previous.pins().chain(next.pins()).map(|pin| &pin.id).collect();
    let changed: Vec<&PackageId> =
        all.into_iter().filter(|id| previous.get(id) != next.get(id)).collect();
    if !changed.is_empty() {
        return allow(mode, LockChange::ChangePackages(changed));
    }
    let mut changed: Vec<&ModuleId> = previous.modules.iter().map(|pin| &pin.id).collect();
    changed.retain(|id| previous.modules.get(id) != next.modules.get(id));
    if !changed.is_empty() {
        return allow(mode, LockChange::ChangeModules(changed));
    }
    if previous.base_pin() != next.base_pin() {
        return allow(mode, LockChange::ChangeBase(previous.base_pin()));
    }
    Ok(())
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
    use crate::lock::LockedBase;
    use crate::policy::samples::{other_bytes, signed, unsigned};
    use crate::provider::Package;

    fn lock(package: Option<Package>, base: Option<&str>) -> Lock {
        let mut lock = Lock::new(base.map(|content| LockedBase {
            pin: BasePin {
                reference: "registry.example/base:v1".parse().unwrap(),
                digest: Digest::of(content),
            },
            tools: Default::default(),
        }));
        if let Some(package) = package {
            lock.insert(package.pin);
        }
        lock
    }

    #[test]
    fn every_difference_is_refused_under_locked_and_none_otherwise() {
        let needed = &[signed().pin.id][..];
        for (previous, next, ids, refusal) in [
            (lock(Some(signed()), Some("a")), lock(Some(signed()), Some("a")), needed, None),
            (lock(None, None), lock(None, None), needed, Some("it lacks")),
            (lock(Some(signed()), None), lock(None, None), &[], Some("in registry")),
            (lock(Some(unsigned()), None), lock(Some(signed()), None), needed, Some("in registry")),
            (
                lock(Some(signed()), None),
                lock(Some(other_bytes(signed())), None),
                needed,
                Some("in registry"),
            ),
            (lock(None, Some("a")), lock(None, Some("b")), &[], Some("its base is registry")),
            (lock(None, Some("a")), lock(None, None), &[], Some("its base is registry")),
            (lock(None, None), lock(None, Some("a")), &[], Some("its base is none")),
        ] {
            assert!(allow_next(Update, &previous, &next, ids).is_ok());
            match (allow_next(Locked, &previous, &next, ids), refusal) {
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
