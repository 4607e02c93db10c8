//! Remote modules, fetched into the cache so that they can be read like local ones.
//!
//! They are fetched in waves. A pass of the scan notes what it lacks and goes on; all of that is
//! then fetched side by side, and the next pass finds what those modules call.

mod archive;
mod checksum;
mod fetcher;
mod git;
mod registry;
mod remote;
mod source;
mod trail;
mod tree;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use self::fetcher::{CacheEntry, Fetcher};
pub use self::remote::Remote;
pub use self::source::{Dialect, ModuleAddress, ModuleSource, SourceContext, split_subfolder};
pub use self::tree::descend;
use crate::cache::Cache;
use crate::error::{Problem, problem};
use crate::hosts::Hosts;
use crate::progress::Progress;
use crate::{files, parallel};

/// Modules are small, so a wave's time is that of its round trips.
const WORKERS: usize = 48;

/// This fetches remote modules, each once in a run.
pub struct Modules {
    fetcher: Fetcher,
    answers: RefCell<HashMap<Remote, Result<FetchedModule, Problem>>>,
    /// For the next wave.
    wanted: RefCell<Vec<Remote>>,
}

/// A fetched module is a remote one as it lies in the cache.
#[derive(Clone)]
pub struct FetchedModule {
    /// All that was fetched; the module may be a part of it.
    pub package: PathBuf,
    pub hosts: Vec<String>,
    subfolder: String,
}

impl FetchedModule {
    fn new(entry: CacheEntry, cache: &Cache) -> Self {
        let CacheEntry { content, hosts, subfolder } = entry;
        Self { package: cache.module_path(content), hosts, subfolder }
    }

    pub fn folder(&self) -> PathBuf {
        files::resolve(&self.package, &self.subfolder)
    }
}

impl Modules {
    pub fn new(hosts: Arc<Hosts>, cache: Cache, progress: Progress, offline: bool) -> Self {
        Self::with(Fetcher::new(hosts, cache, progress, offline))
    }

    fn with(fetcher: Fetcher) -> Self {
        Self { fetcher, answers: RefCell::default(), wanted: RefCell::default() }
    }

    /// With the same cache.
    pub fn without_fetching(&self) -> Self {
        Self::with(self.fetcher.made_offline())
    }

    /// Fails for a module that is left to the next wave.
    pub fn get(&self, remote: &Remote) -> Result<FetchedModule, Problem> {
        let mut answers = self.answers.borrow_mut();
        answers.entry(remote.clone()).or_insert_with(|| self.first_answer(remote)).clone()
    }

    fn first_answer(&self, remote: &Remote) -> Result<FetchedModule, Problem> {
        if let Some(entry) = self.fetcher.recall(remote) {
            return Ok(FetchedModule::new(entry, &self.fetcher.cache));
        }
        // With no network to wait for, there is nothing to gain by a wave.
        if self.fetcher.offline {
            return self.fetch_all(std::slice::from_ref(remote)).remove(0);
        }
        self.wanted.borrow_mut().push(remote.clone());
        Err(problem!("it is not fetched yet"))
    }

    /// Fetches all that `get` has lacked. Tells whether there was any, so that the pass is void.
    pub fn fetch_wanted(&self) -> bool {
        let wanted = self.wanted.take();
        let answers = self.fetch_all(&wanted);
        self.answers.borrow_mut().extend(wanted.iter().cloned().zip(answers));
        !wanted.is_empty()
    }

    fn fetch_all(&self, remotes: &[Remote]) -> Vec<Result<FetchedModule, Problem>> {
        let fetcher = &self.fetcher;
        let traced = parallel::map_on(WORKERS, remotes, |remote| {
            let trail = fetcher.trace(remote).inspect(|trail| fetcher.announce(trail));
            (remote, trail.map_err(Problem::wrap))
        });
        parallel::map_on(WORKERS, &traced, |(remote, trail)| {
            let trail = trail.as_ref().map_err(Problem::clone)?;
            let entry = fetcher.fetch(remote, trail).map_err(Problem::wrap)?;
            Ok(FetchedModule::new(entry, &fetcher.cache))
        })
    }
}
