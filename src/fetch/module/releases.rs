//! What a module's source has that is newer than its pin. Nothing is downloaded for it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::git::{GitSource, Refs, Repositories};
use super::oci::OciPackage;
use super::registry::{self, highest_match, module_constraint};
use super::remote::{RegistryClient, Remote, WantedVersion};
use super::tags::{Standing, standing_of};
use crate::cache::Cache;
use crate::fetch::hosts::Hosts;
use crate::module::{ModulePin, ObjectId, git_source};
use crate::oci::{Digest, Reference};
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
            Remote::Registry { host, path, version, client } => {
                let hosts = match client {
                    RegistryClient::Engine(_) => &self.hosts,
                    RegistryClient::Terragrunt => &self.terragrunt_hosts,
                };
                let versions = registry::versions(hosts, host, path)?;
                let exact = version.exact();
                let allowed = match version {
                    WantedVersion::Matching(text) => {
                        highest_match(&module_constraint(text)?, &versions)
                    }
                    WantedVersion::AsWritten(_) => exact.as_ref(),
                };
                let newest = highest_match(&Constraint::default(), &versions).max(allowed);
                Ok(Releases {
                    name: remote.to_string(),
                    pinned: pin.map(|pin| pin.id.revision.clone()),
                    allowed: allowed.map(Version::to_string),
                    newest: newest.map(Version::to_string),
                    written: version.text().to_owned(),
                })
            }
            Remote::Git(source) => of_repository(source, pin, &*self.repositories.refs(source)?),
            Remote::Oci(reference) => self.of_oci(reference, pin),
            // A URL lists no versions.
            _ => Ok(Releases {
                name: remote.to_string(),
                pinned: pin.map(ModulePin::short_hash),
                ..Releases::default()
            }),
        }
    }

    fn of_oci(&self, reference: &Reference, pin: Option<&ModulePin>) -> Result<Releases> {
        let name = format!("oci://{}", reference.repository());
        let Some(tag) = &reference.tag else {
            // A digest stays what it is, and has no place among the tags.
            let (pinned, written) = (pin.map(ModulePin::short_content), "digest".to_owned());
            return Ok(Releases { name, pinned, written, ..Releases::default() });
        };
        let now = OciPackage::find(&self.hosts, reference)?.manifest.digest;
        let pinned = pin.and_then(|pin| pin.digest);
        let has_moved = pinned.is_some_and(|pinned| pinned != now);
        let shown = |digest: Digest| {
            if has_moved { format!("{tag} ({})", digest.short()) } else { tag.clone() }
        };
        let tags = self.hosts.oci_repository(reference)?.tags()?;
        Ok(Releases {
            name,
            pinned: pinned.map(shown),
            allowed: Some(shown(now)),
            newest: newest_of(standing_of(tag, tags.iter().map(String::as_str)), shown(now)),
            written: format!("tag={tag}"),
        })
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
    let standing = tag.map_or(Standing::Newest, |tag| standing_of(tag, tags));
    releases.newest = newest_of(standing, shown(now));
    Ok(releases)
}

fn newest_of(standing: Standing, own: String) -> Option<String> {
    match standing {
        Standing::Behind(newest) => Some(newest.to_owned()),
        Standing::Newest => Some(own),
        Standing::NotKnown => None,
    }
}
