//! What keeps an image's mirror from being what it seems, or from being read.

use std::path::PathBuf;

use super::later::overlaps;
use super::{LayerReader, cli_config, launcher};
use crate::image::LayerRole;
use crate::mirror::contents::Contents;
use crate::oci::{Access, Ambiguity, FileTree, ambiguous};
use crate::support::error::{Problem, problem};
use crate::support::phrase::listing;

impl LayerReader<'_> {
    /// Returns the ambiguities that bear on the mirror, and the others that are above tfbake's
    /// layers.
    pub(super) fn sort_out(
        &self,
        ambiguities: Vec<Ambiguity>,
        files: &FileTree,
        roots: &[PathBuf],
        contents: &Contents,
    ) -> (Vec<Problem>, Vec<Problem>) {
        let named = [roots, &cli_config::paths(self.platform_image)].concat();
        let mut used: Vec<PathBuf> = named.iter().map(|path| files.real_path(path)).collect();
        used.extend(named);
        let own_paths = self.own_paths();
        // tfbake's layers write their paths anew, whatever the base has done to them.
        let depends_on_base = used.iter().any(|path| !own_paths.contains(path));
        used.extend(own_paths);
        let origins = contents.tree.values().filter_map(|node| Some(&node.origin()?.path));
        used.extend(origins.filter(|path| !overlaps(path, roots)).cloned());

        let (mut bearing, mut others) = (Vec::new(), Vec::new());
        for ambiguity in ambiguities {
            let role = self.roles.as_ref().map(|roles| roles.at(ambiguity.layer));
            if role == Some(LayerRole::Base) && !depends_on_base {
                continue;
            }
            if ambiguity.paths.iter().any(|path| overlaps(path, &used)) {
                bearing.push(ambiguous(ambiguity));
            } else if role.is_some_and(|role| role != LayerRole::Base) {
                others.push(ambiguous(ambiguity));
            }
        }
        (bearing, others)
    }

    /// `diff` and `sbom` take an artifact's layer to hold nothing else.
    pub(super) fn stowaways(&self, contents: &Contents) -> Vec<Problem> {
        let (Some(labels), Some(inventory)) = (&self.labels, &contents.inventory) else {
            return Vec::new();
        };
        let mut problems = Vec::new();
        for (position, changeset) in &self.stack.changesets {
            let artifacts = inventory.artifacts_in(self.platform_image.layers[*position].1);
            if !artifacts.is_empty()
                && let Some(path) = changeset.first_beyond(labels.mirror_path.as_ref())
            {
                let names = listing(artifacts);
                problems.push(problem!("the layer of {names} also changes {path:?}").verdict());
            }
        }
        problems
    }

    /// Returns the first path of the mirror or the launcher that no other user can read.
    pub(super) fn for_root_alone(&self, files: &FileTree, roots: &[PathBuf]) -> Option<PathBuf> {
        let tops = [roots, &launcher::paths()].concat();
        let mut entries = files.along(&tops);
        let (path, _) =
            entries.find(|(_, entry)| entry.access().is_some_and(Access::is_for_root_alone))?;
        Some(path.clone())
    }
}
