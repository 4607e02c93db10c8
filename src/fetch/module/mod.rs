//! Remote modules, fetched into the cache so that they can be read like local ones.
//!
//! They are fetched in batches. A pass of the scan notes what it lacks and goes on; all of that is
//! then fetched side by side, and the next pass finds what those modules call.
//!
//! A module that is baked is read from the very file that its pin names, and any other as its
//! source has it now. Of a repository, only the folders that the scan asks for are fetched.

pub(super) mod archive;
mod baker;
mod batch;
mod call;
mod checksum;
mod downloads;
mod fetched;
mod fetcher;
mod git;
mod in_mirror;
mod oci;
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
mod tags;
mod tree;
mod unpack;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

pub use self::call::ModuleCall;
use self::downloads::Downloads;
pub use self::fetched::FetchedModule;
use self::fetcher::Fetcher;
use self::in_mirror::InMirror;
pub use self::pinning::{Branches, Include, ModuleStore, Pinning, ReachableHosts, Unpinned};
pub use self::refusal::{INCLUDE_HINT, Unbaked, Unsupported};
pub use self::releases::{ModulePublisher, ReleaseFinder, Releases};
pub use self::remote::Remote;
use self::request::ModuleRequest;
pub use self::selector::ModuleSelector;
pub use self::source::{
    Dialect, ModuleAddress, ModuleSource, SourceContext, Subfolder, has_archive_ending,
    split_subfolder,
};
pub use self::unpack::unpack_alone;
use super::hosts::Hosts;
use crate::cache::Cache;
use crate::module::{Discovery, ModuleId, ModuleKind, ModulePin, ModulePins, RepositoryPaths};
use crate::support::error::Problem;
use crate::support::parallel::lock;
use crate::support::progress::Progress;

pub struct Modules {
    /// It gains the pins that the run makes.
    pinning: Arc<Mutex<Pinning>>,
    unpinned: Unpinned,
    /// It tells whether a pin may still get more folders.
    may_widen: bool,
    supply: Supply,
}

/// The supply is where the modules' files come from.
enum Supply {
    Downloads(Box<Mutex<Downloads>>),
    Mirror(Arc<InMirror>),
}

/// This says why a path of a module cannot be read in this pass.
pub enum PathLack {
    NotFetchedYet,
    /// The pin lacks it, as these words say.
    NotCarried(Box<ModulePin>, String),
}

impl Supply {
    fn downloads(fetcher: Fetcher, unpinned: Unpinned) -> Self {
        Self::Downloads(Box::new(Downloads::new(fetcher, unpinned).into()))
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
        let supply = Supply::downloads(Fetcher::new(hosts, cache, progress, offline), unpinned);
        let may_widen = unpinned != Unpinned::Report;
        Self { pinning: Arc::new(pinning.into()), unpinned, may_widen, supply }
    }

    /// Reads only what the `mirror` has, to tell which paths that lacks. `holder` is its name.
    pub fn of_mirror(mirror: PathBuf, pins: ModulePins, holder: String, scratch: PathBuf) -> Self {
        Self {
            pinning: Arc::new(Pinning { pins, holder, ..Pinning::default() }.into()),
            unpinned: Unpinned::Report,
            may_widen: false,
            supply: Supply::Mirror(InMirror::new(mirror, scratch).into()),
        }
    }

    pub fn without_fetching(&self) -> Self {
        let unpinned = if self.makes_pins() { Unpinned::Report } else { self.unpinned };
        let supply = match &self.supply {
            Supply::Downloads(it) => Supply::downloads(lock(it).fetcher.made_offline(), unpinned),
            Supply::Mirror(mirror) => Supply::Mirror(mirror.clone()),
        };
        Self { pinning: self.pinning.clone(), unpinned, may_widen: false, supply }
    }

    fn downloads(&self) -> Option<MutexGuard<'_, Downloads>> {
        if let Supply::Downloads(downloads) = &self.supply { Some(lock(downloads)) } else { None }
    }

    pub fn makes_pins(&self) -> bool {
        self.unpinned == Unpinned::Pin
    }

    /// Tells whether the launcher will answer for any HTTP server.
    pub fn bakes_any_origin(&self) -> bool {
        lock(&self.pinning).pins.iter().any(|pin| pin.id.kind != ModuleKind::Git)
    }

    pub fn bakes_origin(&self, origin: &str) -> bool {
        lock(&self.pinning).pins.has_origin(origin)
    }

    pub fn baked_discovery(&self, origin: &str) -> Option<Discovery> {
        lock(&self.pinning).pins.discovery_of(origin)
    }

    /// Returns what `[[module]]` adds to the module's folders, if one names it.
    pub fn included(&self, id: &ModuleId) -> Option<RepositoryPaths> {
        lock(&self.pinning).included(id)
    }

    /// Asks for what follows a git source's `//`, which needs no download to be known.
    pub fn want_subfolder(&self, remote: &Remote, subfolder: &Subfolder) -> Result<(), PathLack> {
        if !matches!(remote, Remote::Git(_)) {
            return Ok(());
        }
        let path = subfolder.carried_path();
        let pin_of = |request: ModuleRequest| lock(&self.pinning).pins.get(&request.id).cloned();
        self.want(remote, ModuleRequest::of(remote).and_then(pin_of).as_ref(), &path)
    }

    /// Fails for a module that is left to the next batch.
    pub fn get(&self, remote: &Remote) -> Result<FetchedModule, Problem> {
        match &self.supply {
            Supply::Downloads(downloads) => lock(downloads).get(remote, &mut lock(&self.pinning)),
            Supply::Mirror(mirror) => {
                mirror.get(remote, &lock(&self.pinning).pins).map_err(Problem::wrap)
            }
        }
    }

    /// Asks for a path of the package that `get` has given.
    pub fn require(
        &self,
        remote: &Remote,
        fetched: &FetchedModule,
        path: &str,
    ) -> Result<(), PathLack> {
        if fetched.paths.covers(path) {
            return Ok(());
        }
        self.want(remote, fetched.pins.first(), path)?;
        if let Some(mut downloads) = self.downloads() {
            downloads.widen(remote, fetched, &lock(&self.pinning));
        }
        Err(PathLack::NotFetchedYet)
    }

    fn want(&self, remote: &Remote, pin: Option<&ModulePin>, path: &str) -> Result<(), PathLack> {
        if let Some(pin) = pin.filter(|pin| !self.may_widen && !pin.paths().covers(path)) {
            let words = pin.lack_of(path, &lock(&self.pinning).holder);
            return Err(PathLack::NotCarried(Box::new(pin.clone()), words));
        }
        if let Some(mut downloads) = self.downloads() {
            downloads.want(remote, path);
        }
        Ok(())
    }

    /// Fetches all that the pass has lacked. Tells whether there was any, so that the pass is void.
    pub fn fetch_wanted(&self) -> bool {
        self.downloads().is_some_and(|mut downloads| downloads.end_pass(&mut lock(&self.pinning)))
    }

    /// Gives each of these pins these folders and no others, for all later passes.
    pub fn settle(&mut self, pins: Vec<(ModulePin, RepositoryPaths)>) {
        self.may_widen = false;
        if let Some(mut downloads) = self.downloads() {
            for (pin, folders) in pins {
                downloads.replace_folders(&pin, folders);
            }
        }
        self.fetch_wanted();
    }
}
