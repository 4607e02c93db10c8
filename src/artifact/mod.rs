//! The one list of what a mirror carries. Choosing and fetching depend on the kind. Pinning,
//! storing, checking, comparing and copying do not, and take the enums that are defined here.

mod list;
mod pin;
mod stored;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::Serialize;

pub use self::list::ArtifactList;
pub use self::pin::{ArtifactPin, ArtifactPins};
pub use self::stored::{Artifact, Artifacts, OwnFile, Provenance, StoredPackage};
use crate::module::{self, ModuleId};
use crate::provider::PackageId;
use crate::tool::{self, ToolId};

/// The kind of an artifact serializes as the key under which a JSON report lists that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum ArtifactKind {
    #[serde(rename = "packages")]
    Package,
    #[serde(rename = "modules")]
    Module,
    #[serde(rename = "tools")]
    Tool,
}

/// An id names an artifact whatever its bytes are. A lock or a mirror has one artifact for each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ArtifactId {
    Package(PackageId),
    Module(ModuleId),
    Tool(ToolId),
}

pub type ByKind<T> = BTreeMap<ArtifactKind, Vec<T>>;

impl ArtifactKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Package => "package",
            Self::Module => "module",
            Self::Tool => "tool",
        }
    }

    /// Returns the kind whose own folder holds this path of a mirror. Packages have no such folder,
    /// as they are where the engines look for them.
    pub fn owning(path: &str) -> Option<Self> {
        let folders = [(Self::Module, module::FOLDER), (Self::Tool, tool::FOLDER)];
        let (kind, _) = folders.iter().find(|(_, folder)| Path::new(path).starts_with(folder))?;
        Some(*kind)
    }

    /// Puts the noun before a name, as in `module git.example/net v1`. A package's name is plain
    /// enough without one.
    pub fn label(self, name: impl fmt::Display) -> String {
        match self {
            Self::Package => name.to_string(),
            kind => format!("{} {name}", kind.noun()),
        }
    }
}

impl ArtifactId {
    pub fn kind(&self) -> ArtifactKind {
        match self {
            Self::Package(_) => ArtifactKind::Package,
            Self::Module(_) => ArtifactKind::Module,
            Self::Tool(_) => ArtifactKind::Tool,
        }
    }

    /// Names it in a list that may have several kinds.
    pub fn label(&self) -> String {
        self.kind().label(self)
    }
}

impl From<&PackageId> for ArtifactId {
    fn from(id: &PackageId) -> Self {
        Self::Package(id.clone())
    }
}

impl fmt::Display for ArtifactId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Package(id) => id.fmt(f),
            Self::Module(id) => id.fmt(f),
            Self::Tool(id) => id.fmt(f),
        }
    }
}
