//! Downloads a module as it is now, into the cache.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::git::{Checkout, GitSource, Repositories};
use super::remote::{ArchiveFormat, Remote};
use super::resolver::{FileSource, ResolvedSource, SourceResolver};
use super::{archive, tree};
use crate::cache::Cache;
use crate::fetch::hosts::Hosts;
use crate::module::links::Links;
use crate::module::{ModulePin, ObjectId, RepositoryPaths};
use crate::net::{Url, WrittenUrl};
use crate::support::error::problem;
use crate::support::hash::Sha256;
use crate::support::parallel::OnceMap;
use crate::support::progress::Progress;
use crate::support::{files, limits};

pub struct Fetcher {
    pub hosts: Arc<Hosts>,
    terragrunt_hosts: Hosts,
    pub cache: Cache,
    progress: Progress,
    pub offline: bool,
    repositories: Repositories,
    /// These are the git hosts that the user has been told of.
    noted: OnceMap<String, ()>,
}

/// This is what the cache remembers of a source.
#[derive(Serialize, Deserialize)]
pub struct CacheEntry {
    pub content: Sha256,
    pub hosts: Vec<String>,
    pub subfolder: String,
    /// This is the version that a registry chose.
    pub version: Option<String>,
    #[serde(default = "RepositoryPaths::whole")]
    pub folders: RepositoryPaths,
}

/// A download is a module's files in the cache's staging folder.
pub struct Download {
    pub folder: PathBuf,
    pub commit: Option<ObjectId>,
    /// These are the ones that were contacted beside the source's own.
    hosts: BTreeSet<String>,
}

impl Fetcher {
    pub fn new(hosts: Arc<Hosts>, cache: Cache, progress: Progress, offline: bool) -> Self {
        Self {
            terragrunt_hosts: hosts.as_terragrunt(),
            repositories: Repositories::new(cache.clone(), offline, hosts.stall_timeout()),
            noted: OnceMap::default(),
            hosts,
            cache,
            progress,
            offline,
        }
    }

    pub fn made_offline(&self) -> Self {
        Self::new(self.hosts.clone(), self.cache.clone(), self.progress.clone(), true)
    }

    /// Returns what the cache has, where that cannot be out of date or is all that can be had.
    pub fn recall(&self, remote: &Remote) -> Option<CacheEntry> {
        if !self.offline && !remote.never_moves() {
            return None;
        }
        // Where the cache is read-only, as it may be in a closed network, reading it must still work.
        let _ = self.cache.staging();
        let entry: CacheEntry = self.cache.recall(&remote.cache_key())?;
        // A repository beside the unit is read afresh, unless a submodule needs the network.
        let may_serve = remote.never_moves() || !entry.hosts.is_empty();
        (may_serve && tree::is_whole(entry.content, &self.cache)).then_some(entry)
    }

    pub fn resolve(&self, remote: &Remote) -> Result<ResolvedSource> {
        let is_download = remote.host().is_some() && !matches!(remote, Remote::Unsupported { .. });
        let is_kept = || matches!(remote, Remote::Git(source) if self.repositories.has(source));
        anyhow::ensure!(
            !self.offline || !is_download || is_kept(),
            problem!("it is not in the cache, and --offline was given")
                .hint("run once without --offline, so that the cache has it")
        );
        SourceResolver { hosts: &self.hosts, terragrunt_hosts: &self.terragrunt_hosts }
            .resolve(remote)
    }

    /// Says that this source will be downloaded, so that a repository is asked once for all its
    /// refs.
    pub fn announce(&self, resolved: &ResolvedSource) {
        if let FileSource::Git(source) = &resolved.files_at {
            self.repositories.announce(source);
        }
    }

    /// Downloads what `remote` leads to, and remembers it.
    pub fn fetch(
        &self,
        remote: &Remote,
        resolved: &ResolvedSource,
        wanted: &RepositoryPaths,
    ) -> Result<CacheEntry> {
        let mut folders = resolved.folders_for(wanted);
        // Another project may need its folders under --offline.
        let earlier = self.cache.recall::<CacheEntry>(&remote.cache_key());
        if let Some(earlier) = earlier.filter(|it| !it.folders.is_whole()) {
            folders.add(&earlier.folders);
        }
        let last = resolved.steps.last().and_then(|(last, _)| self.recall(last));
        let mut entry = match last.filter(|entry| entry.folders.covers_all(&folders)) {
            Some(entry) => entry,
            None => self
                .download_to_cache(&resolved.files_at, folders)
                .map_err(|error| resolved.explain(error))?,
        };
        let package = self.cache.module_path(entry.content);
        for (step, subfolder) in resolved.steps.iter().rev() {
            self.remember(step, &mut entry)?;
            let folder =
                subfolder.find_in(&package.join(&entry.subfolder)).map_err(anyhow::Error::msg)?;
            entry.subfolder = files::relative(&folder, &package);
        }
        entry.version = resolved.version.as_ref().map(ToString::to_string);
        self.remember(remote, &mut entry)?;
        Ok(entry)
    }

    fn remember(&self, remote: &Remote, entry: &mut CacheEntry) -> Result<()> {
        if let Some(host) = remote.host()
            && !entry.hosts.contains(&host)
        {
            entry.hosts.insert(0, host);
        }
        self.cache.remember(&remote.cache_key(), entry)
    }

    fn download_to_cache(
        &self,
        files_at: &FileSource,
        folders: RepositoryPaths,
    ) -> Result<CacheEntry> {
        let Download { folder, hosts, .. } = self.download(files_at, &folders)?;
        let content = tree::admit(&folder, &self.cache)?;
        Ok(CacheEntry {
            content,
            hosts: Vec::from_iter(hosts),
            subfolder: String::new(),
            version: None,
            folders,
        })
    }

    /// Also brings what the links in these folders lead to, for an archive that has no links.
    pub fn download_with_targets(
        &self,
        files_at: &FileSource,
        folders: &RepositoryPaths,
    ) -> Result<Download> {
        let mut folders = folders.clone();
        for _ in 0..limits::NESTING {
            let download = self.download(files_at, &folders)?;
            let links = Links::find(&download.folder);
            // A link to a folder above itself leads in a circle, and is left out.
            let met =
                links.met_by(&folders).filter(|(link, it)| !RepositoryPaths::of(it).covers(link));
            let targets: RepositoryPaths = met.map(|(_, target)| target).collect();
            if folders.covers_all(&targets) {
                return Ok(download);
            }
            fs::remove_dir_all(&download.folder)?;
            folders.add(&targets);
        }
        bail!("its chain of links is longer than the limit of {}", limits::NESTING)
    }

    fn download(&self, files_at: &FileSource, folders: &RepositoryPaths) -> Result<Download> {
        let mut hosts = BTreeSet::new();
        let mut commit = None;
        let folder = match files_at {
            FileSource::Git(source) => {
                let checkout = self.check_out(source, folders)?;
                hosts.extend(checkout.submodule_urls().filter_map(WrittenUrl::host));
                commit = Some(checkout.commit);
                self.write_files(&checkout)?
            }
            FileSource::Archive { url, format, checksum } => {
                let file = self.download_file(url)?;
                if let Some(source) = checksum {
                    source.checksum_of(url, &self.hosts)?.require_match(&file)?;
                }
                self.unpack(&file, format)?
            }
            FileSource::Direct { url, token_of } => {
                hosts.insert(url.authority());
                let file = match token_of {
                    Some(host) => {
                        let file = self.cache.staging()?.fresh_path();
                        self.hosts.download_with_token(host, url, &file, &label(url))?;
                        file
                    }
                    None => self.download_file(url)?,
                };
                self.unpack(&file, &archive::format_of(&file)?)?
            }
            FileSource::Oci(package) => {
                let file = self.cache.staging()?.fresh_path();
                package.download_zip(&file)?;
                self.unpack(&file, &ArchiveFormat::Zip)?
            }
        };
        Ok(Download { folder, commit, hosts })
    }

    pub fn check_out(&self, source: &GitSource, folders: &RepositoryPaths) -> Result<Checkout> {
        if let Some(host) = Remote::Git(source.clone()).host() {
            let note = format!("Fetching modules from {host}");
            self.noted.get(host, || self.progress.note(&note));
        }
        Checkout::fetch(source, folders, &self.repositories)
    }

    /// Does the same with no download, from a pin's pack that has these folders.
    pub fn check_out_of(
        &self,
        source: &GitSource,
        pack: (&ModulePin, &Path),
        folders: &RepositoryPaths,
    ) -> Result<Checkout> {
        Checkout::of_pack(source, pack, folders, &self.repositories)
    }

    /// Tells whether `init` might take another commit for the source than `check_out` does.
    pub fn is_ambiguous(&self, source: &GitSource) -> Result<bool> {
        Ok(source.is_shallow && self.repositories.is_ambiguous(source)?)
    }

    pub fn is_branch(&self, source: &GitSource) -> Result<bool> {
        self.repositories.is_branch(source)
    }

    /// Tells whether a pinned branch has moved on. Where that cannot be learned, it says so.
    pub fn has_moved(&self, remote: &Remote, pin: &ModulePin) -> bool {
        let tip = self.resolve(remote).and_then(|resolved| match &resolved.files_at {
            FileSource::Git(source) => self.repositories.tip(source).map(Some),
            _ => Ok(None),
        });
        let stays = |error| {
            let (id, commit) = (&pin.id, pin.short_content());
            self.progress.warn(&format!(
                "cannot follow the branch {id}, so it stays at {commit}: {error:#}"
            ));
            false
        };
        tip.map_or_else(stays, |tip| tip != pin.commit)
    }

    fn write_files(&self, checkout: &Checkout) -> Result<PathBuf> {
        let staging = self.cache.staging()?;
        let folder = staging.fresh_path();
        checkout.write_files(&folder, &staging.fresh_path())?;
        Ok(folder)
    }

    /// Downloads into the cache's staging folder.
    pub fn download_file(&self, url: &Url) -> Result<PathBuf> {
        let file = self.cache.staging()?.fresh_path();
        self.hosts.download(url, &file, &label(url))?;
        Ok(file)
    }

    fn unpack(&self, file: &Path, format: &ArchiveFormat) -> Result<PathBuf> {
        let folder = self.cache.staging()?.fresh_path();
        archive::unpack(file, format, &folder)?;
        fs::remove_file(file)?;
        Ok(folder)
    }
}

fn label(archive: &Url) -> String {
    format!("module {}", archive.authority())
}
