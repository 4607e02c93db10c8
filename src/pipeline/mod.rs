//! The main job, from top to bottom.

mod base;
mod choose;
mod left_out;
pub mod lock_units;
mod obtain;
mod packages;
mod project;
mod release;

use anyhow::Result;

pub use self::base::BaseName;
pub use self::choose::Actions;
pub use self::left_out::warn_of_standby;
use self::obtain::PackageFinder;
use self::packages::Stage;
pub use self::project::{Folders, Project, Services, SourceKind, SourceSetting};
pub use self::release::{Published, Release};
use crate::lock::{BasePin, LockFile};
use crate::mirror::{Mirror, cli_config};
use crate::policy::locked::{self, LockChange};
use crate::provider::{Package, Pin};
use crate::resolve::{Keep, Selection};
use crate::scan::Scan;
use crate::transaction::Transaction;
use crate::{error, parallel};

pub enum Goal<'a> {
    /// `base` is what `--upgrade-base` pins.
    Mirror {
        base: Option<BaseName>,
    },
    Image(&'a Release),
}

pub struct Outcome {
    pub packages: Vec<Pin>,
    pub lock_changed: bool,
    pub moves: Vec<String>,
    pub base: Option<BasePin>,
    pub published: Option<Published>,
}

pub fn run(
    project: &Project,
    actions: &Actions,
    goal: &Goal,
    services: &Services,
) -> Result<Outcome> {
    let progress = &services.progress;

    let mode = actions.lock_mode;
    let lock_file = LockFile::open(&project.lock_path, mode, progress)?;

    // Repository to requirements.
    let Scan { units, standby, .. } = project.scan_for_units(services)?;
    project.require_resolved(&units, progress)?;
    project.warn_of_remote_modules(&units, progress);
    project.warn_of_refused_locks(&units, progress);

    let mut mirror =
        Mirror::open(&project.mirror_path, project.layout, Some(services.cache.clone()), progress)?;
    let stored_lock = &lock_file.stored;
    if stored_lock.is_none() {
        locked::allow(mode, LockChange::Create)?;
    }
    let previous = stored_lock.clone().unwrap_or_default();

    // Requirements to a selection; meanwhile the base and the tags are looked up.
    let mut sources = project.sources(services);
    sources.last_resort = actions.pin_from.clone().map(|existing| existing as _);
    let keep = actions.keep(project, &units);
    let (selection, started) = parallel::join(
        || choose::versions(&units, &previous, Some(&mirror), &sources, actions, keep),
        || match goal {
            Goal::Image(release) => release
                .start(project, &previous, mode, services)
                .map(|started| (started.base.clone(), Some(started))),
            Goal::Mirror { base } if actions.upgrade_base => {
                Ok((base::renew_pin(base.as_ref(), &previous, services)?, None))
            }
            Goal::Mirror { .. } => Ok((previous.base.clone(), None)),
        },
    );
    let (selection, (base, started)) = error::both(selection, started)?;
    let ids = selection.packages(&project.platforms);
    let foreseen = choose::next_lock(
        &previous,
        &selection,
        keep,
        base.clone(),
        ids.iter().filter_map(|id| previous.get(id)),
    );
    locked::allow_next(mode, &previous, &foreseen, &ids)?;

    // Each package on its own: fetch, verify, cache, stage for the mirror, make its layer, upload.
    let finder = PackageFinder {
        lock: &previous,
        mirror: Some(&mirror),
        cache: &services.cache,
        sources: &sources,
    };
    let stage = Stage {
        project,
        actions,
        selection: &selection,
        finder: &finder,
        mirror: &mirror,
        started: started.as_ref(),
        progress,
    };
    let (obtained, layers) = stage.run(ids.clone())?;

    // All have passed: the mirror, its indexes, the CLI config and the lock.
    let lock = choose::next_lock(
        &previous,
        &selection,
        keep,
        base.clone(),
        obtained.iter().map(|found| &found.pin),
    );
    locked::allow_next(mode, &previous, &lock, &ids)?;
    let mut inventory = mirror.inventory.clone();
    for found in &obtained {
        inventory.add(found.package.clone());
    }
    if keep == Keep::Nothing {
        inventory.packages.retain(|id, _| lock.get(id).is_some());
    }
    let mut beside = Transaction::default();
    cli_config::write_beside(&project.mirror_path, &mut beside, progress)?;
    let lock_changed = lock_file.write(&lock, &mut beside)?;
    mirror.commit(inventory, beside)?;
    drop(lock_file);
    let moves = selection.moves();
    moves.iter().for_each(|moved| progress.note(moved));
    warn_of_leftovers(&mirror, &selection, actions, keep, services)?;
    warn_of_standby(&standby, obtained.iter().map(|found| &found.pin.id), progress);

    // Config and manifest, the proof, the archive, and last the tags.
    let packages: Vec<&Package> = obtained.iter().map(|found| &found.package).collect();
    let published = started
        .map(|started| started.finish(&layers, &packages, &units, &selection, services))
        .transpose()?;
    Ok(Outcome {
        packages: obtained.into_iter().map(|found| found.pin).collect(),
        lock_changed,
        moves,
        base,
        published,
    })
}

/// The directory may hold more than the selection, and `init` takes the highest match that it finds.
fn warn_of_leftovers(
    mirror: &Mirror,
    selection: &Selection,
    actions: &Actions,
    keep: Keep,
    services: &Services,
) -> Result<()> {
    if actions.prune && keep == Keep::Everything {
        services.progress.warn("nothing was pruned: this run has not seen all that tfbake.toml names, or a unit is unresolved");
    }
    for id in mirror.present()?.into_keys().filter(|id| !selection.has(id)) {
        let is_shadowed = |choice: &&crate::resolve::Choice| {
            let requirement = choice.need.requirement;
            requirement.address == id.address
                && id.version > choice.version
                && requirement.constraint.allows(&id.version)
                && choice.need.unit.pin(&id.address).is_none()
        };
        if let Some(choice) = selection.choices.iter().find(is_shadowed) {
            let cure = if mirror.inventory.packages.contains_key(&id) {
                "--prune removes it"
            } else {
                "tfbake did not put it there"
            };
            services.progress.warn(&format!("the mirror directory also has {id}, which init will take for {} in place of {}; {cure}", choice.need.unit.path, choice.version));
        }
    }
    Ok(())
}
