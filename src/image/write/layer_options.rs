//! The layers of the mirror's artifacts, which can be worked out without a base.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::artifact::Artifact;
use crate::cache::{Cache, VerifiedFile};
use crate::image::ImagePath;
use crate::image::layer::{Files, LayerContent};
use crate::mirror::ArtifactCopy;
use crate::module::ModulePins;
use crate::oci::layer::LayerDigests;
use crate::provider::{Layout, Package, PackageId};
use crate::support::hash::Sha256;
use crate::support::parallel;

/// Modules are small, so several in a layer still make a small delta.
pub const MOST_MODULE_LAYERS: usize = 32;

/// The layer options are all that the bytes of the artifacts' layers depend on, beside the artifacts.
#[derive(Clone)]
pub struct LayerOptions {
    pub mirror_path: ImagePath,
    pub layout: Layout,
    pub single_member_gzip: bool,
    /// This is how many layers the packages may have.
    pub max_layers: usize,
    pub max_module_layers: usize,
}

pub type Zips<'a> = [(&'a PackageId, &'a VerifiedFile)];

impl LayerOptions {
    pub fn group(&self, ids: Vec<PackageId>) -> Vec<Vec<PackageId>> {
        group(ids, self.max_layers, |id| format!("{} {}", id.address, id.version))
    }

    /// Groups the modules by layer. A module's source decides, so that a new ref or version changes
    /// one layer.
    pub fn group_modules(&self, modules: &ModulePins) -> Vec<Vec<Artifact>> {
        let groups =
            group(modules.iter().collect(), self.max_module_layers, |pin| pin.id.source.clone());
        groups.into_iter().map(|pins| pins.into_iter().map(Artifact::module).collect()).collect()
    }

    fn compresses(&self) -> bool {
        self.layout == Layout::Unpacked && self.single_member_gzip
    }

    /// Stands for the bytes of the layer that holds these packages.
    pub fn recipe<'a>(&self, packages: impl IntoIterator<Item = &'a Package>) -> Sha256 {
        let mut recipe = format!("{} {} {}", self.mirror_path, self.layout, self.compresses());
        let mut needs_compressor = self.compresses();
        for package in packages {
            recipe += &format!("\n{} {}", package.id(), package.hashes().as_stored(Layout::Packed));
            needs_compressor |= package.hashes().original.is_some();
        }
        if needs_compressor {
            recipe += concat!("\ntfbake ", env!("CARGO_PKG_VERSION"));
        }
        Sha256::of(recipe)
    }

    fn holding<'a>(
        &self,
        contents: impl Iterator<Item = (&'a PackageId, LayerContent)>,
    ) -> Result<Files> {
        let mut files = Files::default();
        files.compresses = self.compresses();
        for (id, content) in contents {
            files.add(&format!("{}/{}", self.mirror_path, id.path(self.layout)), content)?;
        }
        Ok(files)
    }

    pub fn files(&self, zips: &Zips) -> Result<Files> {
        self.holding(zips.iter().map(|&(id, zip)| match self.layout {
            Layout::Packed => (id, LayerContent::Verified(zip.clone())),
            Layout::Unpacked => (id, LayerContent::Unzipped(zip.clone())),
        }))
    }

    /// These artifacts are no packages, and so are not compressed in themselves.
    pub(super) fn own_files(&self, artifacts: &[Artifact], cache: &Cache) -> Result<Files> {
        let mut files = Files::default();
        files.compresses = true;
        for artifact in artifacts {
            for (own, file) in cache.files_of(artifact)? {
                let content = if own.is_program {
                    LayerContent::Program(file)
                } else {
                    LayerContent::Verified(file)
                };
                files.add(&format!("{}/{}", self.mirror_path, own.path), content)?;
            }
        }
        Ok(files)
    }

    /// Stands for the bytes of the layer of `own_files`, which depend on the compressor.
    pub fn recipe_of_own_files(&self, artifacts: &[Artifact]) -> Sha256 {
        let mut recipe = format!("{} tfbake {}", self.mirror_path, env!("CARGO_PKG_VERSION"));
        for file in artifacts.iter().flat_map(Artifact::own_files) {
            recipe += &format!("\n{} {}", file.path, file.sha256);
        }
        Sha256::of(recipe)
    }

    pub fn digests_of_own_files(
        &self,
        artifacts: &[Artifact],
        cache: &Cache,
    ) -> Result<LayerDigests> {
        remembered_digests(&self.own_files(artifacts, cache)?, cache)
    }

    pub fn digests(&self, zips: &Zips, cache: &Cache) -> Result<LayerDigests> {
        remembered_digests(&self.files(zips)?, cache)
    }

    /// Hashes a packed layer of one zip, whose own hash is not yet known. `copy` gets the zip.
    pub fn hash_download(
        &self,
        id: &PackageId,
        zip: &Path,
        size: u64,
        copy: &mut ArtifactCopy,
    ) -> Result<LayerDigests> {
        let content = LayerContent::File { path: zip.to_owned(), size, executable: false };
        self.holding([(id, content)].into_iter())?.hash_and_copy(Some(copy))
    }

    /// Hashes an unpacked layer of one zip. `copy` gets the zip's files.
    pub fn hash_unzipping(
        &self,
        id: &PackageId,
        zip: &VerifiedFile,
        copy: &mut ArtifactCopy,
    ) -> Result<LayerDigests> {
        self.files(&[(id, zip)])?.hash_and_copy(Some(copy))
    }

    pub fn remember(&self, zips: &Zips, digests: LayerDigests, cache: &Cache) -> Result<()> {
        cache.remember(&self.files(zips)?.cache_key(), &digests)
    }
}

/// A layer's digests are remembered, so that an unchanged build reads no file.
pub(super) fn remembered_digests(files: &Files, cache: &Cache) -> Result<LayerDigests> {
    cache.remembered(&files.cache_key(), || {
        parallel::on_a_core_first(files.verified_size(), || files.digests())
    })
}

/// One layer for each item while there is room. Past that an item's name decides its layer, so that
/// adding one leaves the other layers as they are.
fn group<T>(items: Vec<T>, max_layers: usize, name_of: impl Fn(&T) -> String) -> Vec<Vec<T>> {
    if items.len() <= max_layers {
        return items.into_iter().map(|item| vec![item]).collect();
    }
    let mut groups = BTreeMap::<usize, Vec<T>>::new();
    for item in items {
        let [first, second, ..] = Sha256::of(name_of(&item)).0;
        let group = usize::from(u16::from_be_bytes([first, second])) % max_layers;
        groups.entry(group).or_default().push(item);
    }
    groups.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_share_layers_only_past_the_limit_and_then_stay_where_they_are() {
        let groups = |count: usize| group(Vec::from_iter(0..count), 8, usize::to_string);
        assert!(groups(8).iter().all(|group| group.len() == 1));
        let (before, after) = (groups(40), groups(41));
        assert!(after.len() <= 8 && after.concat().len() == 41);
        assert_eq!(after.iter().filter(|group| !before.contains(group)).count(), 1);
    }
}
