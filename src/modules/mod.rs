//! Remote modules, fetched into the cache so that they can be read like local ones.

mod archive;
mod checksum;
mod git;
mod registry;
mod remote;
mod source;
mod ssh_key;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use self::registry::Whereabouts;
pub use self::remote::Remote;
use self::remote::{ArchiveFormat, RegistryClient};
pub use self::source::{Dialect, ModuleAddress, ModuleSource, SourceContext, split_subfolder};
use crate::artifact::Sha256;
use crate::cache::{Cache, hash_file};
use crate::error::Problem;
use crate::files;
use crate::hosts::Hosts;
use crate::net::{Url, WrittenUrl};
use crate::progress::Progress;
use crate::provider::Engine;

const MOST_POINTERS: usize = 5;

/// This fetches remote modules, each once in a run.
pub struct Modules {
    hosts: Arc<Hosts>,
    terragrunt_hosts: Hosts,
    cache: Cache,
    progress: Progress,
    offline: bool,
    fetched: RefCell<HashMap<Remote, Result<FetchedModule, Problem>>>,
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
    pub fn folder(&self) -> PathBuf {
        files::resolve(&self.package, &self.subfolder)
    }
}

/// What the cache remembers of a source.
#[derive(Serialize, Deserialize)]
struct CacheEntry {
    content: Sha256,
    hosts: Vec<String>,
    subfolder: String,
}

impl Modules {
    pub fn new(hosts: Arc<Hosts>, cache: Cache, progress: Progress, offline: bool) -> Self {
        let terragrunt_hosts = hosts.as_terragrunt();
        Self { hosts, terragrunt_hosts, cache, progress, offline, fetched: RefCell::default() }
    }

    /// With the same cache.
    pub fn without_fetching(&self) -> Self {
        Self::new(self.hosts.clone(), self.cache.clone(), self.progress.clone(), true)
    }

    pub fn fetch(&self, remote: &Remote) -> Result<FetchedModule, Problem> {
        let fetch = || {
            let CacheEntry { content, hosts, subfolder } = self.entry(remote, 0)?;
            Ok(FetchedModule { package: self.cache.module_path(content), hosts, subfolder })
        };
        self.fetched
            .borrow_mut()
            .entry(remote.clone())
            .or_insert_with(|| fetch().map_err(Problem::wrap))
            .clone()
    }

    fn entry(&self, remote: &Remote, depth: usize) -> Result<CacheEntry> {
        if let Remote::Unsupported { getter, .. } = remote {
            bail!(
                "tfbake reads git, registry and HTTP (zip, tar, tar.gz) modules, and not \
                 {getter} ones"
            );
        }
        let key = remote.cache_key();
        let host = remote.host();
        if self.offline || remote.never_moves() {
            // Where the cache is read-only, as it may be in a closed network, reading it must still work.
            let _ = self.cache.staging();
            // A repository beside the unit is read afresh, unless a submodule needs the network.
            if let Some(entry) = self.cache.recall::<CacheEntry>(&key)
                && (remote.never_moves() || !entry.hosts.is_empty())
                && self.is_whole(entry.content)
            {
                return Ok(entry);
            }
            ensure!(
                !self.offline || host.is_none(),
                "it is not in the cache, and --offline forbids fetching it"
            );
        }
        let mut entry = self.download(remote, depth)?;
        if let Some(host) = host
            && !entry.hosts.contains(&host)
        {
            entry.hosts.insert(0, host);
        }
        self.cache.remember(&key, &entry).map(|()| entry)
    }

    fn is_whole(&self, content: Sha256) -> bool {
        hash_tree(&self.cache.module_path(content)).is_ok_and(|found| found == content)
    }

    fn download(&self, remote: &Remote, depth: usize) -> Result<CacheEntry> {
        match remote {
            Remote::Registry { host, path, constraint, client } => {
                let hosts = match client {
                    RegistryClient::Engine(_) => &self.hosts,
                    RegistryClient::Terragrunt => &self.terragrunt_hosts,
                };
                match registry::locate(hosts, host, path, constraint.as_deref(), *client)? {
                    Whereabouts::Source(source) => self.follow(&source, depth),
                    Whereabouts::Direct { url, wants_token } => {
                        let archive = self.cache.staging()?.fresh_path();
                        if wants_token {
                            hosts.download_with_token(host, &url, &archive, &label(&url))?;
                        } else {
                            hosts.download(&url, &archive, &label(&url))?;
                        }
                        let entry = self.admit_archive(&archive, archive::format_of(&archive)?)?;
                        Ok(CacheEntry { hosts: vec![url.authority()], ..entry })
                    }
                }
            }
            Remote::Pointer(url) => self.follow(&registry::follow(&self.hosts, url)?, depth),
            Remote::Archive { url, format, checksum } => {
                let archive = self.cache.staging()?.fresh_path();
                self.hosts.download(url, &archive, &label(url))?;
                if let Some(source) = checksum {
                    source.checksum_of(url, &self.hosts)?.require_match(&archive)?;
                }
                self.admit_archive(&archive, *format)
            }
            Remote::Git(source) => {
                if let Some(host) = remote.host() {
                    self.progress.note(&format!("Fetching a module from {host}"));
                }
                let folder = self.cache.staging()?.fresh_path();
                let submodules = git::check_out(source, &folder, self.offline)?;
                let hosts: BTreeSet<String> =
                    submodules.iter().filter_map(WrittenUrl::host).collect();
                Ok(CacheEntry { hosts: Vec::from_iter(hosts), ..self.admit(&folder)? })
            }
            Remote::Unsupported { .. } => unreachable!("refused before the cache is asked"),
        }
    }

    fn admit_archive(&self, archive: &Path, format: ArchiveFormat) -> Result<CacheEntry> {
        let folder = self.cache.staging()?.fresh_path();
        archive::unpack(archive, format, &folder)?;
        fs::remove_file(archive)?;
        self.admit(&folder)
    }

    /// Moves a staged folder into the cache.
    fn admit(&self, folder: &Path) -> Result<CacheEntry> {
        let content = hash_tree(folder)?;
        let path = self.cache.module_path(content);
        if !self.is_whole(content) {
            let _ = fs::rename(&path, self.cache.staging()?.fresh_path());
            // Another run may have been quicker.
            files::publish(folder, &path)
                .or_else(|error| if self.is_whole(content) { Ok(()) } else { Err(error) })?;
        }
        Ok(CacheEntry { content, hosts: Vec::new(), subfolder: String::new() })
    }

    fn follow(&self, source: &str, depth: usize) -> Result<CacheEntry> {
        ensure!(depth < MOST_POINTERS, "its sources point at each other");
        let context = SourceContext {
            dialect: Dialect::Terraform,
            engine: Engine::Terraform,
            folder: Path::new("/"),
            version: None,
            default_host: None,
        };
        let ModuleSource { address, subfolder } = ModuleSource::parse(source, &context)?;
        let ModuleAddress::Remote(remote) = address else {
            bail!("its server points at a folder of this machine")
        };
        let entry = self.entry(&remote, depth + 1).with_context(|| format!("at {remote}"))?;
        let package = self.cache.module_path(entry.content);
        let folder =
            descend(&package.join(&entry.subfolder), &subfolder).map_err(anyhow::Error::msg)?;
        Ok(CacheEntry { subfolder: files::relative(&folder, &package), ..entry })
    }
}

fn label(archive: &Url) -> String {
    format!("module {}", archive.authority())
}

/// Follows the part of a source after `//`, in which `*` stands for the only folder there is.
pub fn descend(package: &Path, subfolder: &str) -> Result<PathBuf, String> {
    let missing = || format!("the module has no folder {subfolder:?}");
    let mut folder = files::resolve(package, "");
    for part in subfolder.split('/') {
        let only = || match &folder.read_dir().ok()?.flatten().collect::<Vec<_>>()[..] {
            [only] => Some(only.path()),
            _ => None,
        };
        folder =
            if part == "*" { only().ok_or_else(missing)? } else { files::resolve(&folder, part) };
    }
    if folder.is_dir() && folder.starts_with(files::resolve(package, "")) {
        Ok(folder)
    } else {
        Err(missing())
    }
}

/// Also refuses a link that leads out of the folder, through which a module could read any file.
fn hash_tree(folder: &Path) -> Result<Sha256> {
    let mut listing = String::new();
    let real = folder.canonicalize()?;
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        let path = entry.path();
        let name = files::relative(entry.path(), folder);
        if entry.path_is_symlink() {
            ensure!(
                path.canonicalize().ok().is_none_or(|target| target.starts_with(&real)),
                "its link {name} leads out of the module"
            );
            listing += &format!("{name:?} -> {:?}\n", path.read_link()?);
        } else if entry.file_type().is_file() {
            listing += &format!("{name:?} {}\n", hash_file(path)?);
        }
    }
    Ok(Sha256::of(listing))
}
