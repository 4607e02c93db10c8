//! Which engines a repository uses, as far as its own files show.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::project::{Project, Services, scan_without_fetching};
use crate::provider::Engine;
use crate::provider::unit_lock::{self, UnitLock};
use crate::scan::{Unit, VersionFiles, is_for_tofu};
use crate::support::error::Problem;
use crate::support::files;

/// `project` is one for both engines. Nothing is fetched, as each engine has its own registry.
pub fn engines_in_use(project: &Project, services: &Services) -> Result<Vec<Engine>> {
    let units = scan_without_fetching(&project.scope, &project.scope.paths, services)?.units;
    let version_files = project.version_files();
    let mut engines = BTreeSet::new();
    for unit in &units {
        let named = named_above(&unit.folder, &version_files)
            .map_err(|error| Problem::wrap(error).hint("fix that file"))?;
        engines.extend(engines_of(unit, named));
    }
    if engines.is_empty() {
        engines.insert(Engine::Terraform);
    }
    Ok(engines.into_iter().collect())
}

/// Returns the engines of the nearest folder whose version files name any.
fn named_above(folder: &Path, version_files: &VersionFiles) -> Result<BTreeSet<Engine>> {
    for above in version_files.folders_from(folder) {
        let lines = version_files.in_folder(above)?;
        let engines = BTreeSet::from_iter(lines.keys().filter_map(|tool| tool.engine()));
        if !engines.is_empty() {
            return Ok(engines);
        }
    }
    Ok(BTreeSet::new())
}

/// `named` are the engines of the nearest version files. A lock file counts last, as it may be from
/// before a move to the other engine.
fn engines_of(unit: &Unit, named: BTreeSet<Engine>) -> BTreeSet<Engine> {
    if let Some((engine, _)) = unit.toolchain.named_engine() {
        return [engine].into();
    }
    if has_tofu_files(&unit.folder) {
        return [Engine::OpenTofu].into();
    }
    if named.len() == 1 {
        return named;
    }
    engine_of_lock(&unit.folder).map_or(named, |engine| [engine].into())
}

fn has_tofu_files(folder: &Path) -> bool {
    files::entries(folder).iter().any(|entry| is_for_tofu(&entry.file_name().to_string_lossy()))
}

/// A lock file that cannot be read is left to the scan that follows.
fn engine_of_lock(folder: &Path) -> Option<Engine> {
    let text = files::read_text(&folder.join(unit_lock::FILE_NAME)).ok()?;
    let locked = UnitLock::parse(&text).ok()?.pins.0;
    let has_host =
        |engine: &Engine| locked.keys().any(|address| address.host == engine.default_host());
    Engine::ALL.into_iter().rfind(has_host)
}
