//! Writes every unit's `.terraform.lock.hcl` in one pass, with each package hashed once.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::obtain::{Demand, PackageFinder};
use super::{Actions, Project, Services, choose};
use crate::error::{self, problem};
use crate::phrase::listing;
use crate::provider::unit_lock::{self, Locked, UnitLock};
use crate::provider::{Constraint, Engine, Hash, Layout, Package, PackageId};
use crate::resolve::{Choice, Keep, blame};
use crate::source::signature;
use crate::{files, lock, parallel};

/// This is one unit's lock file, and whether the run changed it.
#[derive(Serialize)]
pub struct WrittenLock {
    pub file: String,
    pub changed: bool,
}

pub fn run(project: &Project, services: &Services) -> Result<Vec<WrittenLock>> {
    let units = project.scan_for_units(services)?.units;
    project.require_resolved(&units, &services.progress)?;
    let lock = lock::read(&project.lock_path)?.unwrap_or_default();
    let sources = project.sources(services);
    let mut selection =
        choose::versions(&units, &lock, None, &sources, &Actions::default(), Keep::Everything)?;
    let without_folder = selection
        .choices
        .extract_if(.., |choice| !choice.need.unit.is_real)
        .map(|choice| choice.need.unit)
        .filter(|unit| unit.folder.is_absolute());
    let without_folder: std::collections::BTreeSet<&String> =
        without_folder.map(|unit| &unit.path).collect();
    if !without_folder.is_empty() {
        services.progress.warn(&format!(
            "no lock file is written for {}: a stack generates it, or it is only a parent",
            listing(without_folder)
        ));
    }

    let mut ids = selection.packages(&project.platforms);
    ids.retain(|id| !selection.users(id).is_empty());
    let finder =
        PackageFinder { lock: &lock, mirror: None, cache: &services.cache, sources: &sources };
    let obtain = |id: &PackageId| {
        let users = selection.users(id);
        let obtained = finder.obtain(Demand {
            id,
            users: &users,
            needs_zip: false,
            policy: project.policy(),
            on_zip_verified: None,
        });
        obtained
            .map(|found| found.package)
            .map_err(|error| blame(error, &id.to_string(), &users).into())
    };
    let packages = error::all(parallel::map(&ids, obtain))?;

    // Every file is worked out before the first is written.
    let mut locks = BTreeMap::<&Path, (Engine, UnitLock, Vec<&Choice>)>::new();
    for choice in &selection.choices {
        let unit = choice.need.unit;
        let existing = || unit.lock.as_ref().map(|lock| lock.pins.clone()).unwrap_or_default();
        locks
            .entry(&unit.folder)
            .or_insert_with(|| (unit.engine, existing(), Vec::new()))
            .2
            .push(choice);
    }
    error::all(locks.values_mut().map(|(_, lock, choices)| fill(lock, choices, &packages)))?;
    for moved in selection.moves() {
        services.progress.note(&moved);
    }
    let locks: Vec<_> = locks.into_iter().collect();
    error::all(parallel::map(&locks, |(folder, (engine, lock, _))| {
        let path = folder.join(unit_lock::FILE_NAME);
        let is_current = files::read_text(&path).is_ok_and(|old| {
            UnitLock::parse(&old).is_ok_and(|old| {
                old.refusal.is_none() && old.pins.render(*engine) == lock.render(*engine)
            })
        });
        Ok(WrittenLock {
            changed: !is_current && files::write(&path, lock.render(*engine).as_bytes())?,
            file: files::relative(&path, &project.working_folder),
        })
    }))
}

fn fill(lock: &mut UnitLock, choices: &[&Choice], packages: &[Package]) -> Result<()> {
    let mut joined = BTreeMap::new();
    for Choice { need, version, .. } in choices {
        let address = &need.requirement.address;
        let (first_version, constraint): &mut (_, Constraint) =
            joined.entry(address).or_insert((version, Constraint::default()));
        if *first_version != version {
            let problem = problem!(
                "one lock file cannot pin both {first_version} and {version}, which its sites need"
            );
            return Err(blame(
                problem
                    .hint("let the sites agree on a version, or keep no lock file for this unit"),
                &address.to_string(),
                &[*need],
            )
            .into());
        }
        constraint.and(&need.requirement.constraint);

        let builds: Vec<&Package> = packages
            .iter()
            .filter(|package| package.id().address == *address && package.id().version == *version)
            .collect();
        let mut hashes = lock
            .0
            .get(address)
            .filter(|locked| locked.version == *version)
            .map(|locked| locked.hashes.clone())
            .unwrap_or_default();
        // One package that the old hashes know vouches for its siblings, as in `providers lock`.
        let is_known = |package: &&Package| {
            package.hashes().satisfy(&hashes, Layout::Packed)
                || hashes.iter().any(|hash| package.hashes().includes(hash))
        };
        if !builds.iter().any(is_known)
            && let Some(first) = builds.first()
            && let Some(refusal) =
                need.refusal_of(first.hashes(), &first.id().platform, Layout::Packed)
        {
            return Err(blame(refusal, &format!("{address} {version}"), &[*need]).into());
        }
        for package in builds {
            hashes.extend(
                [Layout::Packed, Layout::Unpacked]
                    .map(|layout| Hash::H1(package.hashes().h1_in(layout))),
            );
            if let Some(evidence) = &package.evidence {
                let listed = signature::checksums(&evidence.checksums);
                hashes.extend(listed.into_iter().map(|(zh, _)| Hash::Zh(zh)));
            }
        }
        lock.0.insert(
            address.clone(),
            Locked { version: version.clone(), constraints: constraint.clone(), hashes },
        );
    }
    Ok(())
}
