//! The modules that the launcher has to offer.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::variables::Variables;
use super::{MIRROR_LINK, own_binary};
use crate::cache::hash_file;
use crate::mirror::inventory::{self, Inventory};
use crate::module::{ModuleId, ModuleKind, ModulePin, ModulePins};
use crate::support::files;
use crate::support::phrase::listing;

/// `tfbake exec` sets it. In an image, a link beside the launcher leads to the mirror.
pub const MIRROR_VARIABLE: &str = "TFBAKE_LAUNCHER_MIRROR";

pub const TO_ADD_IT: &str = "to add it, run `tfbake build` or `tfbake mirror` on this commit where \
                             its source can be reached, and use the result";

/// The baked modules are those of one mirror directory.
#[derive(Clone)]
pub struct BakedModules {
    pub folder: PathBuf,
    pub pins: ModulePins,
}

impl BakedModules {
    pub fn load(variables: &Variables) -> Result<Self> {
        let folder = match variables.get(MIRROR_VARIABLE) {
            Some(folder) => PathBuf::from(folder),
            None => {
                own_binary().with_file_name(Path::new(MIRROR_LINK).file_name().unwrap_or_default())
            }
        };
        let folder = files::through_link(&folder);
        let unusable = || format!("cannot use the mirror {}", folder.display());
        let json = inventory::read_file(&folder).with_context(unusable)?;
        // The providers' evidence is of no use here, and is left unread.
        let inventory = json.map(|json| Inventory::parse(&json, |_| None)).transpose();
        let pins = inventory.with_context(unusable)?.unwrap_or_default().artifacts.modules();
        Ok(Self { folder, pins })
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
        format!("module not in mirror: {wanted}\n  {} {holds}\n  {TO_ADD_IT}", self.name())
    }

    pub fn name(&self) -> String {
        format!("the mirror {}", self.folder.display())
    }
}
