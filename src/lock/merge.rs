//! Makes one lock of the two sides of a merge conflict, with the pins of both.

use anyhow::{Result, ensure};

use super::sides::Sides;
use super::{BasePin, Lock};
use crate::module::ModuleId;
use crate::oci::Reference;
use crate::provider::{Pin, Trust};
use crate::support::error::problem;

pub const TAKE_ONE_SIDE: &str =
    "take one side of the lock, as `git checkout --ours` does, and run again";

/// These rules settle what the two sides pin differently, where the run itself decides that.
pub struct MergeRules<'a> {
    /// That of `tfbake.toml`.
    pub base: Option<&'a Reference>,
    pub upgrades_base: bool,
    pub upgrades_module: &'a dyn Fn(&ModuleId) -> bool,
}

/// Where the two differ about one thing, a side that has changed it wins over one that has not.
pub fn merge(sides: Sides, rules: &MergeRules) -> Result<Lock> {
    let Sides { ours: mut lock, theirs, ancestor } = sides;
    for pin in theirs.pins() {
        let earlier = ancestor.get(&pin.id);
        let kept = match lock.get(&pin.id) {
            Some(ours) if earlier == Some(pin) => ours,
            Some(ours) if earlier != Some(ours) => better_trusted(ours, pin)?,
            _ => pin,
        };
        let kept = kept.clone();
        if kept == *pin
            && let Some(layer) = theirs.layers.get(&pin.id)
            && ancestor.layers.get(&pin.id) != Some(layer)
        {
            lock.layers.insert(pin.id.clone(), layer.clone());
        }
        lock.insert(kept);
    }
    for pin in theirs.modules.iter() {
        let ours = lock.modules.get(&pin.id);
        if ours.is_some() && ancestor.modules.contains(pin) {
            continue;
        }
        let is_disputed = ours.is_some_and(|ours| ours != pin && !ancestor.modules.contains(ours));
        ensure!(
            !is_disputed || (rules.upgrades_module)(&pin.id),
            problem!("the two sides of its conflict pin other content for the module {}", pin.id)
                .hint(format!("pin it again with --upgrade-module, or {TAKE_ONE_SIDE}"))
        );
        lock.modules.insert(pin.clone());
    }
    if theirs.base == ancestor.base {
        return Ok(lock);
    }
    if lock.base == ancestor.base || takes_their_base(lock.base_pin(), theirs.base_pin(), rules)? {
        lock.base = theirs.base;
    } else if let Some(ours) = &mut lock.base {
        ours.tools.extend(theirs.tools_of(ours.pin.digest));
    }
    Ok(lock)
}

fn better_trusted<'a>(ours: &'a Pin, theirs: &'a Pin) -> Result<&'a Pin> {
    let has_other_signer = matches!(
        (&ours.trust, &theirs.trust),
        (Trust::Signed { key }, Trust::Signed { key: other }) if key != other
    );
    ensure!(
        ours.hashes == theirs.hashes && !has_other_signer,
        problem!("the two sides of its conflict pin other bytes or signers for {}", ours.id)
            .hint(format!("find out why they differ; then {TAKE_ONE_SIDE}"))
    );
    Ok(if theirs.trust > ours.trust { theirs } else { ours })
}

fn takes_their_base(
    ours: Option<&BasePin>,
    theirs: Option<&BasePin>,
    rules: &MergeRules,
) -> Result<bool> {
    let (Some(ours), Some(theirs)) = (ours, theirs) else { return Ok(ours.is_none()) };
    let is_named = |pin: &BasePin| rules.base == Some(&pin.reference);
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
