//! Gets the files of baked modules into the cache: from a store, or made from what the source has.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::fetcher::Fetcher;
use super::pinning::ModuleStore;
use super::refusal::{Unbaked, refuse, refuse_branch};
use super::remote::Remote;
use super::repack::ModuleFiles;
use super::request::ModuleRequest;
use super::resolver::{FileSource, ResolvedSource};
use super::tree;
use crate::module::{ModuleId, ModuleKind, ModulePin, ObjectId, is_ref_name};
use crate::support::error::{self, Problem, problem};
use crate::support::files;

/// A bake request is for the file that answers a request: the pinned one, or else a new one.
pub struct BakeRequest {
    pub request: ModuleRequest,
    pub pin: Option<ModulePin>,
    /// It tells whether a new pin may freeze a branch.
    pub may_be_branch: bool,
}

impl BakeRequest {
    /// A mirror that lacked a pinned module would not be the one that the lock stands for.
    pub fn explain(&self, failure: Problem) -> Problem {
        let is_explained = error::find::<Unbaked>(&failure.clone().into()).is_some();
        let Some(pin) = self.pin.as_ref().filter(|_| !is_explained) else { return failure };
        let hint = format!(
            "it is pinned at {}; check this machine's login for its host, name an earlier image \
             under [[source]] to take it from there or, if it is gone for good, run `tfbake mirror \
             --upgrade-module {}`",
            pin.short_content(),
            pin.id.source
        );
        problem!("{failure}").hint(hint).caused_by(Unbaked::Unavailable)
    }
}

/// A baker serves one batch, on any number of threads.
pub struct Baker<'a> {
    pub fetcher: &'a Fetcher,
    pub stores: &'a [Arc<dyn ModuleStore>],
}

/// This is a bake request once all has been learned that needs no download from its source.
pub enum Prepared {
    InCache(ModulePin),
    Upstream(Box<ResolvedSource>),
}

/// This is a file that waits in the cache's staging folder.
struct Made {
    file: PathBuf,
    commit: Option<ObjectId>,
    subfolder: String,
}

impl Baker<'_> {
    pub fn prepare(&self, BakeRequest { request, pin, .. }: &BakeRequest) -> Result<Prepared> {
        let ModuleId { kind, revision, .. } = &request.id;
        ensure!(
            *kind != ModuleKind::Git || is_ref_name(revision),
            refuse(format!("its ref {revision:?} is not the name of a branch, tag or commit"))
        );
        let resolved = match pin {
            Some(pin) if self.take_from_a_store(pin)? => return Ok(Prepared::InCache(pin.clone())),
            Some(pin) => self.resolve_pinned(&request.remote, pin)?,
            None => self.fetcher.resolve(&request.remote)?,
        };
        self.fetcher.announce(&resolved);
        Ok(Prepared::Upstream(Box::new(resolved)))
    }

    /// A store that cannot be read, or has other bytes, is skipped, as the source may still serve.
    fn take_from_a_store(&self, pin: &ModulePin) -> Result<bool> {
        let cache = &self.fetcher.cache;
        for store in
            self.stores.iter().filter(|store| store.serves_offline() || !self.fetcher.offline)
        {
            let file = cache.staging()?.fresh_path();
            if store.take(pin, &file).is_ok() && cache.admit_module_file(&file)?.hash == pin.sha256
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Resolves the source to the pinned version and commit, wherever the names lead now.
    fn resolve_pinned(&self, remote: &Remote, pin: &ModulePin) -> Result<ResolvedSource> {
        let mut remote = remote.clone();
        if let Remote::Registry { constraint, .. } = &mut remote {
            *constraint = Some(pin.id.revision.clone());
        }
        let mut resolved = self.fetcher.resolve(&remote)?;
        if let (FileSource::Git(source), Some(commit)) = (&mut resolved.files_at, pin.commit) {
            source.revision = Some(commit.to_string());
        }
        Ok(resolved)
    }

    pub fn finish(&self, bake: &BakeRequest, prepared: &Prepared) -> Result<ModulePin> {
        let resolved = match prepared {
            Prepared::InCache(pin) => return Ok(pin.clone()),
            Prepared::Upstream(resolved) => resolved,
        };
        let mut id = bake.request.id.clone();
        // A registry's version stands for one content, whatever it points to.
        if bake.pin.is_none()
            && !bake.may_be_branch
            && id.kind != ModuleKind::Registry
            && let FileSource::Git(source) = &resolved.files_at
        {
            let is_branch =
                self.fetcher.is_branch(source).map_err(|error| resolved.explain(error))?;
            ensure!(!is_branch, refuse_branch(source.revision.as_deref(), id.host()));
        }
        let made = self.make(id.kind, resolved).map_err(|error| resolved.explain(error))?;
        let file = self.fetcher.cache.admit_module_file(&made.file)?;
        if let Some(pin) = &bake.pin {
            if pin.sha256 != file.hash {
                let problem = problem!(
                    "{} has other bytes than are pinned: expected sha256:{}, got sha256:{}",
                    pin.id,
                    pin.sha256,
                    file.hash
                );
                let hint = format!(
                    "if the change is meant, run `tfbake mirror --upgrade-module {}`",
                    pin.id.source
                );
                bail!(problem.hint(hint).caused_by(Unbaked::Altered));
            }
            return Ok(pin.clone());
        }
        if let FileSource::Git(source) = &resolved.files_at {
            ensure!(
                !self.fetcher.is_ambiguous(source)?,
                refuse("it has a depth, and its ref is both a branch and a tag".to_owned())
            );
        }
        if let (ModuleKind::Registry, Some(version)) = (id.kind, &resolved.version) {
            id.revision = version.to_string();
        }
        let Made { commit, subfolder, .. } = made;
        Ok(ModulePin { id, commit, subfolder, sha256: file.hash, size: file.size })
    }

    fn make(&self, kind: ModuleKind, resolved: &ResolvedSource) -> Result<Made> {
        let fetcher = self.fetcher;
        match (kind, &resolved.files_at) {
            (ModuleKind::Git, FileSource::Git(source)) => {
                let checkout = fetcher.check_out(source)?;
                let file = fetcher.cache.staging()?.fresh_path();
                checkout.write_pack(&file)?;
                Ok(Made { file, commit: Some(checkout.commit()), subfolder: String::new() })
            }
            // Its checksum is held against it wherever it is used.
            (ModuleKind::Archive, FileSource::Archive { url, .. }) => Ok(Made {
                file: fetcher.download_file(url)?,
                commit: None,
                subfolder: String::new(),
            }),
            _ => self.repack(resolved),
        }
    }

    fn repack(&self, resolved: &ResolvedSource) -> Result<Made> {
        let download = self.fetcher.download(&resolved.files_at)?;
        let module_files = ModuleFiles::list(&download.folder)?;
        if download.commit.is_some() {
            module_files.refuse_lfs_pointers()?;
        }
        let file = self.fetcher.cache.staging()?.fresh_path();
        module_files.write_tar_gz(&file)?;
        let subfolder = subfolder_of(resolved, &download.folder)?;
        std::fs::remove_dir_all(&download.folder)?;
        Ok(Made { file, commit: download.commit, subfolder })
    }
}

/// Returns what the `//` of all the source's steps come to.
fn subfolder_of(resolved: &ResolvedSource, package: &Path) -> Result<String> {
    let mut folder = package.to_owned();
    for (_, subfolder) in resolved.steps.iter().rev() {
        folder = tree::descend(&folder, subfolder).map_err(anyhow::Error::msg)?;
    }
    let subfolder =
        if folder == package { String::new() } else { files::relative(&folder, package) };
    ensure!(
        subfolder.is_empty() || files::is_contained(&subfolder),
        refuse(format!("its folder {subfolder:?} has no usable name"))
    );
    Ok(subfolder)
}
