//! The provider network mirror protocol, which carries no signatures.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;

use super::{Absent, Offer, Source, parse_versions};
use crate::fetch::hosts::Hosts;
use crate::net::{Reply, Url};
use crate::provider::{Address, Hash, Host, PackageId, Version};
use crate::support::error::{Problem, problem};
use crate::support::parallel::OnceMap;

/// This source is a server of the network mirror protocol.
///
/// <https://developer.hashicorp.com/terraform/internals/provider-network-mirror-protocol>
pub struct NetworkMirror {
    base: Url,
    hosts: Arc<Hosts>,
    documents: OnceMap<Url, Result<Option<Reply>, Problem>>,
}

#[derive(Deserialize)]
struct Index {
    versions: BTreeMap<String, serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct VersionIndex {
    archives: BTreeMap<String, ListedArchive>,
}

#[derive(Deserialize)]
struct ListedArchive {
    url: String,
    hashes: Option<Vec<Hash>>,
}

impl NetworkMirror {
    pub fn new(base: Url, hosts: Arc<Hosts>) -> Self {
        Self { base, hosts, documents: OnceMap::default() }
    }

    fn document(&self, address: &Address, name: &str) -> Result<Option<Reply>> {
        let url =
            self.base.below([&*address.host.to_ascii(), &address.namespace, &address.name, name]);
        self.documents
            .try_get(url.clone(), || self.hosts.ask(&Host::from_any_form(&url.authority())?, &url))
    }
}

impl Source for NetworkMirror {
    fn name(&self, _: &Address) -> String {
        format!("the mirror {}", self.base)
    }

    fn versions(&self, address: &Address) -> Result<Vec<Version>> {
        let Some(reply) = self.document(address, "index.json")? else { return Ok(Vec::new()) };
        Ok(parse_versions(reply.json::<Index>()?.versions.keys()))
    }

    fn offer(&self, id: &PackageId) -> Result<Offer<'_>> {
        let Some(reply) = self.document(&id.address, &format!("{}.json", id.version))? else {
            if self.versions(&id.address)?.contains(&id.version) {
                return Err(problem!("it lists version {} but cannot serve it", id.version).into());
            }
            return Err(Absent::among(id, Vec::new()));
        };
        let mut archives = reply.json::<VersionIndex>()?.archives;
        let Some(archive) = archives.remove(&id.platform.to_string()) else {
            return Err(Absent::among(id, archives.into_keys().collect()));
        };
        let url = reply.link(&archive.url)?;
        let label = id.to_string();
        let mut hashes = archive.hashes.unwrap_or_default();
        hashes.retain(Hash::has_known_scheme);
        Ok(Offer::unsigned(hashes, move |path| self.hosts.download(&url, path, &label)))
    }
}
