//! The text of `tfbake.lock`, which has a table for each kind of artifact.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::file_facts::SealedFacts;
use super::{FileLayerPin, LauncherPin, LayerPin, Lock, LockedBase};
use crate::artifact::{ArtifactId, ArtifactPin};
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
    packages: Vec<Entry<Pin, LayerPin>>,
    #[serde(default, rename = "module", skip_serializing_if = "Vec::is_empty")]
    modules: Vec<Entry<ModulePin, FileLayerPin>>,
    #[serde(default, rename = "tool", skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Entry<ToolPin, FileLayerPin>>,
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

/// An entry is an artifact's pin, with that of its layer.
#[derive(Serialize, Deserialize)]
struct Entry<P, L> {
    #[serde(flatten)]
    pin: P,
    #[serde(skip_serializing_if = "Option::is_none")]
    layer: Option<L>,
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
    let mut modules = Vec::new();
    for Entry { pin, layer } in document.modules {
        lock.file_layers.extend(layer.map(|layer| (ArtifactId::Module(pin.id.clone()), layer)));
        modules.push(pin);
    }
    for pin in ModulePins::checked(modules)?.iter() {
        lock.insert(ArtifactPin::Module(pin.clone()));
    }
    for Entry { pin, layer } in document.packages {
        ensure!(lock.package(&pin.id).is_none(), "{} is listed twice", pin.id);
        pin.hashes.published().with_context(|| format!("{} has no zh", pin.id))?;
        lock.layers.extend(layer.map(|layer| (pin.id.clone(), layer)));
        lock.insert(ArtifactPin::Package(pin));
    }
    for Entry { pin, layer } in document.tools {
        ensure!(lock.tool(&pin.id).is_none(), "{} is listed twice", pin.id);
        pin.require_sound()?;
        lock.file_layers.extend(layer.map(|layer| (ArtifactId::Tool(pin.id.clone()), layer)));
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
        let layer = lock.file_layers.get(&pin.id()).cloned();
        match pin {
            ArtifactPin::Package(pin) => {
                let layer = lock.layers.get(&pin.id).cloned();
                document.packages.push(Entry { pin, layer });
            }
            ArtifactPin::Module(pin) => document.modules.push(Entry { pin, layer }),
            ArtifactPin::Tool(pin) => document.tools.push(Entry { pin, layer }),
        }
    }
    Ok(format!("{HEADER}{}", toml::to_string(&document)?))
}
