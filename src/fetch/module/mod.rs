//! Remote modules, fetched into the cache so that they can be read like local ones.
//!
//! They are fetched in batches. A pass of the scan notes what it lacks and goes on; all of that is
//! then fetched side by side, and the next pass finds what those modules call.
//!
//! A module that is baked is read from the very file that its pin names, and any other as its
//! source has it now.

mod archive;
mod baker;
mod batch;
mod call;
mod checksum;
mod fetcher;
mod git;
mod pinning;
mod refusal;
mod registry;
mod releases;
mod remote;
mod repack;
mod request;
mod resolver;
mod selector;
mod source;
mod tree;
mod unpack;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};

use self::baker::BakeRequest;
use self::batch::FetchBatch;
pub use self::call::ModuleCall;
use self::checksum::{Checksum, ChecksumSource};
use self::fetcher::{CacheEntry, Fetcher};
pub use self::pinning::{Branches, ModuleStore, Pinning, ReachableHosts, Unpinned};
pub use self::refusal::Unbaked;
pub use self::releases::{ModulePublisher, ReleaseFinder, Releases};
pub use self::remote::Remote;
use self::request::ModuleRequest;
pub use self::selector::ModuleSelector;
pub use self::source::{Dialect, ModuleAddress, ModuleSource, SourceContext, split_subfolder};
pub use self::tree::descend;
pub use self::unpack::unpack_alone;
use super::hosts::Hosts;
use crate::cache::{Cache, VerifiedFile};
use crate::module::{ModuleKind, ModulePin};
use crate::support::error::{Problem, problem};
use crate::support::progress::Progress;
use crate::support::{files, parallel};

pub struct Modules {
    fetcher: Fetcher,
    /// It gains the pins that the run makes.
    pinning: Arc<Mutex<Pinning>>,
    unpinned: Unpinned,
    asked: Mutex<Asked>,
}

/// This is what the passes have asked for so far.
#[derive(Default)]
struct Asked {
    answers: HashMap<Remote, Result<FetchedModule, Problem>>,
    next_batch: FetchBatch,
}

/// A fetched module is a remote one as it is in the cache.
#[derive(Clone)]
pub struct FetchedModule {
    /// This is all that was fetched; the module may be a part of it.
    pub package: PathBuf,
    pub hosts: Vec<String>,
    /// A baked module has its own, and that of its checksum file.
    pub pins: Vec<ModulePin>,
    subfolder: String,
    /// It is set for a registry's module.
    version: Option<String>,
}

impl FetchedModule {
    fn new(entry: CacheEntry, cache: &Cache) -> Self {
        let CacheEntry { content, hosts, subfolder, version } = entry;
        Self { package: cache.module_path(content), hosts, pins: Vec::new(), subfolder, version }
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
}

impl Modules {
    pub fn new(
        hosts: Arc<Hosts>,
        cache: Cache,
        progress: Progress,
        offline: bool,
        pinning: Pinning,
    ) -> Self {
        let unpinned = pinning.unpinned;
        Self::with(
            Fetcher::new(hosts, cache, progress, offline),
            Arc::new(pinning.into()),
            unpinned,
        )
    }

    fn with(fetcher: Fetcher, pinning: Arc<Mutex<Pinning>>, unpinned: Unpinned) -> Self {
        Self { fetcher, pinning, unpinned, asked: Mutex::default() }
    }

    pub fn without_fetching(&self) -> Self {
        let unpinned =
            if self.unpinned == Unpinned::Pin { Unpinned::Report } else { self.unpinned };
        Self::with(self.fetcher.made_offline(), self.pinning.clone(), unpinned)
    }

    /// Tells whether the launcher will answer for any HTTP server.
    pub fn bakes_any_origin(&self) -> bool {
        parallel::lock(&self.pinning).pins.iter().any(|pin| pin.id.kind != ModuleKind::Git)
    }

    pub fn bakes_origin(&self, origin: &str) -> bool {
        parallel::lock(&self.pinning).pins.has_origin(origin)
    }

    /// Fails for a module that is left to the next batch.
    pub fn get(&self, remote: &Remote) -> Result<FetchedModule, Problem> {
        let mut asked = parallel::lock(&self.asked);
        loop {
            if let Some(answer) = asked.answers.get(remote) {
                return answer.clone();
            }
            let answer = match self.at_hand(remote, &mut asked.next_batch).transpose() {
                Some(answer) => answer.map_err(Problem::wrap),
                // With no network to wait for, there is nothing to gain by a batch.
                None if self.fetcher.offline => {
                    self.fetch_batch(&mut asked);
                    continue;
                }
                None => Err(problem!("it is not fetched yet")),
            };
            asked.answers.insert(remote.clone(), answer);
        }
    }

    /// Returns `None` once it has put what is lacking into the next batch.
    fn at_hand(&self, remote: &Remote, batch: &mut FetchBatch) -> Result<Option<FetchedModule>> {
        if let Some(request) = self.baked_request(ModuleRequest::of(remote))? {
            return self.baked(request, batch);
        }
        let entry = self.fetcher.recall(remote);
        if entry.is_none() {
            batch.unbaked.push(remote.clone());
        }
        Ok(entry.map(|entry| FetchedModule::new(entry, &self.fetcher.cache)))
    }

    /// Returns the request, if it is for something that is baked or should be.
    fn baked_request(&self, request: Option<ModuleRequest>) -> Result<Option<ModuleRequest>> {
        let Some(request) = request else { return Ok(None) };
        let Pinning { pins, reachable_hosts, .. } = &*parallel::lock(&self.pinning);
        let is_reachable =
            request.remote.host().is_some_and(|host| reachable_hosts.contains(&host))
                && !pins.intercepts(&request.id);
        let needs_pin = self.unpinned != Unpinned::Fetch && !is_reachable;
        Ok((needs_pin || request.answer(pins)?.is_some()).then_some(request))
    }

    fn baked(
        &self,
        request: ModuleRequest,
        batch: &mut FetchBatch,
    ) -> Result<Option<FetchedModule>> {
        let remote = &request.remote;
        let Some((pin, file)) = self.pinned_file(&request, remote, batch)? else { return Ok(None) };
        let mut pins = vec![pin.clone()];
        if let Remote::Archive { url, checksum: Some(source), .. } = remote {
            let checksum = match (source, self.baked_request(request.for_checksums())?) {
                (ChecksumSource::Listed(list_url), Some(list)) => {
                    let Some((pin, list)) = self.pinned_file(&list, remote, batch)? else {
                        return Ok(None);
                    };
                    pins.push(pin);
                    Checksum::from_list(&files::read_bytes(&list.path)?, list_url, url)?
                }
                _ => source.checksum_of(url, &self.fetcher.hosts)?,
            };
            checksum.require_match(&file.path)?;
        }
        let package = unpack::unpack(remote, &pin, &file, &self.fetcher.cache)?;
        let hosts = Vec::from_iter(remote.host());
        let version = (pin.id.kind == ModuleKind::Registry).then_some(pin.id.revision);
        Ok(Some(FetchedModule { package, hosts, pins, subfolder: pin.subfolder, version }))
    }

    /// Returns `None` once it has requested the file, for the sake of the module `user`.
    fn pinned_file(
        &self,
        request: &ModuleRequest,
        user: &Remote,
        batch: &mut FetchBatch,
    ) -> Result<Option<(ModulePin, VerifiedFile)>> {
        let Pinning { pins, holder, branches, .. } = &*parallel::lock(&self.pinning);
        let pin = request.answer(pins)?.cloned();
        if let Some(pin) = &pin
            && let Some(file) = self.fetcher.cache.module_file(pin.sha256)
        {
            return Ok(Some((pin.clone(), file)));
        }
        if pin.is_none() && self.unpinned == Unpinned::Report {
            bail!(Problem::new(request.lack(pins, holder)).caused_by(Unbaked::Missing));
        }
        let bake = BakeRequest {
            request: request.clone(),
            pin,
            may_be_branch: branches.allow(&request.id),
        };
        batch.bakes.push((user.clone(), bake));
        Ok(None)
    }

    /// Fetches all that `get` has lacked. Tells whether there was any, so that the pass is void.
    pub fn fetch_wanted(&self) -> bool {
        self.fetch_batch(&mut parallel::lock(&self.asked))
    }

    fn fetch_batch(&self, Asked { answers, next_batch }: &mut Asked) -> bool {
        let batch = std::mem::take(next_batch).in_order();
        if batch.unbaked.is_empty() && batch.bakes.is_empty() {
            return false;
        }
        let mut pinning = parallel::lock(&self.pinning);
        let (fetched, pins) = batch.run(&self.fetcher, &pinning.stores);
        answers.extend(batch.unbaked.into_iter().zip(fetched));
        // `init` takes the highest version that is baked, so a new pin may outdo an earlier answer.
        if batch.bakes.iter().any(|(_, bake)| bake.pin.is_none()) {
            answers.retain(|remote, answer| {
                let is_baked = answer.as_ref().is_ok_and(|fetched| !fetched.pins.is_empty());
                !(is_baked && matches!(remote, Remote::Registry { .. }))
            });
        }
        for ((user, bake), pin) in batch.bakes.into_iter().zip(pins) {
            match pin.map_err(|failure| bake.explain(failure)).and_then(|pin| pinning.add(pin)) {
                Ok(()) => answers.remove(&user),
                Err(problem) => answers.insert(user, Err(problem)),
            };
        }
        if self.unpinned == Unpinned::Pin {
            // The launcher will catch these now, so they need pins after all.
            answers.retain(|remote, answer| {
                let is_unbaked = answer.as_ref().is_ok_and(|fetched| fetched.pins.is_empty());
                let is_caught = |request: ModuleRequest| pinning.pins.intercepts(&request.id);
                !(is_unbaked && ModuleRequest::of(remote).is_some_and(is_caught))
            });
        }
        true
    }
}
