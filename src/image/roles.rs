//! What each layer of a runner image is for. The writer orders its layers by this, and the reader
//! finds them again by it.

use super::labels::Labels;
use super::layer::whiteout_layer;
use crate::oci::{DiffId, MediaTypes};

/// These are in the order in which an image has them, lowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LayerRole {
    Base,
    /// It hides any mirror that the base has.
    Whiteout,
    Launcher,
    Artifacts,
    AddedFiles,
    /// It has the indexes, the inventory and the CLI config.
    Index,
    /// It was put on the image after tfbake had made it.
    Later,
}

#[derive(Clone, Debug)]
pub struct LayerRoles(Vec<LayerRole>);

impl LayerRoles {
    /// Goes by the labels alone, which cannot tell added files from artifacts. Returns `None` where
    /// the image has been squashed or rewritten since tfbake made it.
    pub fn of(labels: &Labels, layers: &[DiffId]) -> Option<Self> {
        let whiteout = whiteout_layer(&labels.mirror_path, MediaTypes::Oci).ok()?.diff_id;
        let last_index = layers.iter().rposition(|layer| *layer == labels.index_layer)?;
        let base_height = layers[..last_index].iter().rposition(|layer| *layer == whiteout)?;

        let mut roles = vec![LayerRole::Base; base_height];
        roles.push(LayerRole::Whiteout);
        for layer in &layers[roles.len()..] {
            roles.push(match roles.last() {
                // A later layer may be a copy of the index layer.
                Some(LayerRole::Index | LayerRole::Later) => LayerRole::Later,
                _ if *layer == labels.index_layer => LayerRole::Index,
                Some(LayerRole::Whiteout) if labels.has_launcher => LayerRole::Launcher,
                _ => LayerRole::Artifacts,
            });
        }
        Some(Self(roles))
    }

    /// Takes each layer for which the inventory lists no artifact for the added files.
    pub fn find_added_files(&mut self, holds_artifacts: impl Fn(usize) -> bool) {
        for (position, role) in self.0.iter_mut().enumerate() {
            if *role == LayerRole::Artifacts && !holds_artifacts(position) {
                *role = LayerRole::AddedFiles;
            }
        }
    }

    /// Tells whether tfbake could have written the layers in this order.
    pub fn are_in_order(&self) -> bool {
        self.0.is_sorted() && self.positions(LayerRole::AddedFiles).len() <= 1
    }

    pub fn at(&self, position: usize) -> LayerRole {
        self.0[position]
    }

    pub fn positions(&self, role: LayerRole) -> Vec<usize> {
        (0..self.0.len()).filter(|position| self.at(*position) == role).collect()
    }

    /// Returns the position at which the layers of this role start, or would start.
    pub fn start_of(&self, role: LayerRole) -> usize {
        self.0.iter().take_while(|lower| **lower < role).count()
    }
}

#[cfg(test)]
mod tests {
    use super::LayerRole::{AddedFiles, Artifacts, Base, Index, Later, Launcher, Whiteout};
    use super::*;
    use crate::support::hash::Sha256;

    /// Each letter is a layer: `w` the whiteout, `i` the index, and `p` one that holds a package.
    fn roles(layers: &str, has_launcher: bool) -> Option<LayerRoles> {
        let diff_id = |letter| match letter {
            'w' => whiteout_layer("/mirror", MediaTypes::Oci).unwrap().diff_id,
            _ => DiffId(Sha256::of(letter.to_string())),
        };
        let labels = Labels {
            mirror_path: "/mirror".to_owned(),
            cli_config_path: "/config".to_owned(),
            index_layer: diff_id('i'),
            has_launcher,
            base: None,
            tools: Default::default(),
        };
        let mut roles = LayerRoles::of(&labels, &Vec::from_iter(layers.chars().map(diff_id)))?;
        roles.find_added_files(|position| layers[position..].starts_with('p'));
        Some(roles)
    }

    #[test]
    fn each_layer_gets_its_role() {
        for (layers, has_launcher, expected) in [
            ("wi", false, &[Whiteout, Index][..]),
            ("bwpxi", false, &[Base, Whiteout, Artifacts, AddedFiles, Index]),
            ("bwxpi", true, &[Base, Whiteout, Launcher, Artifacts, Index]),
            // The base is a runner itself, or a later layer repeats the index.
            ("wpiwpi", false, &[Base, Base, Base, Whiteout, Artifacts, Index]),
            ("wpixi", false, &[Whiteout, Artifacts, Index, Later, Later]),
        ] {
            let roles = roles(layers, has_launcher).unwrap();
            assert_eq!(roles.0, expected, "{layers}");
            assert!(roles.are_in_order(), "{layers}");
        }
    }

    #[test]
    fn an_order_that_tfbake_does_not_write_is_not_trusted() {
        for layers in ["bpi", "bwp", "iw", "bwxpi", "bwpxyi"] {
            assert!(roles(layers, false).is_none_or(|roles| !roles.are_in_order()), "{layers}");
        }
    }
}
