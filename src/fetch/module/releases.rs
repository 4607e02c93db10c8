//! What a module's source has that is newer than its pin. Nothing is downloaded for it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::git::{GitSource, Refs, Repositories};
use super::registry::{self, highest_match, module_constraint};
use super::remote::{RegistryClient, Remote};
use crate::cache::Cache;
use crate::fetch::hosts::Hosts;
use crate::module::{ModulePin, ObjectId, git_source};
use crate::provider::{Constraint, Version};

/// A publisher is where a module's releases can be asked for. Two that differ only in their login
/// are the same.
#[derive(Clone)]
pub struct ModulePublisher(pub Remote);

/// The releases of a module are three of its revisions, as people name them. One that is `None`
/// does not exist, or cannot be known.
#[derive(Default)]
pub struct Releases {
    pub name: String,
    pub pinned: Option<String>,
    /// This is what its source, as it is written, gives now.
    pub allowed: Option<String>,
    pub newest: Option<String>,
    /// This is the constraint or the ref.
    pub written: String,
}

/// This asks each repository once.
pub struct ReleaseFinder {
    hosts: Arc<Hosts>,
    terragrunt_hosts: Hosts,
    repositories: Repositories,
}

impl PartialEq for ModulePublisher {
    fn eq(&self, other: &Self) -> bool {
        self.0.cache_key() == other.0.cache_key()
    }
}

impl Eq for ModulePublisher {}

impl Hash for ModulePublisher {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.cache_key().hash(state);
    }
}

impl ReleaseFinder {
    pub fn new(hosts: Arc<Hosts>, cache: Cache) -> Self {
        let offline = false;
        Self {
            terragrunt_hosts: hosts.as_terragrunt(),
            repositories: Repositories::new(cache, offline, hosts.stall_timeout()),
            hosts,
        }
    }

    pub fn find(
        &self,
        ModulePublisher(remote): &ModulePublisher,
        pin: Option<&ModulePin>,
    ) -> Result<Releases> {
        match remote {
            Remote::Registry { host, path, constraint, client } => {
                let hosts = match client {
                    RegistryClient::Engine(_) => &self.hosts,
                    RegistryClient::Terragrunt => &self.terragrunt_hosts,
                };
                let versions = registry::versions(hosts, host, path)?;
                let written = constraint.clone().unwrap_or_default();
                let allowed = highest_match(&module_constraint(&written)?, &versions);
                let newest = highest_match(&Constraint::default(), &versions).max(allowed);
                Ok(Releases {
                    name: remote.to_string(),
                    pinned: pin.map(|pin| pin.id.revision.clone()),
                    allowed: allowed.map(Version::to_string),
                    newest: newest.map(Version::to_string),
                    written,
                })
            }
            Remote::Git(source) => of_repository(source, pin, &*self.repositories.refs(source)?),
            // A URL lists no versions.
            _ => Ok(Releases {
                name: remote.to_string(),
                pinned: pin.map(ModulePin::short_hash),
                ..Releases::default()
            }),
        }
    }
}

fn of_repository(source: &GitSource, pin: Option<&ModulePin>, refs: &Refs) -> Result<Releases> {
    let revision = source.revision_or_head();
    let mut releases = Releases {
        name: git_source(source.url.expose()).unwrap_or_else(|| source.url.to_string()),
        written: format!("ref={revision}"),
        ..Releases::default()
    };
    let Some((name, now)) = source.find_in(refs) else {
        // A commit stays what it is, and has no place among the tags.
        releases.pinned = pin.map(ModulePin::short_content);
        return Ok(releases);
    };
    let pinned = pin.map(|pin| pin.commit.context("its pin has no commit")).transpose()?;
    let tag = name.strip_prefix("refs/tags/");
    let needs_commit = tag.is_none() || pinned.is_some_and(|pinned| pinned != now);
    let shown = |commit: ObjectId| {
        if needs_commit {
            format!("{revision} ({:.12})", commit.to_string())
        } else {
            revision.to_owned()
        }
    };
    releases.pinned = pinned.map(shown);
    releases.allowed = Some(shown(now));
    let tags = refs.keys().filter_map(|name| name.strip_prefix("refs/tags/"));
    releases.newest = releases.allowed.clone();
    if let Some(tag) = tag {
        match split_version(tag) {
            Some(own) => {
                releases.newest = newer_tag(own, tags).map(str::to_owned).or(releases.newest)
            }
            None => releases.newest = None,
        }
    }
    Ok(releases)
}

/// Splits a tag into a prefix and a version, such as `vpc/v` and 1.2.0. A repository may number
/// each of its modules apart.
fn split_version(tag: &str) -> Option<(&str, Version)> {
    let mut starts = tag.match_indices(|c: char| c.is_ascii_digit()).map(|(at, _)| at);
    starts.find_map(|at| Some((&tag[..at], tag[at..].parse().ok()?)))
}

fn newer_tag<'a>(
    (prefix, version): (&str, Version),
    tags: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let newer = tags.filter_map(|tag| {
        let (other_prefix, other) = split_version(tag)?;
        (other_prefix == prefix && other > version && !other.is_prerelease())
            .then_some((other, tag))
    });
    newer.max().map(|(_, tag)| tag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_tag_has_the_same_prefix_and_is_no_prerelease() {
        let tags = ["v1.2.0", "v1.10.0", "v2.0.0-rc1", "3.0.0", "s3/v1.0.0", "s3/v4.0.0", "latest"];
        for (own, newer) in [
            ("v1.2.0", Some("v1.10.0")),
            ("v1", Some("v1.10.0")),
            ("v1.10.0", None),
            ("v2.0.0-rc1", None),
            ("s3/v1.0.0", Some("s3/v4.0.0")),
        ] {
            assert_eq!(newer_tag(split_version(own).unwrap(), tags.into_iter()), newer, "{own}");
        }
    }
}
