//! The text of `tfbake.lock`, which has a table for each kind of artifact.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{LayerPin, Lock, LockedBase, ToolLayerPin};
use crate::artifact::ArtifactPin;
use crate::module::{ModulePin, ModulePins};
use crate::provider::Pin;
use crate::support::format::require_format;
use crate::tool::ToolPin;

/// The second added modules, the third their folders and branches, the fourth their registries'
/// services, the fifth `oci://` modules and commits with SHA-256, and the sixth tools.
const FORMAT: u64 = 6;
const HEADER: &str = "# Written by tfbake. Commit it; do not edit it.\n";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    format: u64,
    base: Option<LockedBase>,
    #[serde(default, rename = "package", skip_serializing_if = "Vec::is_empty")]
    packages: Vec<PackageEntry>,
    #[serde(default, rename = "module", skip_serializing_if = "Vec::is_empty")]
    modules: Vec<ModulePin>,
    #[serde(default, rename = "tool", skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ToolEntry>,
}

#[derive(Serialize, Deserialize)]
struct ToolEntry {
    #[serde(flatten)]
    pin: ToolPin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    layer: Option<ToolLayerPin>,
}

#[derive(Serialize, Deserialize)]
struct PackageEntry {
    #[serde(flatten)]
    pin: Pin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    layer: Option<LayerPin>,
}

pub fn parse(text: &str) -> Result<Lock> {
    #[derive(Deserialize)]
    struct Preamble {
        format: u64,
    }
    require_format("the lock", toml::from_str::<Preamble>(text)?.format, FORMAT)?;

    let document: Document = toml::from_str(text)?;
    let mut lock = Lock::new(document.base);
    for pin in ModulePins::checked(document.modules)?.iter() {
        lock.insert(ArtifactPin::Module(pin.clone()));
    }
    for PackageEntry { pin, layer } in document.packages {
        ensure!(lock.package(&pin.id).is_none(), "{} is listed twice", pin.id);
        pin.hashes.published().with_context(|| format!("{} has no zh", pin.id))?;
        lock.layers.extend(layer.map(|layer| (pin.id.clone(), layer)));
        lock.insert(ArtifactPin::Package(pin));
    }
    for ToolEntry { pin, layer } in document.tools {
        ensure!(lock.tool(&pin.id).is_none(), "{} is listed twice", pin.id);
        pin.require_sound()?;
        lock.tool_layers.extend(layer.map(|layer| (pin.id.clone(), layer)));
        lock.insert(ArtifactPin::Tool(pin));
    }
    Ok(lock)
}

pub fn render(lock: &Lock) -> Result<String> {
    let mut document = Document {
        format: FORMAT,
        base: lock.base.clone(),
        packages: Vec::new(),
        modules: Vec::new(),
        tools: Vec::new(),
    };
    for pin in lock.pins().iter().cloned() {
        match pin {
            ArtifactPin::Package(pin) => {
                let layer = lock.layers.get(&pin.id).cloned();
                document.packages.push(PackageEntry { pin, layer });
            }
            ArtifactPin::Module(pin) => document.modules.push(pin),
            ArtifactPin::Tool(pin) => {
                let layer = lock.tool_layers.get(&pin.id).cloned();
                document.tools.push(ToolEntry { pin, layer });
            }
        }
    }
    Ok(format!("{HEADER}{}", toml::to_string(&document)?))
}
