//! Which bytes may be used without asking a source.

use super::{History, Policy};
use crate::provider::{Package, Pin};

/// This says whether the files that the inventory lists as a package's evidence are still whole.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StoredEvidence {
    Intact,
    Lost,
}

/// This says on what terms the mirror's copy of a pinned package will do.
#[derive(Debug, PartialEq)]
pub enum MirrorCopy<'a> {
    /// It will do if it has the bytes of this entry in the inventory.
    AsRecorded(&'a Package),
    /// It will do if it has the bytes of the pin. With no source to ask for evidence, that is proof
    /// enough.
    AsPinned,
    Refused,
}

/// Returns the pin whose bytes may come from the cache or the mirror. Returns `None` where a source
/// must be asked.
pub fn reusable_pin(policy: Policy, history: History<'_>) -> Option<&Pin> {
    if policy.offline {
        return history.pin();
    }
    if policy.wants_fresh_word(history) {
        return None;
    }
    history.locked
}

/// Tells whether an earlier record will do for the pin. One by another signer may be out of date.
pub fn record_serves(policy: Policy, pin: &Pin, package: &Package) -> bool {
    pin.matches(package.hashes()) && (policy.offline || !package.has_other_signer_than(pin))
}

pub fn mirror_copy<'a>(
    policy: Policy,
    pin: &Pin,
    mirrored: Option<&'a Package>,
    evidence: StoredEvidence,
) -> MirrorCopy<'a> {
    let can_restore_evidence = evidence == StoredEvidence::Lost && !policy.offline;
    match mirrored {
        Some(package) if record_serves(policy, pin, package) && !can_restore_evidence => {
            MirrorCopy::AsRecorded(package)
        }
        _ if policy.offline => MirrorCopy::AsPinned,
        _ => MirrorCopy::Refused,
    }
}

#[cfg(test)]
mod tests {
    use super::StoredEvidence::{Intact, Lost};
    use super::*;
    use crate::fetch::provider::policy::samples::{OFFLINE, PLAIN, STRICT, UPGRADE, history};
    use crate::provider::samples::{other_bytes, signed, unsigned};

    #[test]
    fn a_source_is_spared_only_for_a_lock_that_says_enough() {
        let signed = signed();
        let unsigned = unsigned();
        let strict_offline = Policy { offline: true, ..STRICT };
        for (policy, locked, mirrored, reused) in [
            (PLAIN, None, None, None),
            (PLAIN, Some(&unsigned), None, Some(&unsigned)),
            (PLAIN, Some(&unsigned), Some(&signed), Some(&unsigned)),
            (PLAIN, None, Some(&signed), None),
            (UPGRADE, Some(&signed), Some(&signed), None),
            (STRICT, Some(&signed), None, Some(&signed)),
            (STRICT, Some(&unsigned), Some(&signed), None),
            (OFFLINE, None, None, None),
            (OFFLINE, None, Some(&signed), Some(&signed)),
            (OFFLINE, Some(&unsigned), Some(&signed), Some(&unsigned)),
            (strict_offline, Some(&unsigned), None, Some(&unsigned)),
        ] {
            let history = history(locked, mirrored);
            let reused = reused.map(|package| &package.pin);
            assert_eq!(reusable_pin(policy, history), reused, "{policy:?} {history:?}");
        }
    }

    #[test]
    fn the_mirror_is_taken_at_its_word_only_for_the_pinned_bytes() {
        let same = signed();
        let other = other_bytes(signed());
        for (policy, mirrored, evidence, terms) in [
            (PLAIN, Some(&same), Intact, MirrorCopy::AsRecorded(&same)),
            (PLAIN, Some(&same), Lost, MirrorCopy::Refused),
            (PLAIN, Some(&other), Intact, MirrorCopy::Refused),
            (PLAIN, None, Intact, MirrorCopy::Refused),
            (OFFLINE, Some(&same), Lost, MirrorCopy::AsRecorded(&same)),
            (OFFLINE, Some(&other), Intact, MirrorCopy::AsPinned),
            (OFFLINE, None, Intact, MirrorCopy::AsPinned),
        ] {
            let found = mirror_copy(policy, &same.pin, mirrored, evidence);
            assert_eq!(found, terms, "{policy:?} {evidence:?}");
        }
    }
}
