//! Scans a project.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::{Coverage, Project, ProviderEntry, Scope, Services, left_out, narrowing};
use crate::fetch::module::{Modules, Pinning};
use crate::hcl::Cause;
use crate::mirror::inventory::Inventory;
use crate::provider::Address;
use crate::scan::{self, ExtraProvider, Scan, Unit};
use crate::support::environment::Environment;
use crate::support::error::problem;
use crate::support::files;
use crate::support::phrase::listing;
use crate::support::progress::{Progress, Silent};

pub fn scan_all(project: &Project, pinning: Pinning, services: &Services) -> Result<Scan> {
    // A mirror that fails to give a module is skipped, which must not hide its damage.
    Inventory::of_folder(&project.mirror.path)?;
    let Services { environment, progress, cache, hosts, .. } = services;
    let scope = &project.scope;
    let earlier = pinning.earlier.clone();
    let mut modules =
        Modules::new(hosts.clone(), cache.clone(), progress.clone(), project.offline, pinning);
    let mut scan = scan_paths(scope, &scope.paths, &modules, environment, progress)?;
    if modules.makes_pins() {
        let changes = narrowing::changes(scope, &scan.units, &earlier, services);
        if !changes.is_empty() {
            modules.settle(changes);
            // The first scan has given its warnings.
            let silent: Progress = Arc::new(Silent);
            scan = scan_paths(scope, &scope.paths, &modules, environment, &silent)?;
        }
    }
    let reachable = &project.modules.reachable_hosts;
    for unit in &mut scan.units {
        unit.downloads.retain(|download| match &download.host {
            Some(host) => !reachable.contains(host),
            None => !scope.unknown_downloads_allowed.contains(&unit.folder),
        });
    }
    for ProviderEntry { source, constraint, place } in &scope.provider_entries {
        for engine in &scope.engines {
            let address = Address::parse(source, *engine)
                .map_err(|problem| problem!("{place}: {problem}"))?;
            if !address.is_built_in() {
                scan.extra_providers.push(ExtraProvider::new(
                    &address,
                    constraint.clone(),
                    place.clone(),
                    *engine,
                ));
            }
        }
    }
    Ok(scan)
}

/// Scans for a command whose answer would be wrong if there were no unit.
pub fn scan_for_units(project: &Project, pinning: Pinning, services: &Services) -> Result<Scan> {
    let scan = scan_all(project, pinning, services)?;
    let scope = &project.scope;
    let is_empty = |path: &&PathBuf| {
        !scan.units.iter().any(|unit| {
            unit.folder.starts_with(if path.is_dir() { path } else { files::parent(path) })
        })
    };
    let empty: Vec<String> = scope
        .paths
        .iter()
        .filter(is_empty)
        .map(|path| files::relative(path, &scope.working_folder))
        .collect();
    // A project may consist of `[[provider]]` alone, but then it names no path.
    if scan.unit_count() == 0 || (scope.has_named_paths && empty.len() == scope.paths.len()) {
        return Err(problem!(
            "no Terraform, OpenTofu or Terragrunt unit was found in {}",
            listing(empty)
        )
        .hint(left_out::where_units_may_be(scope, &scan))
        .into());
    }
    if !empty.is_empty() && scope.paths.len() > 1 {
        services.progress.warn(&format!("no unit was found in {}", listing(empty)));
    }
    Ok(scan)
}

/// Takes a look that the user has not asked for, and so prints nothing either.
pub fn scan_without_fetching(
    scope: &Scope,
    paths: &[PathBuf],
    services: &Services,
) -> Result<Scan> {
    let silent: Progress = Arc::new(Silent);
    let offline = true;
    let modules = Modules::new(
        services.hosts.clone(),
        services.cache.clone(),
        silent.clone(),
        offline,
        Pinning::default(),
    );
    scan_paths(scope, paths, &modules, &services.environment, &silent)
}

/// Tells whether the run knows every need of the project, except those that the user has waived.
/// Otherwise it may drop no pin.
pub fn has_seen_all(scope: &Scope, units: &[Unit], services: &Services) -> bool {
    let is_seen = |unit: &Unit| {
        let is_waived =
            |cause: &Cause| cause.unbaked.is_none() && scope.waived.contains(&unit.folder);
        unit.unresolved.iter().all(is_waived)
    };
    units.iter().all(is_seen) && is_seen_whole(scope, units, services)
}

/// Tells whether these units are all that the project has.
fn is_seen_whole(scope: &Scope, units: &[Unit], services: &Services) -> bool {
    let root = match &scope.coverage {
        Coverage::Whole => return true,
        Coverage::Part => return false,
        Coverage::Below(root) => root,
    };
    let seen: BTreeSet<&PathBuf> = units.iter().map(|unit| &unit.folder).collect();
    scan_without_fetching(scope, std::slice::from_ref(root), services)
        .is_ok_and(|whole| whole.units.iter().all(|unit| seen.contains(&unit.folder)))
}

fn scan_paths(
    scope: &Scope,
    paths: &[PathBuf],
    modules: &Modules,
    environment: &Environment,
    progress: &Progress,
) -> Result<Scan> {
    let options = scan::Options {
        paths,
        working_folder: &scope.working_folder,
        engines: &scope.engines,
        environment,
        sites: &scope.sites,
        is_excluded: &|folder| scope.excluded.contains(folder),
    };
    scan::scan(&options, modules, progress)
}
