//! What a run works on, and the services that its stages share.

pub mod baking;
mod conflicts;
mod coverage;
mod left_out;
mod runtimes;
mod unresolved;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

pub use self::baking::ModuleMode;
pub use self::coverage::Coverage;
pub use self::left_out::warn_of_standby;
use crate::build::{BaseName, Bases, LockOptions};
use crate::cache::Cache;
use crate::check::as_runners_mirror;
use crate::fetch::hosts::{Hosts, data_folders};
use crate::fetch::module::{Modules, Pinning, ReachableHosts};
use crate::fetch::provider::{
    ImpliedFolders, NetworkMirror, Policy, Route, Source, Sources, Vendor, VendorFiles,
};
use crate::hcl::Place;
use crate::image::ImagePath;
use crate::image::write::Customisation;
use crate::inspect::{Location, TargetSource};
use crate::lock::{self, Lock, LockFile, MergeRules};
use crate::mirror::Mirror;
use crate::mirror::inventory::Inventory;
use crate::net::Url;
use crate::oci::registry::Registries;
use crate::provider::{Address, Constraint, Engine, Filter, Layout};
use crate::scan::{self, Scan, Site, Unit};
use crate::support::environment::Environment;
use crate::support::error::problem;
use crate::support::phrase::listing;
use crate::support::platform::Platform;
use crate::support::progress::Progress;

/// The services are the clients and the cache that all stages of a run share.
#[derive(Clone)]
pub struct Services {
    pub environment: Environment,
    pub progress: Progress,
    pub cache: Cache,
    pub hosts: Arc<Hosts>,
    pub registries: Arc<Registries>,
}

/// A project is a repository with the settings for one run on it. All its paths are absolute.
pub struct Project {
    pub working_folder: PathBuf,
    pub paths: Vec<PathBuf>,
    /// Whether the command line or `tfbake.toml` gave them, and not the default.
    pub has_named_paths: bool,
    pub excluded: Folders,
    pub engines: Vec<Engine>,
    pub platforms: Vec<Platform>,
    pub layout: Layout,
    pub sites: Vec<Site>,
    /// `[[provider]]`: wanted although no file names them.
    pub extra_providers: Vec<(String, Constraint, Place)>,
    pub sources: Vec<SourceSetting>,
    /// Units that may stay unresolved.
    pub waived: Folders,
    pub allow_unresolved: bool,
    /// `None` where neither a flag nor `tfbake.toml` says.
    pub module_mode: Option<ModuleMode>,
    pub reachable_hosts: ReachableHosts,
    pub offline: bool,
    pub require_signature: bool,
    pub bases: Bases,
    pub customisation: Customisation,
    pub mirror_path_in_image: ImagePath,
    pub single_member_gzip: bool,
    pub all_platforms: bool,
    pub lock_path: PathBuf,
    pub mirror_path: PathBuf,
    pub coverage: Coverage,
}

/// These are folders named by globs, each with all below it.
#[derive(Default)]
pub struct Folders {
    pub root: PathBuf,
    pub patterns: Vec<String>,
    pub globs: globset::GlobSet,
}

impl Folders {
    pub fn contains(&self, folder: &Path) -> bool {
        !self.globs.is_empty()
            && Path::new(&crate::support::files::relative(folder, &self.root))
                .ancestors()
                .any(|above| self.globs.is_match(above))
    }
}

/// A source setting is one `[[source]]` entry, once it has been checked.
pub struct SourceSetting {
    pub filter: Filter,
    pub fallback: bool,
    pub kind: SourceKind,
}

/// The kind of a `[[source]]` is where it takes its packages from.
pub enum SourceKind {
    NetworkMirror(Url),
    Target(Location),
    Vendor(VendorFiles),
}

impl Project {
    /// Reads the lock for a command that does not write it. Gives `None` where there is none.
    pub fn read_lock(&self) -> Result<Option<Lock>> {
        lock::read(&self.lock_path)
    }

    pub fn scan(&self, pinning: Pinning, services: &Services) -> Result<Scan> {
        // A mirror that fails to give a module is skipped, which must not hide its damage.
        Inventory::of_folder(&self.mirror_path)?;
        let Services { environment, progress, cache, hosts, .. } = services;
        let modules =
            Modules::new(hosts.clone(), cache.clone(), progress.clone(), self.offline, pinning);
        let mut scan = self.scan_paths(&self.paths, &modules, environment, progress)?;
        for (source, constraint, place) in &self.extra_providers {
            for engine in &self.engines {
                let address = Address::parse(source, *engine)
                    .map_err(|problem| problem!("{place}: {problem}"))?;
                if !address.is_built_in() {
                    scan.units.push(Unit::wanting(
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

    pub fn scan_paths(
        &self,
        paths: &[PathBuf],
        modules: &Modules,
        environment: &Environment,
        progress: &Progress,
    ) -> Result<Scan> {
        let options = scan::Options {
            paths,
            working_folder: &self.working_folder,
            engines: &self.engines,
            environment,
            sites: &self.sites,
            is_excluded: &|folder| self.excluded.contains(folder),
        };
        scan::scan(&options, modules, progress)
    }

    pub fn open_lock(&self, lock_options: &LockOptions, services: &Services) -> Result<LockFile> {
        let rules = MergeRules {
            base: self.bases.of_project.as_ref().and_then(BaseName::reference),
            upgrades_base: lock_options.upgrade_base,
            upgrades: &|id| lock_options.upgrades_artifact(id),
        };
        LockFile::open(&self.lock_path, lock_options.lock_mode, &rules, &services.progress)
    }

    pub fn open_mirror(&self, services: &Services) -> Result<Mirror> {
        Mirror::open(
            &self.mirror_path,
            self.layout,
            Some(services.cache.clone()),
            &services.progress,
        )
    }

    /// For a command whose answer would be wrong if there were no unit.
    pub fn scan_for_units(&self, pinning: Pinning, services: &Services) -> Result<Scan> {
        let scan = self.scan(pinning, services)?;
        let is_empty = |path: &&PathBuf| {
            !scan.units.iter().any(|unit| {
                unit.folder.starts_with(if path.is_dir() {
                    path
                } else {
                    crate::support::files::parent(path)
                })
            })
        };
        let empty: Vec<String> = self
            .paths
            .iter()
            .filter(is_empty)
            .map(|path| crate::support::files::relative(path, &self.working_folder))
            .collect();
        // A project may consist of `[[provider]]` alone, but then it names no path.
        if scan.units.is_empty() || (self.has_named_paths && empty.len() == self.paths.len()) {
            return Err(problem!(
                "no Terraform, OpenTofu or Terragrunt unit was found in {}",
                listing(empty)
            )
            .hint(self.where_units_may_be(&scan))
            .into());
        }
        if !empty.is_empty() && self.paths.len() > 1 {
            services.progress.warn(&format!("no unit was found in {}", listing(empty)));
        }
        Ok(scan)
    }

    /// For a package that is not being upgraded.
    pub fn policy(&self) -> Policy {
        Policy {
            offline: self.offline,
            require_signature: self.require_signature,
            is_upgrade: false,
        }
    }

    pub fn sources(&self, units: &[Unit], services: &Services) -> Sources {
        let route = |setting: &SourceSetting| {
            let source: Arc<dyn Source> = match &setting.kind {
                SourceKind::NetworkMirror(url) => {
                    Arc::new(NetworkMirror::new(url.clone(), services.hosts.clone()))
                }
                SourceKind::Target(location) => {
                    Arc::new(TargetSource::new(location.clone(), services.registries.clone()))
                }
                SourceKind::Vendor(files) => {
                    Arc::new(Vendor { files: files.clone(), hosts: services.hosts.clone() })
                }
            };
            Route { filter: setting.filter.clone(), source, fallback: setting.fallback }
        };
        let mut sources = Sources::new(
            services.hosts.clone(),
            services.cache.clone(),
            &services.environment,
            services.progress.clone(),
        );
        sources.configured = self.sources.iter().map(route).collect();
        sources.offline = self.offline;
        // A runner's own mirror is for `init`. As a source it would hide every newer version.
        let mut implied = data_folders::on_this_system(&services.environment);
        implied.retain(|folder| !matches!(as_runners_mirror(folder), Ok(Some(_))));
        sources.implied_folders = ImpliedFolders::new(&self.working_folder, implied);
        for unit in units {
            let providers = unit.providers.iter().map(|wanted| wanted.address.clone());
            sources.implied_folders.add_unit(&unit.folder, providers.collect());
        }
        sources.own_mirror = Some(self.mirror_path.clone());
        sources
    }
}
