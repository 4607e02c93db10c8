//! `tfbake.lock`: the versions, hashes and base that a project is built from.

mod base;
mod change;
mod diff;
mod file;
mod layer;
pub mod locked;
mod merge;
mod sides;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub use self::base::{BasePin, LockedBase};
pub use self::change::{PinChanges, SignerChange};
pub use self::diff::LockDiff;
pub use self::file::{LockFile, LockMode, read, read_stream};
pub use self::layer::LayerPin;
pub use self::merge::MergeRules;
use crate::module::{ModulePin, ModulePins};
use crate::oci::Digest;
use crate::provider::{PackageId, Pin};
use crate::support::format::require_format;
use crate::tool::PlatformTools;

pub const FILE_NAME: &str = "tfbake.lock";
/// The second has modules, and is written only where there are any.
const FORMAT: u64 = 2;
const HEADER: &str = "# Written by tfbake. Commit it; do not edit it.\n";

/// The lock pins every package and baked module of a project, and its base image.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lock {
    pub base: Option<LockedBase>,
    pub modules: ModulePins,
    pins: BTreeMap<PackageId, Pin>,
    /// Of some of the pinned packages.
    pub layers: BTreeMap<PackageId, LayerPin>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    format: u64,
    base: Option<LockedBase>,
    #[serde(default, rename = "package", skip_serializing_if = "Vec::is_empty")]
    packages: Vec<Entry>,
    #[serde(default, rename = "module", skip_serializing_if = "Vec::is_empty")]
    modules: Vec<ModulePin>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    pin: Pin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    layer: Option<LayerPin>,
}

impl Lock {
    /// With nothing else pinned yet.
    pub fn new(base: Option<LockedBase>) -> Self {
        Self { base, ..Self::default() }
    }

    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Preamble {
            format: u64,
        }
        require_format("the lock", toml::from_str::<Preamble>(text)?.format, FORMAT)?;
        let document: Document = toml::from_str(text)?;
        let mut lock = Self::new(document.base);
        lock.modules = ModulePins::checked(document.modules)?;
        for Entry { pin, layer } in document.packages {
            ensure!(lock.get(&pin.id).is_none(), "{} is listed twice", pin.id);
            pin.hashes.published().with_context(|| format!("{} has no zh", pin.id))?;
            lock.layers.extend(layer.map(|layer| (pin.id.clone(), layer)));
            lock.insert(pin);
        }
        Ok(lock)
    }

    pub fn render(&self) -> Result<String> {
        let entry =
            |pin: &Pin| Entry { pin: pin.clone(), layer: self.layers.get(&pin.id).cloned() };
        let document = Document {
            format: if self.modules.is_empty() { 1 } else { FORMAT },
            base: self.base.clone(),
            packages: self.pins().map(entry).collect(),
            modules: self.modules.iter().cloned().collect(),
        };
        Ok(format!("{HEADER}{}", toml::to_string(&document)?))
    }

    pub fn base_pin(&self) -> Option<&BasePin> {
        self.base.as_ref().map(|base| &base.pin)
    }

    /// None unless the lock pins this very image as its base.
    pub fn tools_of(&self, image: Digest) -> PlatformTools {
        match &self.base {
            Some(base) if base.pin.digest == image => base.tools.clone(),
            _ => PlatformTools::new(),
        }
    }

    pub fn get(&self, id: &PackageId) -> Option<&Pin> {
        self.pins.get(id)
    }

    /// Whether the seal of the package's layer shows that its entry has been changed.
    pub fn is_edited(&self, id: &PackageId) -> bool {
        self.get(id).zip(self.layers.get(id)).is_some_and(|(pin, layer)| !layer.is_intact(pin))
    }

    pub fn pins(&self) -> impl Iterator<Item = &Pin> {
        self.pins.values()
    }

    pub fn insert(&mut self, mut pin: Pin) {
        // A repacked zip's own hash depends on the compressor, which a later release may change.
        if pin.hashes.original.is_some() {
            pin.hashes.zh = None;
        }
        self.pins.insert(pin.id.clone(), pin);
    }
}

#[cfg(test)]
mod tests;
