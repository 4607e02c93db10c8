//! What `--locked` allows: nothing that would change `tfbake.lock`.

use super::{LockDiff, LockMode};
use crate::lock;
use crate::oci::Digest;
use crate::support::error::{Problem, problem};

/// This is the image that a build takes for a base that the lock has pinned.
#[derive(Debug, PartialEq)]
pub enum BaseChoice {
    /// The one that the tag names now.
    Current,
    Pinned,
}

fn refusal(what: &str) -> Problem {
    problem!("--locked was given, and {} would change:{what}", lock::FILE_NAME).verdict()
}

/// Gives the error for `--locked` where there is no lock.
pub fn no_lock() -> Problem {
    refusal(" it does not exist").hint("run `tfbake mirror`, and commit the lock")
}

pub fn require_unchanged(diff: &LockDiff) -> Result<(), Problem> {
    if diff.is_empty() {
        return Ok(());
    }
    let hint = if diff.has_new_signer {
        "ask the publisher whether the new key is theirs; if so, run without --locked, and commit \
         the lock"
    } else if diff.has_unpinned_module {
        "run without --locked, and commit the lock; a template that such a run leaves out belongs \
         under exclude in tfbake.toml"
    } else {
        "run without --locked, and commit the lock"
    };
    Err(refusal(&format!("\n{}", diff.lines().join("\n"))).hint(hint))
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
    use crate::lock::{BasePin, Lock, LockedBase};
    use crate::provider::Package;
    use crate::provider::samples::{other_bytes, signed, unsigned};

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
            match (require_unchanged(&LockDiff::between(&previous, &next)), refusal) {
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
