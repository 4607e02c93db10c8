//! The way from a source, through registries and pages, to where its files are.

use anyhow::{Result, bail, ensure};

use super::checksum::ChecksumSource;
use super::git::GitSource;
use super::oci::OciPackage;
use super::refusal::Unsupported;
use super::registry::{self, DownloadLocation};
use super::remote::{ArchiveFormat, RegistryClient, Remote};
use super::source::{Dialect, ModuleAddress, ModuleSource, SourceContext, Subfolder};
use crate::fetch::hosts::Hosts;
use crate::module::{Discovery, RepositoryPaths};
use crate::net::Url;
use crate::provider::{Engine, Host, Version};
use crate::support::error::problem;

const MOST_POINTERS: usize = 5;

/// A resolved source is what was learned of a source before any of its files was downloaded.
pub struct ResolvedSource {
    /// It has each source that a registry or a page pointed at, with what follows its `//`.
    pub steps: Vec<(Remote, Subfolder)>,
    /// This is the version that the first registry chose.
    pub version: Option<Version>,
    /// It is empty unless the source itself is a registry.
    pub discovery: Discovery,
    pub files_at: FileSource,
}

/// A file source is the last step of a source, which has the files.
pub enum FileSource {
    Git(GitSource),
    Archive {
        url: Url,
        format: ArchiveFormat,
        checksum: Option<ChecksumSource>,
    },
    /// This is an archive in any format, which OpenTofu downloads itself.
    Direct {
        url: Url,
        token_of: Option<Host>,
    },
    Oci(Box<OciPackage>),
}

/// A resolver asks registries as the program would that is to install the module.
pub struct SourceResolver<'a> {
    pub hosts: &'a Hosts,
    pub terragrunt_hosts: &'a Hosts,
}

impl SourceResolver<'_> {
    pub fn resolve(&self, start: &Remote) -> Result<ResolvedSource> {
        let mut steps = Vec::new();
        let mut version = None;
        let files_at =
            self.follow(start, &mut steps, &mut version).map_err(|error| along(&steps, error))?;
        let discovery = match start {
            Remote::Registry { host, client, .. } => self.hosts_of(*client).discovery(host)?,
            _ => Discovery::default(),
        };
        Ok(ResolvedSource { steps, version, discovery, files_at })
    }

    fn hosts_of(&self, client: RegistryClient) -> &Hosts {
        match client {
            RegistryClient::Engine(_) => self.hosts,
            RegistryClient::Terragrunt => self.terragrunt_hosts,
        }
    }

    fn follow(
        &self,
        remote: &Remote,
        steps: &mut Vec<(Remote, Subfolder)>,
        version: &mut Option<Version>,
    ) -> Result<FileSource> {
        let source = match remote.clone() {
            Remote::Git(source) => return Ok(FileSource::Git(source)),
            Remote::Archive { url, format, checksum } => {
                return Ok(FileSource::Archive { url, format, checksum });
            }
            Remote::Oci(reference) => {
                return Ok(FileSource::Oci(OciPackage::find(self.hosts, &reference)?.into()));
            }
            Remote::Unsupported { what, .. } => {
                let cause = Unsupported { host: remote.host() };
                bail!(problem!("tfbake cannot read a module from {what}").caused_by(cause))
            }
            Remote::Pointer(url) => registry::follow(self.hosts, &url)?,
            Remote::Registry { host, path, version: wanted, client } => {
                let hosts = self.hosts_of(client);
                let (chosen, download_location) =
                    registry::locate(hosts, &host, &path, &wanted, client)?;
                version.get_or_insert(chosen);
                match download_location {
                    DownloadLocation::Source(source) => source,
                    DownloadLocation::Direct { url, wants_token } => {
                        return Ok(FileSource::Direct {
                            url,
                            token_of: wants_token.then_some(host),
                        });
                    }
                }
            }
        };
        ensure!(steps.len() < MOST_POINTERS, "its sources point at each other");
        let (next, subfolder) = parse_pointer(&source)?;
        steps.push((next.clone(), subfolder));
        self.follow(&next, steps, version)
    }
}

impl ResolvedSource {
    /// Returns what must be downloaded for these folders to be there. Only a repository can be had
    /// in part, and all that a registry or a page points to is the module.
    pub fn folders_for(&self, wanted: &RepositoryPaths) -> RepositoryPaths {
        if !matches!(self.files_at, FileSource::Git(_)) {
            return RepositoryPaths::whole();
        }
        let mut folders = wanted.clone();
        if !self.steps.is_empty() {
            let subfolders =
                Vec::from_iter(self.steps.iter().rev().map(|(_, it)| it.carried_path()));
            folders.insert(&RepositoryPaths::path_of_subfolder(&subfolders.join("/")));
        }
        folders
    }

    /// Says at which step an error was met.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        along(&self.steps, error)
    }
}

fn along(steps: &[(Remote, Subfolder)], mut error: anyhow::Error) -> anyhow::Error {
    for (remote, _) in steps.iter().rev() {
        error = error.context(format!("at {remote}"));
    }
    error
}

/// A runner never sees this source, as it gets the module repacked. So whichever program takes it
/// will do.
fn parse_pointer(text: &str) -> Result<(Remote, Subfolder)> {
    let read = |dialect| {
        ModuleSource::parse(text, &SourceContext::without_unit(dialect, Engine::Terraform))
    };
    let is_remote = |source: &ModuleSource| matches!(source.address, ModuleAddress::Remote(_));
    let source = read(Dialect::Terraform)
        .or_else(|error| read(Dialect::Stack).ok().filter(is_remote).ok_or(error))?;
    match source.address {
        ModuleAddress::Remote(remote) => Ok((remote, source.subfolder)),
        ModuleAddress::Local(_) => bail!("its server points at a folder of this machine"),
    }
}
