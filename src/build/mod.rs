//! `lock`, `mirror` and `build`, stage by stage: plan, fetch, assemble, check, commit and publish.

mod assemble;
mod check;
mod commit;
mod fetch;
mod goal;
mod head_start;
mod plan;
mod publish;
mod report;

use anyhow::{Result, ensure};

pub use self::check::CheckFailed;
pub use self::fetch::{PackageFinder, PackageRequest, Wanted};
pub use self::goal::{Goal, Release};
pub use self::plan::{NextLock, ToolPlan, choose_versions};
use self::publish::Published;
use crate::artifact::ArtifactList;
use crate::check::warn_of_cache_server;
use crate::image::BaseName;
use crate::lock::{Lock, LockDiff, LockFile, LockMode, LockedBase, MergeRules, locked};
use crate::mirror::Mirror;
use crate::project::{
    LockOptions, MirrorSettings, Project, Services, pinning, require_resolved, scan_for_units,
};
use crate::provider::{PackageId, Pin};
use crate::scan::Scan;
use crate::support::parallel;
use crate::support::progress::Progress;

pub struct BuildOutcome {
    pub pins: ArtifactList<Pin>,
    pub has_mirror: bool,
    /// The layers of these packages were taken as the registry has them.
    pub reused: Vec<PackageId>,
    /// It is `None` where the lock's file is as it was.
    pub changes: Option<LockDiff>,
    pub moves: Vec<String>,
    pub base: Option<LockedBase>,
    pub published: Option<Published>,
}

pub fn run(
    project: &Project,
    options: &LockOptions,
    goal: &Goal,
    services: &Services,
) -> Result<BuildOutcome> {
    let progress = &services.progress;
    // Other runs on this project wait from here until the commit.
    let lock_file = open_lock(project, options, progress)?;
    let previous = lock_file.stored.clone().unwrap_or_default();
    let (scan, ()) = parallel::join(
        || scan(project, options, goal, &previous, services),
        || head_start::take(project, goal, &previous, services),
    );
    let scan = scan?;
    let mut mirror =
        goal.has_mirror().then(|| open_mirror(&project.mirror, services)).transpose()?;

    let plan = plan::plan(project, options, goal, &scan, &previous, mirror.as_ref(), services)?;

    let fetched = fetch::fetch(&plan, project, options, mirror.as_ref(), services)?;
    let is_trial = project.runner.bases.is_trial();
    let lock = commit::finished_lock(&plan, &fetched, options.lock_mode, is_trial)?;

    let image = plan.image.as_ref().map(|image| assemble::assemble(image, &fetched)).transpose()?;

    let settings = project.check_settings(&scan);
    match &image {
        Some(image) if !image.plan.release.is_checked => {}
        Some(image) => check::require_sound_image(image, &settings, &scan, services)?,
        None => check::warn_of_gaps(&lock, &project.platforms, &settings, &scan, services)?,
    }

    // Nothing that a user sees has changed so far. The image's last blobs go up during the commit.
    let commit = || {
        let (artifacts, modules) = (&fetched.artifacts, &project.modules);
        let changes = commit::commit(
            &plan.next,
            &lock,
            lock_file,
            artifacts,
            mirror.as_mut(),
            modules,
            progress,
        )?;
        let moves = report::moves(&plan.next, &lock, progress);
        report::note_whole_repositories(&scan.units, progress);
        report::warn_of_risks(&plan, options, &scan.standby, mirror.as_ref(), progress)?;
        warn_of_cache_server(&settings, &services.environment, progress);
        anyhow::Ok((changes, moves))
    };
    let upload = || image.iter().try_for_each(|image| image.plan.push_early(&image.bundle.blobs));
    let (committed, uploaded) = parallel::join(commit, upload);
    let (changes, moves) = committed?;
    uploaded?;

    let published =
        image.map(|image| publish::publish(&image, &scan, &fetched.pins, progress)).transpose()?;

    let mut pins = ArtifactList::default();
    for pin in fetched.pins.iter() {
        pins.add(pin.clone(), |package| package);
    }
    Ok(BuildOutcome {
        pins,
        has_mirror: mirror.is_some(),
        reused: fetched.reused.into_iter().collect(),
        changes,
        moves,
        base: plan.image.map_or(plan.base, |image| image.base),
        published,
    })
}

fn open_lock(project: &Project, options: &LockOptions, progress: &Progress) -> Result<LockFile> {
    let rules = MergeRules {
        base: project.runner.bases.of_project.as_ref().and_then(BaseName::reference),
        upgrades_base: options.upgrade_base,
        upgrades: &|id| options.upgrades_artifact(id),
    };
    let file = LockFile::open(&project.lock_path, options.lock_mode, &rules, progress)?;
    ensure!(file.stored.is_some() || options.lock_mode == LockMode::Update, locked::no_lock());
    Ok(file)
}

fn open_mirror(settings: &MirrorSettings, services: &Services) -> Result<Mirror> {
    Mirror::open(&settings.path, settings.layout, Some(services.cache.clone()), &services.progress)
}

/// Modules are fetched during the scan, as they decide which providers are needed.
fn scan(
    project: &Project,
    options: &LockOptions,
    goal: &Goal,
    lock: &Lock,
    services: &Services,
) -> Result<Scan> {
    let mut pinning = pinning::for_run(project, lock, options, services)?;
    match goal {
        // A bot's pull request is to change only what the bot has changed.
        Goal::Lock => pinning.followed.clear(),
        Goal::Image(release) if !release.has_mirror => pinning.stores.push(release.earlier.clone()),
        Goal::Mirror | Goal::Image(_) => {}
    }
    let scan = scan_for_units(project, pinning, services)?;
    require_resolved(&project.scope, &scan.units, &services.progress)?;
    Ok(scan)
}
