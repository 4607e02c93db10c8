use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, terminal};
use crate::ops::{self, WrittenLocks};
use crate::support::error;
use crate::support::phrase::count;

/// Writes each unit's .terraform.lock.hcl for the given platforms, and keeps the versions in it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tfbake lock-units live --platform linux_amd64 --platform darwin_arm64\n  \
    tfbake lock-units --upgrade && tfbake mirror --upgrade"
)]
pub struct Args {
    #[command(flatten)]
    repository: Repository,
    #[command(flatten)]
    platforms: Platforms,
    /// Upgrade every provider to the newest allowed version
    #[arg(long, conflicts_with = "offline")]
    upgrade: bool,
    /// Upgrade only this provider; can be repeated
    #[arg(long, value_name = "ADDRESS", conflicts_with = "offline")]
    upgrade_provider: Vec<String>,
    /// Take packages from this mirror directory if it has them [default: provider-mirror]
    #[arg(long, env = "TFBAKE_MIRROR", value_name = "DIR")]
    mirror: Option<PathBuf>,
    /// Refuse a package that its publisher has not signed
    #[arg(long)]
    require_signature: bool,
    #[command(flatten)]
    output: Json,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let mirroring = Mirroring {
            require_signature: self.require_signature,
            upgrade: self.upgrade,
            upgrade_provider: self.upgrade_provider,
            mirror: self.mirror,
            ..Mirroring::default()
        };
        let (project, services) =
            settings.project(&self.repository, &self.platforms, &mirroring)?;
        let lock_options = settings.lock_options(&mirroring, &project.scope.engines)?;
        let WrittenLocks { files, failures } = ops::lock_units(&project, lock_options, &services)?;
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
        error::none(failures)?;
        Ok(Answer::Yes)
    }
}
