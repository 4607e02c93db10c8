//! Which layers must be read. Of our own images it is the small layer and any that follow it, as
//! long as those leave the mirror alone.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::Result;

use super::{LayerReader, launcher};
use crate::image::labels::Labels;
use crate::mirror::contents::{self, Depth};
use crate::oci::FileTree;

/// What the small layer says of tfbake's layers.
struct Outline {
    own: RangeInclusive<usize>,
    root: PathBuf,
    /// The small layer's.
    files: FileTree,
    /// The positions of those that hold no artifact: the launcher's, and that of the added files.
    others: Vec<usize>,
}

impl LayerReader<'_> {
    /// Tells whether the inventory is to stand for the layers that are left unread.
    pub(super) fn read_layers(&mut self) -> Result<bool> {
        let all = 0..self.platform_image.layers.len();
        let Some(outline) = self.outline()? else {
            self.stack.read(all)?;
            return Ok(false);
        };
        if self.depth != Depth::Inventory {
            self.stack.read(outline.others.clone())?;
        }
        if !self.is_as_tfbake_makes_it(&outline) {
            self.own_layers = None;
        }
        let may_trust = self.depth != Depth::EveryByte && self.own_layers.is_some();
        if may_trust && self.leaves_mirror_to_inventory(outline)? {
            return Ok(true);
        }
        self.stack.read(all)?;
        Ok(false)
    }

    fn outline(&mut self) -> Result<Option<Outline>> {
        let (Some(labels), Some(own)) = (&self.labels, self.own_layers.clone()) else {
            return Ok(None);
        };
        let (small, root) = (*own.end(), PathBuf::from(&labels.mirror_path));
        self.stack.read([small])?;
        let Some(changeset) = self.stack.changesets.get(&small) else { return Ok(None) };
        let mut files = FileTree::default();
        changeset.apply(small, &mut files);
        let tree = self.mirror_tree(&files, std::slice::from_ref(&root))?;
        let Some(inventory) = contents::inventory_in(&tree)? else { return Ok(None) };
        let mut others = Vec::from_iter(own.start() + 1..small);
        others.retain(|position| {
            inventory.artifacts_in(self.platform_image.layers[*position].1).is_empty()
        });
        Ok(Some(Outline { own, root, files, others }))
    }

    /// Anyone can write the labels. tfbake puts the launcher first and the added files last, and
    /// hides nothing but by its first layer.
    fn is_as_tfbake_makes_it(&self, Outline { own, others, .. }: &Outline) -> bool {
        let has_launcher = self.labels.as_ref().is_some_and(Labels::has_launcher);
        let is_launcher = |position: usize| has_launcher && position == own.start() + 1;
        let are_in_place =
            others.iter().all(|other| is_launcher(*other) || other + 1 == *own.end());
        let mut read = self.stack.changesets.range(own.start() + 1..=*own.end());
        are_in_place
            && read.all(|(position, layer)| {
                let keeps_off_launcher =
                    is_launcher(*position) || !has_launcher || !launcher::is_touched_by(layer);
                keeps_off_launcher && layer.hidden_paths().next().is_none()
            })
    }

    /// Whether the CLI config leads to the mirror, and no layer but the artifacts' can have changed
    /// it.
    fn leaves_mirror_to_inventory(&mut self, outline: Outline) -> Result<bool> {
        let Outline { own, root, mut files, .. } = outline;
        let small = *own.end();
        self.stack.read(small + 1..self.platform_image.layers.len())?;
        if self.stack.changesets.range(..small).any(|(_, layer)| layer.touches(&root)) {
            return Ok(false);
        }
        for (position, later) in self.stack.changesets.range(small + 1..) {
            let is_harmless = later.stands_on(&files)
                && !later.touches(&root)
                && !launcher::is_touched_by(later)
                && later.apply(*position, &mut files).is_empty();
            if !is_harmless {
                return Ok(false);
            }
        }
        // A lower layer may have a config that comes before a `.tofurc`.
        let config = self.cli_config(&files)?;
        let is_certain = config.found.as_ref().is_some_and(|found| !found.is_for_tofu_alone);
        Ok(is_certain && self.roots(&config) == [root])
    }
}
