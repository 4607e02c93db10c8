//! Where a `[[tool]]` says that its releases are, and what is to vouch for them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::publisher::{Publisher, fill};
use super::release::keys_in;
use crate::fetch::provider::signature;
use crate::net::{Url, WrittenUrl};
use crate::provider::{KeyFingerprint, Trust};
use crate::support::error::problem;
use crate::support::files;
use crate::support::hash::Sha256;
use crate::tool::{ToolId, ToolPin};

pub struct ToolSource {
    pub origin: Origin,
    /// They are kept by `VERSION_OS_ARCH` or by `OS_ARCH`. One takes the place of a signature.
    pub checksums: BTreeMap<String, Sha256>,
}

pub enum Origin {
    Publisher {
        publisher: &'static Publisher,
        mirror: Option<Url>,
        /// It is trusted in place of the publisher's own.
        key: Option<FileOrUrl>,
    },
    /// This is a path or a URL with `{version}`, `{os}` and `{arch}`. A path starts from the folder.
    Package { template: WrittenUrl, folder: PathBuf },
}

pub enum FileOrUrl {
    File(PathBuf),
    Url(Url),
}

impl FileOrUrl {
    /// `folder` is the one that a relative path starts from.
    pub fn new(written: &WrittenUrl, folder: &Path) -> Result<Self> {
        let text = written.expose();
        if text.contains("://") {
            Ok(Self::Url(text.parse()?))
        } else if written.has_login() && text.contains(':') {
            Err(problem!("it has a login, and so must start with https://").into())
        } else {
            Ok(Self::File(folder.join(text)))
        }
    }
}

impl ToolSource {
    pub fn checksum_of(&self, id: &ToolId) -> Option<Sha256> {
        let keys = [format!("{}_{}", id.version, id.platform), id.platform.to_string()];
        keys.iter().find_map(|key| self.checksums.get(key)).copied()
    }

    pub(super) fn file_of(&self, id: &ToolId) -> Result<FileOrUrl> {
        match &self.origin {
            Origin::Publisher { publisher, mirror, .. } => {
                Ok(FileOrUrl::Url(publisher.url(mirror.as_ref(), id, &publisher.file_name(id))))
            }
            Origin::Package { template, folder } => {
                FileOrUrl::new(&WrittenUrl::new(fill(template.expose(), id)), folder)
            }
        }
    }

    /// Tells whether these settings would give the pin its trust. It asks no host, so a key that is
    /// at a URL is taken to be the pin's.
    pub fn vouches_for(&self, pin: &ToolPin) -> Result<bool> {
        if let Some(checksum) = self.checksum_of(&pin.id) {
            return Ok(pin.sha256 == checksum && pin.trust == Trust::KnownHash);
        }
        let Origin::Publisher { publisher, key, .. } = &self.origin else { return Ok(false) };
        Ok(match (&pin.trust, key) {
            (Trust::FirstUse, _) => !publisher.signs(&pin.id),
            (Trust::KnownHash, _) => false,
            (Trust::Signed { key: signer }, None) => signer.0 == publisher.fingerprint,
            (Trust::Signed { key: signer }, Some(FileOrUrl::File(path))) => {
                fingerprints_in(path)?.contains(signer)
            }
            (Trust::Signed { .. }, Some(FileOrUrl::Url(_))) => true,
        })
    }
}

fn fingerprints_in(path: &Path) -> Result<Vec<KeyFingerprint>> {
    let blocks = files::read_bytes(path).map_err(Into::into).and_then(|bytes| keys_in(&bytes));
    let blocks = blocks.with_context(|| format!("cannot use the key {}", path.display()))?;
    Ok(blocks.iter().flat_map(|block| signature::fingerprints(block)).collect())
}

pub(super) fn checksum_hint(id: &ToolId) -> String {
    format!(
        "give its SHA-256 in its [[tool]], as checksums = {{ \"{}_{}\" = \"sha256:…\" }}",
        id.version, id.platform
    )
}

impl fmt::Display for FileOrUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
        }
    }
}
