//! The text of `tfbake.lock`, which has a table for each kind of artifact.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::file_facts::SealedFacts;
use super::{LauncherPin, LayerPin, Lock, LockedBase, ToolLayerPin};
use crate::artifact::ArtifactPin;
use crate::module::{ModulePin, ModulePins};
use crate::provider::Pin;
use crate::support::format::require_format;
use crate::support::platform::Platform;
use crate::tool::ToolPin;

/// The second added modules, the third their folders and branches, the fourth their registries'
/// services, the fifth `oci://` modules and commits with SHA-256, the sixth tools, and the seventh
/// the base's files, the launcher's image and the modules' layers.
const FORMAT: u64 = 7;
const HEADER: &str = "# Written by tfbake. Commit it; do not edit it.\n";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    format: u64,
    base: Option<BaseEntry>,
    #[serde(default, rename = "launcher", skip_serializing_if = "Vec::is_empty")]
    launchers: Vec<LauncherPin>,
    #[serde(default, rename = "package", skip_serializing_if = "Vec::is_empty")]
    packages: Vec<PackageEntry>,
    #[serde(default, rename = "module", skip_serializing_if = "Vec::is_empty")]
    modules: Vec<ModulePin>,
    #[serde(default, rename = "tool", skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ToolEntry>,
}

#[derive(Serialize, Deserialize)]
struct BaseEntry {
    #[serde(flatten)]
    base: LockedBase,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    files: BTreeMap<Platform, SealedFacts>,
}

impl BaseEntry {
    fn of(base: &LockedBase) -> Self {
        let mut files = BTreeMap::new();
        for (platform, facts) in &base.files {
            files.insert(platform.clone(), facts.sealed(base.pin.digest, platform));
        }
        Self { base: base.clone(), files }
    }

    /// Facts whose seal is broken are dropped, and a build then reads the base itself.
    fn into_base(self) -> LockedBase {
        let Self { mut base, files } = self;
        for (platform, sealed) in files {
            if let Some(facts) = sealed.opened(base.pin.digest, &platform) {
                base.files.insert(platform, facts);
            }
        }
        base
    }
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
    let mut lock = Lock::new(document.base.map(BaseEntry::into_base));
    lock.launchers = document.launchers;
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
        base: lock.base.as_ref().map(BaseEntry::of),
        launchers: lock.launchers.clone(),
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
