//! The places from which modules are fetched.

use std::fmt;

use super::checksum::ChecksumSource;
use super::git::GitSource;
use super::request::ModuleRequest;
use crate::net::{Url, WrittenUrl};
use crate::oci::{self, Reference};
use crate::provider::{Engine, Host, Version};

/// A remote is a place from which a module is fetched. It may hold credentials; its `Display` does
/// not.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Remote {
    Git(GitSource),
    Archive {
        url: Url,
        format: ArchiveFormat,
        checksum: Option<ChecksumSource>,
    },
    /// This is a page that names the real source.
    Pointer(Url),
    Registry {
        host: Host,
        path: [String; 3],
        version: WantedVersion,
        client: RegistryClient,
    },
    Oci(Reference),
    /// This is a source that its program takes and tfbake does not, such as one in `S3`.
    Unsupported {
        what: &'static str,
        place: WrittenUrl,
    },
}

/// The registry client is the program that asks a module registry. Each has ways of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum RegistryClient {
    Engine(Engine),
    Terragrunt,
}

/// The wanted version says how a client chooses among a registry's versions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum WantedVersion {
    /// It takes the highest listed version that fits this constraint, which may be empty.
    Matching(String),
    /// It asks for this very text, be it listed or not.
    AsWritten(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ArchiveFormat {
    Zip,
    Tar(Compression),
    /// Terragrunt saves the file under this name, and that is the module.
    SingleFile(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compression {
    Plain,
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl WantedVersion {
    pub fn text(&self) -> &str {
        let (Self::Matching(text) | Self::AsWritten(text)) = self;
        text
    }

    /// Returns the version, where only one can fit.
    pub fn exact(&self) -> Option<Version> {
        let text = match self {
            Self::Matching(constraint) => constraint.trim_start_matches(['=', ' ']),
            Self::AsWritten(text) => text,
        };
        text.trim_start_matches('v').parse().ok()
    }
}

impl Remote {
    /// Tells one module from another, which its displayed form cannot. It may hold a secret, so
    /// the cache stores only its hash.
    pub(super) fn cache_key(&self) -> String {
        match self {
            Self::Git(source) => match &source.revision {
                Some(revision) => format!("module {}?ref={revision}", source.repository_key()),
                None => format!("module {}", source.repository_key()),
            },
            Self::Archive { url, checksum: Some(checksum), .. } => {
                format!("module {:?} {}", url.expose_without_login(), checksum.expose())
            }
            Self::Archive { url, .. } | Self::Pointer(url) => {
                let (file, query) = url.expose_without_login();
                format!("module {file} {query:?}")
            }
            Self::Registry { host, path, version, .. } => {
                let constraint = Some(version.text()).filter(|text| !text.is_empty());
                format!("module {host}/{} {constraint:?}", path.join("/"))
            }
            Self::Oci(_) => format!("module {self}"),
            Self::Unsupported { place, .. } => format!("module {}", place.expose()),
        }
    }

    pub fn can_be_baked(&self) -> bool {
        ModuleRequest::of(self).is_some()
    }

    /// Tells whether it names a commit, a digest or an exact version.
    pub(super) fn never_moves(&self) -> bool {
        match self {
            Self::Git(GitSource { revision: Some(revision), .. }) => {
                revision.len() >= 40 && hex::decode(revision).is_ok()
            }
            Self::Registry { version, .. } => version.exact().is_some(),
            Self::Oci(reference) => reference.digest.is_some(),
            _ => false,
        }
    }

    /// Returns `localhost` for a repository on this machine, and `None` for one beside the unit.
    pub fn host(&self) -> Option<String> {
        match self {
            Self::Archive { url, .. } | Self::Pointer(url) => Some(url.authority()),
            Self::Registry { host, .. } => Some(host.to_string()),
            Self::Oci(reference) => Some(oci::api_host(&reference.host).to_owned()),
            Self::Git(GitSource { is_relative: true, .. }) => None,
            Self::Git(GitSource { url: place, .. }) | Self::Unsupported { place, .. } => {
                Some(place.host().unwrap_or("localhost".to_owned()))
            }
        }
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Git(GitSource { url, revision: Some(revision), .. }) => {
                write!(f, "{url}?ref={revision}")
            }
            Self::Git(GitSource { url: place, .. }) | Self::Unsupported { place, .. } => {
                place.fmt(f)
            }
            Self::Archive { url, .. } | Self::Pointer(url) => url.fmt(f),
            Self::Registry { host, path, .. } => write!(f, "{host}/{}", path.join("/")),
            Self::Oci(reference) => {
                let parameter = if reference.digest.is_some() { "digest" } else { "tag" };
                write!(f, "oci://{}?{parameter}={}", reference.repository(), reference.selector())
            }
        }
    }
}
