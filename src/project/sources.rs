//! Where a project takes its providers from.

use std::sync::Arc;

use super::{Project, Services};
use crate::check::as_runners_mirror;
use crate::fetch::hosts::data_folders;
use crate::fetch::provider::{
    ImpliedFolders, NetworkMirror, Route, Source, Sources, Vendor, VendorFiles,
};
use crate::inspect::{Location, TargetSource};
use crate::net::Url;
use crate::provider::Filter;
use crate::scan::Scan;

pub struct ProviderSettings {
    pub sources: Vec<SourceSetting>,
    pub require_signature: bool,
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

/// Opens the sources. Each unit may have plugin folders of its own.
pub fn open_sources(project: &Project, scan: &Scan, services: &Services) -> Sources {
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
    sources.configured = project.providers.sources.iter().map(route).collect();
    sources.offline = project.offline;
    // A runner's own mirror is for `init`. As a source it would hide every newer version.
    let mut implied = data_folders::on_this_system(&services.environment);
    implied.retain(|folder| !matches!(as_runners_mirror(folder), Ok(Some(_))));
    sources.implied_folders = ImpliedFolders::new(&project.scope.working_folder, implied);
    for unit in &scan.units {
        let providers = unit.providers.iter().map(|wanted| wanted.address.clone());
        sources.implied_folders.add_unit(&unit.folder, providers.collect());
    }
    for extra in &scan.extra_providers {
        let address = extra.requirement.address.clone();
        sources.implied_folders.add_unit(&project.scope.working_folder, vec![address]);
    }
    sources.own_mirror = Some(project.mirror.path.clone());
    sources
}
