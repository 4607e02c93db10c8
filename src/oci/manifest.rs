//! Manifests and indexes. One that was read is passed on as its bytes, so that its digest holds.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::tar_entry::ambiguous;
use super::{Digest, json};
use crate::support::error::problem;
use crate::support::platform::Platform;

const ZSTD_LAYER: &str = "application/vnd.oci.image.layer.v1.tar+zstd";

/// The media types are Docker's or OCI's. A manifest must keep to one set; skopeo and podman refuse
/// a mixture.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum MediaTypes {
    Docker,
    Oci,
}

impl MediaTypes {
    fn pick(self, docker: &'static str, oci: &'static str) -> &'static str {
        if self == Self::Docker { docker } else { oci }
    }

    pub fn index(self) -> &'static str {
        self.pick(
            "application/vnd.docker.distribution.manifest.list.v2+json",
            "application/vnd.oci.image.index.v1+json",
        )
    }

    pub fn manifest(self) -> &'static str {
        self.pick(
            "application/vnd.docker.distribution.manifest.v2+json",
            "application/vnd.oci.image.manifest.v1+json",
        )
    }

    pub fn config(self) -> &'static str {
        self.pick(
            "application/vnd.docker.container.image.v1+json",
            "application/vnd.oci.image.config.v1+json",
        )
    }

    pub fn gzip_layer(self) -> &'static str {
        self.pick(
            "application/vnd.docker.image.rootfs.diff.tar.gzip",
            "application/vnd.oci.image.layer.v1.tar+gzip",
        )
    }

    pub fn plain_layer(self) -> &'static str {
        self.pick(
            "application/vnd.docker.image.rootfs.diff.tar",
            "application/vnd.oci.image.layer.v1.tar",
        )
    }

    /// Returns the same layer with the media type that this set has for its format.
    pub fn relabel(self, layer: &Descriptor) -> Result<Descriptor> {
        let media_type = match layer.media_type.as_str() {
            foreign if foreign.contains("foreign") || foreign.contains("nondistributable") => {
                bail!(
                    "its layer {} is a foreign one, which an offline image cannot rely on",
                    layer.digest
                )
            }
            ZSTD_LAYER if self == Self::Docker => {
                return Err(problem!(
                    "it has zstd layers, for which Docker's media types have no name"
                )
                .hint("use --media-types oci")
                .into());
            }
            ZSTD_LAYER => ZSTD_LAYER,
            gzip if gzip.ends_with("gzip") => self.gzip_layer(),
            plain if plain.ends_with(".tar") => self.plain_layer(),
            other => bail!("its layer {} has the unknown media type {other}", layer.digest),
        };
        let annotations =
            if self == Self::Oci { layer.annotations.clone() } else { BTreeMap::new() };
        Ok(Descriptor { annotations, ..Descriptor::new(media_type, layer.digest, layer.size) })
    }
}

/// A descriptor names a blob or a manifest by its type, digest and size.
///
/// <https://github.com/opencontainers/image-spec/blob/main/descriptor.md>
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifact_type: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<ImagePlatform>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl Descriptor {
    pub fn new(media_type: &str, digest: Digest, size: u64) -> Self {
        Self {
            media_type: media_type.to_owned(),
            digest,
            size,
            artifact_type: None,
            platform: None,
            annotations: BTreeMap::new(),
        }
    }

    /// Goes by the platform alone, as runtimes ignore the annotation that marks an attestation.
    pub fn is_attestation(&self) -> bool {
        self.platform.as_ref().is_some_and(|platform| platform.os == "unknown")
    }

    /// Tells whether it is only there to be carried, as the entry with the Macs' providers is.
    pub fn is_for_other_system(&self) -> bool {
        let is_other = |image: &ImagePlatform| !image.platform().is_linux();
        !self.is_attestation() && self.platform.as_ref().is_some_and(is_other)
    }

    pub fn is_index(&self) -> bool {
        [MediaTypes::Docker, MediaTypes::Oci]
            .iter()
            .any(|media_types| media_types.index() == self.media_type)
    }
}

/// This is a platform as an image's config or an index gives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImagePlatform {
    pub architecture: String,
    pub os: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
}

impl ImagePlatform {
    pub fn platform(&self) -> Platform {
        Platform { os: self.os.clone(), arch: self.architecture.clone() }
    }
}

impl From<&Platform> for ImagePlatform {
    fn from(platform: &Platform) -> Self {
        Self { architecture: platform.arch.clone(), os: platform.os.clone(), variant: None }
    }
}

impl fmt::Display for ImagePlatform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture)?;
        if let Some(variant) = &self.variant {
            write!(f, "/{variant}")?;
        }
        Ok(())
    }
}

/// This is an image's manifest if it has `config`, and an index if it has `manifests`.
///
/// <https://github.com/opencontainers/image-spec/blob/main/manifest.md>
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Manifest {
    pub schema_version: u8,
    pub media_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Descriptor>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub layers: Vec<Descriptor>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub manifests: Vec<Descriptor>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

impl Manifest {
    pub fn image(media_types: MediaTypes, config: Descriptor, layers: Vec<Descriptor>) -> Self {
        Self {
            schema_version: 2,
            media_type: media_types.manifest().to_owned(),
            config: Some(config),
            layers,
            ..Self::default()
        }
    }

    pub fn index(media_types: MediaTypes, manifests: Vec<Descriptor>) -> Self {
        Self {
            schema_version: 2,
            media_type: media_types.index().to_owned(),
            manifests,
            ..Self::default()
        }
    }

    pub fn media_types(&self) -> MediaTypes {
        if self.media_type.contains(".docker.") { MediaTypes::Docker } else { MediaTypes::Oci }
    }

    pub fn blobs(&self) -> impl Iterator<Item = &Descriptor> {
        self.config.iter().chain(&self.layers)
    }

    pub fn seal(self) -> Result<RawManifest> {
        RawManifest::parse(serde_json::to_vec(&self)?)
    }
}

/// A raw manifest is one with the exact bytes that its digest is of.
#[derive(Clone)]
pub struct RawManifest {
    pub bytes: Vec<u8>,
    pub digest: Digest,
    pub parsed: Manifest,
}

impl RawManifest {
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let fields = ["mediaType", "config", "layers", "manifests", "platform", "annotations"];
        let mut parsed: Manifest =
            json::parse(&bytes, &fields).context("the manifest is malformed")?;
        ensure!(
            parsed.manifests.is_empty() || parsed.blobs().next().is_none(),
            ambiguous("the manifest is both an image's and an index")
        );
        ensure!(
            parsed.schema_version == 2,
            "the manifest has schema {}, and only schema 2 and OCI images can be read",
            parsed.schema_version
        );
        if parsed.media_type.is_empty() {
            parsed.media_type = if parsed.config.is_some() {
                MediaTypes::Oci.manifest()
            } else {
                MediaTypes::Oci.index()
            }
            .to_owned();
        }
        Ok(Self { digest: Digest::of(&bytes), bytes, parsed })
    }

    pub fn descriptor(&self) -> Descriptor {
        Descriptor {
            artifact_type: self.parsed.artifact_type.clone(),
            ..Descriptor::new(&self.parsed.media_type, self.digest, self.bytes.len() as u64)
        }
    }
}
