//! Archives that have only some of the images of their index. On the containerd store,
//! `docker save` keeps the whole index, and the blobs of the local platform alone.
//!
//! <https://github.com/moby/moby/issues/49473>

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::stored::read_manifest;
use super::{Descriptor, Manifest, StoredImage};
use crate::support::error::problem;
use crate::support::phrase::listing;

impl StoredImage {
    /// An image is left out if its manifest is, or every layer that no whole image shares with it.
    /// One that lacks less is damaged. A delta may lack any layer, and so goes by manifests alone.
    pub fn find_left_out(mut self, is_delta: bool) -> Result<Self> {
        let mut left_out = Vec::new();
        let mut incomplete = Vec::new();
        let mut of_whole_images = BTreeSet::new();
        for entry in self.image_entries()? {
            if !self.store.has(&entry)? {
                left_out.push(entry);
                continue;
            }
            if is_delta {
                continue;
            }
            // Damage is for whoever reads the image to report.
            let Ok(manifest) = read_manifest(&*self.store, &entry) else { continue };
            if manifest.parsed.blobs().all(|blob| self.holds(blob)) {
                of_whole_images.extend(manifest.parsed.blobs().map(|blob| blob.digest));
            } else {
                incomplete.push((entry, manifest.parsed.layers));
            }
        }
        for (entry, mut layers) in incomplete {
            layers.retain(|layer| !of_whole_images.contains(&layer.digest));
            if !layers.is_empty() && !layers.iter().any(|layer| self.holds(layer)) {
                left_out.push(entry);
            }
        }
        self.left_out = left_out;
        ensure!(
            self.left_out.is_empty() || !self.runnable()?.is_empty(),
            problem!("the archive has none of the images that its index lists").verdict()
        );
        Ok(self)
    }

    fn holds(&self, blob: &Descriptor) -> bool {
        self.store.has(blob).unwrap_or(false)
    }

    pub fn lists_other_systems(&self) -> Result<bool> {
        Ok(self.image_entries()?.iter().chain(&self.left_out).any(Descriptor::is_for_other_system))
    }

    /// Returns `None` where the image is all there.
    pub fn what_is_left_out(&self) -> Option<String> {
        let name = |entry: &Descriptor| match &entry.platform {
            _ if entry.is_attestation() => "attestations".to_owned(),
            Some(platform) => platform.to_string(),
            None => entry.digest.to_string(),
        };
        let names: BTreeSet<String> = self.left_out.iter().map(name).collect();
        if names.is_empty() { None } else { Some(listing(names)) }
    }

    /// Puts the images that are here under a root of their own, as a registry refuses an index that
    /// lists others. Like `docker push`, it gives a single image without an index.
    pub fn without_left_out(&self) -> Result<Self> {
        let entries = self.runnable()?;
        let root = match &entries[..] {
            [only] => read_manifest(&*self.store, only)?,
            _ => Manifest::index(self.root.parsed.media_types(), entries).seal()?,
        };
        Ok(Self { root, left_out: Vec::new(), ..self.clone() })
    }
}
