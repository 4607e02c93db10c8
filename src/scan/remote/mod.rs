//! Remote modules, fetched into the cache so that they can be read like local ones.

mod git;
mod registry;
mod source;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use self::source::ArchiveFormat;
pub use self::source::{Dialect, Location, Remote, Source};
use crate::artifact::Sha256;
use crate::cache::{Cache, hash_file};
use crate::error::Problem;
use crate::hosts::Hosts;
use crate::provider::Engine;
use crate::zips::{Kind, Zip};
use crate::{files, limits};

const MOST_POINTERS: usize = 5;

pub struct Modules {
    hosts: Arc<Hosts>,
    cache: Cache,
    offline: bool,
    fetched: RefCell<HashMap<Remote, Result<Fetched, Problem>>>,
}

#[derive(Clone)]
pub struct Fetched {
    /// All that was fetched; the module may be a part of it.
    pub package: PathBuf,
    pub hosts: Vec<String>,
    subfolder: String,
}

impl Fetched {
    pub fn folder(&self) -> PathBuf {
        files::resolve(&self.package, &self.subfolder)
    }
}

/// What the cache remembers of a source.
#[derive(Serialize, Deserialize)]
struct Record {
    content: Sha256,
    hosts: Vec<String>,
    subfolder: String,
}

impl Modules {
    pub fn new(hosts: Arc<Hosts>, cache: Cache, offline: bool) -> Self {
        Self { hosts, cache, offline, fetched: RefCell::default() }
    }

    /// With the same cache.
    pub(super) fn without_fetching(&self) -> Self {
        Self::new(self.hosts.clone(), self.cache.clone(), true)
    }

    pub(super) fn fetch(&self, remote: &Remote) -> Result<Fetched, Problem> {
        let fetch = || {
            let Record { content, hosts, subfolder } = self.record(remote, 0)?;
            Ok(Fetched { package: self.cache.module_path(content), hosts, subfolder })
        };
        self.fetched
            .borrow_mut()
            .entry(remote.clone())
            .or_insert_with(|| fetch().map_err(|error| Problem::of(&error)))
            .clone()
    }

    fn record(&self, remote: &Remote, depth: usize) -> Result<Record> {
        let (key, never_moves) = match remote {
            Remote::Git { revision, .. } => (
                format!("module {remote}"),
                revision
                    .as_ref()
                    .is_some_and(|revision| revision.len() >= 40 && hex::decode(revision).is_ok()),
            ),
            Remote::Registry { constraint, .. } => {
                let is_exact = constraint.as_ref().is_some_and(|text| {
                    text.trim_start_matches(['=', ' ', 'v'])
                        .parse::<crate::provider::Version>()
                        .is_ok()
                });
                (format!("module {remote} {constraint:?}"), is_exact)
            }
            // Only the key's hash is stored, so it may hold the query.
            Remote::Archive { url, .. } | Remote::Pointer(url) => {
                (format!("module {remote} {:?}", url.query()), false)
            }
            Remote::Unsupported { getter, .. } => bail!(
                "tfbake reads git, registry and HTTP (zip, tar, tar.gz) modules, and not {getter} ones"
            ),
        };
        if self.offline || never_moves {
            // Where the cache is read-only, as it may be in a closed network, reading it must still work.
            let _ = self.cache.staging();
            match self.cache.recall::<Record>(&key).filter(|record| self.is_whole(record.content)) {
                Some(record) => return Ok(record),
                None => ensure!(
                    !self.offline,
                    "it is not in the cache, and --offline forbids fetching it"
                ),
            }
        }
        let mut record = self.download(remote, depth)?;
        if !record.hosts.contains(&remote.host()) {
            record.hosts.insert(0, remote.host());
        }
        self.cache.remember(&key, &record).map(|()| record)
    }

    fn is_whole(&self, content: Sha256) -> bool {
        hash_tree(&self.cache.module_path(content)).is_ok_and(|found| found == content)
    }

    fn download(&self, remote: &Remote, depth: usize) -> Result<Record> {
        let staging = self.cache.staging()?;
        let folder = staging.fresh_path();
        match remote {
            Remote::Registry { host, path, constraint } => {
                return self.follow(
                    &registry::locate(&self.hosts, host, path, constraint.as_deref())?,
                    depth,
                );
            }
            Remote::Pointer(url) => {
                return self.follow(&registry::follow(&self.hosts, url)?, depth);
            }
            Remote::Archive { url, format } => {
                let archive = staging.fresh_path();
                self.hosts.download(url, &archive, &format!("module {}", remote.host()))?;
                unpack(&archive, *format, &folder)?;
                fs::remove_file(archive)?;
            }
            Remote::Git { url, revision } => {
                self.hosts
                    .net
                    .progress()
                    .note(&format!("Fetching a module from {}", remote.host()));
                git::check_out(url, revision.as_deref(), &folder)?;
            }
            Remote::Unsupported { .. } => unreachable!("refused before the cache is asked"),
        }
        let content = hash_tree(&folder)?;
        let path = self.cache.module_path(content);
        if !self.is_whole(content) {
            let _ = fs::rename(&path, staging.fresh_path());
            // Another run may have been quicker.
            files::publish(&folder, &path)
                .or_else(|error| if self.is_whole(content) { Ok(()) } else { Err(error) })?;
        }
        Ok(Record { content, hosts: Vec::new(), subfolder: String::new() })
    }

    fn follow(&self, source: &str, depth: usize) -> Result<Record> {
        ensure!(depth < MOST_POINTERS, "its sources point at each other");
        let Source { location, subfolder } =
            Source::parse(source, None, Dialect::Terraform, Engine::Terraform)
                .map_err(anyhow::Error::msg)?;
        let Location::Remote(remote) = location else {
            bail!("its server points at a folder of this machine")
        };
        let record = self.record(&remote, depth + 1).with_context(|| format!("at {remote}"))?;
        let package = self.cache.module_path(record.content);
        let folder =
            descend(&package.join(&record.subfolder), &subfolder).map_err(anyhow::Error::msg)?;
        Ok(Record { subfolder: files::relative(&folder, &package), ..record })
    }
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
    Some(folder)
        .filter(|folder| folder.is_dir() && folder.starts_with(files::resolve(package, "")))
        .ok_or_else(missing)
}

fn unpack(archive: &Path, format: ArchiveFormat, folder: &Path) -> Result<()> {
    files::create_folder(folder)?;
    let file = std::io::BufReader::new(files::open(archive)?);
    let tar: Box<dyn Read> = match format {
        ArchiveFormat::Tar => Box::new(file),
        ArchiveFormat::TarGzip => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        ArchiveFormat::Zip => {
            let mut zip = Zip::open(archive, limits::ARCHIVE_ENTRIES, limits::MODULE_BYTES)?;
            zip.extract(folder)?;
            // Last, and nothing in a zip lies below a link, so nothing is written through one.
            for link in zip
                .entries
                .clone()
                .iter()
                .filter(|entry| entry.kind == Kind::Link && entry.size < 4096)
            {
                let (mut target, path) = (Vec::new(), folder.join(&link.path));
                zip.read(link, &mut target)?;
                files::create_folder(files::parent(&path))?;
                std::os::unix::fs::symlink(&*String::from_utf8_lossy(&target), path)?;
            }
            return Ok(());
        }
    };
    let (mut tar, mut size) = (tar::Archive::new(tar), 0);
    for (count, entry) in tar.entries()?.enumerate() {
        let mut entry = entry.context("the archive is damaged")?;
        size += entry.size().min(limits::MODULE_BYTES + 1);
        ensure!(
            size <= limits::MODULE_BYTES && count < limits::ARCHIVE_ENTRIES,
            files::too_large(limits::MODULE_BYTES)
        );
        if !entry.header().entry_type().is_dir() {
            ensure!(entry.unpack_in(folder)?, "the archive has a path that leaves its folder");
        }
    }
    Ok(())
}

/// Also refuses a link that leads out of the folder, through which a module could read any file.
fn hash_tree(folder: &Path) -> Result<Sha256> {
    let (mut listing, real) = (String::new(), folder.canonicalize()?);
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        let (path, name) = (entry.path(), files::relative(entry.path(), folder));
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
