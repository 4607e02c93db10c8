//! Names the folders that a job's units need and the mirror lacks. git is asked only for a
//! repository and a ref, so it takes the units' own files to tell.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::baked_modules::{BakedModules, TO_ADD_IT};
use super::notes::Notes;
use super::variables::Variables;
use crate::fetch::module::Modules;
use crate::provider::Engine;
use crate::scan::{self, Options, Unit};
use crate::support::progress::{Progress, Silent};
use crate::support::{files, parallel};

/// With one of these, Terragrunt runs the units below its folder too.
const FOR_ALL_UNITS: [&str; 4] = ["--all", "-a", "run-all", "stack"];

/// It never stops the program, which gives its own error next.
pub fn name(program: &Path, arguments: &[OsString], baked: &BakedModules, variables: &Variables) {
    if baked.pins.iter().all(|pin| pin.folders.is_whole()) {
        return;
    }
    let words = Vec::from_iter(arguments.iter().filter_map(|word| word.to_str()));
    let scan = || units(program, &words, baked, variables).unwrap_or_default();
    let units = std::thread::scope(|scope| {
        let deep = std::thread::Builder::new().stack_size(parallel::DEEP_STACK_BYTES);
        deep.spawn_scoped(scope, scan).map(parallel::finish).unwrap_or_default()
    });
    let notes = Notes::default();
    for module in units.iter().flat_map(|unit| &unit.modules) {
        if let Some(lack) = &module.lack {
            let place = &module.place;
            notes.say(&format!("module not in mirror: {place}: {lack}\n  {TO_ADD_IT}"));
        }
    }
}

/// Returns the units that the command is for. No module is read for them.
fn units(
    program: &Path,
    words: &[&str],
    baked: &BakedModules,
    variables: &Variables,
) -> Result<Vec<Unit>> {
    let working_folder = std::env::current_dir()?;
    let folder = files::resolve(&working_folder, chosen_folder(words).unwrap_or_default());
    let is_for_all =
        program.ends_with("terragrunt") && words.iter().any(|it| FOR_ALL_UNITS.contains(it));
    let engine = if program.ends_with("terraform") { Engine::Terraform } else { Engine::OpenTofu };
    let options = Options {
        paths: std::slice::from_ref(&folder),
        working_folder: &working_folder,
        engines: &[engine],
        environment: &variables.environment(),
        sites: &[],
        is_excluded: &|other: &Path| !is_for_all && other != folder && other.starts_with(&folder),
    };
    let modules = Modules::of_pins_alone(baked.pins.clone(), baked.name());
    let silent: Progress = Arc::new(Silent);
    Ok(scan::scan(&options, &modules, &silent)?.units)
}

fn chosen_folder(words: &[&str]) -> Option<PathBuf> {
    let joined = |word: &&str| {
        word.strip_prefix("-chdir=").or(word.strip_prefix("--working-dir=")).map(PathBuf::from)
    };
    let apart = words.windows(2).find(|pair| pair[0] == "--working-dir");
    words.iter().find_map(joined).or(apart.map(|pair| pair[1].into()))
}
