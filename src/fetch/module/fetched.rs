//! A remote module as it is in the cache.

use std::path::PathBuf;

use super::fetcher::CacheEntry;
use super::remote::Remote;
use super::source::Subfolder;
use crate::cache::Cache;
use crate::module::{ModuleKind, ModulePin, RepositoryPaths};
use crate::support::files;

#[derive(Clone)]
pub struct FetchedModule {
    /// This is all that was fetched; the module may be a part of it.
    pub package: PathBuf,
    /// These are the paths for which the package is as good as its source.
    pub paths: RepositoryPaths,
    pub hosts: Vec<String>,
    /// A baked module has its own, and that of its checksum file.
    pub pins: Vec<ModulePin>,
    subfolder: String,
    /// It is set for a registry's module.
    version: Option<String>,
}

impl FetchedModule {
    pub(super) fn new(entry: CacheEntry, cache: &Cache) -> Self {
        let CacheEntry { content, hosts, subfolder, version, folders } = entry;
        let package = cache.module_path(content);
        Self { package, paths: folders, hosts, pins: Vec::new(), subfolder, version }
    }

    pub(super) fn baked(package: PathBuf, remote: &Remote, pin: ModulePin) -> Self {
        Self {
            package,
            paths: pin.paths(),
            hosts: Vec::from_iter(remote.host()),
            subfolder: pin.subfolder.clone(),
            version: (pin.id.kind == ModuleKind::Registry).then(|| pin.id.revision.clone()),
            pins: vec![pin],
        }
    }

    /// Returns the name by which messages call it, which tells its ref or version.
    pub fn name(&self, remote: &Remote) -> String {
        match (remote, &self.version) {
            (Remote::Registry { .. }, Some(version)) => format!("{remote}?version={version}"),
            _ => remote.to_string(),
        }
    }

    pub fn folder(&self) -> PathBuf {
        files::resolve(&self.package, &self.subfolder)
    }

    /// Returns the folder of the package that a source with this `subfolder` uses in any case. It
    /// is empty where that is the whole package.
    pub fn entry(&self, remote: &Remote, subfolder: &Subfolder) -> String {
        let is_archive = self.pins.first().is_some_and(|pin| pin.commit.is_none());
        match remote {
            Remote::Git(_) => subfolder.carried_path(),
            _ if is_archive => String::new(),
            _ => RepositoryPaths::path_of_subfolder(&self.subfolder),
        }
    }
}
