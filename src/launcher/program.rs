//! Starts the real terraform, tofu or terragrunt in the launcher's own place.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::baked_modules::BakedModules;
use super::parts::Launch;
use super::variables::Variables;
use super::{search, session};

/// Returns only if the program could not be started. Once it runs it is this very process, so its
/// status, its signals and its streams need no passing on.
pub fn launch(
    program: &OsStr,
    arguments: &[OsString],
    mut variables: Variables,
) -> Result<ExitCode> {
    // Terragrunt's session must not reach an engine's `apply`, and `init` gets one of its own.
    session::leave(&mut variables);
    let real = search::real_program(program, &variables)?;
    if installs_modules(Path::new(program), arguments) {
        let baked = BakedModules::load(&variables)?;
        if !baked.pins.is_empty() {
            let scratch = &session::enter(&baked, &mut variables)?.join("parts");
            let (program, baked, variables) = (Path::new(program), &baked, &variables);
            Launch { program, arguments, baked, variables, scratch }.mind_parts();
        }
    }
    let failure = variables.command(&real).args(arguments).exec();
    Err(failure).with_context(|| format!("cannot run {}", real.display()))
}

fn installs_modules(program: &Path, arguments: &[OsString]) -> bool {
    let subcommand = arguments.iter().find(|word| !word.as_encoded_bytes().starts_with(b"-"));
    match program.file_name().and_then(OsStr::to_str) {
        // It fetches a unit's source before any command.
        Some("terragrunt") => true,
        Some("terraform" | "tofu") => {
            subcommand.is_some_and(|word| word == "init" || word == "get")
        }
        _ => false,
    }
}
