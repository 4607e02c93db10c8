//! Gets programs from their publishers or from a given file, and verifies them.

mod header;
mod listing;
mod publisher;
mod release;
mod source;
mod unpack;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

pub use self::publisher::Publisher;
pub use self::source::{FileOrUrl, Origin, ToolSource};
use super::WRONG_CHECKSUM_HINT;
use super::hosts::Hosts;
use crate::cache::{Cache, hash_file};
use crate::net::Url;
use crate::provider::{Evidence, Trust};
use crate::support::error::{Problem, problem};
use crate::support::files::{self, Staging};
use crate::support::hash::Sha256;
use crate::support::parallel::{self, OnceMap};
use crate::support::progress::Progress;
use crate::tool::{ToolFiles, ToolId};

/// A tool fetcher asks for each small file once, however many platforms need it.
pub struct ToolFetcher {
    hosts: Arc<Hosts>,
    cache: Cache,
    progress: Progress,
    offline: bool,
    pages: OnceMap<String, Result<Option<Vec<u8>>, Problem>>,
}

/// A tool offer is what a source says of a release, before its bytes are fetched.
pub struct ToolOffer {
    file: FileOrUrl,
    pub sha256: Sha256,
    pub trust: Trust,
    pub evidence: Option<Evidence>,
}

impl ToolFetcher {
    pub fn new(hosts: Arc<Hosts>, cache: Cache, progress: Progress, offline: bool) -> Self {
        Self { hosts, cache, progress, offline, pages: OnceMap::default() }
    }

    pub fn offer(&self, source: &ToolSource, id: &ToolId) -> Result<ToolOffer> {
        let file = source.file_of(id)?;
        if let Some(sha256) = source.checksum_of(id) {
            return Ok(ToolOffer { file, sha256, trust: Trust::KnownHash, evidence: None });
        }
        match &source.origin {
            Origin::Publisher { publisher, mirror, key } => {
                let release = release::Release { publisher, mirror: mirror.as_ref(), id };
                self.signed_offer(&release, key.as_ref())
            }
            Origin::Package { .. } => Err(problem!("its checksums have no entry for it")
                .hint(source::checksum_hint(id))
                .into()),
        }
    }

    /// Puts the offered release's program and licences into the cache.
    pub fn files(&self, source: &ToolSource, id: &ToolId, offer: &ToolOffer) -> Result<ToolFiles> {
        let is_cached =
            |files: &ToolFiles| files.values().all(|file| self.cache.file(file.sha256).is_some());
        if let Some(files) = self.unpacked_before(id, offer.sha256).filter(is_cached) {
            return Ok(files);
        }
        let staging = Staging::new(&self.cache.staging()?.fresh_path())?;
        let download = staging.fresh_path();
        match &offer.file {
            FileOrUrl::File(path) => files::copy_from(path, &mut files::create(&download)?)?,
            FileOrUrl::Url(url) => {
                self.require_online()?;
                self.hosts.download(url, &download, &id.to_string())?;
            }
        }
        let files = parallel::on_a_core_first(download.metadata()?.len(), || {
            let found = hash_file(&download)?;
            ensure!(found == offer.sha256, wrong_checksum(offer, found));
            unpack::into_cache(id, source, &download, &staging, &self.cache)
                .with_context(|| format!("cannot use {}", offer.file))
        })?;
        self.cache.remember(&files_key(id, offer.sha256), &files)?;
        Ok(files)
    }

    /// Returns what the download with this hash has proved to hold, on this machine.
    pub fn unpacked_before(&self, id: &ToolId, download: Sha256) -> Option<ToolFiles> {
        self.cache.recall(&files_key(id, download))
    }

    /// Returns `None` where the host has no such file.
    fn page(&self, url: &Url) -> Result<Option<Vec<u8>>> {
        self.require_online()?;
        self.pages.try_get(url.expose().to_owned(), || self.hosts.page_if_present(url))
    }

    fn require_online(&self) -> Result<()> {
        ensure!(
            !self.offline,
            problem!("it is not on this machine, and --offline was given")
                .hint("run once without --offline")
        );
        Ok(())
    }
}

fn files_key(id: &ToolId, download: Sha256) -> String {
    format!("files of tool {id} {download}")
}

fn wrong_checksum(offer: &ToolOffer, found: Sha256) -> Problem {
    let ToolOffer { file, sha256, .. } = offer;
    let hint = match offer.trust {
        Trust::KnownHash => "compare checksums in tfbake.toml with the publisher's list",
        _ => WRONG_CHECKSUM_HINT,
    };
    problem!("{file} has the wrong checksum: expected sha256:{sha256}, got sha256:{found}")
        .hint(hint)
        .verdict()
}
