//! What is on record of an artifact, whether or not its bytes are at hand.

use serde::Serialize;

use super::{ArtifactId, ArtifactKind};
use crate::module::ModulePin;
use crate::provider::Pin;

/// An artifact pin ties an id to its bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum ArtifactPin {
    Package(Pin),
    Module(ModulePin),
}

impl ArtifactPin {
    pub fn id(&self) -> ArtifactId {
        match self {
            Self::Package(pin) => ArtifactId::Package(pin.id.clone()),
            Self::Module(pin) => ArtifactId::Module(pin.id.clone()),
        }
    }

    pub fn kind(&self) -> ArtifactKind {
        self.id().kind()
    }

    /// Tells it from the artifacts of other mirrors too. A module's ref can move, so its name has
    /// its hash.
    pub fn name(&self) -> String {
        match self {
            Self::Package(pin) => pin.id.to_string(),
            Self::Module(pin) => format!("{} {}", pin.id, pin.short_hash()),
        }
    }

    /// Returns its row in a table of its kind.
    pub fn columns(&self) -> Vec<String> {
        match self {
            Self::Package(Pin { id, trust, .. }) => vec![
                id.address.to_string(),
                id.version.to_string(),
                id.platform.to_string(),
                trust.to_string(),
            ],
            Self::Module(pin) => vec![
                self.kind().label(&pin.id.source),
                pin.id.revision.clone(),
                pin.short_content(),
            ],
        }
    }
}
