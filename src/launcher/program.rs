//! Starts the real terraform, tofu or terragrunt.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::baked_modules::BakedModules;
use super::parts::Launch;
use super::search;
use super::session::Session;
use crate::tool::terragrunt;

pub fn launch(program: &OsStr, arguments: &[OsString], mut session: Session) -> Result<ExitCode> {
    let real = search::real_program(program, &session.variables)?;
    if installs_modules(Path::new(program), arguments) {
        let baked = &BakedModules::load(&session.variables)?;
        let mut cached_registries = Vec::new();
        if Path::new(program).ends_with("terragrunt") {
            let flags = terragrunt::cache_flags_as_variables(arguments);
            cached_registries =
                terragrunt::cached_registries(&session.variables.environment().with(&flags));
        }
        session.start_helper(baked, &cached_registries)?;
        session.use_helper_as_proxy()?;
        if !baked.pins.is_empty() {
            // Also with no git module, so that a missing one is named.
            session.wrap_git()?;
            let scratch = &session.folder()?.join("parts");
            let (program, variables) = (Path::new(program), &session.variables);
            Launch { program, arguments, baked, variables, scratch }.mind_parts();
        }
    }
    session.run(&real, arguments)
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
