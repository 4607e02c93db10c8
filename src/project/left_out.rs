//! What the user is told of folders that are no units, or that should not be.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Scope;
use crate::module::ModulePins;
use crate::provider::PackageId;
use crate::resolve::{self, Need};
use crate::scan::{LIBRARIES, Scan, Unit};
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
    for need in resolve::needs_of_units(standby).filter(|need| !is_met(*need, &available)) {
        let address = &need.requirement.address;
        let engine = need.engine;
        let version = match need.pin() {
            Some((locked, _)) => locked.version.to_string(),
            None => need.requirement.constraint.or_any(),
        };
        let lack = format!("needs {} {version}", address.short(engine));
        folders.entry(lack).or_default().insert(need.asker);
    }
    for unit in standby {
        for module in &unit.modules {
            if module.lack.is_some() || !module.pins.iter().all(|pin| modules.contains(pin)) {
                let lack = format!("needs the module {}", module.source);
                folders.entry(lack).or_default().insert(&unit.path);
            }
        }
        if let Some(cause) = unit.unresolved.first() {
            let lack = format!("does not resolve at {}: {}", cause.place, cause.explanation());
            folders.entry(lack).or_default().insert(&unit.path);
        }
    }
    if folders.is_empty() {
        return;
    }
    let mut message =
        "these folders do not count as units, and `terraform init` may fail in them:".to_owned();
    for (lack, folders) in folders {
        message += &format!("\n- {}: {lack}", Vec::from_iter(folders).join(", "));
    }
    message += "\n\
         if you run one by itself, pass it as PATH or add it to paths in tfbake.toml\n\
         if you never do, add it to exclude";
    progress.warn(&message);
}

fn is_met(need: Need, available: &[&PackageId]) -> bool {
    let address = &need.requirement.address;
    let mut versions = available.iter().filter(|id| id.address == *address).map(|id| &id.version);
    match need.pin() {
        Some((locked, _)) => versions.any(|version| *version == locked.version),
        None => versions.any(|version| need.requirement.constraint.allows(version)),
    }
}

/// Returns the hint for a scan that found no unit.
pub fn where_units_may_be(scope: &Scope, scan: &Scan) -> String {
    let library_of = |skipped: &String| {
        let folder = files::resolve(&scope.working_folder, skipped);
        let is_library = |above: &&Path| LIBRARIES.iter().any(|name| above.ends_with(name));
        let below_path = folder.ancestors().take_while(|above| !scope.is_path(above));
        Some(files::relative(below_path.filter(is_library).last()?, &scope.working_folder))
    };
    let libraries: BTreeSet<String> = scan.skipped.iter().filter_map(library_of).collect();
    if libraries.is_empty() {
        return "name the folder with your units; .tofu files need --engine opentofu".to_owned();
    }
    format!(
        "folders in {} count only when you name them\n\
         if your units are there, pass that path, as in `tfbake mirror {}`, or set paths in \
         tfbake.toml",
        listing(&libraries),
        libraries.first().map_or("", String::as_str)
    )
}
