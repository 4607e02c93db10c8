//! What the launcher does about repositories of which the mirror has only a part. git is asked for
//! no more than a repository and a ref, so it takes the units' own files to tell what they need.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::baked_modules::{BakedModules, TO_ADD_IT};
use super::notes::{self, Notes};
use super::variables::Variables;
use crate::fetch::module::Modules;
use crate::provider::Engine;
use crate::scan::{self, CACHE_FOLDER, Options, Unit};
use crate::support::hash::Sha256;
use crate::support::progress::{Progress, Silent};
use crate::support::{files, parallel};

/// With one of these, Terragrunt runs the units below its folder too.
const FOR_ALL_UNITS: [&str; 4] = ["--all", "-a", "run-all", "stack"];
/// In a program's own data folder, this says which parts the mirror had at its last run there.
const RECORD: &str = "tfbake-parts.json";
/// Without this file in its copy of a source, Terragrunt downloads that again and runs `init`.
const SOURCE_VERSION: &str = ".terragrunt-source-version";

/// These are the hashes of the pins that are parts, by their ids.
type Parts = BTreeMap<String, Sha256>;

/// A launch is one start of a program that installs modules.
pub struct Launch<'a> {
    pub program: &'a Path,
    pub arguments: &'a [OsString],
    pub baked: &'a BakedModules,
    pub variables: &'a Variables,
    /// It goes when the program ends.
    pub scratch: &'a Path,
}

impl Launch<'_> {
    /// Names each path that a unit needs and the mirror lacks, and drops copies of other parts. It
    /// never stops the program.
    pub fn mind_parts(&self) {
        // A pin that is whole today may have been a part at the last run.
        if self.baked.pins.iter().all(|pin| pin.commit.is_none()) {
            return;
        }
        let units = std::thread::scope(|scope| {
            let deep = std::thread::Builder::new().stack_size(parallel::DEEP_STACK_BYTES);
            deep.spawn_scoped(scope, || self.units().ok()).ok().and_then(parallel::finish)
        });
        let _ = fs::remove_dir_all(self.scratch);
        let notes = Notes::default();
        for unit in units.iter().flatten().filter(|unit| !unit.modules.is_empty()) {
            for module in &unit.modules {
                if let Some(lack) = &module.lack {
                    notes.say(&format!(
                        "module not in mirror: {}: {lack}\n  {TO_ADD_IT}",
                        module.place
                    ));
                }
            }
            if let Err(error) = self.drop_other_parts(unit) {
                notes::print(&format!("cannot renew the modules of {}: {error:#}", unit.path));
            }
        }
    }

    fn is_terragrunt(&self) -> bool {
        self.program.ends_with("terragrunt")
    }

    fn has_argument(&self, any_of: &[&str]) -> bool {
        self.arguments.iter().any(|word| any_of.iter().any(|known| word == known))
    }

    /// Returns the value of `-chdir` or `--working-dir`.
    fn chosen_folder(&self) -> Option<&str> {
        let words = Vec::from_iter(self.arguments.iter().filter_map(|word| word.to_str()));
        let joined =
            |word: &&'_ str| ["-chdir=", "--working-dir="].iter().any(|it| word.starts_with(it));
        let apart = words.windows(2).find(|pair| pair[0] == "--working-dir").map(|pair| pair[1]);
        words.into_iter().find(joined).and_then(|word| Some(word.split_once('=')?.1)).or(apart)
    }

    /// Returns the units that the command is for.
    fn units(&self) -> Result<Vec<Unit>> {
        let working_folder = std::env::current_dir()?;
        let folder = files::resolve(&working_folder, self.chosen_folder().unwrap_or_default());
        let is_for_all = self.is_terragrunt() && self.has_argument(&FOR_ALL_UNITS);
        let is_terraform = self.program.ends_with("terraform");
        let options = Options {
            paths: std::slice::from_ref(&folder),
            working_folder: &working_folder,
            engines: &[if is_terraform { Engine::Terraform } else { Engine::OpenTofu }],
            environment: &self.variables.environment(),
            sites: &[],
            is_excluded: &|other: &Path| {
                !is_for_all && other != folder && other.starts_with(&folder)
            },
        };
        let BakedModules { folder: mirror, pins } = self.baked;
        let modules = Modules::of_mirror(
            mirror.clone(),
            pins.clone(),
            self.baked.name(),
            self.scratch.into(),
        );
        let silent: Progress = Arc::new(Silent);
        Ok(scan::scan(&options, &modules, &silent)?.units)
    }

    /// The programs keep a module for as long as its source reads the same. Online that is safe, as
    /// they have the whole repository.
    fn drop_other_parts(&self, unit: &Unit) -> Result<()> {
        if self.has_argument(&["-get=false"]) || !unit.folder.is_dir() {
            return Ok(());
        }
        let folder = self.data_folder(unit);
        let record = fs::read(folder.join(RECORD)).unwrap_or_default();
        let mut parts: Parts = serde_json::from_slice(&record).unwrap_or_default();
        let mut has_other_part = false;
        for pin in self.baked.pins.iter() {
            let earlier = parts.remove(&pin.id.to_string());
            has_other_part |= earlier.is_some_and(|earlier| earlier != pin.sha256);
            parts.extend((!pin.folders.is_whole()).then(|| (pin.id.to_string(), pin.sha256)));
        }
        if record.is_empty() && parts.is_empty() {
            return Ok(());
        }
        // A stack makes its units' folders after the first record could have been written.
        has_other_part |= record.is_empty() && !unit.is_real;
        if has_other_part && self.is_terragrunt() {
            // The copies stay, as one may have the unit's state.
            let entries = walkdir::WalkDir::new(&folder).into_iter().flatten();
            for entry in entries.filter(|entry| entry.file_name() == SOURCE_VERSION) {
                fs::remove_file(entry.path())?;
            }
        } else if has_other_part {
            files::absent_as_none(fs::remove_dir_all(folder.join("modules")))?;
        }
        // Where this cannot be written, no module can be either.
        let _ = files::write(&folder.join(RECORD), &serde_json::to_vec(&parts)?);
        Ok(())
    }

    fn data_folder(&self, unit: &Unit) -> PathBuf {
        let (variable, default) = if self.is_terragrunt() {
            ("TG_DOWNLOAD_DIR", CACHE_FOLDER)
        } else {
            ("TF_DATA_DIR", ".terraform")
        };
        let chosen = self.variables.get(variable).filter(|folder| !folder.is_empty());
        unit.folder.join(chosen.unwrap_or(default.as_ref()))
    }
}
