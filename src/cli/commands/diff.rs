use anyhow::Result;
use serde::Serialize;

use crate::audit::diff::{self, Difference};
use crate::cli::flags::Json;
use crate::cli::{Answer, Settings, terminal};
use crate::transport::Location;

/// Shows how two mirrors, images or locks differ; it compares providers, modules, keys, trust, base and tools
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tfbake diff docker://registry.example/runner:v9 tfbake.lock\n  tfbake diff old.tar new.tar\n  \
    git show main:tfbake.lock | tfbake diff - tfbake.lock\n\n\
    The exit status is 1 where they differ."
)]
pub struct Args {
    /// A mirror directory, a .tar archive, docker://REF or a lock, which may have any name or be a pipe
    #[arg(value_name = "OLD")]
    old: Location,
    /// The same
    #[arg(value_name = "NEW")]
    new: Location,
    #[command(flatten)]
    output: Json,
}

#[derive(Serialize)]
struct Report<'a> {
    same: bool,
    #[serde(flatten)]
    difference: &'a Difference,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let old = settings.open(&self.old)?;
        let old_holdings = old.read_usable()?;
        let new = settings.open(&self.new)?;
        let difference = diff::diff(&old_holdings, &new.read_usable()?);
        if let (Some(old), Some(new)) = (old.digest(), new.digest())
            && old != new
            && difference.is_empty()
        {
            settings.progress.note(&format!(
                "The images differ in something else, such as added files or variables: {old} and \
                 {new}"
            ));
        }
        let report = Report { same: difference.is_empty(), difference: &difference };
        terminal::report(self.output.json, &report, || difference.to_string())?;
        Ok(report.same.into())
    }
}
