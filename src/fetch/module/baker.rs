//! Gets the files of baked modules into the cache: from a store, or made from what the source has.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::fetcher::Fetcher;
use super::git::Checkout;
use super::pinning::ModuleStore;
use super::refusal::{Unbaked, refuse, refuse_branch};
use super::remote::{Remote, WantedVersion};
use super::repack::ModuleFiles;
use super::request::ModuleRequest;
use super::resolver::{FileSource, ResolvedSource};
use super::unpack;
use crate::cache::VerifiedFile;
use crate::module::{
    Discovery, ModuleId, ModuleKind, ModulePin, ObjectId, RepositoryPaths, is_ref_name,
};
use crate::oci::Digest;
use crate::support::error::{self, Problem, problem};
use crate::support::files;

/// A bake request is for the file that answers a request: the pinned one, one with other folders of
/// the pinned commit, or else a new one.
pub struct BakeRequest {
    pub request: ModuleRequest,
    pub pin: Option<ModulePin>,
    pub folders: RepositoryPaths,
    /// It tells whether a new pin may be of a branch.
    pub may_be_branch: bool,
}

impl BakeRequest {
    pub fn id(&self) -> &ModuleId {
        self.pin.as_ref().map_or(&self.request.id, |pin| &pin.id)
    }

    /// Returns the pin, if it is its very file that is asked for.
    pub fn exact_pin(&self) -> Option<&ModulePin> {
        self.pin.as_ref().filter(|pin| pin.paths() == self.folders)
    }

    /// A mirror that lacked a pinned module would not be the one that the lock stands for.
    pub fn explain(&self, failure: Problem) -> Problem {
        let is_explained = error::find::<Unbaked>(&failure.clone().into()).is_some();
        let Some(pin) = self.pin.as_ref().filter(|_| !is_explained) else { return failure };
        let mut hints = Vec::from_iter(failure.hint.clone());
        hints.push(format!(
            "it is pinned at {}, so you can also take it from an earlier image: name that under \
             [[source]] in tfbake.toml\n\
             if that content is gone for good, run `tfbake mirror --upgrade-module {}`",
            pin.short_content(),
            pin.id.source
        ));
        problem!("{failure}").hint(hints.join("\n")).caused_by(Unbaked::Unavailable)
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
    /// The pin's file has all the folders that are asked for, and more.
    Wider(ModulePin, VerifiedFile),
    Upstream(Box<ResolvedSource>),
}

/// The subject of a pin is all that it says beside its file.
struct Subject {
    id: ModuleId,
    is_branch: bool,
    discovery: Discovery,
}

impl Subject {
    fn of(pin: &ModulePin) -> Self {
        Self { id: pin.id.clone(), is_branch: pin.is_branch, discovery: pin.discovery.clone() }
    }
}

/// This is a file that waits in the cache's staging folder.
struct Made {
    file: PathBuf,
    commit: Option<ObjectId>,
    subfolder: String,
    folders: RepositoryPaths,
    absent: RepositoryPaths,
    /// This is what an image registry has served for the file.
    manifest: Vec<u8>,
}

impl Made {
    fn whole(file: PathBuf) -> Self {
        let (folders, absent) = (RepositoryPaths::whole(), RepositoryPaths::default());
        Self { file, commit: None, subfolder: String::new(), folders, absent, manifest: Vec::new() }
    }
}

impl Baker<'_> {
    pub fn prepare(&self, bake: &BakeRequest) -> Result<Prepared> {
        let BakeRequest { request, pin, folders, .. } = bake;
        let ModuleId { kind, revision, .. } = &request.id;
        ensure!(
            *kind != ModuleKind::Git || is_ref_name(revision),
            refuse(format!("its ref {revision:?} is not the name of a branch, tag or commit"))
        );
        if let Some(pin) = pin.as_ref().filter(|pin| pin.paths().covers_all(folders))
            && let Some(file) = self.file_at_hand(pin)?
        {
            return Ok(match bake.exact_pin() {
                Some(_) => Prepared::InCache(pin.clone()),
                None => Prepared::Wider(pin.clone(), file),
            });
        }
        let resolved = match pin {
            Some(pin) => self.resolve_pinned(&request.remote, pin)?,
            None => self.fetcher.resolve(&request.remote)?,
        };
        self.fetcher.announce(&resolved);
        Ok(Prepared::Upstream(Box::new(resolved)))
    }

    /// A store that cannot be read, or has other bytes, is skipped, as the source may still serve.
    fn file_at_hand(&self, pin: &ModulePin) -> Result<Option<VerifiedFile>> {
        let cache = &self.fetcher.cache;
        let mut stores =
            self.stores.iter().filter(|it| it.serves_offline() || !self.fetcher.offline);
        while cache.file(pin.sha256).is_none()
            && let Some(store) = stores.next()
        {
            let file = cache.staging()?.fresh_path();
            if store.take(pin, &file).is_ok() {
                cache.admit_file(&file)?;
            }
        }
        Ok(cache.file(pin.sha256))
    }

    /// Resolves the source to the pinned version, commit and digest, wherever the names lead now.
    fn resolve_pinned(&self, remote: &Remote, pin: &ModulePin) -> Result<ResolvedSource> {
        let mut remote = remote.clone();
        match &mut remote {
            Remote::Registry { version: WantedVersion::Matching(constraint), .. } => {
                constraint.clone_from(&pin.id.revision);
            }
            Remote::Git(source) => source.revision = pin.commit.map(|commit| commit.to_string()),
            Remote::Oci(reference) => reference.digest = pin.digest,
            _ => {}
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
            Prepared::Wider(pin, file) => {
                return self.pin_of(Subject::of(pin), self.narrow(bake, pin, file)?);
            }
            Prepared::Upstream(resolved) => resolved,
        };
        let subject = match &bake.pin {
            Some(pin) => Subject::of(pin),
            None => self.subject_of_new_pin(bake, resolved)?,
        };
        let folders = resolved.folders_for(&bake.folders);
        let made = self
            .make(subject.id.kind, resolved, &folders)
            .map_err(|error| resolved.explain(error))?;
        let made = self.pin_of(subject, made)?;
        let Some(pin) = &bake.pin else { return Ok(made) };
        if bake.exact_pin().is_none() && made.commit == pin.commit {
            return Ok(made);
        }
        if pin.sha256 != made.sha256 {
            let problem = problem!(
                "{} does not match its pin: expected sha256:{}, got sha256:{}",
                pin.id,
                pin.sha256,
                made.sha256
            );
            let hint = format!(
                "if the change is intended, run `tfbake mirror --upgrade-module {}`",
                pin.id.source
            );
            bail!(problem.hint(hint).caused_by(Unbaked::Altered));
        }
        Ok(pin.clone())
    }

    /// Refuses a ref that may not be pinned.
    fn subject_of_new_pin(&self, bake: &BakeRequest, resolved: &ResolvedSource) -> Result<Subject> {
        let mut id = bake.request.id.clone();
        let mut is_branch = false;
        if let FileSource::Git(source) = &resolved.files_at {
            // A registry's version stands for one content, whatever it points to.
            is_branch = id.kind != ModuleKind::Registry
                && self.fetcher.is_branch(source).map_err(|error| resolved.explain(error))?;
            ensure!(
                !is_branch || bake.may_be_branch,
                refuse_branch(source.revision.as_deref(), id.host())
            );
            ensure!(
                !self.fetcher.is_ambiguous(source)?,
                refuse("it has a depth, and its ref is both a branch and a tag".to_owned())
            );
        }
        if let (ModuleKind::Registry, Some(version)) = (id.kind, &resolved.version) {
            id.revision = version.to_string();
        }
        Ok(Subject { id, is_branch, discovery: resolved.discovery.clone() })
    }

    /// Takes the file into the cache.
    fn pin_of(&self, subject: Subject, made: Made) -> Result<ModulePin> {
        let Subject { id, is_branch, discovery } = subject;
        let Made { file, commit, subfolder, folders, absent, manifest } = made;
        let VerifiedFile { hash, size, .. } = self.fetcher.cache.admit_file(&file)?;
        let folders = folders.without(&absent);
        Ok(ModulePin {
            id,
            commit,
            is_branch,
            subfolder,
            folders,
            absent,
            discovery,
            digest: (!manifest.is_empty()).then(|| Digest::of(&manifest)),
            manifest,
            sha256: hash,
            size,
        })
    }

    fn make(
        &self,
        kind: ModuleKind,
        resolved: &ResolvedSource,
        folders: &RepositoryPaths,
    ) -> Result<Made> {
        let fetcher = self.fetcher;
        match (kind, &resolved.files_at) {
            (ModuleKind::Git, FileSource::Git(source)) => {
                self.pack(&fetcher.check_out(source, folders)?)
            }
            // Its checksum is held against it wherever it is used.
            (ModuleKind::Archive, FileSource::Archive { url, .. }) => {
                Ok(Made::whole(fetcher.download_file(url)?))
            }
            (ModuleKind::Oci, FileSource::Oci(package)) => {
                let file = fetcher.cache.staging()?.fresh_path();
                package.download_zip(&file)?;
                Ok(Made { manifest: package.manifest.bytes.clone(), ..Made::whole(file) })
            }
            (_, files_at) => {
                let download = fetcher.download_with_targets(files_at, folders)?;
                let subfolder = subfolder_of(resolved, &download.folder)?;
                self.repack(&download.folder, download.commit, subfolder, folders)
            }
        }
    }

    /// Gives the same bytes as the source would for these folders.
    fn narrow(&self, bake: &BakeRequest, pin: &ModulePin, file: &VerifiedFile) -> Result<Made> {
        file.confirm()?;
        if let Remote::Git(source) = &bake.request.remote {
            return self.pack(&self.fetcher.check_out_of(
                source,
                (pin, &file.path),
                &bake.folders,
            )?);
        }
        let folder = self.fetcher.cache.staging()?.fresh_path();
        unpack::unpack_alone(pin, &file.path, &folder)?;
        self.repack(&folder, pin.commit, pin.subfolder.clone(), &bake.folders)
    }

    fn pack(&self, checkout: &Checkout) -> Result<Made> {
        let file = self.fetcher.cache.staging()?.fresh_path();
        checkout.write_pack(&file)?;
        let (folders, absent) = (checkout.folders.clone(), checkout.absent());
        Ok(Made { commit: Some(checkout.commit), folders, absent, ..Made::whole(file) })
    }

    /// Turns the staged `folder` into an archive.
    fn repack(
        &self,
        folder: &Path,
        commit: Option<ObjectId>,
        subfolder: String,
        folders: &RepositoryPaths,
    ) -> Result<Made> {
        let module_files = ModuleFiles::list(folder, folders)?;
        ensure!(!module_files.names.is_empty(), "it has no files");
        if commit.is_some() {
            module_files.refuse_lfs_pointers()?;
        }
        let file = self.fetcher.cache.staging()?.fresh_path();
        module_files.write_tar_gz(&file)?;
        std::fs::remove_dir_all(folder)?;
        let absent = folders.absent_from(&module_files.names);
        Ok(Made { commit, subfolder, folders: folders.clone(), absent, ..Made::whole(file) })
    }
}

/// Returns what the `//` of all the source's steps come to.
fn subfolder_of(resolved: &ResolvedSource, package: &Path) -> Result<String> {
    let mut folder = package.to_owned();
    for (_, subfolder) in resolved.steps.iter().rev() {
        folder = subfolder.find_in(&folder).map_err(anyhow::Error::msg)?;
    }
    let subfolder =
        if folder == package { String::new() } else { files::relative(&folder, package) };
    ensure!(
        subfolder.is_empty() || files::is_contained(&subfolder),
        refuse(format!("its folder {subfolder:?} has no usable name"))
    );
    Ok(subfolder)
}
