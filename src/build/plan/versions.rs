//! Chooses the versions, from the lock, the command line and the sources.

use anyhow::{Result, ensure};

use crate::fetch::provider::Sources;
use crate::lock::Lock;
use crate::mirror::Mirror;
use crate::project::LockOptions;
use crate::provider::{Address, Constraint};
use crate::resolve::{self, Keep, Need, Rules, Selection, Versions};
use crate::support::error::problem;

pub fn choose_versions<'a>(
    needs: &[Need<'a>],
    lock: &Lock,
    mirror: Option<&Mirror>,
    sources: &Sources,
    options: &LockOptions,
    keep: Keep,
) -> Result<Selection<'a>> {
    let known = known_versions(lock, options)?;
    require_upgrades_in_use(needs, &known, options)?;
    let in_mirror = match mirror {
        Some(mirror) => resolve::versions_of(mirror.inventory.artifacts.package_ids()),
        None => Versions::new(),
    };
    let newest = |address: &Address, constraint: &Constraint| {
        let newest = sources.newest(address, constraint, options.upgrades(address));
        if newest.is_err()
            && sources.offline
            && let Some(versions) = in_mirror.get(address)
            && let Some(version) = constraint.highest(versions)
        {
            return Ok(version.clone());
        }
        newest
    };
    let is_upgraded = |address: &Address| options.upgrades(address);
    resolve::select(
        needs.iter().copied(),
        &Rules {
            known: &known,
            keep,
            is_upgraded: &is_upgraded,
            newest: &newest,
            moves_unit_pins: options.writes_unit_locks,
        },
    )
}

/// Returns what the project has been using.
fn known_versions(lock: &Lock, options: &LockOptions) -> Result<Versions> {
    let mut known = resolve::versions_of(lock.packages().map(|pin| &pin.id));
    if let Some(existing) = &options.pin_from {
        let in_use = resolve::versions_of(existing.packages()?);
        ensure!(
            !in_use.is_empty()
                || !existing.modules()?.is_empty()
                || existing.opened()?.pins.tools().next().is_some(),
            problem!("the target of --pin-from contains no providers")
                .hint("name the mirror or the image that the runners use today")
        );
        known.extend(in_use);
    }
    Ok(known)
}

/// A short name stands for one address under each engine, of which one in use is enough.
fn require_upgrades_in_use(needs: &[Need], known: &Versions, options: &LockOptions) -> Result<()> {
    let is_in_use = |address: &Address| {
        known.contains_key(address) || needs.iter().any(|need| need.requirement.address == *address)
    };
    let upgrades = &options.upgrade_providers;
    for address in upgrades {
        if !upgrades.iter().any(|other| other.name == address.name && is_in_use(other)) {
            return Err(problem!("--upgrade-provider names {address}, which nothing here uses")
                .hint("`tfbake scan` lists the providers")
                .into());
        }
    }
    Ok(())
}
