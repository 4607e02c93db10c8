//! What a lock and a mirror record of a baked tool.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::ToolId;
use crate::oci::Digest;
use crate::provider::{Evidence, Trust};
use crate::support::files;
use crate::support::hash::{H1, Sha256};

/// A mirror has a folder for each baked tool in this one.
pub const FOLDER: &str = ".tfbake/tools";
/// In an image, this folder of the mirror is on PATH. It has a link for each command.
pub const COMMAND_FOLDER: &str = ".tfbake/bin";

/// A tool pin ties a release to the file that was published, and to the files that are kept of that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolPin {
    #[serde(flatten)]
    pub id: ToolId,
    /// It tells whether this version has the plain name.
    #[serde(rename = "default")]
    pub is_default: bool,
    /// This is the hash of the download.
    pub sha256: Sha256,
    #[serde(flatten)]
    pub trust: Trust,
    /// These are the program and its licences.
    pub files: ToolFiles,
}

pub type ToolFiles = BTreeMap<String, ToolFile>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolFile {
    pub sha256: Sha256,
    pub size: u64,
}

#[derive(Clone, Debug)]
pub struct StoredTool {
    pub pin: ToolPin,
    pub evidence: Option<Evidence>,
}

impl StoredTool {
    /// Returns the hash that the publisher's list must have. Where that names no archive, it is the
    /// hash of the very program that is kept.
    pub fn signed_hash(&self) -> Option<Sha256> {
        let Self { pin, evidence } = self;
        let name = &evidence.as_ref()?.filename;
        if name.ends_with(".zip") || name.ends_with(".tar.gz") {
            return Some(pin.sha256);
        }
        pin.files.get(&pin.id.file_name()).map(|file| file.sha256)
    }
}

impl ToolPin {
    /// Fails for a stored pin whose files are not those that tfbake keeps.
    pub fn require_sound(&self) -> Result<()> {
        let program = self.id.file_name();
        let is_kept = |name: &String| *name == program || files::is_licence_file(name);
        ensure!(
            self.files.contains_key(&program) && self.files.keys().all(is_kept),
            "the files of the tool {} are not its program and its licences",
            self.id
        );
        Ok(())
    }

    /// Returns its folder, from the top of a mirror.
    pub fn path(&self) -> String {
        let ToolId { name, version, platform } = &self.id;
        format!("{FOLDER}/{name}_{version}_{platform}_{}", &self.sha256.to_string()[..12])
    }

    pub fn program_path(&self) -> String {
        format!("{}/{}", self.path(), self.id.file_name())
    }

    pub fn commands(&self) -> Vec<String> {
        self.id.commands(self.is_default)
    }

    pub fn hash_of_files(&self) -> H1 {
        H1::of(self.files.iter().map(|(name, file)| (name, file.sha256)))
    }

    pub fn short_hash(&self) -> String {
        Digest(self.sha256).short()
    }

    pub fn has_bytes_of(&self, other: &Self) -> bool {
        (self.sha256, &self.files) == (other.sha256, &other.files)
    }

    /// Tells whether the program itself is what was published, with no archive around it.
    pub fn is_as_published(&self) -> bool {
        self.files.get(&self.id.file_name()).is_some_and(|file| file.sha256 == self.sha256)
    }
}
