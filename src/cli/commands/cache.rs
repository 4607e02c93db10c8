use anyhow::Result;
use indicatif::BinaryBytes;
use serde::Serialize;

use crate::cache::Usage;
use crate::cli::flags::Json;
use crate::cli::{Answer, Settings, terminal};
use crate::lock;
use crate::support::error::problem;
use crate::support::phrase::count;

/// Shows the cache's location and size, or empties it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tfbake cache\n  tfbake cache --prune --keep-locked\n\nYou can also delete the cache yourself at any time."
)]
pub struct Args {
    /// Empty the cache, after other runs have finished with it
    #[arg(long)]
    prune: bool,
    /// With --prune, keep what this project's tfbake.lock pins, and the modules that a scan reads
    #[arg(long, requires = "prune")]
    keep_locked: bool,
    #[command(flatten)]
    output: Json,
}

#[derive(Serialize)]
struct Report {
    path: String,
    #[serde(flatten)]
    usage: Usage,
    freed_bytes: u64,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let cache = &settings.cache;
        let before = settings.cache.usage().bytes;
        if self.keep_locked {
            let no_lock = || {
                problem!("there is no tfbake.lock here")
                    .hint("run this in the project, or remove --keep-locked")
            };
            let lock = lock::read(&settings.lock_path())?.ok_or_else(no_lock)?;
            cache.prune(Some(lock.pins()))?;
        } else if self.prune {
            cache.prune(None)?;
        }
        let usage = cache.usage();
        let report = Report {
            path: cache.folder().display().to_string(),
            freed_bytes: before.saturating_sub(usage.bytes),
            usage,
        };
        let text = || {
            let Usage { packages, modules, bytes } = report.usage;
            let freed = if self.prune {
                format!("; {} freed", BinaryBytes(report.freed_bytes))
            } else {
                String::new()
            };
            format!(
                "{}\n{}: {} and {}{freed}\n",
                report.path,
                BinaryBytes(bytes),
                count(packages, "package"),
                count(modules, "module")
            )
        };
        terminal::report(self.output.json, &report, text)?;
        Ok(Answer::Yes)
    }
}
