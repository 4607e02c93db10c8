//! Makes one lock of the two sides of a merge conflict, with the pins of both.

use anyhow::{Result, ensure};

use super::sides::Sides;
use super::{ImagePin, Lock};
use crate::artifact::{ArtifactId, ArtifactPin};
use crate::module::ModulePin;
use crate::oci::Reference;
use crate::provider::{Pin, Trust};
use crate::support::error::problem;

pub const TAKE_ONE_SIDE: &str =
    "take one side of the lock, as `git checkout --ours` does, and run again";

/// These rules settle what the two sides pin differently, where the run itself decides that.
pub struct MergeRules<'a> {
    pub base: Option<&'a Reference>,
    pub upgrades_base: bool,
    pub upgrades: &'a dyn Fn(&ArtifactId) -> bool,
}

/// Where the two differ about one thing, a side that has changed it wins over one that has not.
pub fn merge(sides: Sides, rules: &MergeRules) -> Result<Lock> {
    let Sides { ours: mut lock, theirs, ancestor } = sides;
    for pin in theirs.pins().iter() {
        let id = pin.id();
        let earlier = ancestor.pins().get(&id);
        let kept = match lock.pins().get(&id) {
            Some(ours) if earlier == Some(pin) => ours,
            Some(ours) if earlier != Some(ours) && ours != pin => settle(ours, pin, rules)?,
            _ => pin,
        };
        let kept = kept.clone();
        if let Some(Pin { id, .. }) = pin.as_package()
            && kept == *pin
            && let Some(layer) = theirs.layers.get(id)
            && ancestor.layers.get(id) != Some(layer)
        {
            lock.layers.insert(id.clone(), layer.clone());
        }
        lock.insert(kept);
    }
    for (id, layer) in &theirs.file_layers {
        if ancestor.file_layers.get(id) != Some(layer) {
            lock.file_layers.insert(id.clone(), layer.clone());
        }
    }
    merge_launchers(&mut lock, &theirs, &ancestor, rules)?;
    merge_base(&mut lock, theirs, &ancestor, rules)?;
    Ok(lock)
}

/// A side that has only learnt more about an image has not moved its pin.
fn merge_launchers(
    lock: &mut Lock,
    theirs: &Lock,
    ancestor: &Lock,
    rules: &MergeRules,
) -> Result<()> {
    for launcher in &theirs.launchers {
        let pin = &launcher.image;
        let earlier = ancestor.launcher(&pin.reference).map(|it| &it.image);
        if earlier == Some(pin) {
            continue;
        }
        let ours = lock.launcher(&pin.reference).map(|it| &it.image);
        if let Some(ours) = ours.filter(|_| ours != earlier) {
            ensure!(
                ours == pin || rules.upgrades_base,
                problem!("the two sides of its conflict pin the launchers {ours} and {pin}")
                    .hint(format!("run `tfbake mirror --upgrade-base`, or {TAKE_ONE_SIDE}"))
            );
        }
        lock.launchers.retain(|ours| ours.image.reference != pin.reference);
        lock.launchers.push(launcher.clone());
    }
    Ok(())
}

fn merge_base(lock: &mut Lock, theirs: Lock, ancestor: &Lock, rules: &MergeRules) -> Result<()> {
    if theirs.base == ancestor.base {
        return Ok(());
    }
    let (our_pin, their_pin, earlier) = (lock.base_pin(), theirs.base_pin(), ancestor.base_pin());
    if their_pin != earlier && (our_pin == earlier || takes_their_base(our_pin, their_pin, rules)?)
    {
        lock.base = theirs.base;
    } else if let Some(ours) = &mut lock.base {
        let theirs = theirs.knowledge_of(ours.pin.clone());
        ours.tools.extend(theirs.tools);
        ours.files.extend(theirs.files);
    }
    Ok(())
}

/// Chooses between two pins that both sides have changed.
fn settle<'a>(
    ours: &'a ArtifactPin,
    theirs: &'a ArtifactPin,
    rules: &MergeRules,
) -> Result<&'a ArtifactPin> {
    if let Some((one, other)) = ours.as_package().zip(theirs.as_package()) {
        require_same_package(one, other)?;
        return Ok(if other.trust > one.trust { theirs } else { ours });
    }
    if let Some((one, other)) = ours.as_module().zip(theirs.as_module()) {
        // The run gives the pin the folders that the units of both sides use.
        let is_same_module = one.is_other_part_of(other)
            || *one == ModulePin { discovery: one.discovery.clone(), ..other.clone() };
        if is_same_module {
            let only_ours_has_services = other.discovery.is_empty() && !one.discovery.is_empty();
            return Ok(if only_ours_has_services { ours } else { theirs });
        }
    }
    // The run gives the pin the name and the trust that the merged settings ask for.
    if ours.as_tool().zip(theirs.as_tool()).is_some_and(|(one, other)| one.has_bytes_of(other)) {
        return Ok(ours);
    }
    let id = ours.id();
    let noun = id.kind().noun();
    ensure!(
        (rules.upgrades)(&id),
        problem!("the two sides of its conflict pin different content for the {noun} {id}")
            .hint(format!("pin it again with --upgrade-{noun}, or {TAKE_ONE_SIDE}"))
    );
    Ok(theirs)
}

fn require_same_package(ours: &Pin, theirs: &Pin) -> Result<()> {
    let has_other_signer = matches!(
        (&ours.trust, &theirs.trust),
        (Trust::Signed { key }, Trust::Signed { key: other }) if key != other
    );
    ensure!(
        ours.hashes == theirs.hashes && !has_other_signer,
        problem!("the two sides of its conflict pin different bytes or signers for {}", ours.id)
            .hint(format!("find out why they differ; then {TAKE_ONE_SIDE}"))
    );
    Ok(())
}

fn takes_their_base(
    ours: Option<&ImagePin>,
    theirs: Option<&ImagePin>,
    rules: &MergeRules,
) -> Result<bool> {
    let (Some(ours), Some(theirs)) = (ours, theirs) else { return Ok(ours.is_none()) };
    let is_named = |pin: &ImagePin| rules.base == Some(&pin.reference);
    if is_named(ours) != is_named(theirs) {
        return Ok(is_named(theirs));
    }
    ensure!(
        ours == theirs || rules.upgrades_base,
        problem!("the two sides of its conflict pin the bases {ours} and {theirs}")
            .hint(format!("run `tfbake mirror --upgrade-base`, or {TAKE_ONE_SIDE}"))
    );
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lock::samples::lock;
    use crate::lock::{FileFacts, LauncherPin, LockedBase};
    use crate::oci::Digest;
    use crate::support::platform::Platform;

    #[test]
    fn a_side_that_has_changed_a_pin_wins() {
        type Entries = &'static [&'static str];
        const OLD: &str = "net 1.0.0 old";
        const OURS: &str = "net 1.0.0 ours";
        const THEIRS: &str = "net 1.0.0 theirs";
        // The columns are the ancestor, our side, their side, `--upgrade` and the result.
        let cases: [(Entries, Entries, Entries, bool, Option<Entries>); 10] = [
            (&[], &["signed"], &[THEIRS], false, Some(&["signed", THEIRS])),
            (&[], &[OURS], &[OURS], false, Some(&[OURS])),
            (&[OLD], &[OURS], &[OLD], false, Some(&[OURS])),
            (&[OLD], &[OLD], &[THEIRS], false, Some(&[THEIRS])),
            (&[OLD], &[OURS], &[THEIRS], false, None),
            (&[OLD], &[OURS], &[THEIRS], true, Some(&[THEIRS])),
            (&["signed"], &["signed"], &["forged"], false, Some(&["forged"])),
            (&[], &["unsigned"], &["signed"], false, Some(&["signed"])),
            (&[], &["signed"], &["unsigned"], false, Some(&["signed"])),
            (&[], &["signed"], &["forged"], true, None),
        ];
        for (ancestor, ours, theirs, upgrades, expected) in cases {
            let sides = Sides { ours: lock(ours), theirs: lock(theirs), ancestor: lock(ancestor) };
            let rules = MergeRules { base: None, upgrades_base: false, upgrades: &|_| upgrades };
            assert_eq!(merge(sides, &rules).ok(), expected.map(lock), "{ours:?} and {theirs:?}");
        }
    }

    #[test]
    fn a_side_that_has_only_recorded_more_gives_way_to_one_that_has_moved_an_image() {
        // A star marks a side with more on record.
        let on = |name: &str| {
            let reference: Reference = "registry.example/image:v1".parse().unwrap();
            let digest = Digest::of(name.trim_end_matches('*'));
            let mut base = LockedBase::new(ImagePin { reference: reference.clone(), digest });
            if name.ends_with('*') {
                base.files.insert(Platform::default(), FileFacts::default());
            }
            let mut lock = Lock::new(Some(base));
            lock.launchers.push(LauncherPin::new(ImagePin { reference, digest }));
            lock
        };
        for (ours, theirs, expected) in [
            ("old*", "new", Some("new")),
            ("new", "old*", Some("new")),
            ("old", "old*", Some("old*")),
            ("new", "new*", Some("new*")),
            ("new", "other", None),
        ] {
            let sides = Sides { ours: on(ours), theirs: on(theirs), ancestor: on("old") };
            let rules = MergeRules { base: None, upgrades_base: false, upgrades: &|_| false };
            assert_eq!(merge(sides, &rules).ok(), expected.map(on), "{ours} and {theirs}");
        }
    }
}
