//! What the passes of a scan have asked for, and what has come of it.

use std::collections::HashMap;

use anyhow::{Result, bail};

use super::FetchedModule;
use super::baker::BakeRequest;
use super::batch::FetchBatch;
use super::checksum::{Checksum, ChecksumSource};
use super::fetcher::Fetcher;
use super::pinning::{Pinning, Unpinned};
use super::refusal::{INCLUDE_HINT, Unbaked};
use super::remote::Remote;
use super::request::ModuleRequest;
use super::unpack;
use crate::cache::VerifiedFile;
use crate::module::{ModuleId, ModulePin, RepositoryPaths};
use crate::support::error::{Problem, problem};
use crate::support::{files, limits, parallel};

/// Each pass follows one more step, and modules may be nested half as deep as this.
const MOST_PASSES: usize = 2 * limits::NESTING;

pub struct Downloads {
    pub fetcher: Fetcher,
    unpinned: Unpinned,
    answers: HashMap<Remote, Result<FetchedModule, Problem>>,
    next_batch: FetchBatch,
    /// These are the paths that the passes have needed of each source.
    wanted: HashMap<Remote, RepositoryPaths>,
    /// It tells whether this pass has gone on without something that a batch brings.
    is_pass_void: bool,
    passes: usize,
}

impl Downloads {
    pub fn new(fetcher: Fetcher, unpinned: Unpinned) -> Self {
        let (answers, wanted) = (HashMap::new(), HashMap::new());
        Self {
            fetcher,
            unpinned,
            answers,
            next_batch: FetchBatch::default(),
            wanted,
            is_pass_void: false,
            passes: 0,
        }
    }

    /// Fails for a module that is left to the next batch.
    pub fn get(
        &mut self,
        remote: &Remote,
        pinning: &mut Pinning,
    ) -> Result<FetchedModule, Problem> {
        loop {
            if let Some(answer) = self.answers.get(remote) {
                return answer.clone();
            }
            let answer = match self.at_hand(remote, pinning).transpose() {
                Some(answer) => answer.map_err(Problem::wrap),
                // With no network to wait for, there is nothing to gain by a batch.
                None if self.fetcher.offline => {
                    self.fetch_batch(pinning);
                    continue;
                }
                None => {
                    self.is_pass_void = true;
                    Err(problem!("it is not fetched yet"))
                }
            };
            self.answers.insert(remote.clone(), answer);
        }
    }

    /// Has the path fetched with the source, whenever that is fetched next.
    pub fn want(&mut self, remote: &Remote, path: &str) {
        self.wanted.entry(remote.clone()).or_default().insert(path);
    }

    /// Puts a module that is here into the next batch, for the paths that are wanted of it.
    pub fn widen(&mut self, remote: &Remote, fetched: &FetchedModule, pinning: &Pinning) {
        self.is_pass_void = true;
        if self.passes > MOST_PASSES {
            let problem =
                problem!("its paths lead through more files than the limit of {MOST_PASSES}");
            self.answers.insert(
                remote.clone(),
                Err(problem.hint(INCLUDE_HINT).caused_by(Unbaked::Refused)),
            );
            return;
        }
        if self.next_batch.has(remote) {
            return;
        }
        match fetched.pins.first().zip(ModuleRequest::of(remote)) {
            Some((pin, request)) => self.request(remote, request, Some(pin.clone()), pinning),
            None => self.next_batch.unbaked.push((remote.clone(), fetched.paths.clone())),
        }
    }

    /// Ends a pass of the scan. Tells whether that is void, as it has lacked something.
    pub fn end_pass(&mut self, pinning: &mut Pinning) -> bool {
        self.passes += 1;
        self.fetch_batch(pinning);
        std::mem::take(&mut self.is_pass_void)
    }

    /// Puts a pin that has been read into the next batch, to have these folders and no others.
    pub fn replace_folders(&mut self, pin: &ModulePin, folders: RepositoryPaths) {
        self.wanted.clear();
        let has_pin = |answer: &Result<FetchedModule, _>| {
            answer.as_ref().is_ok_and(|fetched| fetched.pins.first() == Some(pin))
        };
        let users = self.answers.iter().filter(|(_, answer)| has_pin(answer));
        for (user, request) in users.filter_map(|(it, _)| Some((it, ModuleRequest::of(it)?))) {
            let (pin, folders) = (Some(pin.clone()), folders.clone());
            let bake = BakeRequest { request, pin, folders, may_be_branch: true };
            self.next_batch.bakes.push((user.clone(), bake));
        }
    }

    /// Returns `None` once it has put what is lacking into the next batch.
    fn at_hand(&mut self, remote: &Remote, pinning: &Pinning) -> Result<Option<FetchedModule>> {
        if let Some(request) = self.baked_request(ModuleRequest::of(remote), pinning)? {
            return self.baked(request, pinning);
        }
        let entry = self.fetcher.recall(remote);
        if entry.is_none() {
            self.next_batch.unbaked.push((remote.clone(), RepositoryPaths::default()));
        }
        Ok(entry.map(|entry| FetchedModule::new(entry, &self.fetcher.cache)))
    }

    /// Returns the request, if it is for something that is baked or should be.
    fn baked_request(
        &self,
        request: Option<ModuleRequest>,
        Pinning { pins, reachable_hosts, .. }: &Pinning,
    ) -> Result<Option<ModuleRequest>> {
        let Some(request) = request else { return Ok(None) };
        let is_reachable =
            request.remote.host().is_some_and(|host| reachable_hosts.contains(&host))
                && !pins.intercepts(&request.id);
        let needs_pin = self.unpinned != Unpinned::Fetch && !is_reachable;
        Ok((needs_pin || request.answer(pins)?.is_some()).then_some(request))
    }

    fn baked(
        &mut self,
        request: ModuleRequest,
        pinning: &Pinning,
    ) -> Result<Option<FetchedModule>> {
        let remote = &request.remote;
        let Some((pin, file)) = self.pinned_file(&request, remote, pinning)? else {
            return Ok(None);
        };
        let mut list_pin = None;
        if let Remote::Archive { url, checksum: Some(source), .. } = remote {
            let checksum = match (source, self.baked_request(request.for_checksums(), pinning)?) {
                (ChecksumSource::Listed(list_url), Some(list)) => {
                    let Some((pin, list)) = self.pinned_file(&list, remote, pinning)? else {
                        return Ok(None);
                    };
                    list_pin = Some(pin);
                    Checksum::from_list(&files::read_bytes(&list.path)?, list_url, url)?
                }
                _ => source.checksum_of(url, &self.fetcher.hosts)?,
            };
            checksum.require_match(&file.path)?;
        }
        let package = unpack::unpack(remote, &pin, &file, &self.fetcher.cache)?;
        let mut fetched = FetchedModule::baked(package, remote, pin);
        fetched.pins.extend(list_pin);
        Ok(Some(fetched))
    }

    /// Returns `None` once it has requested the file, for the sake of the module `user`.
    fn pinned_file(
        &mut self,
        request: &ModuleRequest,
        user: &Remote,
        pinning: &Pinning,
    ) -> Result<Option<(ModulePin, VerifiedFile)>> {
        let pin = request.answer(&pinning.pins)?.cloned();
        let is_followed =
            |pin: &ModulePin| self.unpinned == Unpinned::Pin && pinning.followed.contains(&pin.id);
        if let Some(pin) = pin.as_ref().filter(|pin| is_followed(pin)) {
            self.next_batch.branches.push((user.clone(), pin.clone()));
            return Ok(None);
        }
        if let Some(pin) = &pin
            && let Some(file) = self.fetcher.cache.file(pin.sha256)
        {
            return Ok(Some((pin.clone(), file)));
        }
        if pin.is_none() && self.unpinned == Unpinned::Report {
            let lack = request.lack(&pinning.pins, &pinning.holder);
            bail!(Problem::new(lack).caused_by(Unbaked::Missing));
        }
        self.request(user, request.clone(), pin, pinning);
        Ok(None)
    }

    fn request(
        &mut self,
        user: &Remote,
        request: ModuleRequest,
        pin: Option<ModulePin>,
        pinning: &Pinning,
    ) {
        let folders = pin.as_ref().map(ModulePin::paths).unwrap_or_default();
        let may_be_branch = pinning.branches.allow(&request.id);
        let bake = BakeRequest { request, pin, folders, may_be_branch };
        self.next_batch.bakes.push((user.clone(), bake));
    }

    /// Every spelling of a module shares one pin, which must have the folders of all.
    fn add_wanted(&self, batch: &mut FetchBatch) {
        let none = RepositoryPaths::default();
        let wanted = |remote: &Remote| self.wanted.get(remote).unwrap_or(&none);
        for (remote, folders) in &mut batch.unbaked {
            folders.add(wanted(remote));
        }
        let mut of_pins = HashMap::<ModuleId, RepositoryPaths>::new();
        for (user, bake) in &batch.bakes {
            of_pins.entry(bake.id().clone()).or_default().add(wanted(user));
        }
        for (_, bake) in &mut batch.bakes {
            bake.folders.add(&of_pins[&bake.id().clone()]);
        }
    }

    /// Fetches all that has been lacking.
    fn fetch_batch(&mut self, pinning: &mut Pinning) {
        if self.next_batch.is_empty() {
            return;
        }
        let askers = Vec::from_iter(self.next_batch.branches.iter().map(|(user, _)| user.clone()));
        let mut batch = std::mem::take(&mut self.next_batch).in_order();
        self.add_wanted(&mut batch);
        let (moved, (fetched, pins)) = parallel::join(
            || batch.moved_branches(&self.fetcher),
            || batch.run(&self.fetcher, &pinning.stores),
        );
        pinning.pins.retain(|pin| !moved.contains(pin));
        pinning.followed.retain(|id| batch.branches.iter().all(|(_, pin)| pin.id != *id));
        let answers = &mut self.answers;
        for user in &askers {
            answers.remove(user);
        }
        answers.extend(batch.unbaked.into_iter().map(|(remote, _)| remote).zip(fetched));
        let has_new_pin = batch.bakes.iter().any(|(_, bake)| bake.pin.is_none());
        for ((user, bake), pin) in batch.bakes.into_iter().zip(pins) {
            match pin.map_err(|failure| bake.explain(failure)).and_then(|pin| pinning.add(pin)) {
                Ok(()) => answers.remove(&user),
                Err(problem) => answers.insert(user, Err(problem)),
            };
        }
        let is_outdated = |remote: &Remote, fetched: &FetchedModule| match fetched.pins.first() {
            // `init` takes the highest version that is baked, so a new pin may outdo this one.
            Some(_) if has_new_pin && matches!(remote, Remote::Registry { .. }) => true,
            Some(pin) => !pinning.pins.contains(pin),
            // The launcher will catch it now, so it needs a pin after all.
            None => {
                let is_caught = |request: ModuleRequest| pinning.pins.intercepts(&request.id);
                self.unpinned == Unpinned::Pin && ModuleRequest::of(remote).is_some_and(is_caught)
            }
        };
        answers.retain(|remote, answer| !answer.as_ref().is_ok_and(|it| is_outdated(remote, it)));
    }
}
