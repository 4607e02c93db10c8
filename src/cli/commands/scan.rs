use std::collections::BTreeSet;

use anyhow::Result;

use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, terminal};
use crate::error::{self, problem};
use crate::phrase::{count, listing};
use crate::provider::{Address, Constraint, Engine, hcl_string};
use crate::resolve::{self, blame};
use crate::scan::{Scan, Unit};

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
        if self.versions_tf {
            let units = project.scan_for_units(&services)?.units;
            project.require_resolved(&units, &services.progress)?;
            return terminal::print(&versions_tf(&units, &project.engines)?).map(|()| Answer::Yes);
        }
        let scan = project.scan(&services)?;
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
        let notes: Vec<String> = names_engine
            .then(|| unit.engine.to_string())
            .into_iter()
            .chain(unit.sites.iter().map(|site| format!("site {site}")))
            .collect();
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

/// One module can ask for one version of a provider, so that one must suit every unit and its pin.
fn versions_tf(units: &[Unit], engines: &[Engine]) -> Result<String> {
    let mut names = BTreeSet::new();
    let entries = error::all(resolve::needs_by_address(units).iter().map(|(address, needs)| {
        let (mut constraint, mut pins) = (Constraint::default(), BTreeSet::new());
        for need in needs {
            constraint.and(&need.requirement.constraint);
            if let Some((locked, file)) = need.unit.pin(address) {
                constraint.and(&locked.version.to_string().parse()?);
                pins.insert(format!("\nlocked at {} by {file}", locked.version));
            }
        }
        if !constraint.is_satisfiable() {
            let problem = problem!(
                "one versions.tf cannot express this, as no version suits every unit{}",
                String::from_iter(pins)
            );
            return Err(blame(
                problem.hint("`tfbake mirror` gives each unit its own version"),
                &address.to_string(),
                needs,
            )
            .into());
        }
        let numbered = (2..).map(|number| format!("{}-{number}", address.name));
        let is_identifier =
            |name: &String| name.starts_with(char::is_alphabetic) && name != "terraform";
        let name = [address.name.to_string(), format!("{}-{}", address.namespace, address.name)]
            .into_iter()
            .filter(is_identifier)
            .chain(numbered.map(|name| format!("p{name}")))
            .find(|name| names.insert(name.clone()));
        let source = hcl_string(&if let [engine] = engines {
            address.short(*engine)
        } else {
            address.to_string()
        });
        let fields = if constraint.is_any() {
            format!("source = {source}")
        } else {
            format!("source  = {source}\n      version = {}", hcl_string(&constraint.to_string()))
        };
        Ok(format!("    {} = {{\n      {fields}\n    }}\n", name.unwrap_or_default()))
    }))?;
    Ok(format!("terraform {{\n  required_providers {{\n{}  }}\n}}\n", entries.concat()))
}
