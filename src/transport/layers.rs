//! Finds the mirror in an image's layers. Of our own images only the small layer, and any that
//! follow it, need be read.

use std::collections::{BTreeMap, HashMap};
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::view::{InImage, Storage};
use super::{View, image_config};
use crate::error::{Problem, find};
use crate::image::labels::Labels;
use crate::mirror::contents::{self, Contents, Depth};
use crate::mirror::tree::{self, Node, Seen, Tree};
use crate::net::DownloadFailed;
use crate::oci::layer::{self, Change};
use crate::oci::{BlobMissing, Descriptor, Digest, Store, StoredImage, Variant};
use crate::parallel::{self, OnceMap};
use crate::scratch::ScratchFailed;
use crate::{files, limits};

/// Of symbolic links, which may form a circle.
pub(super) const MOST_LINK_HOPS: usize = 4;

/// Keeps small layers, which are read once for the CLI config and once for the mirror.
struct RememberingStore {
    inner: Arc<dyn Store>,
    small_blobs: OnceMap<Digest, Result<Arc<[u8]>, Problem>>,
}

impl Store for RememberingStore {
    fn open(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>> {
        if blob.size > limits::MIB {
            return self.inner.open(blob);
        }
        let bytes = self.small_blobs.try_get(blob.digest, || {
            Ok(files::read_limited(self.inner.open(blob)?.take(blob.size), blob.size)?.into())
        })?;
        Ok(Box::new(Cursor::new(bytes)))
    }

    fn has(&self, blob: &Descriptor) -> Result<bool> {
        self.inner.has(blob)
    }
}

/// What some layers leave of the mirror.
#[derive(Default)]
struct Overlay {
    files: Tree,
    /// Those that lie on the way to the mirror, by absolute path.
    links: BTreeMap<String, String>,
    /// The absolute paths that are hidden in the layers below.
    removals: Vec<String>,
}

/// A layer reader finds the mirror in the image of one platform.
pub struct LayerReader<'a> {
    store: RememberingStore,
    variant: &'a Variant,
    depth: Depth,
    /// Where every byte is read, a damaged layer is noted here by its position, and passed over.
    pub damaged: BTreeMap<usize, Problem>,
}

/// The path in the mirror, if the absolute path lies in one of the roots.
pub fn within<'p>(roots: &[String], path: &'p str) -> Option<&'p str> {
    roots.iter().find_map(|root| path.strip_prefix(root.as_str())?.strip_prefix('/'))
}

/// Whether the failure is the layer's own, and not this machine's or the network's.
fn is_damage(error: &anyhow::Error) -> bool {
    if find::<BlobMissing>(error).is_some() {
        return true;
    }
    find::<ScratchFailed>(error).is_none() && find::<DownloadFailed>(error).is_none()
}

pub(super) fn is_at_or_below(path: &str, folder: &str) -> bool {
    Path::new(path).starts_with(folder)
}

impl Overlay {
    fn apply(&mut self, above: Self, roots: &[String]) {
        for removal in &above.removals {
            self.links.retain(|link, _| !is_at_or_below(link, removal));
            self.files.retain(|path, _| {
                !roots.iter().any(|root| is_at_or_below(&format!("{root}/{path}"), removal))
            });
        }
        // A real folder in a later layer replaces a link.
        if !above.files.is_empty() {
            self.links.clear();
        }
        self.files.extend(above.files);
        self.links.extend(above.links);
    }

    /// Where the folder really lies, if a link is on the way to it.
    fn follow(&self, folder: &str) -> Option<String> {
        let (link, target) = self.links.iter().find(|(link, _)| is_at_or_below(folder, link))?;
        Some(format!("{target}{}", &folder[link.len()..]))
    }
}

impl<'a> LayerReader<'a> {
    pub fn new(image: &StoredImage, variant: &'a Variant, depth: Depth) -> Self {
        let store =
            RememberingStore { inner: image.store.clone(), small_blobs: OnceMap::default() };
        Self { store, variant, depth, damaged: BTreeMap::new() }
    }

    pub fn view(&mut self) -> Result<View> {
        let labels = Labels::of(self.variant)?;
        let config = match image_config::cli_config(&self.store, self.variant) {
            Err(error) if self.passes_over(&error) => None,
            found => found?,
        };
        let mut roots = match (&config, &labels) {
            // The config may lie in a damaged layer, and the packages are still worth checking.
            (None, Some(labels)) if self.depth == Depth::EveryByte => {
                vec![labels.mirror_path.clone()]
            }
            _ => {
                image_config::mirror_roots(config.as_ref().map(|found| &found.config), self.variant)
            }
        };
        let index_layer =
            labels.as_ref().and_then(|labels| self.trusted_index_layer(labels, &roots));
        let tree = self.merge_through_links(&mut roots, index_layer)?;
        let image = InImage {
            store: self.store.inner.clone(),
            variant: self.variant.clone(),
            roots,
            cli_config: config,
            labels,
        };
        Ok(View { contents: Contents::of_tree(tree)?, storage: Storage::Image(Box::new(image)) })
    }

    fn passes_over(&self, error: &anyhow::Error) -> bool {
        self.depth == Depth::EveryByte && is_damage(error)
    }

    /// The position of our own small layer, where its inventory may stand for all layers below it.
    fn trusted_index_layer(&self, labels: &Labels, roots: &[String]) -> Option<usize> {
        if self.depth == Depth::EveryByte || roots != [labels.mirror_path.as_str()] {
            return None;
        }
        self.variant.layers.iter().rposition(|(_, diff_id)| *diff_id == labels.index_layer)
    }

    /// Where a link leads elsewhere, the roots move there and the layers are read again.
    fn merge_through_links(
        &mut self,
        roots: &mut [String],
        index_layer: Option<usize>,
    ) -> Result<Tree> {
        let mut merged = self.merge(roots, index_layer)?;
        for _ in 0..MOST_LINK_HOPS {
            let mut has_moved = false;
            for root in roots.iter_mut() {
                if let Some(real) = merged.follow(root) {
                    *root = real;
                    has_moved = true;
                }
            }
            if !has_moved {
                break;
            }
            merged = self.merge(roots, None)?;
        }
        Ok(merged.files)
    }

    fn merge(&mut self, roots: &[String], index_layer: Option<usize>) -> Result<Overlay> {
        let positions: Vec<usize> = (index_layer.unwrap_or(0)..self.variant.layers.len()).collect();
        let layers = parallel::map(&positions, |position| {
            let (descriptor, _) = &self.variant.layers[*position];
            parallel::on_a_core(descriptor.size, || self.read_layer(*position, roots))
        });
        let mut merged = Overlay::default();
        for (position, layer) in positions.into_iter().zip(layers) {
            match layer {
                Err(error) if self.passes_over(&error) => {
                    self.damaged.insert(position, Problem::wrap(error));
                }
                layer => merged.apply(layer?, roots),
            }
            if index_layer == Some(position) {
                merged.files.extend(self.listed_files(&merged.files)?);
            }
        }
        Ok(merged)
    }

    fn listed_files(&self, tree: &Tree) -> Result<Tree> {
        let inventory =
            contents::inventory_in(tree)?.context("the image's own layer has no inventory")?;
        let positions: HashMap<_, _> = self
            .variant
            .layers
            .iter()
            .enumerate()
            .map(|(position, (_, diff_id))| (*diff_id, position))
            .collect();
        Ok(contents::listed_files(&inventory, |layer| positions.get(layer).copied()))
    }

    fn read_layer(&self, position: usize, roots: &[String]) -> Result<Overlay> {
        let (descriptor, diff_id) = &self.variant.layers[position];
        let mut overlay = Overlay::default();
        let mut metadata_bytes = 0;
        let found = layer::read(&self.store, descriptor, &mut |path, change| {
            match (change, within(roots, path)) {
                (Change::Removal, _) => overlay.removals.push(path.to_owned()),
                (Change::Symlink(target), None)
                    if roots.iter().any(|root| is_at_or_below(root, path)) =>
                {
                    overlay.links.insert(path.to_owned(), target);
                }
                (Change::File { size, executable, content, .. }, Some(inner)) => {
                    let seen = Seen::in_stream(inner, content)?;
                    if seen.metadata().is_some() {
                        metadata_bytes += size;
                        tree::require_small_metadata(metadata_bytes)?;
                    }
                    overlay.files.insert(
                        inner.to_owned(),
                        Node { size, executable, layer: Some(position), seen },
                    );
                }
                (Change::Symlink(target) | Change::HardLink(target), Some(inner)) => {
                    if let Some(target) = within(roots, &target)
                        && let Some(node) = overlay.files.get(target)
                    {
                        overlay.files.insert(inner.to_owned(), node.clone());
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        anyhow::ensure!(
            found == *diff_id,
            "the layer {} unpacks to {found}, and the config lists {diff_id}",
            descriptor.digest
        );
        Ok(overlay)
    }
}
