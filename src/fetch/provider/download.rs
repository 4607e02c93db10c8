//! From an offer to a verified zip in the cache. Nothing leaves the staging folder before every
//! check has passed.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::policy::trust;
use super::repack::{self, RepackReason};
use super::{Offer, SourceRequest, Sources};
use crate::cache::VerifiedFile;
use crate::fetch::WRONG_CHECKSUM_HINT;
use crate::provider::{Hash, Hashes};
use crate::support::error::problem;
use crate::support::phrase::listing;
use crate::support::{files, parallel};

/// A download is a source's bytes in the cache's staging folder, from which it removes them.
pub(super) struct Download<'a> {
    sources: &'a Sources,
    request: &'a SourceRequest<'a>,
    offer: &'a Offer<'a>,
    /// This is the file as the source gave it.
    received: PathBuf,
    /// This file exists only if that would not do as it is.
    repacked: PathBuf,
}

impl<'a> Download<'a> {
    pub fn start(
        sources: &'a Sources,
        request: &'a SourceRequest,
        offer: &'a Offer,
    ) -> Result<Self> {
        let staging = sources.cache.staging()?;
        let download = Self {
            sources,
            request,
            offer,
            received: staging.fresh_path(),
            repacked: staging.fresh_path(),
        };
        match request.local_zip {
            Some(zip) if Some(zip.hash) == offer.zh() => {
                zip.write_to(&mut files::create(&download.received)?)?
            }
            _ => (offer.retrieve)(&download.received)?,
        }
        Ok(download)
    }

    /// Checks the bytes against the offer and the pin, repacking them if it must.
    pub fn into_cache(self) -> Result<(Hashes, VerifiedFile)> {
        let id = self.request.id;
        let received = self.check_file_hash()?;
        let reason = parallel::on_a_core_first(received.size, || {
            repack::repack_if_needed(id, &self.received, &self.repacked)
        })?;
        let (mut hashes, zip) = match reason {
            None => (self.check_as_received(&received)?, &self.received),
            Some(reason) => (self.check_repacked(&received, reason)?, &self.repacked),
        };
        hashes.original = self.offer.original.or(hashes.original);
        let hashes = trust::require_pinned(self.request.history, hashes)?;
        let zip = self.sources.cache.admit_zip(zip, hashes.zh.context("a zip has a hash")?)?;
        Ok((hashes, zip))
    }

    /// Nothing is inflated that the file's own hash already rules out.
    fn check_file_hash(&self) -> Result<VerifiedFile> {
        let size = fs::metadata(&self.received)?.len();
        let cache = &self.sources.cache;
        let file = parallel::on_a_core_first(size, || {
            match self.request.sink.and_then(|sink| sink.read_download(&self.received, size)) {
                Some(hash) => Ok(cache.just_read(&self.received, hash, size)),
                None => cache.identify_staged(&self.received),
            }
        })?;
        if !self.offer.admits_file(file.hash) && !self.offer.hashes.iter().any(Hash::is_h1) {
            return Err(self.wrong_checksum(&Hash::Zh(file.hash)));
        }
        Ok(file)
    }

    fn check_as_received(&self, received: &VerifiedFile) -> Result<Hashes> {
        let Self { sources, request, .. } = *self;
        let inflate = || sources.hashes_of(received, request.history);
        let hashes = match request.sink {
            Some(sink) => sink.read_zip(received, &inflate)?,
            None => inflate()?,
        };
        if !self.offer.admits_file(received.hash) {
            self.require_offered(&hashes)?;
        }
        Ok(hashes)
    }

    fn check_repacked(&self, received: &VerifiedFile, reason: RepackReason) -> Result<Hashes> {
        let cache = &self.sources.cache;
        let hashes = cache.inflated(&cache.identify_staged(&self.repacked)?)?;
        if !self.offer.admits_file(received.hash) {
            self.require_offered(&self.sources.hashes_of(received, self.request.history)?)?;
        }
        self.sources.progress.note(&format!("Repacked {}: {reason}", self.request.id));
        Ok(Hashes { original: Some(received.hash), ..hashes })
    }

    /// Checks the hashes against an offer that can name the package only by its `h1:`.
    fn require_offered(&self, hashes: &Hashes) -> Result<()> {
        if self.offer.names(hashes) {
            Ok(())
        } else {
            Err(self.wrong_checksum(&Hash::H1(hashes.h1)))
        }
    }

    fn wrong_checksum(&self, found: &Hash) -> anyhow::Error {
        let expected = listing(&self.offer.hashes);
        problem!("the package has the wrong checksum: expected {expected}, got {found}")
            .hint(WRONG_CHECKSUM_HINT)
            .verdict()
            .into()
    }
}

impl Drop for Download<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.received);
        let _ = fs::remove_file(&self.repacked);
    }
}
