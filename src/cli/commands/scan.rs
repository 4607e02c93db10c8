use std::collections::BTreeSet;

use anyhow::Result;

use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, terminal};
use crate::phrase::{count, listing};
use crate::provider::Address;
use crate::resolve;
use crate::scan::Scan;

/// Lists the providers that each unit needs, and where they are asked for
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
        let pinning = project.pinning_as_locked(&services);
        if self.versions_tf {
            let units = project.scan_for_units(pinning, &services)?.units;
            project.require_resolved(&units, &services.progress)?;
            return terminal::print(&resolve::versions_tf(&units, &project.engines)?)
                .map(|()| Answer::Yes);
        }
        let scan = project.scan(pinning, &services)?;
        terminal::report(self.output.json, &scan, || text(&scan, project.engines.len() > 1))?;
        let unresolved = scan.units.iter().filter(|unit| !unit.unresolved.is_empty()).count();
        if unresolved > 0 {
            services.progress.warn(&format!(
                "{} unresolved; mirror, build and check stop for that unless it is allowed",
                count(unresolved, "unit")
            ));
        }
        Ok(Answer::Yes)
    }
}

fn text(scan: &Scan, names_engine: bool) -> String {
    let mut out = String::new();
    for unit in &scan.units {
        let mut notes = Vec::new();
        if names_engine {
            notes.push(unit.engine.to_string());
        }
        notes.extend(unit.sites.iter().map(|site| format!("site {site}")));
        out += &if notes.is_empty() {
            format!("{}\n", unit.path)
        } else {
            format!("{} ({})\n", unit.path, notes.join(", "))
        };
        let rows = unit.providers.iter().map(|requirement| {
            let locked = unit
                .pin(&requirement.address)
                .map(|(locked, _)| format!(" (locked at {})", locked.version))
                .unwrap_or_default();
            let origins = requirement.origins.iter().map(|origin| {
                format!("{}{}", origin.place, if origin.is_declared { "" } else { " (implied)" })
            });
            let variables: String =
                requirement.variables.iter().map(|name| format!(", decided by ${name}")).collect();
            [
                requirement.address.short(unit.engine),
                requirement.constraint.or_any() + &locked,
                listing(origins) + &variables,
            ]
        });
        out += &terminal::table("  ", &rows.collect::<Vec<_>>());
        out.extend(
            unit.modules
                .iter()
                .map(|module| format!("  remote module {} at {}\n", module.source, module.place)),
        );
        out.extend(
            unit.unresolved
                .iter()
                .map(|cause| format!("  UNRESOLVED {}: {}\n", cause.place, cause.reason)),
        );
        out += "\n";
    }
    out.extend(scan.skipped.iter().map(|folder| format!("Skipped {folder}: no unit uses it\n")));
    let providers: BTreeSet<&Address> =
        resolve::needs(&scan.units).map(|need| &need.requirement.address).collect();
    out + &format!("{}, {}\n", count(scan.units.len(), "unit"), count(providers.len(), "provider"))
}
