//! `.tfbake/`: a mirror's description of itself. The engines ignore that folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::artifact::{Artifact, ArtifactId, Artifacts};
use crate::module::{ModulePin, ModulePins};
use crate::oci::DiffId;
use crate::provider::{Evidence, Layout, Package, PackageId, Pin};
use crate::support::error::Problem;
use crate::support::format::require_format;
use crate::support::hash::{H1, Sha256};
use crate::tool::{StoredTool, ToolPin};

pub const FOLDER: &str = ".tfbake";
pub const FILE: &str = ".tfbake/inventory.json";
/// Its files are named by their hashes, so that merging two mirrors cannot mix them up.
pub const EVIDENCE: &str = ".tfbake/evidence";
/// The second added modules, the third their folders and branches, the fourth their registries'
/// services, the fifth `oci://` modules and commits with SHA-256, and the sixth tools.
const FORMAT: u64 = 6;

/// The inventory lists what tfbake has put into a mirror, with each package's trust and evidence.
#[derive(Clone, Default)]
pub struct Inventory {
    pub layout: Layout,
    pub artifacts: Artifacts,
    /// In an image, it names the layer that holds each artifact.
    pub layers: BTreeMap<ArtifactId, DiffId>,
    /// In an image, this is where the mirror is, unless that is the default path.
    pub image_path: Option<String>,
    /// It is set in an image that has a launcher, unless tfbake 0.1.0 made it.
    pub launcher: Option<LauncherRecord>,
    /// These are artifacts whose evidence is listed, but missing or altered.
    pub lost_evidence: Vec<ArtifactId>,
}

/// A launcher record has the hash of the program, and that of its layer, which also covers its
/// libraries and links.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LauncherRecord {
    pub sha256: Sha256,
    pub layer: Sha256,
}

#[derive(Serialize, Deserialize)]
struct Document {
    format: u64,
    layout: Layout,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    image_path: Option<String>,
    packages: Vec<PackageEntry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    modules: Vec<ModuleEntry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ToolEntry>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    launcher: Option<LauncherRecord>,
}

#[derive(Serialize, Deserialize)]
struct ModuleEntry {
    #[serde(flatten)]
    pin: ModulePin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    layer: Option<Sha256>,
}

#[derive(Serialize, Deserialize)]
struct ToolEntry {
    #[serde(flatten)]
    pin: ToolPin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    layer: Option<Sha256>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    evidence: Option<EvidenceFiles>,
}

#[derive(Serialize, Deserialize)]
struct PackageEntry {
    #[serde(flatten)]
    pin: Pin,
    size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    layer: Option<Sha256>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    evidence: Option<EvidenceFiles>,
}

#[derive(Serialize, Deserialize)]
struct EvidenceFiles {
    filename: String,
    checksums: Sha256,
    signature: Sha256,
    key: Sha256,
}

impl EvidenceFiles {
    /// Adds the evidence to `files`, by their paths in the mirror.
    fn store(evidence: &Evidence, files: &mut BTreeMap<String, Vec<u8>>) -> Self {
        let mut store = |bytes: &Vec<u8>| {
            let hash = Sha256::of(bytes);
            files.insert(format!("{EVIDENCE}/{hash}"), bytes.clone());
            hash
        };
        Self {
            filename: evidence.filename.clone(),
            checksums: store(&evidence.checksums),
            signature: store(&evidence.signature),
            key: store(&evidence.key),
        }
    }

    /// Returns `None` where a file is missing or altered.
    fn load(&self, read: impl Fn(&str) -> Option<Vec<u8>>) -> Option<Evidence> {
        let stored = |hash: Sha256| {
            read(&format!("{EVIDENCE}/{hash}")).filter(|bytes| Sha256::of(bytes) == hash)
        };
        Some(Evidence {
            filename: self.filename.clone(),
            checksums: stored(self.checksums)?,
            signature: stored(self.signature)?,
            key: stored(self.key)?,
        })
    }
}

/// Returns the bytes of a mirror directory's inventory, if it has one.
pub fn read_file(folder: &Path) -> Result<Option<Vec<u8>>> {
    let path = folder.join(FILE);
    // A link that leads nowhere is an inventory that cannot be read.
    if !path.is_symlink() && path.try_exists().is_ok_and(|exists| !exists) {
        return Ok(None);
    }
    Ok(Some(fs::read(path).with_context(|| format!("cannot read {FILE}"))?))
}

impl Inventory {
    pub fn new(layout: Layout) -> Self {
        Self { layout, ..Self::default() }
    }

    /// Reads a mirror directory's inventory. Returns `None` only where there is no such file.
    pub fn of_folder(folder: &Path) -> Result<Option<Self>> {
        let read = || {
            let Some(json) = read_file(folder)? else { return Ok(None) };
            Self::parse(&json, |path| fs::read(folder.join(path)).ok()).map(Some)
        };
        read().map_err(|error: anyhow::Error| {
            let error = error.context(format!("cannot use {}", folder.display()));
            Problem::wrap(error)
                .or_hint("remove that file, and `tfbake mirror` makes it again")
                .into()
        })
    }

    /// `read` gives a file of evidence by its path in the mirror.
    pub fn parse(json: &[u8], read: impl Fn(&str) -> Option<Vec<u8>>) -> Result<Self> {
        let damaged = || format!("{FILE} is damaged");
        let preamble: serde_json::Value = serde_json::from_slice(json).with_context(damaged)?;
        require_format(
            "the mirror's inventory",
            preamble["format"].as_u64().with_context(damaged)?,
            FORMAT,
        )?;
        let document: Document = serde_json::from_value(preamble).with_context(damaged)?;

        let mut inventory = Self {
            image_path: document.image_path,
            launcher: document.launcher,
            ..Self::new(document.layout)
        };
        for PackageEntry { pin, size, layer, evidence: files } in document.packages {
            let evidence = files.as_ref().and_then(|files| files.load(&read));
            let artifact = Artifact::package(&Package { pin, size, evidence }, document.layout);
            inventory.add(artifact, layer, files.is_some());
        }
        ModulePins::checked(document.modules.iter().map(|entry| entry.pin.clone()))
            .with_context(damaged)?;
        for ModuleEntry { pin, layer } in document.modules {
            inventory.add(Artifact::Module(pin.into()), layer, false);
        }
        for ToolEntry { pin, layer, evidence: files } in document.tools {
            pin.require_sound().with_context(damaged)?;
            let evidence = files.as_ref().and_then(|files| files.load(&read));
            let artifact = Artifact::Tool(StoredTool { pin, evidence }.into());
            inventory.add(artifact, layer, files.is_some());
        }
        Ok(inventory)
    }

    fn add(&mut self, artifact: Artifact, layer: Option<Sha256>, lists_evidence: bool) {
        if lists_evidence && !artifact.has_evidence() {
            self.lost_evidence.push(artifact.id());
        }
        self.layers.extend(layer.map(|layer| (artifact.id(), DiffId(layer))));
        self.artifacts.insert(artifact);
    }

    /// Keeps the records for a directory whose packages are now in another layout.
    pub fn in_layout(mut self, layout: Layout) -> Self {
        let packages = self.artifacts.packages().map(|it| Artifact::package(&it.package, layout));
        self.artifacts.extend(Vec::from_iter(packages));
        Self { layout, ..self }
    }

    /// Returns the artifacts that it lists for this layer of an image.
    pub fn artifacts_in(&self, layer: DiffId) -> Vec<&Artifact> {
        let ids = self.layers.iter().filter(|(_, own)| **own == layer).map(|(id, _)| id);
        ids.filter_map(|id| self.artifacts.get(id)).collect()
    }

    pub fn package(&self, id: &PackageId) -> Option<&Package> {
        Some(&self.artifacts.package(id)?.package)
    }

    /// Returns the packages that the indexes list, which in an unpacked mirror are none.
    pub fn indexed(&self) -> BTreeMap<PackageId, H1> {
        if self.layout == Layout::Unpacked {
            return BTreeMap::new();
        }
        let packages = self.artifacts.packages().map(|stored| &stored.package);
        packages.map(|package| (package.id().clone(), package.hashes().h1)).collect()
    }

    pub fn files(&self) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut files = BTreeMap::new();
        let mut document = Document {
            format: FORMAT,
            layout: self.layout,
            image_path: self.image_path.clone(),
            packages: Vec::new(),
            modules: Vec::new(),
            tools: Vec::new(),
            launcher: self.launcher,
        };
        for artifact in self.artifacts.iter() {
            let layer = self.layers.get(&artifact.id()).map(|DiffId(hash)| *hash);
            let evidence = artifact.provenance().and_then(|provenance| provenance.evidence);
            let evidence = evidence.map(|evidence| EvidenceFiles::store(evidence, &mut files));
            match artifact {
                Artifact::Package(stored) => {
                    let package = &stored.package;
                    let pin = package.pin.clone();
                    document.packages.push(PackageEntry {
                        pin,
                        size: package.size,
                        layer,
                        evidence,
                    });
                }
                Artifact::Module(pin) => {
                    document.modules.push(ModuleEntry { pin: ModulePin::clone(pin), layer })
                }
                Artifact::Tool(stored) => {
                    document.tools.push(ToolEntry { pin: stored.pin.clone(), layer, evidence })
                }
            }
        }
        files.insert(
            FILE.to_owned(),
            (serde_json::to_string_pretty(&document)? + "\n").into_bytes(),
        );
        Ok(files)
    }
}
