//! `tfbake check`: finds the target, scans the repository against it, and asks the question.

use std::sync::Arc;

use anyhow::Result;

use crate::artifact::ArtifactKind;
use crate::build::{NextLock, ToolPlan};
use crate::cache::Cache;
use crate::check::{self, CheckReport, Question, RebuildHint};
use crate::fetch::module::Pinning;
use crate::inspect::{Location, ReadLevel, Target, TargetContents, TargetKind};
use crate::lock::locked::{self, Staleness};
use crate::lock::{Lock, LockMode};
use crate::module::ModulePin;
use crate::project::left_out::warn_of_standby;
use crate::project::{
    LockOptions, Project, Services, open_sources, pinning, require_resolved, scan_for_units,
};
use crate::scan::{PulledState, Scan, pins_of};
use crate::support::error::{self, Problem};
use crate::support::platform::Platform;
use crate::support::progress::WarningLog;
use crate::support::{files, scratch};
use crate::{launcher, resolve};

pub struct CheckRequest {
    pub against: Option<Location>,
    pub locked: bool,
    pub strict: bool,
    pub states: Vec<PulledState>,
    /// It tells whether `--platform` gave the project's platforms.
    pub has_named_platforms: bool,
    /// These are the PATH arguments, each after a space, for the commands that a fix names.
    pub path_arguments: String,
}

/// The outcome is the report, and the problems that kept it from being complete.
pub struct CheckOutcome {
    pub report: CheckReport,
    /// It tells whether the answer is no, whatever else is unknown.
    pub is_no: bool,
    pub failures: Vec<Problem>,
}

pub fn check(
    project: &Project,
    request: &CheckRequest,
    services: &Services,
) -> Result<CheckOutcome> {
    // The cache and the clients keep their own reporter, as their warnings are not about the job.
    let warnings = Arc::new(WarningLog::new(services.progress.clone()));
    let mut services = Services { progress: warnings.clone(), ..services.clone() };
    let progress = services.progress.clone();

    let own_lock = project.read_lock()?;
    let (location, target) = open_target(project, request, own_lock.as_ref(), &services)?;
    let contents = target.read(ReadLevel::Pullable)?;
    let lock = match &target.kind {
        TargetKind::Lock(lock) => Some(lock),
        _ => own_lock.as_ref(),
    };
    let gated_lock = request.locked.then(|| lock.ok_or_else(locked::no_lock)).transpose()?;

    // The job has only these logins, so a module that needs another must fail here too.
    let is_unlaunched = matches!(target.kind, TargetKind::Folder(_))
        && !launcher::is_in_force(&services.environment);
    if is_unlaunched {
        services.hosts = services.hosts.as_unlaunched().into();
    }
    // Inside a runner, the job's user may have no home.
    let needs_scratch =
        contents.pins.has(ArtifactKind::Module) && services.cache.staging().is_err();
    let scratch = needs_scratch.then(scratch::folder).transpose()?;
    if let Some(scratch) = &scratch {
        services.cache = Cache::new(scratch.fresh_path(), progress.clone());
    }
    let own_pins = own_lock.clone().unwrap_or_default();
    let pinning = pinning::of_target(project, &location, &target, &contents, &own_pins, &services);
    let scan = scan_for_units(project, pinning.clone(), &services)?;

    let platforms = platforms_to_check(project, request, &target, &contents);
    let question = Question {
        target: &target,
        contents: &contents,
        scan: &scan,
        states: &request.states,
        platforms: &platforms,
        base: lock.and_then(|lock| lock.base.as_ref()),
        rebuild: &rebuild(request, &target, &contents, &platforms),
        runners: &[],
    };
    let mut report = check::check(
        &project.check_settings(&scan),
        &question,
        &services.environment,
        &services.cache,
    )?;
    report.needs_exec = is_unlaunched && contents.pins.has(ArtifactKind::Module);
    if let Some(lock) = gated_lock {
        report.lock = Some(staleness(project, lock, (&pinning, &scan), &services)?);
    }

    for note in pins_of(&scan.units).iter().filter_map(ModulePin::branch_note) {
        progress.note(&format!("Note: {note}"));
    }

    let resolved = require_resolved(&project.scope, &scan.units, &progress);
    let failures = resolved.err().map(error::problems).unwrap_or_default();
    // These would hide a failure, and may only follow from it.
    if failures.is_empty() {
        report.warn(&progress);
        warn_of_standby(
            &scan.standby,
            contents.records().into_keys(),
            &contents.modules(),
            &progress,
        );
        warn_of_doubtful_inputs(project, request, gated_lock, &services);
        if request.strict {
            report.warnings = warnings.given();
        }
    }
    let is_no = !report.gaps.is_empty()
        || report.lock.as_ref().is_some_and(|diff| !diff.is_empty())
        || !report.warnings.is_empty();
    report.ok = !is_no && failures.is_empty();
    Ok(CheckOutcome { report, is_no, failures })
}

/// Opens the target. With no `--against`, that is the mirror of the runner that this runs in, or
/// else the lock. `--locked` asks about the next release, so it takes the lock also in a runner.
fn open_target(
    project: &Project,
    request: &CheckRequest,
    own_lock: Option<&Lock>,
    services: &Services,
) -> Result<(Location, Target)> {
    let lock_name = files::relative(&project.lock_path, &project.scope.working_folder);
    let mut location = request.against.clone();
    if location.is_none() && !request.locked {
        let mirror = check::mirror_of_this_runner(&project.scope.engines, &services.environment)?;
        location = mirror.map(Location::Path);
    }
    let location = location.unwrap_or_else(|| Location::Path(lock_name.into()));
    let is_own_lock = matches!(&location, Location::Path(path)
        if files::resolve(&project.scope.working_folder, path) == project.lock_path);
    let target = match own_lock {
        Some(lock) if is_own_lock => {
            Target { name: location.to_string(), kind: TargetKind::Lock(lock.clone()) }
        }
        None if is_own_lock && request.locked => return Err(locked::no_lock().into()),
        _ => Target::open(&location, &services.registries)?,
    };
    target.require_whole()?;
    Ok((location, target))
}

fn platforms_to_check(
    project: &Project,
    request: &CheckRequest,
    target: &Target,
    contents: &TargetContents,
) -> Vec<Platform> {
    if request.has_named_platforms || !check::is_of_an_image(target, contents) {
        return project.platforms.clone();
    }
    check::image_platforms(&project.platforms, project.runner.all_platforms, target, contents)
}

fn rebuild(
    request: &CheckRequest,
    target: &Target,
    contents: &TargetContents,
    on: &[Platform],
) -> RebuildHint {
    let paths = &request.path_arguments;
    if matches!(target.kind, TargetKind::Lock(_)) {
        RebuildHint::Command(format!("tfbake lock{paths}"))
    } else if !check::is_of_an_image(target, contents) {
        RebuildHint::Command(format!("tfbake mirror{paths}"))
    } else if target.image().is_none() {
        RebuildHint::NewerRunner
    } else if on.iter().all(Platform::is_linux) {
        RebuildHint::Command(format!("tfbake build{paths}"))
    } else {
        RebuildHint::Command(format!("tfbake build{paths} --all-platforms"))
    }
}

/// Makes the comparison of `build --locked`. The scan that `check` has made serves for it, unless
/// the build would read other modules.
fn staleness(
    project: &Project,
    lock: &Lock,
    (scanned_with, scanned): (&Pinning, &Scan),
    services: &Services,
) -> Result<Staleness> {
    let lock_options = LockOptions { lock_mode: LockMode::Locked, ..LockOptions::default() };
    let pinning = pinning::for_run(project, lock, &lock_options, services)?;
    let rescanned;
    let scan = if pinning.reads_as(scanned_with) {
        scanned
    } else {
        rescanned = scan_for_units(project, pinning, services)?;
        require_resolved(&project.scope, &rescanned.units, &services.progress)?;
        &rescanned
    };
    // No lock can serve such a need, which is a finding of its own.
    if resolve::needs(scan).any(|need| need.contradiction().is_some()) {
        return Ok(Staleness::default());
    }
    let sources = open_sources(project, scan, services);
    let next = NextLock::new(project, &lock_options, scan, lock, None, &sources, services)?;
    let fetcher = project.tool_fetcher(services);
    let next =
        next.with_tools(ToolPlan::new(project, &lock_options, &scan.units, lock, None, &fetcher)?);
    Ok(next.staleness(project.runner.bases.to_pin(), project.providers.require_signature))
}

fn warn_of_doubtful_inputs(
    project: &Project,
    request: &CheckRequest,
    gated_lock: Option<&Lock>,
    services: &Services,
) {
    let progress = &services.progress;
    for PulledState { name, .. } in request.states.iter().filter(|it| it.providers.is_empty()) {
        progress.warn(&format!(
            "the state {name} names no provider; check that it was pulled completely"
        ));
    }
    let Some(lock) = gated_lock else { return };
    if lock.base.is_some() && project.runner.bases.of_run.is_none() {
        progress.warn(
            "not checked: the base's pin, because neither tfbake.toml nor --base names a base",
        );
    }
    for addition in
        project.runner.image.customisation.additions.iter().filter(|it| !it.source.exists())
    {
        let source = files::relative(&addition.source, &project.scope.working_folder);
        progress.warn(&format!(
            "{source} is listed under add but does not exist, so `tfbake build` will fail unless \
             you create it first"
        ));
    }
}
