//! Which layers must be read. Of our own images it is the index layer and any that follow it, as
//! long as those leave the mirror alone.

use std::path::PathBuf;

use anyhow::Result;

use super::{LayerReader, launcher};
use crate::image::LayerRole;
use crate::image::roles::LayerRoles;
use crate::mirror::contents::{self, Depth};
use crate::oci::{Changeset, FileTree};

struct Outline {
    roles: LayerRoles,
    root: PathBuf,
    /// These are the files of the index layer.
    files: FileTree,
}

impl LayerReader<'_> {
    /// Tells whether the inventory is to stand for the layers that are left unread.
    pub(super) fn read_layers(&mut self) -> Result<bool> {
        if let Some(outline) = self.outline()? {
            let roles = &outline.roles;
            if self.depth != Depth::Inventory {
                let others =
                    [LayerRole::Launcher, LayerRole::AddedFiles].map(|role| roles.positions(role));
                self.stack.read(others.concat())?;
            }
            self.roles = self.is_as_tfbake_makes_it(roles).then(|| roles.clone());
            let may_trust = self.depth != Depth::EveryByte && self.roles.is_some();
            if may_trust && self.leaves_mirror_to_inventory(outline)? {
                return Ok(true);
            }
        }
        self.stack.read(0..self.platform_image.layers.len())?;
        Ok(false)
    }

    fn outline(&mut self) -> Result<Option<Outline>> {
        let (Some(labels), Some(mut roles)) = (&self.labels, self.roles.clone()) else {
            return Ok(None);
        };
        let (index, root) = (roles.start_of(LayerRole::Index), PathBuf::from(&labels.mirror_path));
        self.stack.read([index])?;
        let Some(changeset) = self.stack.changesets.get(&index) else { return Ok(None) };
        let mut files = FileTree::default();
        changeset.apply(index, &mut files);
        let tree = self.mirror_tree(&files, std::slice::from_ref(&root))?;
        let Some(inventory) = contents::inventory_in(&tree)? else { return Ok(None) };

        let layers = &self.platform_image.layers;
        roles.find_added_files(|position| !inventory.artifacts_in(layers[position].1).is_empty());
        Ok(Some(Outline { roles, root, files }))
    }

    /// Anyone can write the labels. tfbake hides nothing except by its whiteout, and writes the
    /// launcher in one layer alone.
    fn is_as_tfbake_makes_it(&self, roles: &LayerRoles) -> bool {
        let has_launcher = self.labels.as_ref().is_some_and(|labels| labels.has_launcher);
        let fits_its_role = |(position, layer): (&usize, &Changeset)| {
            let hides_nothing = layer.hidden_paths().next().is_none();
            match roles.at(*position) {
                LayerRole::Base | LayerRole::Whiteout | LayerRole::Later => true,
                LayerRole::Launcher => hides_nothing,
                LayerRole::Artifacts | LayerRole::AddedFiles | LayerRole::Index => {
                    hides_nothing && !(has_launcher && launcher::is_touched_by(layer))
                }
            }
        };
        roles.are_in_order() && self.stack.changesets.iter().all(fits_its_role)
    }

    /// Tells whether the CLI config leads to the mirror, and only the artifacts' layers can have
    /// changed it.
    fn leaves_mirror_to_inventory(&mut self, outline: Outline) -> Result<bool> {
        let Outline { roles, root, mut files } = outline;
        self.stack.read(roles.positions(LayerRole::Later))?;
        for (&position, layer) in &self.stack.changesets {
            let is_harmless = match roles.at(position) {
                LayerRole::Index => true,
                LayerRole::Later => {
                    layer.stands_on(&files)
                        && !layer.touches(&root)
                        && !launcher::is_touched_by(layer)
                        && layer.apply(position, &mut files).is_empty()
                }
                _ => !layer.touches(&root),
            };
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
