//! Writes every unit's `.terraform.lock.hcl` in one pass, with each package hashed once.

mod draft;
mod sharing;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use self::draft::Draft;
use self::sharing::UnitLockPlace;
use crate::build::{PackageFinder, PackageRequest, Wanted, choose_versions};
use crate::lock;
use crate::mirror::Mirror;
use crate::module::ModulePins;
use crate::project::{
    LockOptions, Project, Services, conflicts, open_sources, pinning, require_resolved,
    scan_for_units,
};
use crate::provider::{Address, Package, unit_lock};
use crate::resolve::{self, Choice, Keep, Need, Selection, blame};
use crate::scan::Scan;
use crate::support::error::{self, Problem, problem};
use crate::support::phrase::listing;
use crate::support::progress::Progress;
use crate::support::{files, parallel};

#[derive(Serialize)]
pub struct WrittenLock {
    pub file: String,
    pub changed: bool,
}

/// The outcome is the files that could be worked out, and why there are none for the other units.
pub struct WrittenLocks {
    pub files: Vec<WrittenLock>,
    pub failures: Vec<Problem>,
}

pub fn lock_units(
    project: &Project,
    lock_options: LockOptions,
    services: &Services,
) -> Result<WrittenLocks> {
    let progress = &services.progress;
    let lock_options = LockOptions { writes_unit_locks: true, ..lock_options };
    let lock = project.read_lock()?;
    let pinned = lock.clone().unwrap_or_default();
    let mut pinning = pinning::as_locked(project, &pinned, services);
    if lock_options.upgrade {
        // As under `init -upgrade`. A newer module may need a provider that the pinned one rules out.
        pinning.pins = ModulePins::default();
    }
    let mut scan = scan_for_units(project, pinning, services)?;
    require_resolved(&project.scope, &scan.units, progress)?;
    let mirror = Mirror::open_existing(&project.mirror.path, services.cache.clone(), progress)?;
    let sources = open_sources(project, &scan, services);
    let mut places = UnitLockPlace::all(project, &scan.units);
    let mut failures = Vec::new();
    let mut refused = BTreeSet::new();
    places.retain(|place| {
        let joined = place.join_constraints(&mut scan.units, progress);
        let Err(refusal) = joined else { return true };
        failures.push(refusal);
        refused.extend(place.folders.iter().cloned());
        false
    });

    let needs: Vec<Need> = resolve::needs(&scan)
        .filter(|need| need.folder().is_none_or(|it| !refused.contains(it)))
        .collect();
    let mut selection = choose_versions(
        &needs,
        &pinned,
        mirror.as_ref(),
        &sources,
        &lock_options,
        Keep::Everything,
    )
    .map_err(|error| conflicts::with_exclusion(error, &project.scope, &scan.units))?;
    leave_out_units_without_a_folder(&mut selection, progress);

    let finder = PackageFinder {
        lock: &pinned,
        mirror: mirror.as_ref(),
        cache: &services.cache,
        sources: &sources,
    };
    let (packages, unobtained) = obtain_packages(project, &mut selection, &finder)?;
    failures.extend(unobtained);

    // Every file is worked out before the first is written.
    let mut drafts = Vec::new();
    for draft in drafts_of(&places, &scan, &selection, &packages)? {
        match draft.harm_to_unseen_units() {
            Some(refusal) => failures.push(refusal),
            None => drafts.push(draft),
        }
    }
    let drafted: BTreeSet<_> = drafts.iter().flat_map(|draft| &draft.place.folders).collect();
    selection.choices.retain(|choice| choice.need.folder().is_some_and(|it| drafted.contains(it)));
    let moves = selection.moves();
    for moved in &moves {
        progress.note(moved);
    }
    let files = write_all(&drafts, project, progress)?;
    if lock.is_some() && !moves.is_empty() {
        let flag = if lock_options.upgrade { " --upgrade" } else { "" };
        progress.note(&format!("Run `tfbake mirror{flag}` to update {} too.", lock::FILE_NAME));
    }
    Ok(WrittenLocks { files, failures })
}

fn leave_out_units_without_a_folder(selection: &mut Selection, progress: &Progress) {
    let mut paths = BTreeSet::new();
    let has_no_folder = |choice: &mut Choice| choice.need.unit.is_none_or(|unit| !unit.is_real);
    for choice in selection.choices.extract_if(.., has_no_folder) {
        paths.extend(choice.need.unit.map(|unit| &unit.path));
    }
    if !paths.is_empty() {
        progress.warn(&format!(
            "no lock file is written for {}: a stack generates it, or it is only a parent or a folder of tests",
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
        let request = PackageRequest {
            id,
            users: &users,
            policy: project.policy(),
            wanted: Wanted::AnyCopy(None),
        };
        finder.obtain(request)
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
                left_out.extend(users.iter().map(|need| need.asker));
                failures.push(blame(error, &id.to_string(), &users));
            }
        }
    }
    if is_wrong {
        error::none(failures.clone())?;
    }
    if !left_out.is_empty() {
        let hint = "if a provider does not exist for a platform, run `tfbake lock-units` on its units \
             without that platform";
        failures.push(problem!("no lock file was written for {}", listing(&left_out)).hint(hint));
    }
    selection.choices.retain(|choice| !left_out.contains(choice.need.asker));
    Ok((packages, failures))
}

/// Returns a draft for each file, unless a need of one of its units has no choice.
fn drafts_of<'a>(
    places: &'a [UnitLockPlace],
    scan: &Scan,
    selection: &Selection,
    packages: &[Package],
) -> Result<Vec<Draft<'a>>> {
    let declared: BTreeSet<&Address> =
        scan.extra_providers.iter().map(|extra| &extra.requirement.address).collect();
    let mut by_folder = BTreeMap::<&Path, Vec<&Choice>>::new();
    for choice in &selection.choices {
        if let Some(folder) = choice.need.folder() {
            by_folder.entry(folder).or_default().push(choice);
        }
    }
    let mut drafts = Vec::new();
    for place in places {
        let users = place.units(&scan.units);
        let of_folders = place.folders.iter().filter_map(|folder| by_folder.get(&**folder));
        let choices: Vec<&Choice> = of_folders.flatten().copied().collect();
        let need_count: usize = users.iter().map(|unit| unit.providers.len()).sum();
        let has_read_its_file = users[0].lock.is_some() && place.path.exists();
        if choices.len() == need_count && (need_count > 0 || has_read_its_file) {
            drafts.push(Draft::of(place, &users, &choices, packages, &declared));
        }
    }
    error::all(drafts)
}

fn write_all(drafts: &[Draft], project: &Project, progress: &Progress) -> Result<Vec<WrittenLock>> {
    let changes = error::all(parallel::map(drafts, Draft::write))?;
    let mut written = Vec::new();
    for (Draft { place, dropped, .. }, changed) in drafts.iter().zip(changes) {
        if !dropped.is_empty() {
            progress.note(&format!(
                "Removed {} from {}, because no file needs it\n\
                 If the state needs it, add a [[provider]] to tfbake.toml",
                listing(dropped),
                place.name
            ));
        }
        for folder in &place.folders {
            let file =
                files::relative(&folder.join(unit_lock::FILE_NAME), &project.scope.working_folder);
            written.push(WrittenLock { file, changed });
        }
    }
    written.sort_by(|a, b| a.file.cmp(&b.file));
    Ok(written)
}
