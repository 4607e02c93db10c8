//! The modules that the launcher has to offer.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::variables::Variables;
use super::{MIRROR_LINK, own_binary};
use crate::artifact::Artifacts;
use crate::cache::hash_file;
use crate::mirror::inventory::{self, Inventory};
use crate::module::{Discovery, ModuleId, ModuleKind, ModulePin, ModulePins, ObjectFormat};
use crate::provider::Host;
use crate::support::files;
use crate::support::phrase::listing;

/// `tfbake exec` sets it. In an image, a link beside the launcher leads to the mirror.
pub const MIRROR_VARIABLE: &str = "TFBAKE_LAUNCHER_MIRROR";

pub const TO_ADD_IT: &str = "build the runner again from this commit, with `tfbake build` or `tfbake mirror`, on a \
     machine that can reach the module";

/// The baked modules are those of one mirror directory.
#[derive(Clone)]
pub struct BakedModules {
    pub folder: PathBuf,
    pub pins: ModulePins,
}

pub fn mirror_folder(variables: &Variables) -> PathBuf {
    let link = Path::new(MIRROR_LINK).file_name().unwrap_or_default();
    let named = variables.get(MIRROR_VARIABLE).map(PathBuf::from);
    files::through_link(&named.unwrap_or_else(|| own_binary().with_file_name(link)))
}

pub fn artifacts_in(mirror: &Path) -> Result<Artifacts> {
    let unusable = || format!("cannot use the mirror {}", mirror.display());
    let json = inventory::read_file(mirror).with_context(unusable)?;
    // The providers' evidence is of no use here, and is left unread.
    let inventory = json.map(|json| Inventory::parse(&json, |_| None)).transpose();
    Ok(inventory.with_context(unusable)?.unwrap_or_default().artifacts)
}

impl BakedModules {
    pub fn load(variables: &Variables) -> Result<Self> {
        let folder = mirror_folder(variables);
        let pins = artifacts_in(&folder)?.modules();
        Ok(Self { folder, pins })
    }

    /// Returns each registry of which a module is baked, with its services.
    pub fn registries(&self) -> Vec<(Host, Discovery)> {
        let pins = self.pins.iter().filter(|pin| pin.id.kind == ModuleKind::Registry);
        let with_services = |name: &str| {
            let services = self.pins.discovery_of(&format!("https://{name}"))?;
            Some((Host::from_any_form(name).ok()?, services))
        };
        BTreeSet::from_iter(pins.map(|pin| pin.id.host()))
            .into_iter()
            .filter_map(with_services)
            .collect()
    }

    /// Returns that of a baked repository.
    pub fn object_format_of(&self, source: &str) -> Option<ObjectFormat> {
        Some(self.pins.of_source(ModuleKind::Git, source).first()?.commit?.format())
    }

    pub fn path_of(&self, pin: &ModulePin) -> PathBuf {
        self.folder.join(pin.path())
    }

    /// Reads the file, so that no other bytes than the pinned ones are handed out.
    pub fn verified_file(&self, pin: &ModulePin) -> Result<PathBuf> {
        let path = self.path_of(pin);
        ensure!(
            hash_file(&path)? == pin.sha256,
            "the mirror's copy of the module {} is damaged; `tfbake verify` shows all that is wrong",
            pin.id
        );
        Ok(path)
    }

    /// Returns what the user is told when `init` asks for a module that is not here.
    pub fn lack(&self, wanted: &ModuleId) -> String {
        self.lack_of(wanted.kind, &wanted.source, &wanted.to_string())
    }

    /// Does what `lack` does, where no revision can be named. `wanted` says what was asked for.
    pub fn lack_of(&self, kind: ModuleKind, source: &str, wanted: &str) -> String {
        let revisions = self.pins.of_source(kind, source);
        let holds = if revisions.is_empty() {
            format!("has no such source, only {}", listing(self.pins.iter().map(|pin| &pin.id)))
        } else {
            format!("has it at {}", listing(revisions.iter().map(|pin| &pin.id.revision)))
        };
        format!("module not in mirror: {wanted}\n{} {holds}\n{TO_ADD_IT}", self.name())
    }

    pub fn name(&self) -> String {
        format!("the mirror {}", self.folder.display())
    }
}
