use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::cli::Settings;
use crate::launcher;
use crate::launcher::exec::Setup;
use crate::support::error::problem;

/// Runs a program with the providers, modules and tools of a mirror directory
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tfbake exec -- terragrunt run --all plan\n  \
    tfbake exec --mirror /srv/provider-mirror -- make plan\n\n\
    The exit status is the program's.")]
pub struct Args {
    /// The mirror directory [default: provider-mirror]
    #[arg(long, env = "TFBAKE_MIRROR", value_name = "DIR")]
    mirror: Option<PathBuf>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<ExitCode> {
        let mirror = settings.mirror_path(self.mirror.as_deref());
        ensure!(
            mirror.is_dir(),
            problem!("{} is not a mirror directory", settings.shown(&mirror))
                .hint("make one with `tfbake mirror` or `tfbake copy`, or name it with --mirror")
        );
        let config = &settings.config;
        let setup = Setup {
            mirror: &mirror,
            engines: &config.engines,
            image_variables: &config.image.env,
            lock_path: &settings.lock_path(),
            tools: &settings.tool_entries()?,
        };
        let outcome = launcher::exec::exec(&setup, &self.command[0], &self.command[1..]);
        Ok(outcome.unwrap_or_else(launcher::fail))
    }
}
