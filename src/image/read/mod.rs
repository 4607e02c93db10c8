//! Finds the mirror in an image's layers.

pub mod assembled;
mod cli_config;
mod commands;
mod faults;
mod in_image;
mod later;
mod launcher;
mod own;
mod stack;
mod walk;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::Result;

pub use self::assembled::NotDownloaded;
pub use self::cli_config::ImageCliConfig;
pub use self::in_image::InImage;
pub use self::later::LaterLayer;
use self::later::Stacked;
use self::stack::Stack;
use self::walk::Walk;
use super::labels::Labels;
use super::roles::LayerRoles;
use super::{DEFAULT_MIRROR_PATH, Delta, LayerRole};
use crate::fetch::hosts::data_folders;
use crate::mirror::contents::{self, Contents, Depth};
use crate::mirror::tree::{self, Tree};
use crate::oci::{FileTree, PlatformImage, StoredImage};
use crate::support::error::{self, Problem};

/// An inspection is the mirror of one platform's image, with all that stood in its way.
pub struct Inspection {
    pub contents: Contents,
    pub image: InImage,
    /// These are the layers that were skipped, by position.
    pub damaged: BTreeMap<usize, Problem>,
    /// These are the positions of those that a delta leaves out.
    pub left_out: BTreeSet<usize>,
    /// These are the ambiguities that bear on the mirror, and files where none should be.
    pub faults: Vec<Problem>,
    /// This is why the CLI config cannot be read.
    pub config_fault: Option<Problem>,
}

/// A layer reader finds the mirror in the image of one platform.
pub struct LayerReader<'a> {
    image: &'a StoredImage,
    platform_image: &'a PlatformImage,
    depth: Depth,
    labels: Option<Labels>,
    /// It is `None` once the layers prove not to be as tfbake makes them.
    roles: Option<LayerRoles>,
    stack: Stack<'a>,
}

#[derive(Default)]
struct ConfigSearch {
    found: Option<ImageCliConfig>,
    /// This is why the file that is there cannot be read.
    fault: Option<Problem>,
}

impl Inspection {
    /// Fails for any fault. `verify` reports them instead, and goes on.
    pub fn into_mirror(self) -> Result<(Contents, InImage)> {
        error::none(self.damaged.into_values().collect())?;
        error::none(self.faults.into_iter().chain(self.config_fault).collect())?;
        Ok((self.contents, self.image))
    }
}

impl<'a> LayerReader<'a> {
    pub fn new(
        image: &'a StoredImage,
        platform_image: &'a PlatformImage,
        delta: Option<&Delta>,
        depth: Depth,
    ) -> Result<Self> {
        let labels = Labels::of(platform_image)?;
        let diff_ids = Vec::from_iter(platform_image.layers.iter().map(|(_, diff_id)| *diff_id));
        let roles = labels.as_ref().and_then(|labels| LayerRoles::of(labels, &diff_ids));
        let own_root = labels.as_ref().map_or(DEFAULT_MIRROR_PATH, |labels| &labels.mirror_path);
        let mut roots = vec![PathBuf::from(own_root)];
        if labels.is_none() {
            roots.extend(cli_config::mirror_roots(None, platform_image));
        }
        let mut stack =
            Stack::new(&*image.store, platform_image, cli_config::paths(platform_image), roots);
        if let Some(roles) = &roles {
            stack.hashed_from = roles.start_of(LayerRole::Whiteout);
        }
        for (position, (layer, _)) in platform_image.layers.iter().enumerate() {
            if delta.is_some_and(|delta| delta.leaves_out(layer, image)) {
                stack.left_out.insert(position);
            }
        }
        Ok(Self { image, platform_image, depth, labels, roles, stack })
    }

    pub fn read(mut self) -> Result<Inspection> {
        let trusts_inventory = self.read_layers()?;
        let Stacked { files, ambiguities, later_layers } = self.stacked();
        let config = self.cli_config(&files)?;
        let roots = self.roots(&config);
        let mut tree = self.mirror_tree(&files, &roots)?;
        if self.depth != Depth::EveryByte {
            self.add_listed_files(&mut tree, trusts_inventory)?;
        }
        let contents = Contents::of_tree(tree)?;
        let (mut faults, other_ambiguities) = self.sort_out(ambiguities, &files, &roots, &contents);
        faults.extend(self.stowaways(&contents));

        let roots: Vec<PathBuf> = roots.iter().map(|root| files.real_path(root)).collect();
        let mut implied_paths = data_folders::on_linux(&self.platform_image.environment());
        implied_paths.retain(|path| roots.contains(&files.real_path(path)));
        let image = InImage {
            store: self.image.store.clone(),
            platform_image: self.platform_image.clone(),
            launcher_fault: self.launcher_fault(&files, &roots, &contents),
            commands_fault: self.commands_fault(&files, &contents),
            for_root_alone: self.for_root_alone(&files, &roots),
            roots,
            implied_paths,
            cli_config: config.found,
            labels: self.labels,
            roles: self.roles,
            later_layers,
            other_ambiguities,
        };
        let Stack { damaged, left_out, .. } = self.stack;
        Ok(Inspection { contents, image, damaged, left_out, faults, config_fault: config.fault })
    }

    fn cli_config(&mut self, files: &FileTree) -> Result<ConfigSearch> {
        for (rank, path) in cli_config::paths(self.platform_image).iter().enumerate() {
            let Some(file) = files.file(path) else { continue };
            let bytes = self.stack.cli_config_bytes(file)?;
            return Ok(
                match ImageCliConfig::parse(files.real_path(path), files, &bytes, rank > 0) {
                    Ok(found) => ConfigSearch { found: Some(found), fault: None },
                    Err(error) => ConfigSearch { found: None, fault: Some(Problem::wrap(error)) },
                },
            );
        }
        Ok(ConfigSearch::default())
    }

    fn roots(&self, ConfigSearch { found, fault }: &ConfigSearch) -> Vec<PathBuf> {
        match (found, &self.labels) {
            // The packages are still worth checking.
            (None, Some(labels)) if fault.is_some() || self.depth == Depth::EveryByte => {
                vec![PathBuf::from(&labels.mirror_path)]
            }
            _ => cli_config::mirror_roots(
                found.as_ref().map(|found| &found.config),
                self.platform_image,
            ),
        }
    }

    fn mirror_tree(&mut self, files: &FileTree, roots: &[PathBuf]) -> Result<Tree> {
        let walk = Walk::of(files, roots)?;
        let mut tree = self.stack.mirror_tree(walk.files)?;
        tree::mark_empty_packages(&mut tree, walk.folders);
        Ok(tree)
    }

    /// Takes the inventory's word for all layers, or else for those that a delta leaves out.
    fn add_listed_files(&self, tree: &mut Tree, for_all: bool) -> Result<()> {
        let Some(inventory) = contents::inventory_in(tree)? else { return Ok(()) };
        let mut positions = HashMap::new();
        for (position, (_, diff_id)) in self.platform_image.layers.iter().enumerate() {
            if for_all || self.stack.left_out.contains(&position) {
                positions.insert(*diff_id, position);
            }
        }
        tree.extend(contents::listed_files(&inventory, |layer| positions.get(layer).copied()));
        Ok(())
    }
}
