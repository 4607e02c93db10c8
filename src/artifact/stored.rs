//! An artifact as a mirror stores it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::{ArtifactId, ArtifactPin};
use crate::module::{ModulePin, ModulePins};
use crate::provider::{Evidence, Layout, Package, PackageId, Trust};
use crate::support::content_hash::ContentHash;
use crate::support::hash::Sha256;
use crate::support::platform::Platform;
use crate::tool::{StoredTool, ToolFile, ToolPin};

/// An artifact is one thing that a mirror carries, as one file or one folder.
#[derive(Clone, Debug)]
pub enum Artifact {
    Package(Arc<StoredPackage>),
    Module(Arc<ModulePin>),
    Tool(Arc<StoredTool>),
}

#[derive(Clone, Debug)]
pub struct StoredPackage {
    pub package: Package,
    pub layout: Layout,
}

/// An own file is one of an artifact that is no package. The engines do not look for those, so the
/// inventory says which files they have.
pub struct OwnFile {
    /// It starts at the top of a mirror.
    pub path: String,
    pub sha256: Sha256,
    pub size: u64,
    pub is_program: bool,
}

/// A provenance is what ties an artifact to its publisher.
pub struct Provenance<'a> {
    pub trust: &'a Trust,
    pub evidence: Option<&'a Evidence>,
    /// This is the hash of the file that the publisher has released.
    pub published: Option<Sha256>,
    /// It tells whether the mirror has that very file.
    pub is_as_published: bool,
}

/// These are the artifacts of one mirror, in the order of their ids.
#[derive(Clone, Default)]
pub struct Artifacts(BTreeMap<ArtifactId, Artifact>);

impl Artifact {
    pub fn package(package: &Package, layout: Layout) -> Self {
        Self::Package(Arc::new(StoredPackage { package: package.clone(), layout }))
    }

    pub fn module(pin: &ModulePin) -> Self {
        Self::Module(pin.clone().into())
    }

    pub fn pin(&self) -> ArtifactPin {
        match self {
            Self::Package(stored) => ArtifactPin::Package(stored.package.pin.clone()),
            Self::Module(pin) => ArtifactPin::Module(ModulePin::clone(pin)),
            Self::Tool(stored) => ArtifactPin::Tool(stored.pin.clone()),
        }
    }

    pub fn id(&self) -> ArtifactId {
        match self {
            Self::Package(stored) => stored.package.id().into(),
            Self::Module(pin) => ArtifactId::Module(pin.id.clone()),
            Self::Tool(stored) => ArtifactId::Tool(stored.pin.id.clone()),
        }
    }

    /// Returns where it belongs, from the top of a mirror.
    pub fn path(&self) -> String {
        match self {
            Self::Package(stored) if self.is_folder() => stored.package.id().path(Layout::Unpacked),
            Self::Package(stored) => stored.package.id().path(Layout::Packed),
            Self::Module(pin) => pin.path(),
            Self::Tool(stored) => stored.pin.path(),
        }
    }

    pub fn content(&self) -> ContentHash {
        match self {
            Self::Package(stored) => stored.package.hashes().as_stored(stored.layout),
            Self::Module(pin) => ContentHash::File(pin.sha256),
            Self::Tool(stored) => ContentHash::Folder(stored.pin.hash_of_files()),
        }
    }

    /// Returns the size of its file in bytes. A folder has none.
    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Package(stored) => (!self.is_folder()).then_some(stored.package.size),
            Self::Module(pin) => Some(pin.size),
            Self::Tool(_) => None,
        }
    }

    /// Returns `None` for an artifact that serves every platform.
    pub fn platform(&self) -> Option<&Platform> {
        match self {
            Self::Package(stored) => Some(&stored.package.id().platform),
            Self::Module(_) => None,
            Self::Tool(stored) => Some(&stored.pin.id.platform),
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.content(), ContentHash::Folder(_))
    }

    /// Returns none for a package.
    pub fn own_files(&self) -> Vec<OwnFile> {
        match self {
            Self::Package(_) => Vec::new(),
            Self::Module(pin) => {
                let ModulePin { sha256, size, .. } = **pin;
                vec![OwnFile { path: pin.path(), sha256, size, is_program: false }]
            }
            Self::Tool(stored) => {
                let pin = &stored.pin;
                let own = |(name, file): (&String, &ToolFile)| OwnFile {
                    path: format!("{}/{name}", pin.path()),
                    sha256: file.sha256,
                    size: file.size,
                    is_program: *name == pin.id.file_name(),
                };
                pin.files.iter().map(own).collect()
            }
        }
    }

    /// Returns `None` for a kind that publishers do not sign.
    pub fn provenance(&self) -> Option<Provenance<'_>> {
        match self {
            Self::Package(stored) => {
                let package = &stored.package;
                Some(Provenance {
                    trust: &package.pin.trust,
                    evidence: package.evidence.as_ref(),
                    published: package.hashes().published(),
                    is_as_published: stored.layout == Layout::Packed
                        && package.hashes().original.is_none(),
                })
            }
            Self::Module(_) => None,
            Self::Tool(stored) => Some(Provenance {
                trust: &stored.pin.trust,
                evidence: stored.evidence.as_ref(),
                published: stored.signed_hash(),
                is_as_published: stored.pin.is_as_published(),
            }),
        }
    }

    pub fn has_evidence(&self) -> bool {
        self.provenance().is_some_and(|provenance| provenance.evidence.is_some())
    }

    /// Tells whether both are the same bytes at the same path, whatever else is known of them.
    pub fn is_stored_as(&self, other: &Self) -> bool {
        (self.path(), self.content(), self.size()) == (other.path(), other.content(), other.size())
    }

    pub fn as_package(&self) -> Option<&StoredPackage> {
        if let Self::Package(stored) = self { Some(stored) } else { None }
    }

    pub fn as_module(&self) -> Option<&ModulePin> {
        if let Self::Module(pin) = self { Some(pin) } else { None }
    }

    pub fn as_tool(&self) -> Option<&StoredTool> {
        if let Self::Tool(stored) = self { Some(stored) } else { None }
    }
}

impl fmt::Display for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.pin().name())
    }
}

impl Artifacts {
    pub fn iter(&self) -> impl Iterator<Item = &Artifact> {
        self.0.values()
    }

    pub fn get(&self, id: &ArtifactId) -> Option<&Artifact> {
        self.0.get(id)
    }

    /// Replaces an earlier artifact with the same id.
    pub fn insert(&mut self, artifact: Artifact) {
        self.0.insert(artifact.id(), artifact);
    }

    pub fn retain(&mut self, keep: impl Fn(&Artifact) -> bool) {
        self.0.retain(|_, artifact| keep(artifact));
    }

    /// Returns the name of each, by which the artifacts of two mirrors are compared.
    pub fn names(&self) -> BTreeSet<String> {
        self.iter().map(Artifact::to_string).collect()
    }

    pub fn package(&self, id: &PackageId) -> Option<&StoredPackage> {
        self.get(&id.into())?.as_package()
    }

    pub fn packages(&self) -> impl Iterator<Item = &StoredPackage> {
        self.iter().filter_map(Artifact::as_package)
    }

    pub fn package_ids(&self) -> impl Iterator<Item = &PackageId> {
        self.packages().map(|stored| stored.package.id())
    }

    pub fn tools(&self) -> impl Iterator<Item = &ToolPin> {
        self.iter().filter_map(Artifact::as_tool).map(|stored| &stored.pin)
    }

    /// Gives each tool's plain name to the version that has it in `latest`. A directory that several
    /// releases were put into goes by the last.
    pub fn take_defaults_of(&mut self, latest: &Self) {
        for artifact in self.0.values_mut() {
            if let Artifact::Tool(other) = artifact
                && let Some(pin) =
                    latest.tools().find(|pin| pin.is_default && pin.id.name == other.pin.id.name)
            {
                let other = &mut Arc::make_mut(other).pin;
                other.is_default = other.id.version == pin.id.version;
            }
        }
    }

    pub fn modules(&self) -> ModulePins {
        self.iter().filter_map(Artifact::as_module).collect()
    }
}

impl Extend<Artifact> for Artifacts {
    fn extend<T: IntoIterator<Item = Artifact>>(&mut self, artifacts: T) {
        for artifact in artifacts {
            self.insert(artifact);
        }
    }
}
