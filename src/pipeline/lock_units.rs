//! Writes every unit's `.terraform.lock.hcl` in one pass, with each package hashed once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::obtain::{Demand, PackageFinder};
use super::{Actions, Project, Services, choose};
use crate::baked::ModulePins;
use crate::error::{self, Problem, problem};
use crate::mirror::Mirror;
use crate::phrase::listing;
use crate::progress::Progress;
use crate::provider::unit_lock::{self, Locked, UnitLock};
use crate::provider::{Engine, Hash, Layout, Package};
use crate::resolve::{self, Choice, Keep, Need, Selection, blame};
use crate::source::signature;
use crate::{files, lock, parallel};

/// This is one unit's lock file, and whether the run changed it.
#[derive(Serialize)]
pub struct WrittenLock {
    pub file: String,
    pub changed: bool,
}

/// The lock file of one folder, before it is written.
struct Draft<'a> {
    folder: &'a Path,
    engine: Engine,
    lock: UnitLock,
}

/// The outcome is the files that could be worked out, and why there are none for the other units.
pub struct Outcome {
    pub files: Vec<WrittenLock>,
    pub failures: Vec<Problem>,
}

pub fn run(project: &Project, actions: Actions, services: &Services) -> Result<Outcome> {
    let progress = &services.progress;
    let actions = Actions { writes_unit_locks: true, ..actions };
    let lock = project.read_lock()?;
    let pinned = lock.clone().unwrap_or_default();
    let mut pinning = project.pinning_as_locked(&pinned, services);
    if actions.upgrade {
        // As under `init -upgrade`. A newer module may need a provider that the pinned one rules out.
        pinning.pins = ModulePins::default();
    }
    let units = project.scan_for_units(pinning, services)?.units;
    project.require_resolved(&units, progress)?;
    let mirror = Mirror::open_existing(&project.mirror_path, services.cache.clone(), progress)?;
    let sources = project.sources(&units, services);
    let needs: Vec<Need> = resolve::needs(&units).collect();
    let mut selection =
        choose::versions(&needs, &pinned, mirror.as_ref(), &sources, &actions, Keep::Everything)?;
    leave_out_units_without_a_folder(&mut selection, progress);

    let finder = PackageFinder {
        lock: &pinned,
        mirror: mirror.as_ref(),
        cache: &services.cache,
        sources: &sources,
    };
    let (packages, failures) = obtain_packages(project, &mut selection, &finder)?;

    // Every file is worked out before the first is written.
    let mut by_folder = BTreeMap::<&Path, Vec<&Choice>>::new();
    for choice in &selection.choices {
        by_folder.entry(&choice.need.unit.folder).or_default().push(choice);
    }
    let drafts = error::all(by_folder.values().map(|choices| Draft::of(choices, &packages)))?;
    let moves = selection.moves();
    for moved in &moves {
        progress.note(moved);
    }
    let files = error::all(parallel::map(&drafts, |draft| draft.write(project)))?;
    if lock.is_some() && !moves.is_empty() {
        let flag = if actions.upgrade { " --upgrade" } else { "" };
        progress.note(&format!("`tfbake mirror{flag}` brings {} into line.", lock::FILE_NAME));
    }
    Ok(Outcome { files, failures })
}

fn leave_out_units_without_a_folder(selection: &mut Selection, progress: &Progress) {
    let mut paths = BTreeSet::new();
    for choice in selection.choices.extract_if(.., |choice| !choice.need.unit.is_real) {
        // A `[[provider]]` entry has no folder at all, which is no news.
        if choice.need.unit.folder.is_absolute() {
            paths.insert(&choice.need.unit.path);
        }
    }
    if !paths.is_empty() {
        progress.warn(&format!(
            "no lock file is written for {}: a stack generates it, or it is only a parent",
            listing(paths)
        ));
    }
}

/// A package that cannot be had takes its units out of the selection. One that is wrong stops all.
fn obtain_packages(
    project: &Project,
    selection: &mut Selection,
    finder: &PackageFinder,
) -> Result<(Vec<Package>, Vec<Problem>)> {
    let mut ids = selection.packages(&project.platforms);
    ids.retain(|id| !selection.users(id).is_empty());
    let outcomes = parallel::map(&ids, |id| {
        let users = selection.users(id);
        let demand = Demand {
            id,
            users: &users,
            needs_zip: false,
            policy: project.policy(),
            intake: None,
            known: None,
        };
        finder.obtain(demand)
    });
    let mut packages = Vec::new();
    let mut failures = Vec::new();
    let mut is_wrong = false;
    let mut left_out = BTreeSet::new();
    for (id, outcome) in ids.iter().zip(outcomes) {
        match outcome {
            Ok(obtained) => packages.push(obtained.package),
            Err(error) => {
                let users = selection.users(id);
                is_wrong |= error::is_verdict(&error);
                left_out.extend(users.iter().map(|need| &need.unit.path));
                failures.push(blame(error, &id.to_string(), &users));
            }
        }
    }
    if is_wrong {
        error::none(failures.clone())?;
    }
    if !left_out.is_empty() {
        let hint =
            "where a provider lacks a platform, run lock-units on its units without that one";
        failures.push(problem!("no lock file was written for {}", listing(&left_out)).hint(hint));
    }
    selection.choices.retain(|choice| !left_out.contains(&choice.need.unit.path));
    Ok((packages, failures))
}

impl<'a> Draft<'a> {
    /// `choices` are those of one folder, for all of its sites and engines.
    fn of(choices: &[&Choice<'a>], packages: &[Package]) -> Result<Self> {
        let unit = choices[0].need.unit;
        let mut lock = unit.lock.as_ref().map(|lock| lock.pins.clone()).unwrap_or_default();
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
                _ => {}
            }
            add_hashes(&mut locked, *need, packages)?;
            lock.0.insert(address.clone(), locked);
        }
        Ok(Self { folder: &unit.folder, engine: unit.engine, lock })
    }

    /// A file that differs only in its comments or its line ends is left as it is.
    fn write(&self, project: &Project) -> Result<WrittenLock> {
        let path = self.folder.join(unit_lock::FILE_NAME);
        let file = files::relative(&path, &project.working_folder);
        let text = self.lock.render(self.engine);
        if let Ok(old) = files::read_text(&path)
            && let Ok(old) = UnitLock::parse(&old)
            && old.refusal.is_none()
            && old.pins.render(self.engine) == text
        {
            return Ok(WrittenLock { file, changed: false });
        }
        Ok(WrittenLock { file, changed: files::write(&path, text.as_bytes())? })
    }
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
        && let Some(refusal) = need.refusal_of(first.hashes(), &first.id().platform, Layout::Packed)
    {
        return Err(blame(refusal, &format!("{address} {}", locked.version), &[need]).into());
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
