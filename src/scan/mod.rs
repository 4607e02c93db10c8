//! Files become requirements. `discover` finds the units, `worlds` reads each one as often as its
//! unknowns demand, and `reading` follows one reading through `terragrunt` and `terraform`.

mod carried;
mod discover;
mod disk;
mod downloads;
mod eval;
mod file;
mod memo;
mod named_variables;
mod reading;
mod schema;
mod secrets;
mod terraform;
mod terragrunt;
#[cfg(test)]
mod tests;
mod toolchain;
mod unit;
mod version_files;
mod warnings;
mod worlds;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::carried::UsedPaths;
use self::discover::{IsExcluded, units};
pub use self::discover::{LIBRARIES, STACK_FOLDER};
pub use self::downloads::Download;
use self::terraform::DeclarationCache;
pub use self::terraform::{ARGUMENT_VARIABLES, PulledState, installed_for_state};
pub use self::terragrunt::{CACHE_FOLDER, is_configuration, is_for_tofu};
pub use self::toolchain::{ConstraintKey, Setting, ToolConstraint, Toolchain};
pub use self::unit::{
    ExtraProvider, Origin, RemoteModule, Requirement, Unit, engine_for_terragrunt, pins_of,
};
pub use self::version_files::VersionFiles;
use self::warnings::Warnings;
use crate::fetch::module::Modules;
use crate::provider::Engine;
use crate::support::environment::Environment;
use crate::support::error::problem;
use crate::support::parallel;
use crate::support::progress::Progress;

/// The options say what to scan, and for which engines and sites.
pub struct Options<'a> {
    /// They are absolute.
    pub paths: &'a [PathBuf],
    pub working_folder: &'a Path,
    pub engines: &'a [Engine],
    pub environment: &'a Environment,
    pub sites: &'a [Site],
    pub is_excluded: &'a IsExcluded<'a>,
}

/// A site is a name for the variables that some jobs run with.
#[derive(Clone, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Site {
    pub name: String,
    pub env: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Scan {
    /// These are folders with configuration that no unit uses.
    pub skipped: Vec<String>,
    /// There is one for each folder and engine, and for each answer that the sites give.
    pub units: Vec<Unit>,
    /// These are folders that are no units, and could be run all the same.
    pub standby: Vec<Unit>,
    pub extra_providers: Vec<ExtraProvider>,
}

impl Scan {
    /// Counts the units as reports do, with one for each extra provider.
    pub fn unit_count(&self) -> usize {
        self.units.len() + self.extra_providers.len()
    }
}

pub fn scan(options: &Options, modules: &Modules, progress: &Progress) -> Result<Scan> {
    let mut disk = disk::Disk::new(options.working_folder);
    if let Some(missing) = options.paths.iter().find(|path| !path.exists()) {
        return Err(problem!("{} does not exist", disk.relative(missing))
            .hint("check the PATH argument, or paths in tfbake.toml")
            .into());
    }
    let mut surveys = survey_all(options, &disk, modules);
    while modules.fetch_wanted() || disk.forget_if_renamed() {
        surveys = survey_all(options, &disk, modules);
    }
    let mut units = BTreeMap::<(String, Engine), Vec<Unit>>::new();
    let mut skipped = BTreeMap::new();
    let mut standby = Vec::new();
    let mut warnings = Warnings::default();
    for (engine, site, survey) in surveys {
        skipped.extend(survey.skipped.iter().map(|(folder, why)| (disk.relative(folder), *why)));
        for (folder, outcome) in survey.standby {
            standby.push(Unit::new(disk.relative(&folder), folder, engine, *outcome.findings));
        }
        for (folder, outcome) in survey.units {
            let path = disk.relative(&folder);
            warnings.note(&outcome.findings, &path, options.engines);
            let unit = Unit {
                is_real: !survey.unreal.contains(&folder),
                sites: site.map(|site| vec![site.name.clone()]).unwrap_or_default(),
                ..Unit::new(path.clone(), folder, engine, *outcome.findings)
            };
            let answers = units.entry((path, engine)).or_insert_with(|| Vec::with_capacity(1));
            let is_same = |other: &&mut Unit| {
                (&other.providers, &other.unresolved, &other.modules)
                    == (&unit.providers, &unit.unresolved, &unit.modules)
            };
            match answers.iter_mut().find(is_same) {
                Some(same) => {
                    same.sites.extend(unit.sites);
                    same.readonly_lock = same.readonly_lock.take().or(unit.readonly_lock);
                    same.used_paths.add(&unit.used_paths);
                    same.downloads.extend(unit.downloads);
                    same.toolchain.absorb(unit.toolchain);
                }
                None => answers.push(unit),
            }
        }
    }
    warnings.give(progress);
    let is_unit = |path: &String, engine: Engine| units.contains_key(&(path.clone(), engine));
    skipped.retain(|path, _| !options.engines.iter().any(|engine| is_unit(path, *engine)));
    standby.retain(|folder| !is_unit(&folder.path, folder.engine));
    for (path, why) in &skipped {
        if let Some(why) = why {
            progress.warn(&format!("{path} is skipped: {why}"));
        }
    }
    parallel::drop_aside(disk);
    Ok(Scan {
        skipped: skipped.into_keys().collect(),
        units: units.into_values().flatten().collect(),
        standby,
        extra_providers: Vec::new(),
    })
}

/// Makes one pass, for each engine at each site.
fn survey_all<'a>(
    options: &Options<'a>,
    disk: &disk::Disk,
    modules: &Modules,
) -> Vec<(Engine, Option<&'a Site>, units::Survey)> {
    let sites: Vec<Option<&Site>> = if options.sites.is_empty() {
        vec![None]
    } else {
        options.sites.iter().map(Some).collect()
    };
    let mut surveys = Vec::new();
    for &engine in options.engines {
        for &site in &sites {
            let environment = match site {
                Some(site) => options.environment.with(&site.env),
                None => options.environment.clone(),
            };
            let scanner = worlds::Scanner {
                disk,
                modules,
                declarations: &DeclarationCache::new(engine),
                environment: &environment,
                engine,
                is_excluded: options.is_excluded,
                test_folder: None,
            };
            surveys.push((engine, site, scanner.survey(options.paths)));
        }
    }
    surveys
}
