//! One unit lock file, from the versions that were chosen for its units.

use std::collections::BTreeSet;

use anyhow::Result;

use super::sharing::UnitLockPlace;
use crate::fetch::provider::signature;
use crate::provider::unit_lock::{Locked, UnitLock};
use crate::provider::{Address, Engine, Hash, Layout, Package};
use crate::resolve::{Choice, Need, Wording, blame};
use crate::scan::Unit;
use crate::support::error::{Problem, problem};
use crate::support::files;
use crate::support::phrase::listing;

pub struct Draft<'a> {
    pub place: &'a UnitLockPlace,
    /// These are the providers whose entries no unit needs any more.
    pub dropped: Vec<Address>,
    engine: Engine,
    lock: UnitLock,
    /// It tells whether it adds a provider or moves a version, and not only adds hashes.
    changes_pins: bool,
}

impl<'a> Draft<'a> {
    /// `units` and `choices` are the file's, for all sites and engines. `declared` are the providers
    /// under `[[provider]]`.
    pub fn of(
        place: &'a UnitLockPlace,
        units: &[&Unit],
        choices: &[&Choice],
        packages: &[Package],
        declared: &BTreeSet<&Address>,
    ) -> Result<Self> {
        let mut lock = units[0].lock.as_ref().map(|lock| lock.pins.clone()).unwrap_or_default();
        let mut changes_pins = false;
        let mut seen = BTreeSet::new();
        for Choice { need, version, .. } in choices {
            let address = &need.requirement.address;
            let mut locked = Locked {
                version: version.clone(),
                constraints: need.requirement.constraint.clone(),
                hashes: Vec::new(),
            };
            let is_repeated = !seen.insert(address);
            match lock.0.remove(address) {
                Some(earlier) if earlier.version == *version => {
                    locked.hashes = earlier.hashes;
                    if is_repeated {
                        locked.constraints.and(&earlier.constraints);
                    }
                }
                Some(earlier) if is_repeated => {
                    let first = earlier.version;
                    let problem = problem!(
                        "one lock file cannot pin both {first} and {version}, which its sites need"
                    )
                    .hint("let the sites agree on a version, or keep no lock file for this unit");
                    return Err(blame(problem, &address.to_string(), &[*need]).into());
                }
                _ => changes_pins = true,
            }
            add_hashes(&mut locked, *need, packages)?;
            lock.0.insert(address.clone(), locked);
        }

        let mut dropped: Vec<Address> = lock.0.keys().cloned().collect();
        dropped.retain(|address| {
            place.unseen.is_empty() && units.iter().all(|unit| can_drop(unit, address, declared))
        });
        lock.0.retain(|address, _| !dropped.contains(address));
        Ok(Self { place, dropped, engine: units[0].engine, lock, changes_pins })
    }

    /// Returns the refusal to change pins on which units outside the run depend.
    pub fn harm_to_unseen_units(&self) -> Option<Problem> {
        let UnitLockPlace { name, unseen, .. } = self.place;
        let problem = problem!(
            "{name} is also the lock file of {}, which this run does not cover, so it was not \
             changed",
            listing(unseen)
        );
        let hint =
            "run `tfbake lock-units` on all of them together, or replace the links with copies";
        (self.changes_pins && !unseen.is_empty()).then(|| problem.hint(hint))
    }

    /// Tells whether the file changed. One that differs only in its comments or its line ends is
    /// left as it is.
    pub fn write(&self) -> Result<bool> {
        let text = self.lock.render(self.engine);
        if let Ok(old) = files::read_text(&self.place.path)
            && let Ok(old) = UnitLock::parse(&old)
            && old.refusal.is_none()
            && old.pins.render(self.engine) == text
        {
            return Ok(false);
        }
        files::write(&self.place.path, text.as_bytes())
    }
}

/// Tells whether the unit does without this entry of its lock file, as far as is known.
fn can_drop(unit: &Unit, address: &Address, declared: &BTreeSet<&Address>) -> bool {
    // Only a read-only init minds the entry. Any other drops it by itself, once the state allows.
    let is_readonly = unit.readonly_lock.is_some();
    let may_be_in_state = unit.has_backend && (!is_readonly || declared.contains(address));
    let is_for_other_engine = !is_readonly
        && address.host == unit.engine.other().default_host()
        && unit.needs(&address.on_host(unit.engine.default_host()));
    unit.spare_lock_entries().contains(&address) && !may_be_in_state && !is_for_other_engine
}

fn add_hashes(locked: &mut Locked, need: Need, packages: &[Package]) -> Result<()> {
    let address = &need.requirement.address;
    let mut own: Vec<&Package> = packages.iter().collect();
    own.retain(|package| {
        package.id().address == *address && package.id().version == locked.version
    });

    // One package that the old hashes know vouches for its siblings, as in `providers lock`.
    let is_known = |package: &&Package| {
        package.hashes().satisfy(&locked.hashes, Layout::Packed)
            || locked.hashes.iter().any(|hash| package.hashes().includes(hash))
    };
    if !own.iter().any(is_known)
        && let Some(first) = own.first()
        && let Some(mismatch) =
            need.hash_mismatch(first.hashes(), &first.id().platform, Layout::Packed)
    {
        let problem = mismatch.problem(need, Wording::ThisUnit);
        return Err(blame(problem, &format!("{address} {}", locked.version), &[need]).into());
    }
    for package in own {
        for layout in [Layout::Packed, Layout::Unpacked] {
            locked.hashes.push(Hash::H1(package.hashes().h1_in(layout)));
        }
        if let Some(evidence) = &package.evidence {
            let listed = signature::checksums(&evidence.checksums);
            locked.hashes.extend(listed.into_iter().map(|(zh, _)| Hash::Zh(zh)));
        }
    }
    Ok(())
}
