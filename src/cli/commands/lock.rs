use anyhow::Result;

use super::mirror;
use crate::build::Goal;
use crate::cli::{Answer, Settings};

/// Updates tfbake.lock without writing a mirror, and downloads only what is new
#[derive(clap::Args)]
#[group(id = "lock")]
#[command(after_help = "Examples:\n  tfbake lock\n  tfbake lock --upgrade --upgrade-base\n\n\
    A module on a git branch stays at its commit, unless you pass --upgrade or --upgrade-module.")]
pub struct Args {
    #[command(flatten)]
    flags: mirror::Args,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        self.flags.run_for(&Goal::Lock, settings)
    }
}
