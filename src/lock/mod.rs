//! `tfbake.lock`: the versions, hashes and base that a project is built from.

mod base;
mod diff;
mod file;
mod file_facts;
mod format;
mod launcher;
mod layer;
pub mod locked;
mod merge;
#[cfg(test)]
pub mod samples;
mod sides;
mod signer;

use std::collections::BTreeMap;

pub use self::base::{ImagePin, LockedBase};
pub use self::diff::{LockDiff, PinChange};
pub use self::file::{LockFile, LockMode, read, read_stream};
pub use self::file_facts::{FileFacts, Search};
pub use self::launcher::{LauncherLayerPin, LauncherPin};
pub use self::layer::{FileLayerPin, LayerPin};
pub use self::merge::MergeRules;
pub use self::signer::SignerChange;
use crate::artifact::{ArtifactId, ArtifactPin, ArtifactPins};
use crate::module::ModulePins;
use crate::oci::Reference;
use crate::oci::layer::LayerDigests;
use crate::provider::{PackageId, Pin};
use crate::tool::{ToolId, ToolPin};

pub const FILE_NAME: &str = "tfbake.lock";

/// The lock pins every artifact of a project, its base image and its launcher's images.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lock {
    pub base: Option<LockedBase>,
    pub launchers: Vec<LauncherPin>,
    pins: ArtifactPins,
    /// Only some of the pinned packages have one.
    pub layers: BTreeMap<PackageId, LayerPin>,
    /// These are the layers of tools and of modules.
    pub file_layers: BTreeMap<ArtifactId, FileLayerPin>,
}

impl Lock {
    pub fn new(base: Option<LockedBase>) -> Self {
        Self { base, ..Self::default() }
    }

    pub fn base_pin(&self) -> Option<&ImagePin> {
        self.base.as_ref().map(|base| &base.pin)
    }

    /// Returns the pin with what the lock knows of it, which is nothing unless it pins this very image.
    pub fn knowledge_of(&self, pin: ImagePin) -> LockedBase {
        match &self.base {
            Some(base) if base.pin.digest == pin.digest => LockedBase { pin, ..base.clone() },
            _ => LockedBase::new(pin),
        }
    }

    pub fn launcher(&self, reference: &Reference) -> Option<&LauncherPin> {
        self.launchers.iter().find(|pin| pin.image.reference == *reference)
    }

    pub fn pins(&self) -> &ArtifactPins {
        &self.pins
    }

    pub fn package(&self, id: &PackageId) -> Option<&Pin> {
        self.pins.get(&id.into())?.as_package()
    }

    pub fn packages(&self) -> impl Iterator<Item = &Pin> {
        self.pins.packages()
    }

    pub fn modules(&self) -> ModulePins {
        self.pins.modules()
    }

    pub fn tool(&self, id: &ToolId) -> Option<&ToolPin> {
        self.pins.get(&ArtifactId::Tool(id.clone()))?.as_tool()
    }

    pub fn tool_layer(&self, id: &ToolId) -> Option<&FileLayerPin> {
        self.file_layers.get(&ArtifactId::Tool(id.clone()))
    }

    /// Returns the pinned layer of each artifact that has one.
    pub fn layer_digests(&self) -> BTreeMap<ArtifactId, LayerDigests> {
        let of_packages = self.layers.iter().map(|(id, pin)| (ArtifactId::from(id), pin.digests));
        let of_others = self.file_layers.iter().map(|(id, pin)| (id.clone(), pin.digests));
        of_packages.chain(of_others).collect()
    }

    pub fn drop_spare_file_layers(&mut self) {
        self.file_layers.retain(|id, _| self.pins.get(id).is_some());
    }

    /// Tells whether the seal of the package's layer shows that its entry has been changed.
    pub fn is_edited(&self, id: &PackageId) -> bool {
        self.package(id).zip(self.layers.get(id)).is_some_and(|(pin, layer)| !layer.is_intact(pin))
    }

    /// Returns the pin of the package's layer, if it was made for this very pin of the package.
    pub fn layer_of(&self, pin: &Pin) -> Option<&LayerPin> {
        self.layers.get(&pin.id).filter(|layer| layer.is_intact(pin))
    }

    pub fn insert(&mut self, mut pin: ArtifactPin) {
        // A repacked zip's own hash depends on the compressor, which a later release may change.
        if let ArtifactPin::Package(Pin { hashes, .. }) = &mut pin
            && hashes.original.is_some()
        {
            hashes.zh = None;
        }
        self.pins.insert(pin);
    }
}

#[cfg(test)]
mod tests;
