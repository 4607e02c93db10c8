//! Which bytes are accepted from a source, and what trust they get.

use std::fmt;

use anyhow::Result;

use super::{History, Policy};
use crate::lock;
use crate::provider::{Hash, Hashes, Package, Pin, Trust};
use crate::support::error::{Problem, problem};
use crate::support::hash::Sha256;

/// The provenance of a package is how this run came by it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provenance {
    /// It came from the cache or the mirror, on the strength of its pin.
    Reused,
    /// A source was asked about it.
    Fetched,
}

/// This says what becomes of the cache's record of a package that a source has given again.
#[derive(Debug, PartialEq)]
pub enum CacheRecord {
    Replace,
    Keep,
    /// It stays, and stands for the package in this run too.
    Prefer,
}

/// A settled package has the trust that this run gives it.
#[derive(Debug, PartialEq)]
pub struct Settled {
    /// This is what the lock is to say, which another source of the same bytes does not change.
    pub pin: Pin,
    /// This is what the mirror is to say.
    pub package: Package,
}

fn signature_required(state: impl fmt::Display) -> Problem {
    problem!("it is {state}, and a signature is required")
        .hint("take it from a registry that signs it, or remove --require-signature")
        .verdict()
}

/// A source with no signature may still serve the bytes that a signed pin names.
pub fn admit_offer(policy: Policy, history: History, offered: &Trust) -> Result<(), Problem> {
    if policy.require_signature && !offered.is_signed() && !history.is_signed() {
        return Err(signature_required("not signed there"));
    }
    Ok(())
}

/// Tells whether bytes that a source's own records deny are worth a look. A pin will tell if they
/// are right.
pub fn may_overrule_damage(history: History) -> bool {
    history.pin().is_some()
}

/// With no pin or signature to go by, wrong bytes must not lead on to a source that proves less.
pub fn may_go_on_after_wrong_bytes(policy: Policy, history: History) -> bool {
    history.pin().is_some() || policy.require_signature
}

/// The zip's own hash decides its other hashes, so one that the lock pins need not be inflated.
pub fn pinned_hashes(history: History, zh: Sha256) -> Option<Hashes> {
    let hashes = &history.locked?.hashes;
    (hashes.zh == Some(zh) && !history.is_edited).then(|| hashes.clone())
}

/// Holds a source's bytes to the pin, if there is one. Returns the hashes to record.
pub fn require_pinned(history: History, mut hashes: Hashes) -> Result<Hashes, Problem> {
    let Some(pin) = history.pin() else { return Ok(hashes) };
    // A copy of the repacked zip does not know what it was made from; the pin does.
    hashes.original = hashes.original.or(pin.hashes.original);
    if pin.matches(&hashes) {
        return Ok(hashes);
    }
    if history.is_edited {
        let problem = problem!(
            "its entry in {} was changed after tfbake wrote it: the entry has {}, the source has \
             {hashes}",
            lock::FILE_NAME,
            pin.hashes
        );
        return Err(problem.hint("restore the entry from git, or remove it").verdict());
    }
    let recorded_in = if history.locked.is_some() { lock::FILE_NAME } else { "the mirror" };
    let problem = problem!(
        "this version has been released again with different bytes: {recorded_in} has {}, the \
         source has {hashes}",
        pin.hashes
    );
    let hint = "nothing was replaced; ask the publisher why the bytes changed\n\
         to accept the new bytes, remove this package's entry from tfbake.lock and its file from \
         the mirror";
    Err(problem.hint(hint).verdict())
}

/// A signature that an earlier run checked is worth more than this source's silence. It counts in
/// this run only if the pin has it too, so that a warm cache gives the same lock as a cold one.
pub fn cache_record(history: History, cached: &Trust, offered: &Trust) -> CacheRecord {
    if offered.is_signed() || !cached.is_signed() {
        CacheRecord::Replace
    } else if history.is_signed() {
        CacheRecord::Prefer
    } else {
        CacheRecord::Keep
    }
}

/// `unit_hashes` are those that the units' own lock files list for the provider.
pub fn settle(
    policy: Policy,
    history: History,
    package: Package,
    provenance: Provenance,
    unit_hashes: impl Iterator<Item = Hash>,
) -> Result<Settled, Problem> {
    let may_raise_trust = provenance == Provenance::Fetched && policy.wants_fresh_word(history);
    let pin = match history.locked {
        None => first_pin(&package, history.mirrored, unit_hashes),
        Some(locked) if package.has_other_signer_than(locked) => {
            Pin { trust: package.pin.trust.clone(), ..locked.clone() }
        }
        Some(locked)
            if may_raise_trust && !locked.trust.is_signed() && package.pin.trust > locked.trust =>
        {
            package.pin.clone()
        }
        Some(locked) => locked.clone(),
    };
    if policy.require_signature && !pin.trust.is_signed() {
        return Err(signature_required(&pin.trust));
    }
    Ok(Settled { package: with_trust(package, &pin.trust, history.mirrored), pin })
}

/// For a package that is new to the lock: the most that its source, the mirror or a unit can say.
fn first_pin(
    package: &Package,
    mirrored: Option<&Package>,
    mut unit_hashes: impl Iterator<Item = Hash>,
) -> Pin {
    let mut pin = package.pin.clone();
    if let Some(earlier) = mirrored
        && !pin.trust.is_signed()
    {
        pin.trust = pin.trust.max(earlier.pin.trust.clone());
    }
    if pin.trust == Trust::FirstUse && unit_hashes.any(|hash| pin.hashes.includes(&hash)) {
        pin.trust = Trust::KnownHash;
    }
    pin
}

/// Evidence must never be lost to a source that has none, nor claim more than the lock does.
fn with_trust(mut package: Package, trust: &Trust, mirrored: Option<&Package>) -> Package {
    if trust.is_signed() && package.pin.trust == *trust {
        return package;
    }
    if package.pin.trust.is_signed() || trust.is_signed() {
        package.evidence = None;
    }
    if let Some(earlier) = mirrored
        && earlier.pin.trust == *trust
        && earlier.hashes() == package.hashes()
        && earlier.evidence.is_some()
    {
        package.evidence = earlier.evidence.clone();
    }
    package.pin.trust = trust.clone();
    package
}

#[cfg(test)]
mod tests {
    use super::Provenance::{Fetched, Reused};
    use super::*;
    use crate::fetch::provider::policy::samples::{PLAIN, STRICT, UPGRADE, history};
    use crate::provider::KeyFingerprint;
    use crate::provider::samples::{known, other_bytes, signed, unsigned};

    #[test]
    fn what_a_source_may_offer_and_what_may_follow_its_wrong_bytes() {
        let signed = signed();
        let unsigned = unsigned();
        for (policy, locked, offered, is_admitted, may_go_on) in [
            (PLAIN, None, &unsigned, true, false),
            (PLAIN, None, &signed, true, false),
            (PLAIN, Some(&unsigned), &unsigned, true, true),
            (STRICT, None, &unsigned, false, true),
            (STRICT, None, &signed, true, true),
            (STRICT, Some(&unsigned), &unsigned, false, true),
            (STRICT, Some(&signed), &unsigned, true, true),
        ] {
            for history in [history(locked, None), history(None, locked)] {
                let case = format!("{policy:?} {history:?} {:?}", offered.pin.trust);
                assert_eq!(
                    admit_offer(policy, history, &offered.pin.trust).is_ok(),
                    is_admitted,
                    "{case}"
                );
                assert_eq!(may_go_on_after_wrong_bytes(policy, history), may_go_on, "{case}");
                assert_eq!(may_overrule_damage(history), locked.is_some(), "{case}");
            }
        }
    }

    #[test]
    fn bytes_are_held_to_the_lock_and_else_to_the_mirror() {
        let right = signed();
        let other = other_bytes(signed());
        for (locked, mirrored, refused_by) in [
            (None, None, None),
            (Some(&right), None, None),
            (Some(&right), Some(&other), None),
            (Some(&other), Some(&right), Some("tfbake.lock has")),
            (None, Some(&other), Some("the mirror has")),
        ] {
            let history = history(locked, mirrored);
            match (require_pinned(history, right.hashes().clone()), refused_by) {
                (Ok(hashes), None) => assert_eq!(hashes, *right.hashes()),
                (Err(problem), Some(words)) => assert!(problem.message.contains(words)),
                (outcome, _) => panic!("{outcome:?} for {history:?}"),
            }
        }
    }

    #[test]
    fn only_the_lock_spares_a_zip_from_being_inflated() {
        let right = signed();
        let other = other_bytes(signed());
        for (locked, mirrored, spared) in [
            (Some(&right), None, Some(right.hashes())),
            (Some(&other), Some(&right), None),
            (None, Some(&right), None),
        ] {
            let found = pinned_hashes(history(locked, mirrored), right.hashes().zh.unwrap());
            assert_eq!(found.as_ref(), spared);
        }
    }

    #[test]
    fn a_copy_of_a_repacked_zip_gets_its_origin_from_the_pin() {
        let mut locked = unsigned();
        locked.pin.hashes.zh = None;
        locked.pin.hashes.original = Some(Sha256::of("a bare program"));
        let hashes = require_pinned(history(Some(&locked), None), unsigned().pin.hashes).unwrap();
        assert_eq!(hashes.original, locked.pin.hashes.original);
    }

    #[test]
    fn the_cache_never_forgets_a_signature() {
        let signed = signed();
        let unsigned = unsigned();
        for (locked, cached, offered, expected) in [
            (None, &unsigned, &unsigned, CacheRecord::Replace),
            (None, &unsigned, &signed, CacheRecord::Replace),
            (Some(&signed), &signed, &signed, CacheRecord::Replace),
            (None, &signed, &unsigned, CacheRecord::Keep),
            (Some(&unsigned), &signed, &unsigned, CacheRecord::Keep),
            (Some(&signed), &signed, &unsigned, CacheRecord::Prefer),
        ] {
            let found = cache_record(history(locked, None), &cached.pin.trust, &offered.pin.trust);
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn the_trust_and_the_evidence_that_are_recorded() {
        let signed = signed();
        let known = known();
        let unsigned = unsigned();
        let signed_without_evidence = Package { evidence: None, ..signed.clone() };
        let mut by_another = signed.clone();
        by_another.pin.trust = Trust::Signed { key: KeyFingerprint("0".repeat(40)) };
        let said_to_be_by_another = Package { evidence: None, ..by_another.clone() };
        let listed: &[Hash] = &[Hash::H1(signed.hashes().h1)];
        let unlisted: &[Hash] = &[Hash::Zh(Sha256::of("other"))];
        let rows = [
            // New to the lock.
            (PLAIN, None, None, &unsigned, Fetched, unlisted, Some(&unsigned)),
            (PLAIN, None, None, &unsigned, Fetched, listed, Some(&known)),
            (PLAIN, None, None, &signed, Fetched, listed, Some(&signed)),
            (PLAIN, None, Some(&signed), &unsigned, Fetched, unlisted, Some(&signed)),
            (STRICT, None, None, &unsigned, Fetched, listed, None),
            // Another source of the same bytes leaves the lock as it is.
            (PLAIN, Some(&unsigned), None, &signed, Fetched, listed, Some(&unsigned)),
            (
                PLAIN,
                Some(&signed),
                None,
                &unsigned,
                Fetched,
                unlisted,
                Some(&signed_without_evidence),
            ),
            (PLAIN, Some(&signed), Some(&signed), &unsigned, Reused, unlisted, Some(&signed)),
            // Only a source that was asked on purpose raises it, and none lowers it.
            (UPGRADE, Some(&unsigned), None, &signed, Fetched, unlisted, Some(&signed)),
            (UPGRADE, Some(&known), None, &unsigned, Fetched, unlisted, Some(&known)),
            (STRICT, Some(&unsigned), None, &signed, Fetched, unlisted, Some(&signed)),
            (STRICT, Some(&unsigned), None, &signed, Reused, unlisted, None),
            // The lock and the evidence name one signer, whichever key sorts first.
            (PLAIN, Some(&signed), None, &by_another, Fetched, unlisted, Some(&by_another)),
            (PLAIN, Some(&by_another), None, &signed, Fetched, unlisted, Some(&signed)),
            (
                PLAIN,
                Some(&signed),
                None,
                &said_to_be_by_another,
                Reused,
                unlisted,
                Some(&signed_without_evidence),
            ),
        ];
        for (row, (policy, locked, mirrored, found, provenance, units, recorded)) in
            rows.into_iter().enumerate()
        {
            let settled = settle(
                policy,
                history(locked, mirrored),
                found.clone(),
                provenance,
                units.iter().cloned(),
            );
            let expected = recorded
                .map(|package| Settled { pin: package.pin.clone(), package: package.clone() });
            assert_eq!(settled.ok(), expected, "row {row}");
        }
    }
}
