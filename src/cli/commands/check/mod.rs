mod report;

use std::path::PathBuf;

use anyhow::Result;

use self::report::Report;
use super::exec::note_if_no_launcher;
use crate::artifact::Platform;
use crate::audit::check::{self, Check, Judgement, Remake};
use crate::cache::Cache;
use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, terminal};
use crate::lock::{Lock, LockDiff};
use crate::mirror::contents::Depth;
use crate::phrase::listing;
use crate::pipeline::{BaseName, ModuleMode, Project, Services};
use crate::policy::locked;
use crate::provider::Layout;
use crate::scan::{PulledState, Scan};
use crate::transport::{Location, PathKind, Target, TargetKind};
use crate::{error, pipeline, scratch};

/// Answers whether every unit will initialise from a target; that is a mirror, an image or a lock
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tfbake check --locked\n  tfbake check live --against docker://registry.example/runner:v9\n  \
    terraform -chdir=live/db state pull | tfbake check --against tfbake.lock --state -\n\n\
    It contacts no provider source. The exit status is 1 where there is a gap."
)]
pub struct Args {
    #[command(flatten)]
    repository: Repository,
    /// A directory, a .tar archive, docker://REF or a lock [default with --locked: tfbake.lock]
    #[arg(long, value_name = "TARGET", required_unless_present = "locked")]
    against: Option<Location>,
    /// Also fail where build --locked would, as the lock is out of date
    #[arg(long)]
    locked: bool,
    /// The output of `terraform state pull`, as init needs its providers too; may repeat
    #[arg(long, value_name = "FILE")]
    state: Vec<PathBuf>,
    #[command(flatten)]
    platforms: Platforms,
    /// For a lock: the layout that will be built from it [default: packed]
    #[arg(long, env = "TFBAKE_LAYOUT", ignore_case = true)]
    layout: Option<Layout>,
    /// As for build [default: bake where tfbake.lock pins any, else skip]
    #[arg(long, env = "TFBAKE_MODULES", value_name = "MODE", ignore_case = true)]
    modules: Option<ModuleMode>,
    /// For a lock: the base that build is given
    #[arg(long, env = "TFBAKE_BASE", value_name = "REF")]
    base: Option<BaseName>,
    #[command(flatten)]
    output: Json,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let mirroring = Mirroring {
            layout: self.layout,
            modules: self.modules,
            base: self.base.clone(),
            ..Mirroring::default()
        };
        let (mut project, mut services) =
            settings.project(&self.repository, &self.platforms, &mirroring)?;
        let lock = project.read_lock()?;
        let own_lock = lock.clone().unwrap_or_default();
        let location = self.location(settings)?;
        let target = settings.open(&location)?;
        target.require_whole()?;
        let holdings = target.read_with_every_layer(Depth::Inventory)?;
        // Inside a runner, the job's user may have no home.
        let needs_scratch = !holdings.modules.is_empty() && services.cache.staging().is_err();
        let scratch = needs_scratch.then(scratch::folder).transpose()?;
        if let Some(scratch) = &scratch {
            services.cache = Cache::new(scratch.fresh_path(), services.progress.clone());
        }
        let pinning =
            project.pinning_of_target(&location, &target, &holdings, &own_lock, &services);
        let Scan { units, standby, .. } = project.scan_for_units(pinning, &services)?;
        let mut drift = None;
        if self.locked {
            drift = Some(lock_drift(&target, lock, &project, &services)?);
        }
        let is_of_an_image = check::is_of_an_image(&target, &holdings);
        if is_of_an_image && self.platforms.platform.is_empty() {
            let all_platforms = settings.config.image.all_platforms;
            let judged =
                check::image_platforms(&project.platforms, all_platforms, &target, &holdings);
            let others = project.platforms.iter().filter(|platform| !judged.contains(platform));
            if target.image().is_some() && judged != project.platforms {
                services.progress.note(&format!(
                    "Not checked: {}, which the image does not carry; all_platforms in \
                     tfbake.toml would put it there",
                    listing(others)
                ));
            }
            project.platforms = judged;
        }

        let remake = match (&target.kind, is_of_an_image) {
            (TargetKind::Folder(_), true) => Remake::NewerRunner,
            (_, true) if project.platforms.iter().all(Platform::is_linux) => {
                Remake::Command(self.command("build"))
            }
            (_, true) => Remake::Command(self.command("build") + " --all-platforms"),
            (_, false) => Remake::Command(self.command("mirror")),
        };
        let Judgement { gaps, unchecked, state_only } = Check {
            units: &units,
            states: &self.states(settings)?,
            holdings: &holdings,
            platforms: &project.platforms,
            engines: &project.engines,
            runtimes: &project.runtimes(&target, &holdings, &own_lock, &units, &services)?,
            layout: project.layout,
            reachable_hosts: &project.reachable_hosts,
            remake: &remake,
        }
        .run();
        for unchecked in &unchecked {
            services.progress.warn(&unchecked.to_string());
        }
        pipeline::warn_of_standby(
            &standby,
            holdings.records().into_keys(),
            &holdings.modules,
            &services.progress,
        );
        if matches!(target.kind, TargetKind::Folder(_)) && !holdings.modules.is_empty() {
            note_if_no_launcher(&target.name, settings);
        }
        let resolved = project.require_resolved(&units, &services.progress);

        let is_no = !gaps.is_empty() || drift.as_ref().is_some_and(|drift| !drift.is_empty());
        let report = Report {
            ok: !is_no && resolved.is_ok(),
            target: &target.name,
            units: units.len(),
            platforms: &project.platforms,
            gaps: &gaps,
            unchecked: &unchecked,
            unresolved: report::unresolved(&units),
            lock: drift.as_ref(),
            state_only: (!self.state.is_empty()).then_some(&state_only),
        };
        terminal::report(self.output.json, &report, || report.text(&self.relock_command()))?;
        match resolved {
            // A gap is an answer, whatever else is unknown.
            Err(error) if is_no => error::none(
                error::problems(error).into_iter().map(error::Problem::verdict).collect(),
            ),
            other => other,
        }?;
        Ok((!is_no).into())
    }

    fn location(&self, settings: &Settings) -> Result<Location> {
        let own_lock = || Location::Path(settings.shown(&settings.lock_path()).into());
        let location = self.against.clone().unwrap_or_else(own_lock);
        if let Location::Path(path) = &location
            && self.locked
            && PathKind::of(path) == PathKind::Lock
            && !path.exists()
        {
            return Err(locked::no_lock().into());
        }
        Ok(location)
    }

    fn states(&self, settings: &Settings) -> Result<Vec<PulledState>> {
        let states = error::all(self.state.iter().map(|path| PulledState::read(path)))?;
        for PulledState { name, .. } in states.iter().filter(|state| state.providers.is_empty()) {
            settings
                .progress
                .warn(&format!("the state {name} names no provider; was it pulled whole?"));
        }
        Ok(states)
    }

    /// The one that writes the lock as this check would have it.
    fn relock_command(&self) -> String {
        let mut command = self.command("mirror");
        command.extend(self.repository.engine.iter().map(|engine| format!(" --engine {engine}")));
        command.extend(
            self.platforms.platform.iter().map(|platform| format!(" --platform {platform}")),
        );
        command.extend(self.base.iter().map(|base| format!(" --base {base}")));
        if self.modules == Some(ModuleMode::Bake) {
            command += " --modules bake";
        }
        command
    }

    /// Another of tfbake's commands, on the same paths.
    fn command(&self, name: &str) -> String {
        let paths = self.repository.paths.iter().map(|path| format!(" {}", path.display()));
        format!("tfbake {name}{}", String::from_iter(paths))
    }
}

/// Of the target if that is a lock, and else of the project's.
fn lock_drift(
    target: &Target,
    own: Option<Lock>,
    project: &Project,
    services: &Services,
) -> Result<LockDiff> {
    let lock = match &target.kind {
        TargetKind::Lock(lock) => Some(lock.clone()),
        _ => own,
    };
    project.lock_diff(&lock.ok_or_else(locked::no_lock)?, services)
}
