//! What is on record of an artifact, whether or not its bytes are at hand.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{ArtifactId, ArtifactKind};
use crate::module::{ModulePin, ModulePins};
use crate::provider::{Pin, Trust};
use crate::tool::ToolPin;

/// An artifact pin ties an id to its bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum ArtifactPin {
    Package(Pin),
    Module(ModulePin),
    Tool(ToolPin),
}

/// These are the pins of one lock or one target, in the order of their ids.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ArtifactPins(BTreeMap<ArtifactId, ArtifactPin>);

impl ArtifactPin {
    pub fn id(&self) -> ArtifactId {
        match self {
            Self::Package(pin) => ArtifactId::Package(pin.id.clone()),
            Self::Module(pin) => ArtifactId::Module(pin.id.clone()),
            Self::Tool(pin) => ArtifactId::Tool(pin.id.clone()),
        }
    }

    pub fn kind(&self) -> ArtifactKind {
        match self {
            Self::Package(_) => ArtifactKind::Package,
            Self::Module(_) => ArtifactKind::Module,
            Self::Tool(_) => ArtifactKind::Tool,
        }
    }

    /// Tells it from the artifacts of other mirrors too. A kind whose path has its hash has that
    /// in its name too.
    pub fn name(&self) -> String {
        match self {
            Self::Package(pin) => pin.id.to_string(),
            Self::Module(pin) => format!("{} {}", pin.id, pin.short_hash()),
            Self::Tool(pin) => format!("{} {}", pin.id, pin.short_hash()),
        }
    }

    /// Returns its version or its ref.
    pub fn revision(&self) -> String {
        match self {
            Self::Package(pin) => pin.id.version.to_string(),
            Self::Module(pin) => pin.id.revision.clone(),
            Self::Tool(pin) => pin.id.version.to_string(),
        }
    }

    pub fn short_hash(&self) -> String {
        match self {
            Self::Package(pin) => pin.hashes.to_string(),
            Self::Module(pin) => pin.short_hash(),
            Self::Tool(pin) => pin.short_hash(),
        }
    }

    /// Returns its commit if it has one, and otherwise its hash.
    pub fn short_content(&self) -> String {
        self.as_module().map_or_else(|| self.short_hash(), ModulePin::short_content)
    }

    pub fn as_package(&self) -> Option<&Pin> {
        if let Self::Package(pin) = self { Some(pin) } else { None }
    }

    pub fn as_module(&self) -> Option<&ModulePin> {
        if let Self::Module(pin) = self { Some(pin) } else { None }
    }

    pub fn as_tool(&self) -> Option<&ToolPin> {
        if let Self::Tool(pin) = self { Some(pin) } else { None }
    }

    /// A module has none, as nobody signs modules.
    pub fn trust(&self) -> Option<&Trust> {
        match self {
            Self::Package(pin) => Some(&pin.trust),
            Self::Module(_) => None,
            Self::Tool(pin) => Some(&pin.trust),
        }
    }
}

impl ArtifactPins {
    pub fn iter(&self) -> impl Iterator<Item = &ArtifactPin> {
        self.0.values()
    }

    pub fn get(&self, id: &ArtifactId) -> Option<&ArtifactPin> {
        self.0.get(id)
    }

    /// Replaces an earlier pin with the same id.
    pub fn insert(&mut self, pin: ArtifactPin) {
        self.0.insert(pin.id(), pin);
    }

    pub fn has(&self, kind: ArtifactKind) -> bool {
        self.0.keys().any(|id| id.kind() == kind)
    }

    pub fn packages(&self) -> impl Iterator<Item = &Pin> {
        self.iter().filter_map(ArtifactPin::as_package)
    }

    pub fn tools(&self) -> impl Iterator<Item = &ToolPin> {
        self.iter().filter_map(ArtifactPin::as_tool)
    }

    pub fn modules(&self) -> ModulePins {
        self.iter().filter_map(ArtifactPin::as_module).collect()
    }
}
