use anyhow::Result;

use crate::cli::{Answer, Settings, terminal};
use crate::inspect::Location;
use crate::ops;

/// Prints an SBOM in CycloneDX 1.6, with the providers, their Go modules and licences, the baked
/// modules and tools, the base and the added files
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfbake sbom runner.tar > runner.cdx.json")]
pub struct Args {
    /// A mirror directory, a .tar archive, docker://REF or a tfbake.lock
    target: Location,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        terminal::print_json(&ops::sbom(&self.target, &settings.registries, &settings.progress)?)?;
        Ok(Answer::Yes)
    }
}
