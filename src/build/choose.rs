//! Chooses the versions, from the lock, the command line and the sources.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use crate::fetch::provider::Sources;
use crate::lock::Lock;
use crate::mirror::Mirror;
use crate::project::LockOptions;
use crate::provider::{Address, Constraint};
use crate::resolve::{self, Choice, Keep, Need, Rules, Selection, Versions};
use crate::scan::Requirement;
use crate::support::error::problem;
use crate::support::parallel;
use crate::support::phrase::listing;
use crate::support::progress::Progress;

pub fn versions<'a>(
    needs: &[Need<'a>],
    lock: &Lock,
    mirror: Option<&Mirror>,
    sources: &Sources,
    lock_options: &LockOptions,
    keep: Keep,
) -> Result<Selection<'a>> {
    let known = known_versions(lock, lock_options)?;
    require_upgrades_in_use(needs, &known, lock_options)?;
    let in_mirror = match mirror {
        Some(mirror) => resolve::versions_of(mirror.inventory.artifacts.package_ids()),
        None => Versions::new(),
    };
    let newest = |address: &Address, constraint: &Constraint| {
        let newest = sources.newest(address, constraint, lock_options.upgrades(address));
        if newest.is_err()
            && sources.offline
            && let Some(versions) = in_mirror.get(address)
            && let Some(version) = constraint.highest(versions)
        {
            return Ok(version.clone());
        }
        newest
    };
    let is_upgraded = |address: &Address| lock_options.upgrades(address);
    resolve::select(
        needs.iter().copied(),
        &Rules {
            known: &known,
            keep,
            is_upgraded: &is_upgraded,
            newest: &newest,
            moves_unit_pins: lock_options.writes_unit_locks,
        },
    )
}

/// An upgrade leaves a unit's own lock file alone, and must not seem to have found nothing newer.
pub fn warn_of_held_versions(
    selection: &Selection,
    sources: &Sources,
    lock_options: &LockOptions,
    progress: &Progress,
) {
    let mut held = BTreeMap::<_, BTreeSet<&str>>::new();
    for Choice { need, version, .. } in &selection.choices {
        let Requirement { address, constraint, .. } = need.requirement;
        if lock_options.upgrades(address)
            && let Some((_, file)) = need.unit.pin(address)
        {
            held.entry((address, version, constraint)).or_default().insert(file);
        }
    }
    let held = Vec::from_iter(held);
    let newest = parallel::map(&held, |((address, _, constraint), _)| {
        sources.newest(address, constraint, true)
    });
    let mut lines = String::new();
    for (((address, version, _), files), newest) in held.iter().zip(newest) {
        let newer = match newest {
            Ok(newest) if newest > **version => format!("{newest} is allowed"),
            Ok(_) => continue,
            Err(error) => format!("what is newer is not known ({error:#})"),
        };
        lines += &format!("\n{address} stays at {version} by {}; {newer}", listing(files));
    }
    if !lines.is_empty() {
        progress.warn(&format!(
            "the units' own lock files hold these back:{lines}\n`tfbake lock-units --upgrade` moves \
             them; then run this again"
        ));
    }
}

/// What the project has been using.
fn known_versions(lock: &Lock, lock_options: &LockOptions) -> Result<Versions> {
    let mut known = resolve::versions_of(lock.packages().map(|pin| &pin.id));
    if let Some(existing) = &lock_options.pin_from {
        let in_use = resolve::versions_of(existing.packages()?);
        ensure!(
            !in_use.is_empty() || !existing.modules()?.is_empty(),
            problem!("the target of --pin-from holds no providers")
                .hint("name the mirror or the image that the runners use today")
        );
        known.extend(in_use);
    }
    Ok(known)
}

/// A short name stands for one address under each engine, of which one in use is enough.
fn require_upgrades_in_use(
    needs: &[Need],
    known: &Versions,
    lock_options: &LockOptions,
) -> Result<()> {
    let is_in_use = |address: &Address| {
        known.contains_key(address) || needs.iter().any(|need| need.requirement.address == *address)
    };
    let upgrades = &lock_options.upgrade_providers;
    for address in upgrades {
        if !upgrades.iter().any(|other| other.name == address.name && is_in_use(other)) {
            return Err(problem!("--upgrade-provider names {address}, which nothing here uses")
                .hint("`tfbake scan` lists the providers")
                .into());
        }
    }
    Ok(())
}
