//! The provider registry protocol.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_with::{DefaultOnNull, serde_as};

use super::signature::{self, Signer};
use super::{Absent, Offer, Source, parse_versions};
use crate::fetch::hosts::Hosts;
use crate::module::PROVIDERS_SERVICE;
use crate::net::{Reply, Url};
use crate::provider::{Address, Engine, Evidence, Hash, PackageId, Trust, Version};
use crate::support::environment::Environment;
use crate::support::error::{Problem, problem};
use crate::support::hash::Sha256;
use crate::support::parallel::{self, OnceMap};
use crate::support::platform::Platform;
use crate::support::progress::Progress;

/// This source is the registry that a provider's own address names.
///
/// <https://developer.hashicorp.com/terraform/internals/provider-registry-protocol>
pub struct Registry {
    hosts: Arc<Hosts>,
    progress: Progress,
    /// These are OpenTofu's switches for a stricter reading of signatures.
    enforces_keys: bool,
    enforces_expiry: bool,
    listings: OnceMap<Address, Result<Arc<VersionList>, Problem>>,
    /// All platforms of a version share one list and one signature.
    files: OnceMap<Url, Result<Vec<u8>, Problem>>,
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default)]
struct VersionList {
    #[serde_as(as = "DefaultOnNull")]
    versions: Vec<ListedVersion>,
    #[serde_as(as = "DefaultOnNull")]
    warnings: Vec<String>,
}

#[serde_as]
#[derive(Deserialize)]
struct ListedVersion {
    version: String,
    #[serde_as(as = "DefaultOnNull")]
    #[serde(default)]
    platforms: Vec<ListedPlatform>,
}

#[derive(Deserialize)]
struct ListedPlatform {
    os: String,
    arch: String,
}

#[derive(Deserialize)]
struct PackageMetadata {
    protocols: Option<Vec<String>>,
    #[serde(flatten)]
    build: ListedPlatform,
    filename: String,
    download_url: String,
    shasum: Sha256,
    shasums_url: String,
    #[serde(default)]
    shasums_signature_url: String,
    signing_keys: Option<SigningKeys>,
}

#[derive(Deserialize)]
struct SigningKeys {
    gpg_public_keys: Option<Vec<SigningKey>>,
}

#[derive(Deserialize)]
struct SigningKey {
    ascii_armor: String,
}

impl Registry {
    pub fn new(hosts: Arc<Hosts>, environment: &Environment, progress: Progress) -> Self {
        let is_on = |name| environment.get(name) == Some("true");
        Self {
            hosts,
            progress,
            enforces_keys: is_on("OPENTOFU_ENFORCE_GPG_VALIDATION"),
            enforces_expiry: is_on("OPENTOFU_ENFORCE_GPG_EXPIRATION"),
            listings: OnceMap::default(),
            files: OnceMap::default(),
        }
    }

    fn ask(&self, address: &Address, rest: &[&str]) -> Result<Option<Reply>> {
        let base = self.hosts.service(&address.host, PROVIDERS_SERVICE)?;
        let segments =
            [&*address.namespace, &*address.name].into_iter().chain(rest.iter().copied());
        self.hosts.ask(&address.host, &base.below(segments))
    }

    fn listing(&self, address: &Address) -> Result<Arc<VersionList>> {
        self.listings.try_get(address.clone(), || {
            let listing: VersionList = self
                .ask(address, &["versions"])?
                .map(|reply| reply.json())
                .transpose()?
                .unwrap_or_default();
            for warning in &listing.warnings {
                self.progress.warn(&format!("{address}: its registry says: {warning}"));
            }
            Ok(Arc::new(listing))
        })
    }

    fn why_not(&self, id: &PackageId) -> Result<anyhow::Error> {
        let listing = self.listing(&id.address)?;
        let is_it =
            |listed: &&ListedVersion| listed.version.parse().ok().as_ref() == Some(&id.version);
        let Some(listed) = listing.versions.iter().find(is_it) else {
            return Ok(Absent::among(id, Vec::new()));
        };
        let platforms: Vec<String> = listed
            .platforms
            .iter()
            .map(|ListedPlatform { os, arch }| format!("{os}_{arch}"))
            .collect();
        if platforms.is_empty() || platforms.contains(&id.platform.to_string()) {
            return Ok(problem!(
                "it lists version {} but has no package for {}",
                id.version,
                id.platform
            )
            .into());
        }
        Ok(Absent::among(id, platforms))
    }

    fn file(&self, url: Result<Url>) -> Result<Vec<u8>> {
        let url = url?;
        self.files.try_get(url.clone(), || self.hosts.fetch(&url))
    }

    /// Checks the signature and the list, and tells how far they vouch for the package.
    fn authenticate(
        &self,
        id: &PackageId,
        download: PackageMetadata,
        reply: &Reply,
    ) -> Result<(Trust, Evidence)> {
        let keys = download.signing_keys.and_then(|keys| keys.gpg_public_keys).unwrap_or_default();
        let may_be_unsigned =
            id.address.host == Engine::OpenTofu.default_host() && !self.enforces_keys;
        if keys.is_empty() && !may_be_unsigned {
            let hint = "ask the publisher to register a key, or take the package through a \
                        [[source]] in tfbake.toml";
            return Err(problem!(
                "the registry lists no signing key, so the signature cannot be checked"
            )
            .hint(hint)
            .verdict()
            .into());
        }
        let (checksums, signature) = parallel::join(
            || self.file(reply.link(&download.shasums_url)),
            || {
                if keys.is_empty() {
                    Ok(Vec::new())
                } else {
                    self.file(reply.link(&download.shasums_signature_url))
                }
            },
        );
        let mut evidence = Evidence {
            filename: download.filename,
            checksums: checksums?,
            signature: signature?,
            key: Vec::new(),
        };
        let mut trust = Trust::FirstUse;
        if keys.is_empty() {
            self.progress.warn(&format!(
                "{} {} is not signed: its registry lists no key",
                id.address, id.version
            ));
        } else {
            let armored: Vec<&[u8]> = keys.iter().map(|key| key.ascii_armor.as_bytes()).collect();
            let signer = signature::verify(&armored, &evidence.checksums, &evidence.signature)?;
            self.check_expiry(id, &signer)?;
            evidence.key = armored[signer.index].to_vec();
            trust = Trust::Signed { key: signer.fingerprint };
        }
        signature::require_listed(&evidence, download.shasum)?;
        Ok((trust, evidence))
    }

    /// Terraform refuses an expired signature but not an expired key. OpenTofu refuses either only if told to.
    fn check_expiry(&self, id: &PackageId, signer: &Signer) -> Result<(), Problem> {
        let has_terraform = self.hosts.engines.contains(&Engine::Terraform);
        for (what, has_expired, is_fatal) in [
            ("signing key", signer.key_has_expired, self.enforces_expiry),
            ("signature", signer.signature_has_expired, self.enforces_expiry || has_terraform),
        ] {
            if !has_expired {
                continue;
            }
            let problem = problem!(
                "the {what} of {} {} has expired (key {})",
                id.address,
                id.version,
                signer.fingerprint.0
            );
            if is_fatal {
                return Err(problem.verdict());
            }
            self.progress.warn(&format!("{problem}; the signature is otherwise valid"));
        }
        Ok(())
    }
}

impl Source for Registry {
    fn name(&self, address: &Address) -> String {
        address.host.to_string()
    }

    fn versions(&self, address: &Address) -> Result<Vec<Version>> {
        Ok(parse_versions(self.listing(address)?.versions.iter().map(|listed| &listed.version)))
    }

    fn offer(&self, id: &PackageId) -> Result<Offer<'_>> {
        let Platform { os, arch } = &id.platform;
        let Some(reply) =
            self.ask(&id.address, &[&id.version.to_string(), "download", os, arch])?
        else {
            return Err(self.why_not(id)?);
        };
        let download: PackageMetadata = reply.json()?;
        let ListedPlatform { os: their_os, arch: their_arch } = &download.build;
        ensure!(
            (their_os, their_arch) == (os, arch),
            "asked for {}, it offered {their_os}_{their_arch}",
            id.platform
        );
        let name = &download.filename;
        ensure!(
            crate::support::files::is_contained(name),
            "it gives the file name {name:?}, which points outside its folder"
        );
        let protocols = download.protocols.as_deref().unwrap_or_default();
        let is_spoken = |protocol: &String| matches!(protocol.split('.').next(), Some("5" | "6"));
        ensure!(
            protocols.is_empty() || protocols.iter().any(is_spoken),
            "this version speaks plugin protocol {}, and the engines need 5 or 6",
            protocols.join(", ")
        );
        let url = reply.link(&download.download_url).context("the download URL is unusable")?;
        let hashes = vec![Hash::Zh(download.shasum)];
        let label = id.to_string();
        let (trust, evidence) = self.authenticate(id, download, &reply)?;
        Ok(Offer {
            trust,
            evidence: Some(evidence),
            ..Offer::unsigned(hashes, move |path| self.hosts.download(&url, path, &label))
        })
    }
}
