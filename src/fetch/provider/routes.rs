//! Which sources are asked for a provider, in which order, and which version they agree on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::directory::Directory;
use super::registry::Registry;
use super::{ImpliedFolders, NetworkMirror, Source};
use crate::cache::Cache;
use crate::fetch::hosts::{Hosts, Installation, InstallationMethod};
use crate::provider::{Address, Constraint, Filter, Version};
use crate::support::environment::Environment;
use crate::support::error::{Problem, problem};
use crate::support::parallel::TryOnce;
use crate::support::phrase::listing;
use crate::support::progress::Progress;

pub(super) const GO_ONLINE: &str =
    "run once without --offline, so that tfbake.lock and the cache have it";

pub struct Route {
    pub filter: Filter,
    pub source: Arc<dyn Source>,
    /// It tells whether a provider that this source matches but lacks may come from the CLI
    /// config's sources.
    pub fallback: bool,
}

/// These are all the sources of a run, in the order in which they are asked.
pub struct Sources {
    /// These are the `[[source]]` entries, in order.
    pub configured: Vec<Route>,
    /// It is asked after all others for a package, and never for versions.
    pub last_resort: Option<Arc<dyn Source>>,
    pub offline: bool,
    pub implied_folders: ImpliedFolders,
    /// This is the mirror being filled, which must not pass for all that is published.
    pub own_mirror: Option<PathBuf>,
    pub(super) hosts: Arc<Hosts>,
    pub(super) cache: Cache,
    pub(super) progress: Progress,
    registry: Arc<Registry>,
    from_cli_config: TryOnce<Vec<Route>>,
}

/// This error says that no source knows the provider at all.
#[derive(Debug, thiserror::Error)]
#[error("no such provider in {asked}")]
pub struct NotPublished {
    asked: String,
}

impl Sources {
    pub fn new(
        hosts: Arc<Hosts>,
        cache: Cache,
        environment: &Environment,
        progress: Progress,
    ) -> Self {
        Self {
            configured: Vec::new(),
            last_resort: None,
            offline: false,
            implied_folders: ImpliedFolders::default(),
            own_mirror: None,
            registry: Arc::new(Registry::new(hosts.clone(), environment, progress.clone())),
            hosts,
            cache,
            progress,
            from_cli_config: TryOnce::default(),
        }
    }

    fn admitting<'a>(&self, routes: &'a [Route], address: &Address) -> Vec<&'a Route> {
        routes.iter().filter(|route| route.filter.admits(address, &self.hosts.engines)).collect()
    }

    fn reachable<'a>(&self, routes: Vec<&'a Route>) -> Vec<&'a dyn Source> {
        routes
            .into_iter()
            .map(|route| &*route.source)
            .filter(|source| source.is_local() || !self.offline)
            .collect()
    }

    pub(super) fn configured_for(&self, address: &Address) -> Vec<&dyn Source> {
        self.reachable(self.admitting(&self.configured, address))
    }

    /// Returns the sources that `init` would use on this machine.
    pub(super) fn usual_for(&self, address: &Address) -> Result<Vec<&dyn Source>> {
        if self.admitting(&self.configured, address).iter().any(|route| !route.fallback) {
            return Ok(Vec::new());
        }
        let routes = self.from_cli_config.get(|| self.read_cli_config())?;
        Ok(self.reachable(self.admitting(routes, address)))
    }

    fn read_cli_config(&self) -> Result<Vec<Route>> {
        let direct = |filter| Route { filter, source: self.registry.clone(), fallback: true };
        let is_own = |path: &Path| {
            self.own_mirror
                .as_ref()
                .is_some_and(|own| own.canonicalize().ok() == path.canonicalize().ok())
        };
        let config = self.hosts.config()?;
        let Some(methods) = &config.installation else {
            return self.implied_folders.routes(
                config,
                self.registry.clone(),
                is_own,
                &self.progress,
            );
        };
        let mut routes = Vec::new();
        let mut in_place_of_own = Vec::new();
        for Installation { method, filter } in methods.iter().cloned() {
            let source: Arc<dyn Source> = match method {
                InstallationMethod::Direct => self.registry.clone(),
                InstallationMethod::NetworkMirror(url) => {
                    Arc::new(NetworkMirror::new(url, self.hosts.clone()))
                }
                InstallationMethod::FilesystemMirror(path) if is_own(&path) => {
                    in_place_of_own.push(direct(filter));
                    continue;
                }
                InstallationMethod::FilesystemMirror(path) => {
                    Arc::new(Directory::new(std::path::absolute(path)?))
                }
                InstallationMethod::Unsupported(kind) => {
                    self.progress.warn(&format!(
                        "the CLI config's {kind} is ignored: tfbake cannot read from it"
                    ));
                    continue;
                }
            };
            routes.push(Route { filter, source, fallback: true });
        }
        // The registries get what only the mirror itself was to serve.
        for mut stand_in in in_place_of_own {
            let covers_all = routes
                .iter()
                .any(|route| route.filter.include.is_empty() && route.filter.exclude.is_empty());
            stand_in
                .filter
                .exclude
                .extend(routes.iter().flat_map(|route| route.filter.include.clone()));
            if !covers_all {
                routes.push(stand_in);
            }
        }
        Ok(if methods.is_empty() { vec![direct(Filter::default())] } else { routes })
    }

    /// Returns the newest match in the first `[[source]]` that has one, else in the CLI config's
    /// sources together. An upgrade looks past snapshots, which would always answer with the old
    /// version.
    pub fn newest(
        &self,
        address: &Address,
        constraint: &Constraint,
        is_upgrade: bool,
    ) -> Result<Version> {
        let configured = self.configured_for(address).into_iter();
        let (deferred, first): (Vec<_>, Vec<_>) =
            configured.partition(|source| is_upgrade && source.has_only_copies());
        let mut search = Search {
            address,
            constraint,
            asked: Vec::new(),
            seen: BTreeSet::new(),
            failures: Vec::new(),
        };
        let mut may_go_public = true;
        let mut found = first.into_iter().find_map(|source| {
            let failures = search.failures.len();
            let found = search.among(&[source]);
            // A private source's bad day must not hand its names to a public registry.
            may_go_public &= search.failures.len() == failures || source.has_only_copies();
            found
        });
        if found.is_none() && may_go_public {
            found = search.among(&self.usual_for(address)?);
        }
        let Some(version) =
            found.or_else(|| deferred.into_iter().find_map(|source| search.among(&[source])))
        else {
            return Err(search.failure(self.offline));
        };
        for failure in &search.failures {
            self.progress.warn(&format!(
                "{address} {version} comes from a later source and may not be the newest: {failure}"
            ));
        }
        Ok(version)
    }

    pub(super) fn no_source(offline: bool) -> Problem {
        if offline {
            return problem!("it is not on this machine, and --offline was given").hint(GO_ONLINE);
        }
        problem!("no source is set for it: the CLI config's provider_installation excludes it")
            .hint("add a method for it there, or a [[source]] in tfbake.toml")
    }
}

struct Search<'a> {
    address: &'a Address,
    constraint: &'a Constraint,
    asked: Vec<String>,
    seen: BTreeSet<Version>,
    failures: Vec<Problem>,
}

impl Search<'_> {
    /// One failure fails the pool, as the others' answer could be a silent downgrade.
    fn among(&mut self, pool: &[&dyn Source]) -> Option<Version> {
        let mut versions = Vec::new();
        for source in pool {
            let name = source.name(self.address);
            match source
                .versions(self.address)
                .with_context(|| format!("cannot list its versions in {name}"))
            {
                Ok(listed) => versions.extend(listed),
                Err(error) => {
                    self.failures.push(Problem::wrap(error));
                    return None;
                }
            }
            self.asked.push(name);
        }
        let newest = self.constraint.highest(&versions).cloned();
        self.seen.extend(versions);
        newest
    }

    fn failure(self, offline: bool) -> anyhow::Error {
        if !self.failures.is_empty() {
            return combined(self.failures).into();
        }
        let asked = self.asked.join(" or ");
        if self.seen.is_empty() {
            return if offline || asked.is_empty() {
                Sources::no_source(offline).into()
            } else {
                NotPublished { asked }.into()
            };
        }
        let seen: Vec<Version> = self.seen.into_iter().collect();
        let at = self
            .constraint
            .versions()
            .next()
            .map_or(seen.len(), |wanted| seen.partition_point(|version| version < wanted));
        let nearest = listing(&seen[at.saturating_sub(3)..seen.len().min(at + 3)]);
        problem!("no version in {asked} matches; the nearest published versions are {nearest}")
            .hint(
                "change the constraint to allow a published version (a prerelease must be named \
                 exactly)",
            )
            .caused_by(NoMatch)
            .into()
    }
}

/// This cause says that a provider has versions, and the constraint allows none of them.
#[derive(Debug, thiserror::Error)]
#[error("no version matches")]
pub struct NoMatch;

/// Makes one problem of several sources' failures.
pub(super) fn combined(failures: Vec<Problem>) -> Problem {
    let messages: Vec<&str> = failures.iter().map(|failure| failure.message.as_str()).collect();
    let mut combined = Problem::new(messages.join("\nand "));
    combined.hint = failures.iter().find_map(|failure| failure.hint.clone());
    failures.into_iter().fold(combined, Problem::caused_by)
}
