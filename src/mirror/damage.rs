//! What can be wrong with an artifact in a mirror.

use std::fmt::Display;

use super::tree::Tree;
use crate::artifact::{Artifact, ArtifactId, OwnFile};
use crate::support::error::{Problem, problem};

/// Damage is how an artifact differs from the inventory, or why `init` could not use it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Damage {
    #[error("it is in the inventory, but is missing")]
    Missing,
    #[error("it has the wrong bytes: expected {expected}, got {found}")]
    WrongBytes { expected: String, found: String },
    /// `init` would choose the package, and then fail on it.
    #[error("{0}")]
    Unusable(String),
}

impl Damage {
    pub fn wrong_bytes(expected: impl Display, found: impl Display) -> Self {
        Self::WrongBytes { expected: expected.to_string(), found: found.to_string() }
    }

    /// Compares an artifact that the engines do not find by themselves with the files in its place,
    /// as far as those were read.
    pub fn of_files(artifact: &Artifact, tree: &Tree) -> Option<Self> {
        // Whatever is in a package's place, the engines have not taken it for that package.
        if artifact.as_package().is_some() {
            return Some(Self::Missing);
        }
        artifact.own_files().iter().find_map(|file| Self::of_file(file, tree))
    }

    fn of_file(expected: &OwnFile, tree: &Tree) -> Option<Self> {
        let Some(file) = tree.get(&expected.path) else { return Some(Self::Missing) };
        if let Some(found) = file.info.file_hash().filter(|found| *found != expected.sha256) {
            return Some(Self::wrong_bytes(expected.sha256, found));
        }
        if expected.size != file.size {
            return Some(Self::wrong_bytes(expected.size, file.size));
        }
        (expected.is_program && !file.executable)
            .then(|| Self::Unusable("its program is not executable".to_owned()))
    }

    /// Makes the error of a command that cannot go on with a damaged artifact.
    pub fn problem(&self, id: &ArtifactId) -> Problem {
        match (id, self) {
            (ArtifactId::Package(_), Self::Unusable(why)) => problem!("{id} is unusable: {why}"),
            (ArtifactId::Package(_), _) => {
                problem!("{id} is in the inventory, but is missing or has different bytes")
            }
            _ => problem!("the {} is unusable: {self}", id.label()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mirror::tree::{FileInfo, Node};
    use crate::module::samples::pin;
    use crate::support::hash::Sha256;

    #[test]
    fn a_file_is_compared_as_far_as_it_was_read() {
        let pin = pin("net 1.0.0");
        let other = Sha256::of("other");
        let file = |size, info| Some(Node { size, info, ..Node::EMPTY_FOLDER });
        for (found, expected) in [
            (file(1, FileInfo::Hash(pin.sha256)), None),
            (file(1, FileInfo::Nothing), None),
            (file(2, FileInfo::Nothing), Some(Damage::wrong_bytes(1, 2))),
            (file(1, FileInfo::Hash(other)), Some(Damage::wrong_bytes(pin.sha256, other))),
            (None, Some(Damage::Missing)),
        ] {
            let tree = Tree::from_iter(found.map(|node| (pin.path(), node)));
            assert_eq!(Damage::of_files(&Artifact::module(&pin), &tree), expected);
        }
    }
}
