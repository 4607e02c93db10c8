//! An image in a registry or an archive, read only as far as it is asked about.

use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::archive::Archive;
use super::registry::Repository;
use super::{Blob, Bundle, Descriptor, DiffId, ImagePlatform, RawManifest, Reference, json};
use crate::support::environment::Environment;
use crate::support::error::problem;
use crate::support::hash::Hashing;
use crate::support::phrase::listing;
use crate::support::platform::Platform;
use crate::support::{files, limits};

const CONFIG_FIELDS: [&str; 8] =
    ["config", "rootfs", "diff_ids", "Env", "Labels", "User", "WorkingDir", "Entrypoint"];

/// This cause says that a registry has answered, and does not have the blob.
#[derive(Debug, thiserror::Error)]
#[error("the blob is missing")]
pub struct BlobMissing;

/// A store is a repository or an archive, from which blobs can be read.
pub trait Store: Send + Sync {
    /// The bytes are not yet checked against the descriptor.
    fn open(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>>;

    fn open_manifest(&self, manifest: &Descriptor) -> Result<Box<dyn Read + '_>> {
        self.open(manifest)
    }

    fn has(&self, blob: &Descriptor) -> Result<bool>;

    /// Tells whether the blob can be read. That costs more than `has`, which a registry may answer
    /// from a list that is out of date.
    fn serves(&self, blob: &Descriptor) -> Result<bool> {
        self.has(blob)
    }

    fn archive(&self) -> Option<&Archive> {
        None
    }

    fn repository(&self) -> Option<&Repository> {
        None
    }
}

/// A stored image is a manifest or an index, with the store that has its blobs.
#[derive(Clone)]
pub struct StoredImage {
    pub root: RawManifest,
    pub store: Arc<dyn Store>,
    /// These are the tags that it was found under.
    pub names: Vec<Reference>,
    /// These are the entries of its index that the store does not have, which all reading skips.
    pub(super) left_out: Vec<Descriptor>,
}

/// A platform image is the manifest and the config for one platform.
#[derive(Clone)]
pub struct PlatformImage {
    pub manifest: RawManifest,
    /// It is kept as JSON, so that fields that tfbake does not know survive.
    pub config: Value,
    pub platform: ImagePlatform,
    pub layers: Vec<(Descriptor, DiffId)>,
}

impl PlatformImage {
    pub fn label(&self, name: &str) -> Option<&str> {
        self.config["config"]["Labels"][name].as_str()
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        let entries = self.config["config"]["Env"].as_array()?;
        entries.iter().rev().find_map(|entry| entry.as_str()?.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn environment(&self) -> Environment {
        let entries = self.config["config"]["Env"].as_array().into_iter().flatten();
        let pairs = entries.filter_map(|entry| entry.as_str()?.split_once('='));
        Environment::of(pairs.map(|(name, value)| (name.into(), value.into())))
    }

    /// Returns `None` for root.
    pub fn user(&self) -> Option<&str> {
        self.config["config"]["User"]
            .as_str()?
            .split(':')
            .next()
            .filter(|user| !matches!(*user, "" | "0" | "root"))
    }
}

fn read_checked(descriptor: &Descriptor, reader: impl Read) -> Result<Vec<u8>> {
    let mut hashing = Hashing::new(reader);
    let bytes = files::read_limited(&mut hashing, limits::MANIFEST_BYTES)
        .with_context(|| format!("cannot read {}", descriptor.digest))?;
    descriptor.require_match(&hashing)?;
    Ok(bytes)
}

pub(super) fn read_manifest(store: &dyn Store, descriptor: &Descriptor) -> Result<RawManifest> {
    RawManifest::parse(read_checked(descriptor, store.open_manifest(descriptor)?)?)
}

impl StoredImage {
    pub fn new(root: RawManifest, store: Arc<dyn Store>, names: Vec<Reference>) -> Self {
        Self { root, store, names, left_out: Vec::new() }
    }

    /// Visits the entries of the indexes, depth first. `visit` gets a nested index as it was read.
    fn descend(
        &self,
        index: &RawManifest,
        budget: &mut usize,
        visit: &mut dyn FnMut(&Descriptor, Option<RawManifest>) -> Result<()>,
    ) -> Result<()> {
        for entry in &index.parsed.manifests {
            *budget = budget.checked_sub(1).with_context(|| {
                format!(
                    "the image has more manifests than the limit of {}",
                    limits::MANIFESTS_PER_IMAGE
                )
            })?;
            if entry.is_index() {
                let nested = read_manifest(&*self.store, entry)?;
                self.descend(&nested, budget, visit)?;
                visit(entry, Some(nested))?;
            } else if !self.left_out.iter().any(|absent| absent.digest == entry.digest) {
                visit(entry, None)?;
            }
        }
        Ok(())
    }

    /// Returns what its indexes list, except for other indexes.
    pub(super) fn image_entries(&self) -> Result<Vec<Descriptor>> {
        let mut found = Vec::new();
        self.descend(&self.root, &mut { limits::MANIFESTS_PER_IMAGE }, &mut |entry, nested| {
            if nested.is_none() {
                found.push(entry.clone());
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// Returns the images that can be run, which leaves out attestations.
    pub(super) fn runnable(&self) -> Result<Vec<Descriptor>> {
        let mut found = self.image_entries()?;
        found.retain(|entry| !entry.is_attestation());
        if self.root.parsed.config.is_some() {
            found.insert(0, self.root.descriptor());
        }
        Ok(found)
    }

    fn load(&self, entry: &Descriptor) -> Result<PlatformImage> {
        let manifest = if entry.digest == self.root.digest {
            self.root.clone()
        } else {
            read_manifest(&*self.store, entry)?
        };
        let descriptor = manifest.parsed.config.as_ref().context("the manifest has no config")?;
        let malformed = "it is not a container image: its config is malformed";
        let bytes = read_checked(descriptor, self.store.open(descriptor)?)?;
        let config: Value = json::parse(&bytes, &CONFIG_FIELDS).context(malformed)?;
        let platform = serde_json::from_value(config.clone()).context(malformed)?;
        let diff_ids: Option<Vec<DiffId>> =
            serde_json::from_value(config["rootfs"]["diff_ids"].clone()).context(malformed)?;
        let diff_ids = diff_ids.unwrap_or_default();
        ensure!(
            diff_ids.len() == manifest.parsed.layers.len(),
            "its config and its manifest disagree on the number of layers"
        );
        Ok(PlatformImage {
            layers: manifest.parsed.layers.iter().cloned().zip(diff_ids).collect(),
            manifest,
            config,
            platform,
        })
    }

    pub fn platform_images(&self) -> Result<Vec<PlatformImage>> {
        self.runnable()?.iter().map(|entry| self.load(entry)).collect()
    }

    /// Goes by the config in the end, as an index or a lone manifest may promise anything.
    pub fn platform_image(&self, wanted: &Platform) -> Result<PlatformImage> {
        let mut entries = self.runnable()?;
        entries.sort_by_key(|entry| {
            !matches!(
                entry.platform.as_ref().and_then(|platform| platform.variant.as_deref()),
                None | Some("v1" | "v7" | "v8")
            )
        });
        let mut present = Vec::new();
        for entry in entries {
            match entry.platform.clone().filter(|platform| platform.platform() != *wanted) {
                Some(other) => present.push(other),
                None => match self.load(&entry)? {
                    platform_image if platform_image.platform.platform() == *wanted => {
                        return Ok(platform_image);
                    }
                    other => present.push(other.platform),
                },
            }
        }
        let wanted = ImagePlatform::from(wanted);
        Err(problem!("it has no {wanted} image, only {}", listing(present))
            .hint(format!("choose an image that is built for {wanted}"))
            .into())
    }

    pub fn blob(&self, descriptor: &Descriptor) -> Blob {
        let label = format!("layer {:.12}", descriptor.digest.0.to_string());
        Blob::stored(self.store.clone(), descriptor, label)
    }

    /// Returns one platform's image, as if there were no other.
    pub fn bundle_of(&self, platform_image: &PlatformImage) -> Bundle {
        let blobs = platform_image.manifest.parsed.blobs().map(|blob| self.blob(blob)).collect();
        Bundle::new(platform_image.manifest.clone(), Vec::new(), blobs)
    }

    pub fn bundle(&self) -> Result<Bundle> {
        let mut children = Vec::new();
        self.descend(&self.root, &mut { limits::MANIFESTS_PER_IMAGE }, &mut |entry, nested| {
            children.push(nested.map_or_else(|| read_manifest(&*self.store, entry), Ok)?);
            Ok(())
        })?;
        let blobs = children
            .iter()
            .chain([&self.root])
            .flat_map(|manifest| manifest.parsed.blobs())
            .map(|blob| self.blob(blob))
            .collect();
        Ok(Bundle::new(self.root.clone(), children, blobs))
    }
}
