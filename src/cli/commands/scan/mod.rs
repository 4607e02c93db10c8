mod modules;
mod text;

use anyhow::Result;
use serde::Serialize;

use self::text::text;
use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, terminal};
use crate::hcl::Cause;
use crate::project::{pinning, require_resolved, scan_all, scan_for_units};
use crate::provider::Engine;
use crate::resolve;
use crate::scan::{ExtraProvider, Requirement, Scan, Unit};
use crate::support::parallel;
use crate::support::phrase::count;

/// Lists the providers and modules that each unit needs, with file and line
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tfbake scan live\n  tfbake scan live/terragrunt.hcl --versions-tf > versions.tf"
)]
pub struct Args {
    #[command(flatten)]
    repository: Repository,
    #[command(flatten)]
    output: Json,
    /// Print one versions.tf that covers every unit
    #[arg(long, conflicts_with = "json")]
    versions_tf: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    skipped: &'a [String],
    units: Vec<ReportedUnit<'a>>,
}

/// An extra provider is reported with the fields that every unit has.
#[derive(Serialize)]
#[serde(untagged)]
enum ReportedUnit<'a> {
    Unit(&'a Unit),
    Extra { path: &'a str, engine: Engine, unresolved: [Cause; 0], providers: [&'a Requirement; 1] },
}

impl<'a> Report<'a> {
    fn of(scan: &'a Scan) -> Self {
        let mut units = Vec::from_iter(scan.units.iter().map(ReportedUnit::Unit));
        for ExtraProvider { file, engine, requirement } in &scan.extra_providers {
            units.push(ReportedUnit::Extra {
                path: file,
                engine: *engine,
                unresolved: [],
                providers: [requirement],
            });
        }
        Self { skipped: &scan.skipped, units }
    }
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let (project, services) =
            settings.project(&self.repository, &Platforms::default(), &Mirroring::default())?;
        let lock = project.read_lock()?.unwrap_or_default();
        let pinning = pinning::as_locked(&project, &lock, &services);
        if self.versions_tf {
            let scan = scan_for_units(&project, pinning, &services)?;
            require_resolved(&project.scope, &scan.units, &services.progress)?;
            return terminal::print(resolve::versions_tf(&scan, &project.scope.engines)?)
                .map(|()| Answer::Yes);
        }
        let scan = scan_all(&project, pinning, &services)?;
        terminal::report(self.output.json, &Report::of(&scan), || {
            text(&scan, project.scope.engines.len() > 1)
        })?;
        let unresolved = scan.units.iter().filter(|unit| !unit.unresolved.is_empty()).count();
        if unresolved > 0 {
            services.progress.warn(&format!(
                "{} unresolved; `tfbake lock`, `mirror`, `build` and `check` stop until you fix \
                 or allow that",
                count(unresolved, "unit")
            ));
        }
        parallel::drop_aside(scan);
        Ok(Answer::Yes)
    }
}
