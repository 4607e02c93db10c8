//! What `init` would ask the launcher for, and which pin would answer.

use anyhow::Result;

use super::checksum::ChecksumSource;
use super::registry::{highest_match, module_constraint};
use super::remote::{ArchiveFormat, Remote, WantedVersion};
use crate::module::{ModuleId, ModuleKind, ModulePin, ModulePins, git_source};
use crate::net;
use crate::provider::Version;
use crate::support::phrase::listing;

#[derive(Clone)]
pub struct ModuleRequest {
    /// For a registry, its revision is the constraint.
    pub id: ModuleId,
    /// This is the source as it was written, with any login.
    pub remote: Remote,
}

impl ModuleRequest {
    /// Returns `None` for what the launcher cannot serve.
    pub fn of(remote: &Remote) -> Option<Self> {
        let id = match remote {
            Remote::Git(git) => {
                ModuleId::of_git(&git_source(git.url.expose())?, git.revision_or_head())
            }
            Remote::Registry { host, path, version, .. } => ModuleId {
                kind: ModuleKind::Registry,
                source: format!("{}/{}", host.to_ascii(), path.join("/").to_ascii_lowercase()),
                revision: version.text().to_owned(),
            },
            Remote::Archive { url, .. } => ModuleId::of_url(ModuleKind::Archive, url),
            Remote::Pointer(url) => ModuleId::of_url(ModuleKind::Page, url),
            Remote::Oci(it) => ModuleId::of_oci(&it.host, &it.path, &it.selector()),
            Remote::Unsupported { .. } => return None,
        };
        // The launcher is a proxy, and Go uses none for this machine.
        if id.kind != ModuleKind::Git && net::is_loopback(id.host()) {
            return None;
        }
        Some(Self { id, remote: remote.clone() })
    }

    /// Returns the request for the list that an archive's `checksum=file:` names, which `init`
    /// fetches too.
    pub fn for_checksums(&self) -> Option<Self> {
        let Remote::Archive { checksum: Some(ChecksumSource::Listed(url)), .. } = &self.remote
        else {
            return None;
        };
        let format = ArchiveFormat::SingleFile(String::new());
        Self::of(&Remote::Archive { url: url.clone(), format, checksum: None })
    }

    /// Of a registry's versions, `init` takes the highest that matches.
    pub fn answer<'a>(&self, pins: &'a ModulePins) -> Result<Option<&'a ModulePin>> {
        let Remote::Registry { version: wanted, .. } = &self.remote else {
            return Ok(pins.get(&self.id));
        };
        let held = pins.of_source(self.id.kind, &self.id.source);
        if let WantedVersion::AsWritten(_) = wanted {
            return Ok(held.into_iter().find(|pin| pin.version() == wanted.exact()));
        }
        let versions: Vec<Version> = held.iter().filter_map(|pin| pin.version()).collect();
        let Some(highest) = highest_match(&module_constraint(&self.id.revision)?, &versions) else {
            return Ok(None);
        };
        Ok(held.into_iter().find(|pin| pin.version().as_ref() == Some(highest)))
    }

    /// Says what the pins have in place of a request that none of them answers. `holder` is what
    /// has the pins.
    pub fn lack(&self, pins: &ModulePins, holder: &str) -> String {
        let held = pins.of_source(self.id.kind, &self.id.source);
        let revisions = listing(held.iter().map(|pin| &pin.id.revision));
        if revisions.is_empty() {
            format!("{} is not in {holder}", self.id)
        } else {
            format!("{} is not in {holder}, which has {revisions}", self.id)
        }
    }
}
