use anyhow::Result;
use serde::Serialize;

use super::exec::note_if_no_launcher;
use crate::artifact::Platform;
use crate::audit::check::{self, Check, Gap, Remake, Unchecked};
use crate::cache::Cache;
use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, terminal};
use crate::phrase::{count, listing};
use crate::provider::Layout;
use crate::scan::{Cause, Scan};
use crate::transport::{Location, TargetKind};
use crate::{error, pipeline, scratch};

/// Answers whether every unit will initialise from a mirror, an image or tfbake.lock
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tfbake check live --against tfbake.lock\n  tfbake check live --against docker://registry.example/runner:v9\n\n\
    It contacts no provider source. The exit status is 1 where there is a gap."
)]
pub struct Args {
    #[command(flatten)]
    repository: Repository,
    /// A mirror directory, a .tar archive, docker://REF or a tfbake.lock
    #[arg(long, value_name = "TARGET")]
    against: Location,
    #[command(flatten)]
    platforms: Platforms,
    /// For a lock: the layout that will be built from it [default: packed]
    #[arg(long, env = "TFBAKE_LAYOUT", ignore_case = true)]
    layout: Option<Layout>,
    #[command(flatten)]
    output: Json,
}

#[derive(Serialize)]
struct Report<'a> {
    ok: bool,
    target: &'a str,
    units: usize,
    platforms: &'a [Platform],
    gaps: &'a [Gap],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    unchecked: &'a [Unchecked],
    unresolved: Vec<Unresolved<'a>>,
}

#[derive(Serialize)]
struct Unresolved<'a> {
    unit: &'a str,
    #[serde(flatten)]
    cause: &'a Cause,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let (mut project, mut services) = settings.project(
            &self.repository,
            &self.platforms,
            &Mirroring { layout: self.layout, ..Mirroring::default() },
        )?;
        let target = settings.open(&self.against)?;
        target.require_whole()?;
        let holdings = target.read()?;
        // Inside a runner, the job's user may have no home.
        let needs_scratch = !holdings.modules.is_empty() && services.cache.staging().is_err();
        let scratch = needs_scratch.then(scratch::folder).transpose()?;
        if let Some(scratch) = &scratch {
            services.cache = Cache::new(scratch.fresh_path(), services.progress.clone());
        }
        let pinning = project.pinning_of_target(&self.against, &target, &holdings, &services);
        let Scan { units, standby, .. } = project.scan_for_units(pinning, &services)?;
        let is_of_an_image = check::is_of_an_image(&target, &holdings);
        if is_of_an_image && self.platforms.platform.is_empty() {
            project.platforms = check::image_platforms(&project.platforms, &target, &holdings);
        }

        let paths: String =
            self.repository.paths.iter().map(|path| format!(" {}", path.display())).collect();
        let remake = match (&target.kind, is_of_an_image) {
            (TargetKind::Folder(_), true) => Remake::NewerRunner,
            (_, true) => Remake::Command(format!("tfbake build{paths}")),
            (_, false) => Remake::Command(format!("tfbake mirror{paths}")),
        };
        let (gaps, unchecked) = Check {
            units: &units,
            holdings: &holdings,
            platforms: &project.platforms,
            engines: &project.engines,
            runtimes: &project.runtimes(&target, &holdings, &units, &services)?,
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

        let unresolved = units
            .iter()
            .flat_map(|unit| {
                unit.unresolved.iter().map(|cause| Unresolved { unit: &unit.path, cause })
            })
            .collect();
        let report = Report {
            ok: gaps.is_empty() && resolved.is_ok(),
            target: &target.name,
            units: units.len(),
            platforms: &project.platforms,
            gaps: &gaps,
            unchecked: &unchecked,
            unresolved,
        };
        terminal::report(self.output.json, &report, || text(&report))?;
        match resolved {
            // A gap is an answer, whatever else is unknown.
            Err(error) if !gaps.is_empty() => error::none(
                error::problems(error).into_iter().map(error::Problem::verdict).collect(),
            ),
            other => other,
        }?;
        Ok(gaps.is_empty().into())
    }
}

fn text(report: &Report) -> String {
    let gap = |Gap { finding, sharers }: &Gap| {
        format!(
            "{}\n  needed by {sharers}\n  {}\n  fix: {}\n\n",
            finding.message, finding.detail, finding.fix
        )
    };
    let units = count(report.units, "unit");
    let target = report.target;
    let summary = match report.gaps.len() {
        0 if report.ok => {
            let reserve =
                if report.unchecked.is_empty() { "" } else { ", but for what was not checked" };
            format!(
                "{units} will initialise from {target} on {}{reserve}\n",
                listing(report.platforms)
            )
        }
        0 => String::new(),
        gaps => format!("{} between {units} and {target}\n", count(gaps, "gap")),
    };
    report.gaps.iter().map(gap).chain([summary]).collect()
}
