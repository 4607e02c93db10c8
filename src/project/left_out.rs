//! What the user is told of folders that are no units, or that should not be.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Project;
use crate::module::ModulePins;
use crate::provider::PackageId;
use crate::resolve::{self, Need};
use crate::scan::{LIBRARIES, STACK_FOLDER, Scan, Unit};
use crate::support::files;
use crate::support::phrase::listing;
use crate::support::progress::Progress;

/// Names each folder that is no unit, and in which `init` would fail with the `available` packages
/// and the baked `modules`.
pub fn warn_of_standby<'a>(
    standby: &[Unit],
    available: impl IntoIterator<Item = &'a PackageId>,
    modules: &ModulePins,
    progress: &Progress,
) {
    let available: Vec<&PackageId> = available.into_iter().collect();
    let mut folders = BTreeMap::<String, BTreeSet<&str>>::new();
    for need in resolve::needs(standby).filter(|need| !is_met(*need, &available)) {
        let address = &need.requirement.address;
        let engine = need.unit.engine;
        let version = match need.unit.pin(address) {
            Some((locked, _)) => locked.version.to_string(),
            None => need.requirement.constraint.or_any(),
        };
        let lack = format!("needs {} {version}", address.short(engine));
        folders.entry(lack).or_default().insert(&need.unit.path);
    }
    for unit in standby {
        for module in &unit.modules {
            if module.lack.is_some() || !module.pins.iter().all(|pin| modules.contains(pin)) {
                let lack = format!("needs the module {}", module.source);
                folders.entry(lack).or_default().insert(&unit.path);
            }
        }
        if let Some(cause) = unit.unresolved.first() {
            let lack = format!("does not resolve at {}: {}", cause.place, cause.reason);
            folders.entry(lack).or_default().insert(&unit.path);
        }
    }
    if folders.is_empty() {
        return;
    }
    let mut message =
        "these folders are not taken for units, and init may fail in them:".to_owned();
    for (lack, folders) in folders {
        message += &format!("\n  {}: {lack}", Vec::from_iter(folders).join(", "));
    }
    message += "\nif one is run by itself, pass it as PATH or add it to paths in tfbake.toml; if \
                not, list it under exclude";
    progress.warn(&message);
}

fn is_met(need: Need, available: &[&PackageId]) -> bool {
    let address = &need.requirement.address;
    let mut versions = available.iter().filter(|id| id.address == *address).map(|id| &id.version);
    match need.unit.pin(address) {
        Some((locked, _)) => versions.any(|version| *version == locked.version),
        None => versions.any(|version| need.requirement.constraint.allows(version)),
    }
}

impl Project {
    /// For a scan that found no unit.
    pub fn where_units_may_be(&self, scan: &Scan) -> String {
        let library_of = |skipped: &String| {
            let folder = files::resolve(&self.working_folder, skipped);
            let is_library = |above: &&Path| LIBRARIES.iter().any(|name| above.ends_with(name));
            let below_path = folder.ancestors().take_while(|above| !self.is_path(above));
            Some(files::relative(below_path.filter(is_library).last()?, &self.working_folder))
        };
        let libraries: BTreeSet<String> = scan.skipped.iter().filter_map(library_of).collect();
        if libraries.is_empty() {
            return "name the folder with your units; .tofu files need --engine opentofu"
                .to_owned();
        }
        format!(
            "what lies in {} counts only when named; if your units are there, pass that path, as \
             in `tfbake mirror {}`, or set paths in tfbake.toml",
            listing(&libraries),
            libraries.first().map_or("", String::as_str)
        )
    }

    pub fn is_path(&self, folder: &Path) -> bool {
        self.paths.iter().any(|path| path.starts_with(folder))
    }

    /// The highest folders, below the paths, whose units all need a stack's values or a parent's files.
    pub fn template_folders<'a>(&self, units: &'a [Unit]) -> BTreeSet<&'a Path> {
        let (templates, others): (Vec<&Unit>, Vec<&Unit>) =
            units.iter().partition(|unit| unit.unresolved.iter().any(|cause| cause.lack.is_some()));
        let in_use: BTreeSet<&Path> =
            others.iter().flat_map(|unit| unit.folder.ancestors()).collect();
        let highest = |unit: &'a Unit| {
            let is_free = |above: &&Path| !in_use.contains(above) && !self.is_path(above);
            unit.folder.ancestors().take_while(is_free).last()
        };
        let is_on_disk = |folder: &&Path| !folder.iter().any(|name| name == STACK_FOLDER);
        templates.into_iter().filter_map(highest).filter(is_on_disk).collect()
    }

    /// What `exclude` would have to be to take in these folders too.
    pub fn exclude_with(&self, folders: &BTreeSet<&Path>) -> Vec<String> {
        let pattern =
            |folder: &&Path| globset::escape(&files::relative(folder, &self.excluded.root));
        self.excluded.patterns.iter().cloned().chain(folders.iter().map(pattern)).collect()
    }
}
