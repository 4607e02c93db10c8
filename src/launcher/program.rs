//! Starts a real program with what it needs of the mirror.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::baked_modules::{BakedModules, mirror_folder};
use super::parts::Launch;
use super::session::Session;
use super::{join_config, search};
use crate::fetch::hosts::ConfigFiles;
use crate::provider::Engine;
use crate::support::environment::Environment;
use crate::tool::terragrunt::{self, ENGINE_VARIABLES};

pub fn launch(program: &OsStr, arguments: &[OsString], mut session: Session) -> Result<ExitCode> {
    let real = search::real_program(program, &session.variables)?;
    let name = Path::new(program).file_name().and_then(OsStr::to_str).unwrap_or_default();
    let environment = session.variables.environment();
    let files = ConfigFiles::of(&environment, &engines_of(name, &environment));
    let mut config = join_config(&files, &mirror_folder(&session.variables), &environment)?;

    let installs_modules = installs_modules(name, arguments);
    // Any other program under `tfbake exec` may run an engine by its path.
    if installs_modules || !super::PROGRAMS.contains(&name) {
        let baked = &BakedModules::load(&session.variables)?;
        let mut cached_registries = Vec::new();
        if name == "terragrunt" && !config.installs_directly() {
            let flags = terragrunt::cache_flags_as_variables(arguments);
            cached_registries = terragrunt::cached_registries(&environment.with(&flags));
        }
        session.start_helper(baked, &cached_registries, &mut config)?;
        if installs_modules {
            session.use_helper_as_proxy()?;
        }
        if installs_modules && !baked.pins.is_empty() {
            // Also with no git module, so that a missing one is named.
            session.wrap_git()?;
            let scratch = &session.folder()?.join("parts");
            let (program, variables) = (Path::new(program), &session.variables);
            Launch { program, arguments, baked, variables, scratch }.mind_parts();
        }
    }
    session.use_config(&config)?;
    session.run(&real, arguments)
}

/// Returns the engines whose CLI config the program gets.
fn engines_of(name: &str, environment: &Environment) -> Vec<Engine> {
    let of_terragrunt = terragrunt::first_set(ENGINE_VARIABLES, environment);
    let named = of_terragrunt.and_then(|(_, program)| Engine::of_program(program));
    Engine::of_program(name).or(named).map_or(Engine::ALL.into(), |engine| vec![engine])
}

fn installs_modules(name: &str, arguments: &[OsString]) -> bool {
    let subcommand = arguments.iter().find(|word| !word.as_encoded_bytes().starts_with(b"-"));
    match name {
        // It fetches a unit's source before any command.
        "terragrunt" => true,
        "terraform" | "tofu" => subcommand.is_some_and(|word| word == "init" || word == "get"),
        _ => false,
    }
}
