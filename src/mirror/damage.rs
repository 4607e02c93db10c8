//! What can be wrong with an artifact in a mirror.

use std::fmt::Display;

use super::tree::Node;
use crate::artifact::{Artifact, ArtifactId};
use crate::support::content_hash::ContentHash;
use crate::support::error::{Problem, problem};

/// Damage is how an artifact differs from the inventory, or why `init` could not use it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Damage {
    #[error("it is in the inventory, and missing")]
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

    /// Compares an artifact that is one file with the file in its place, as far as that was read.
    pub fn of_file(artifact: &Artifact, file: Option<&Node>) -> Option<Self> {
        let Some(file) = file else { return Some(Self::Missing) };
        if let (ContentHash::File(expected), Some(found)) =
            (artifact.content(), file.info.file_hash())
            && expected != found
        {
            return Some(Self::wrong_bytes(expected, found));
        }
        let expected = artifact.size()?;
        (expected != file.size).then(|| Self::wrong_bytes(expected, file.size))
    }

    /// Makes the error of a command that cannot go on with a damaged artifact.
    pub fn problem(&self, id: &ArtifactId) -> Problem {
        match (id, self) {
            (ArtifactId::Package(_), Self::Unusable(why)) => problem!("{id} is unusable: {why}"),
            (ArtifactId::Package(_), _) => {
                problem!("{id} is in the inventory, but is missing or has other bytes")
            }
            _ => problem!("the {} is unusable: {self}", id.label()),
        }
    }
}
