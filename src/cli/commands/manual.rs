//! Shell completions and man pages, generated from the flags.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::cli::{Answer, Cli, flag_groups, terminal};
use crate::support::files;

/// Prints a completion script for a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tfbake completions bash > ~/.local/share/bash-completion/completions/tfbake"
)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(&self) -> Result<Answer> {
        // The generator panics on a closed pipe, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "tfbake", &mut script);
        terminal::to_stdout(|out| out.write_all(&script))?;
        Ok(Answer::Yes)
    }
}

/// Prints the man page, or writes one for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfbake man ~/.local/share/man/man1")]
pub struct Man {
    /// Write tfbake.1, tfbake-build.1 and the others into this folder
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl Man {
    pub fn run(&self) -> Result<Answer> {
        match &self.folder {
            Some(folder) => {
                files::create_folder(folder)?;
                clap_mangen::generate_to(flag_groups::grouped(Cli::command()), folder)
                    .with_context(|| format!("cannot write in {}", folder.display()))?;
            }
            None => terminal::to_stdout(|out| clap_mangen::Man::new(Cli::command()).render(out))?,
        }
        Ok(Answer::Yes)
    }
}
