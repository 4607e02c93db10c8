//! One mirror of a target, and where its bytes lie.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::artifact::Artifact;
use crate::image::LayerClaim;
use crate::image::read::{InImage, Inspection};
use crate::mirror::contents::Contents;
use crate::mirror::inventory::LauncherRecord;
use crate::mirror::tree;
use crate::oci::{Descriptor, DiffId, Digest};

/// A view is one mirror as one `init` would see it. An image has one for each of its platforms.
pub struct View {
    pub contents: Contents,
    pub storage: Storage,
}

pub enum Storage {
    Folder(PathBuf),
    Image(Box<InImage>),
}

impl View {
    pub fn of_image(inspection: Inspection) -> Result<Self> {
        let (contents, image) = inspection.into_mirror()?;
        Ok(Self { contents, storage: Storage::Image(image.into()) })
    }

    pub fn image(&self) -> Option<&InImage> {
        match &self.storage {
            Storage::Folder(_) => None,
            Storage::Image(image) => Some(image),
        }
    }

    /// Returns the layers from this position up, except those that the inventory lists for its
    /// artifacts.
    pub fn layers_around_mirror(&self, lowest: usize) -> Vec<(Descriptor, DiffId)> {
        let Some(image) = self.image() else { return Vec::new() };
        let mut layers = image.platform_image.layers[lowest..].to_vec();
        if let Some(inventory) = &self.contents.inventory {
            layers.retain(|(_, diff_id)| {
                image.labels.is_none() || inventory.artifacts_in(*diff_id).is_empty()
            });
        }
        layers
    }

    /// Tells whether the file at this path of the image is an artifact's, or describes the
    /// artifacts.
    pub fn is_of_the_mirror(&self, path: &Path) -> bool {
        let roots = self.image().map_or(&[][..], |image| &image.roots);
        let mut inner = roots.iter().filter_map(|root| path.strip_prefix(root).ok());
        inner.any(|inner| tree::is_worth_reading(&inner.to_string_lossy()))
    }

    /// Returns what the inventory says that this layer of the image holds, if it names the layer.
    pub fn claim_on(&self, layer: DiffId) -> Option<LayerClaim> {
        let labels = self.image()?.labels.as_ref()?;
        let artifacts = Vec::from_iter(
            self.contents.inventory.as_ref()?.artifacts_in(layer).into_iter().cloned(),
        );
        (!artifacts.is_empty()).then(|| LayerClaim::new(layer, &labels.mirror_path, artifacts))
    }

    /// Tells whether the image has this very blob, and its inventory claims the same of it.
    pub fn makes_claim(&self, claim: &LayerClaim, blob: Digest) -> bool {
        self.has_layer(blob, claim.diff_id) && self.claim_on(claim.diff_id).as_ref() == Some(claim)
    }

    /// Tells whether the image has this very blob, and its inventory records it as this launcher.
    pub fn has_launcher(&self, record: LauncherRecord, blob: Digest) -> bool {
        let recorded = self.contents.inventory.as_ref().and_then(|inventory| inventory.launcher);
        recorded == Some(record) && self.has_layer(blob, DiffId(record.layer))
    }

    fn has_layer(&self, blob: Digest, unpacked: DiffId) -> bool {
        let mut layers = self.image().into_iter().flat_map(|image| &image.platform_image.layers);
        layers.any(|(layer, diff_id)| layer.digest == blob && *diff_id == unpacked)
    }

    /// Returns the positions of the layers that hold the artifact.
    pub fn positions_of(&self, artifact: &Artifact) -> BTreeSet<usize> {
        self.contents.files_of(artifact).iter().filter_map(|(_, _, node)| node.layer()).collect()
    }

    /// Returns the layers that hold the artifact, lowest first.
    pub fn layers_of(&self, artifact: &Artifact) -> Vec<&Descriptor> {
        let Some(image) = self.image() else { return Vec::new() };
        let positions = self.positions_of(artifact);
        positions.into_iter().map(|position| &image.platform_image.layers[position].0).collect()
    }
}
