//! What the launcher reads from a program's arguments.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::baked_modules::BakedModules;
use super::exec::ENGINE_VARIABLE;
use super::variables::Variables;
use crate::fetch::module::Modules;
use crate::provider::Engine;
use crate::scan::{self, Options, Unit};
use crate::support::environment::Environment;
use crate::support::progress::{Progress, Silent};
use crate::support::{files, parallel};
use crate::tool::Tool;
use crate::tool::terragrunt::{self, ENGINE_VARIABLES};

/// With one of these, Terragrunt runs the units below its folder too.
const FOR_ALL_UNITS: [&str; 4] = ["--all", "-a", "run-all", "stack"];
const FOLDER_FLAGS: [&str; 3] = ["-chdir", "--working-dir", "--terragrunt-working-dir"];

/// A call is one start of a program.
pub struct Call<'a> {
    /// It is `None` for any other program that `tfbake exec` runs.
    pub tool: Option<Tool>,
    pub arguments: &'a [OsString],
}

impl Call<'_> {
    pub fn installs_modules(&self) -> bool {
        let mut words = self.arguments.iter();
        let subcommand = words.find(|word| !word.as_encoded_bytes().starts_with(b"-"));
        match self.tool {
            // It fetches a unit's source before any command.
            Some(Tool::Terragrunt) => true,
            Some(_) => subcommand.is_some_and(|word| word == "init" || word == "get"),
            None => false,
        }
    }

    pub fn has_argument(&self, any_of: &[&str]) -> bool {
        self.arguments.iter().any(|word| any_of.iter().any(|known| word == known))
    }

    /// Terragrunt prefers tofu, where nothing names an engine.
    fn engine(&self, environment: &Environment) -> Engine {
        let for_terragrunt = terragrunt::first_set(ENGINE_VARIABLES, environment);
        let named = for_terragrunt.map(|(_, program)| program).or(environment.get(ENGINE_VARIABLE));
        let engine = self.tool.and_then(Tool::engine).or(named.and_then(Engine::of_program));
        engine.unwrap_or(Engine::OpenTofu)
    }

    fn chosen_folder(&self) -> Option<&str> {
        let mut words = self.arguments.iter().filter_map(|word| word.to_str());
        while let Some(word) = words.next() {
            let (flag, value) = word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
            if FOLDER_FLAGS.contains(&flag) {
                return value.or(words.next());
            }
        }
        None
    }

    /// Returns the units that it is for, or none where they cannot be read. `scratch` is a new folder.
    pub fn units(&self, baked: &BakedModules, scratch: &Path, variables: &Variables) -> Vec<Unit> {
        let scan = || self.scan(baked, scratch, &variables.environment()).ok();
        let units = std::thread::scope(|scope| {
            let deep = std::thread::Builder::new().stack_size(parallel::DEEP_STACK_BYTES);
            deep.spawn_scoped(scope, scan).ok().and_then(parallel::finish)
        });
        let _ = std::fs::remove_dir_all(scratch);
        units.unwrap_or_default()
    }

    fn scan(
        &self,
        baked: &BakedModules,
        scratch: &Path,
        environment: &Environment,
    ) -> Result<Vec<Unit>> {
        let working_folder = std::env::current_dir()?;
        let folder = files::resolve(&working_folder, self.chosen_folder().unwrap_or_default());
        let is_for_all = self.tool == Some(Tool::Terragrunt) && self.has_argument(&FOR_ALL_UNITS);
        let options = Options {
            paths: std::slice::from_ref(&folder),
            working_folder: &working_folder,
            engines: &[self.engine(environment)],
            environment,
            sites: &[],
            is_excluded: &|other: &Path| {
                !is_for_all && other != folder && other.starts_with(&folder)
            },
        };
        let (mirror, pins) = (baked.folder.clone(), baked.pins.clone());
        let modules = Modules::of_mirror(mirror, pins, baked.name(), scratch.into());
        let silent: Progress = Arc::new(Silent);
        Ok(scan::scan(&options, &modules, &silent)?.units)
    }
}
