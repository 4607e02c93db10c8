use anyhow::Result;
use serde_json::json;

use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, terminal};
use crate::phrase::count;
use crate::pipeline::lock_units;

/// Writes every unit's .terraform.lock.hcl, for all the given platforms, keeping existing pins
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tfbake lock-units live --platform linux_amd64 --platform darwin_arm64"
)]
pub struct Args {
    #[command(flatten)]
    repository: Repository,
    #[command(flatten)]
    platforms: Platforms,
    /// Refuse a package that its publisher has not signed
    #[arg(long)]
    require_signature: bool,
    #[command(flatten)]
    output: Json,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let mirroring =
            Mirroring { require_signature: self.require_signature, ..Mirroring::default() };
        let (project, services) =
            settings.project(&self.repository, &self.platforms, &mirroring)?;
        let files = lock_units::run(&project, &services)?;
        let text = || {
            let changed: Vec<String> = files
                .iter()
                .filter(|written| written.changed)
                .map(|written| format!("Wrote {}\n", written.file))
                .collect();
            format!(
                "{}{} written, {} unchanged\n",
                changed.concat(),
                count(changed.len(), "lock file"),
                files.len() - changed.len()
            )
        };
        terminal::report(self.output.json, &json!({ "files": files }), text)?;
        Ok(Answer::Yes)
    }
}
