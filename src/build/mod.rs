//! The main job, from top to bottom.

mod base;
mod base_tools;
pub mod check;
pub mod choose;
mod job;
mod layer_pins;
mod module_files;
mod modules;
mod next_lock;
mod obtain;
mod packages;
mod plan;
mod release;
mod reuse;
mod sink;

use anyhow::Result;

pub use self::next_lock::NextLock;
pub use self::obtain::{PackageFinder, PackageRequest};
use self::plan::Plan;
pub use self::release::Release;
use self::release::{AssembledRelease, Published};
use crate::artifact::{ArtifactList, ArtifactPin};
pub use crate::image::BaseName;
use crate::lock::{LockDiff, LockFile, LockMode, LockedBase, MergeRules, locked};
use crate::mirror::Mirror;
pub use crate::project::LockOptions;
use crate::project::{
    MirrorSettings, Project, Services, pinning, require_resolved, scan_for_units,
};
use crate::provider::{PackageId, Pin};
use crate::support::parallel;
use crate::support::progress::Progress;

/// The goal of a run is a mirror alone, or an image too.
pub enum Goal<'a> {
    Mirror,
    Image(&'a Release),
}

impl Goal<'_> {
    fn has_mirror(&self) -> bool {
        match self {
            Self::Mirror => true,
            Self::Image(release) => release.has_mirror,
        }
    }
}

/// The outcome is what a run that succeeded has done.
pub struct BuildOutcome {
    pub pins: ArtifactList<Pin>,
    pub has_mirror: bool,
    /// Those whose layers were taken as the registry has them.
    pub reused: Vec<PackageId>,
    /// `None` where the lock's file is as it was.
    pub changes: Option<LockDiff>,
    pub moves: Vec<String>,
    pub base: Option<LockedBase>,
    pub published: Option<Published>,
}

pub fn run(
    project: &Project,
    lock_options: &LockOptions,
    goal: &Goal,
    services: &Services,
) -> Result<BuildOutcome> {
    // The repository and its lock, to requirements. Other runs wait from here on.
    let lock_file = open_lock(project, lock_options, &services.progress)?;
    if lock_file.stored.is_none() && lock_options.lock_mode == LockMode::Locked {
        return Err(locked::no_lock().into());
    }
    let previous = lock_file.stored.clone().unwrap_or_default();
    let mut pinning = pinning::for_run(project, &previous, lock_options, services)?;
    if let Goal::Image(release) = goal
        && !release.has_mirror
    {
        pinning.stores.push(release.earlier.clone());
    }
    let scan = scan_for_units(project, pinning, services)?;
    require_resolved(&project.scope, &scan.units, &services.progress)?;
    let mut mirror =
        if goal.has_mirror() { Some(open_mirror(&project.mirror, services)?) } else { None };

    // Requirements to a selection; meanwhile the base and the tags are looked up.
    let plan = Plan::new(project, lock_options, goal, &scan, &previous, mirror.as_ref(), services)?;

    // Each package on its own: fetch, verify, cache, stage for the mirror, make its layer, upload.
    let staged = packages::stage_all(&plan, mirror.as_ref())?;

    let lock = plan.finished_lock(&staged)?;

    // The image, and its check. Nothing that a user sees has changed yet.
    let image = plan.release.as_ref().map(|release| release.assemble(&staged)).transpose()?;
    match &image {
        Some(image) => image.check(project, &scan, services)?,
        None => check::warn_of_gaps(project, &lock, &scan, services)?,
    }

    // All has passed: the mirror with its indexes, the CLI config and the lock, as one change.
    // Meanwhile the registry gets the image's last blobs.
    let commit = || {
        let changes = plan.commit(&lock, &staged.packages, mirror.as_mut(), lock_file)?;
        anyhow::Ok((changes, plan.report(&scan, &staged.packages, mirror.as_ref())?))
    };
    let upload = || image.as_ref().map(AssembledRelease::upload).transpose();
    let (committed, uploaded) = parallel::join(commit, upload);
    let (changes, moves) = committed?;
    uploaded?;

    // The proof, the archive, and last the tags.
    let finish =
        |image: AssembledRelease| image.finish(&scan.units, &plan.next.selection, services);
    let published = image.map(finish).transpose()?;
    let mut pins = ArtifactList::default();
    pins.packages.extend(staged.packages.into_iter().map(|obtained| obtained.pin));
    for pin in plan.next.used_modules.iter() {
        pins.add(ArtifactPin::Module(pin.clone()), |pin| pin);
    }
    let base = plan.release.map_or(plan.base, |release| release.base);
    Ok(BuildOutcome {
        pins,
        has_mirror: mirror.is_some(),
        reused: staged.reused,
        changes,
        moves,
        base,
        published,
    })
}

fn open_lock(project: &Project, options: &LockOptions, progress: &Progress) -> Result<LockFile> {
    let rules = MergeRules {
        base: project.runner.bases.of_project.as_ref().and_then(BaseName::reference),
        upgrades_base: options.upgrade_base,
        upgrades: &|id| options.upgrades_artifact(id),
    };
    LockFile::open(&project.lock_path, options.lock_mode, &rules, progress)
}

fn open_mirror(settings: &MirrorSettings, services: &Services) -> Result<Mirror> {
    Mirror::open(&settings.path, settings.layout, Some(services.cache.clone()), &services.progress)
}
