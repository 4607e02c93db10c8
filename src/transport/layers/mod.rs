//! Finds the mirror in an image's layers. Of our own images only the small layer, and any that
//! follow it, need be read, as long as those leave the mirror alone.

mod cli_config;
mod later;
mod launcher;
mod stack;
mod walk;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use self::cli_config::ImageCliConfig;
pub use self::later::LaterLayer;
use self::later::Watched;
use self::stack::Stack;
use self::walk::Walk;
use super::view::{InImage, Storage};
use super::{Delta, View};
use crate::error::{self, Problem, problem};
use crate::image::DEFAULT_MIRROR_PATH;
use crate::image::labels::Labels;
use crate::mirror::contents::{self, Contents, Depth};
use crate::mirror::inventory::Inventory;
use crate::mirror::tree::{self, Tree};
use crate::oci::{Ambiguity, FileTree, StoredImage, Variant, ambiguous};
use crate::phrase::listing;

/// A reading is the view of one platform's image, with all that stood in its way.
pub struct Reading {
    pub view: View,
    /// The layers that were passed over, by position.
    pub damaged: BTreeMap<usize, Problem>,
    /// The positions of those that a delta leaves out.
    pub left_out: BTreeSet<usize>,
    /// The ambiguities that bear on the mirror or lie above it, and files where none should be.
    pub faults: Vec<Problem>,
    /// Why the CLI config cannot be read.
    pub config_fault: Option<Problem>,
}

/// A layer reader finds the mirror in the image of one platform.
pub struct LayerReader<'a> {
    image: &'a StoredImage,
    variant: &'a Variant,
    depth: Depth,
    labels: Option<Labels>,
    own_layers: Option<RangeInclusive<usize>>,
    stack: Stack<'a>,
}

/// What the layers that were read leave.
#[derive(Default)]
struct Stacked {
    files: FileTree,
    ambiguities: Vec<Ambiguity>,
    later_layers: Vec<LaterLayer>,
}

fn overlaps(path: &Path, others: &[PathBuf]) -> bool {
    others.iter().any(|other| other.starts_with(path) || path.starts_with(other))
}

impl Reading {
    /// For all uses but `verify`, which reports the rest and goes on.
    pub fn into_view(self) -> Result<View> {
        error::none(self.damaged.into_values().collect())?;
        error::none(self.faults.into_iter().chain(self.config_fault).collect())?;
        Ok(self.view)
    }
}

impl<'a> LayerReader<'a> {
    pub fn new(
        image: &'a StoredImage,
        variant: &'a Variant,
        delta: Option<&Delta>,
        depth: Depth,
    ) -> Result<Self> {
        let labels = Labels::of(variant)?;
        let own_layers = labels.as_ref().and_then(|labels| labels.own_layers(variant));
        let own_root = labels.as_ref().map_or(DEFAULT_MIRROR_PATH, |labels| &labels.mirror_path);
        let mut roots = vec![PathBuf::from(own_root)];
        if labels.is_none() {
            roots.extend(cli_config::mirror_roots(None, variant));
        }
        let mut stack = Stack::new(&*image.store, variant, cli_config::paths(variant), roots);
        if let Some(own) = &own_layers {
            stack.hashed_from = *own.start();
        }
        for (position, (layer, _)) in variant.layers.iter().enumerate() {
            if delta.is_some_and(|delta| delta.leaves_out(layer, image)) {
                stack.left_out.insert(position);
            }
        }
        Ok(Self { image, variant, depth, labels, own_layers, stack })
    }

    pub fn read(mut self) -> Result<Reading> {
        let is_enough = self.depth != Depth::EveryByte && self.read_from_the_small_layer()?;
        if !is_enough {
            self.stack.read(0..self.variant.layers.len())?;
        }
        let Stacked { files, ambiguities, later_layers } = self.stacked();
        let (cli_config, config_fault) = match self.cli_config(&files)? {
            Ok(found) => (found, None),
            Err(fault) => (None, Some(fault)),
        };
        let mut roots = self.roots(cli_config.as_ref(), config_fault.is_some());
        let mut tree = self.mirror_tree(&files, &roots)?;
        if is_enough {
            let inventory =
                contents::inventory_in(&tree)?.context("the image's own layer has no inventory")?;
            tree.extend(self.listed_files(&inventory, |_| true));
        } else if self.depth != Depth::EveryByte
            && let Some(inventory) = contents::inventory_in(&tree)?
        {
            tree.extend(
                self.listed_files(&inventory, |position| self.stack.left_out.contains(position)),
            );
        }
        let real_roots: Vec<PathBuf> = roots.iter().map(|root| files.real_path(root)).collect();
        roots.extend(real_roots.clone());
        let mut faults = self.that_matter(ambiguities, &files, &roots, &tree);
        let contents = Contents::of_tree(tree)?;
        faults.extend(self.stowaways(&contents));
        let is_read = |position: usize| self.stack.changesets.contains_key(&position);
        let has_read_launcher = match &self.own_layers {
            // It follows the whiteout.
            Some(own) => is_read(own.start() + 1),
            None => (0..self.variant.layers.len()).all(is_read),
        };
        let image = InImage {
            store: self.image.store.clone(),
            variant: self.variant.clone(),
            roots: real_roots,
            cli_config,
            labels: self.labels,
            own_layers: self.own_layers,
            later_layers,
            launcher_damage: has_read_launcher.then(|| launcher::damage(&files, &roots)).flatten(),
        };
        let view = View { contents, storage: Storage::Image(image.into()) };
        let Stack { damaged, left_out, .. } = self.stack;
        Ok(Reading { view, damaged, left_out, faults, config_fault })
    }

    /// Tells whether the inventory may stand for the layers that are left unread.
    fn read_from_the_small_layer(&mut self) -> Result<bool> {
        let (Some(labels), Some(own)) = (&self.labels, self.own_layers.clone()) else {
            return Ok(false);
        };
        let small = *own.end();
        let root = PathBuf::from(&labels.mirror_path);
        self.stack.read(small..self.variant.layers.len())?;
        if let Some(damage) = self.stack.damaged.values().next() {
            return Err(damage.clone().into());
        }
        let mut known = FileTree::default();
        let Some(changeset) = self.stack.changesets.get(&small) else { return Ok(false) };
        changeset.apply(small, &mut known);
        let tree = self.mirror_tree(&known, std::slice::from_ref(&root))?;
        for (position, later) in self.stack.changesets.range(small + 1..) {
            let is_harmless = later.stands_on(&known)
                && !later.touches(&root)
                && !launcher::paths().iter().any(|path| later.touches(path));
            if !is_harmless || !later.apply(*position, &mut known).is_empty() {
                return Ok(false);
            }
        }
        let leads_to_root = match self.cli_config(&known)? {
            Ok(Some(found)) if !found.is_for_tofu_alone => {
                self.roots(Some(&found), false) == [root.as_path()]
            }
            _ => false,
        };
        if !leads_to_root || self.depth == Depth::Inventory {
            return Ok(leads_to_root);
        }
        let inventory = contents::inventory_in(&tree)?.unwrap_or_default();
        let layers = &self.variant.layers;
        let is_other = |position: &usize| inventory.artifacts_in(layers[*position].1).is_empty();
        self.stack.read((own.start() + 1..small).filter(is_other))?;
        Ok(!self.stack.changesets.range(..small).any(|(_, layer)| layer.touches(&root)))
    }

    fn stacked(&self) -> Stacked {
        let own_paths = self.labels.as_ref().map(later::own_paths).unwrap_or_default();
        let mut stacked = Stacked::default();
        for (&position, changeset) in &self.stack.changesets {
            let is_later = self.own_layers.as_ref().is_some_and(|own| position > *own.end());
            let before = is_later.then(|| Watched::of(&stacked.files, &own_paths));
            let ambiguities = changeset.apply(position, &mut stacked.files);
            if let Some(before) = before {
                let mut changed = before.changes_in(&stacked.files, &own_paths);
                let in_doubt = ambiguities.iter().flat_map(|ambiguity| &ambiguity.paths);
                changed.extend(in_doubt.filter(|path| overlaps(path, &own_paths)).cloned());
                stacked.later_layers.push(LaterLayer { position, changed });
            }
            stacked.ambiguities.extend(ambiguities);
        }
        stacked
    }

    /// The inner error is the config's own fault.
    fn cli_config(&mut self, files: &FileTree) -> Result<Result<Option<ImageCliConfig>, Problem>> {
        for (rank, path) in cli_config::paths(self.variant).iter().enumerate() {
            if let Some(file) = files.file(path) {
                let bytes = self.stack.cli_config_bytes(file)?;
                let parsed = ImageCliConfig::parse(files.real_path(path), file, &bytes, rank > 0);
                return Ok(parsed.map(Some).map_err(Problem::wrap));
            }
        }
        Ok(Ok(None))
    }

    fn roots(&self, found: Option<&ImageCliConfig>, is_broken: bool) -> Vec<PathBuf> {
        match (found, &self.labels) {
            // The packages are still worth checking.
            (None, Some(labels)) if is_broken || self.depth == Depth::EveryByte => {
                vec![PathBuf::from(&labels.mirror_path)]
            }
            _ => cli_config::mirror_roots(found.map(|found| &found.config), self.variant),
        }
    }

    fn mirror_tree(&mut self, files: &FileTree, roots: &[PathBuf]) -> Result<Tree> {
        let walk = Walk::of(files, roots)?;
        let mut tree = self.stack.mirror_tree(walk.files)?;
        tree::mark_empty_packages(&mut tree, walk.folders);
        Ok(tree)
    }

    /// Of the layers at the chosen positions.
    fn listed_files(&self, inventory: &Inventory, is_chosen: impl Fn(&usize) -> bool) -> Tree {
        let layers =
            self.variant.layers.iter().enumerate().filter(|(position, _)| is_chosen(position));
        let positions: HashMap<_, _> =
            layers.map(|(position, (_, diff_id))| (*diff_id, position)).collect();
        contents::listed_files(inventory, |layer| positions.get(layer).copied())
    }

    /// `diff` and `sbom` take an artifact's layer to hold nothing else.
    fn stowaways(&self, contents: &Contents) -> Vec<Problem> {
        let (Some(labels), Some(inventory)) = (&self.labels, &contents.inventory) else {
            return Vec::new();
        };
        let mut problems = Vec::new();
        for (position, changeset) in &self.stack.changesets {
            let artifacts = inventory.artifacts_in(self.variant.layers[*position].1);
            if !artifacts.is_empty()
                && let Some(path) = changeset.first_beyond(labels.mirror_path.as_ref())
            {
                let names = listing(artifacts);
                problems.push(problem!("the layer of {names} also changes {path:?}").verdict());
            }
        }
        problems
    }

    /// tfbake's layers write their paths anew, so what a base does to those paths is no matter.
    fn that_matter(
        &self,
        mut ambiguities: Vec<Ambiguity>,
        files: &FileTree,
        roots: &[PathBuf],
        mirror: &Tree,
    ) -> Vec<Problem> {
        let mut used = roots.to_vec();
        for config in cli_config::paths(self.variant) {
            used.extend([files.real_path(&config), config]);
        }
        let own_paths = self.labels.as_ref().map(later::own_paths).unwrap_or_default();
        let is_as_labelled = used.iter().all(|path| own_paths.contains(path));
        used.extend(own_paths);
        let linked_to = mirror.values().filter_map(|node| Some(&node.origin()?.path));
        let elsewhere = linked_to.filter(|path| !roots.iter().any(|root| path.starts_with(root)));
        used.extend(elsewhere.cloned());
        ambiguities.retain(|ambiguity| match &self.own_layers {
            Some(own) if ambiguity.layer > *own.end() => true,
            Some(own) if ambiguity.layer < *own.start() && is_as_labelled => false,
            _ => ambiguity.paths.iter().any(|path| overlaps(path, &used)),
        });
        ambiguities.iter().map(ambiguous).collect()
    }
}
