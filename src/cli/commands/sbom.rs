use anyhow::Result;

use crate::audit::sbom::sbom;
use crate::cli::{Answer, Settings, terminal};
use crate::transport::Location;

/// Prints a CycloneDX 1.6 bill of materials: each package with its hash and signer, and the base
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfbake sbom runner.tar > runner.cdx.json")]
pub struct Args {
    /// A mirror directory, a .tar archive, docker://REF or a tfbake.lock
    target: Location,
    /// Changes nothing: the bill is always JSON
    #[arg(long, hide = true)]
    json: bool,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let target = settings.open(&self.target)?;
        let holdings = target.read_usable()?;
        terminal::print_json(&sbom(&holdings, target.digest()))?;
        Ok(Answer::Yes)
    }
}
