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

/// The kind of an artifact serializes as the key under which a JSON report lists that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum ArtifactKind {
    #[serde(rename = "packages")]
    Package,
    #[serde(rename = "modules")]
    Module,
}

/// An id names an artifact whatever its bytes are. A lock or a mirror has one artifact for each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ArtifactId {
    Package(PackageId),
    Module(ModuleId),
}

pub type ByKind<T> = BTreeMap<ArtifactKind, Vec<T>>;

impl ArtifactKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Package => "package",
            Self::Module => "module",
        }
    }

    /// Returns the kind whose own folder holds this path of a mirror. Packages have no such folder,
    /// as they are where the engines look for them.
    pub fn owning(path: &str) -> Option<Self> {
        Path::new(path).starts_with(module::FOLDER).then_some(Self::Module)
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
        }
    }
}
