mod text;

use anyhow::Result;

use self::text::text;
use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, terminal};
use crate::project::{pinning, require_resolved, scan_all, scan_for_units};
use crate::resolve;
use crate::support::parallel;
use crate::support::phrase::count;

/// Lists the providers that each unit needs, with the places that ask for them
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

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let (project, services) =
            settings.project(&self.repository, &Platforms::default(), &Mirroring::default())?;
        let lock = project.read_lock()?.unwrap_or_default();
        let pinning = pinning::as_locked(&project, &lock, &services);
        if self.versions_tf {
            let units = scan_for_units(&project, pinning, &services)?.units;
            require_resolved(&project.scope, &units, &services.progress)?;
            return terminal::print(&resolve::versions_tf(&units, &project.scope.engines)?)
                .map(|()| Answer::Yes);
        }
        let scan = scan_all(&project, pinning, &services)?;
        terminal::report(self.output.json, &scan, || text(&scan, project.scope.engines.len() > 1))?;
        let unresolved = scan.units.iter().filter(|unit| !unit.unresolved.is_empty()).count();
        if unresolved > 0 {
            services.progress.warn(&format!(
                "{} unresolved; mirror, build and check stop for that unless it is allowed",
                count(unresolved, "unit")
            ));
        }
        parallel::drop_aside(scan);
        Ok(Answer::Yes)
    }
}
