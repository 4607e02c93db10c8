//! What a lock or an inventory says that a layer holds, and whether the layer's bytes agree.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::layer::folder_access;
use crate::artifact::Artifact;
use crate::mirror::Damage;
use crate::mirror::contents::Contents;
use crate::mirror::tree::{FileInfo, FileLocation, Node, Tree};
use crate::oci::{Descriptor, DiffId, EntryKind, TarEntry, is_whiteout, layer};
use crate::support::files;
use crate::support::phrase::listing;

/// A layer claim says that a layer holds these artifacts in the mirror, and nothing else.
pub struct LayerClaim {
    pub diff_id: DiffId,
    mirror_path: PathBuf,
    /// They are in the order of their ids.
    pub artifacts: Vec<Artifact>,
}

impl PartialEq for LayerClaim {
    fn eq(&self, other: &Self) -> bool {
        (self.diff_id, &self.mirror_path) == (other.diff_id, &other.mirror_path)
            && self.artifacts.len() == other.artifacts.len()
            && self.artifacts.iter().zip(&other.artifacts).all(|(a, b)| a.is_stored_as(b))
    }
}

impl LayerClaim {
    pub fn new(diff_id: DiffId, mirror_path: &str, mut artifacts: Vec<Artifact>) -> Self {
        artifacts.sort_by_cached_key(Artifact::id);
        Self { diff_id, mirror_path: mirror_path.into(), artifacts }
    }

    /// Names the artifacts, for messages.
    pub fn label(&self) -> String {
        listing(&self.artifacts)
    }

    /// Reads the whole blob, and says how it differs from the claim. The words go on from "the
    /// layer".
    pub fn fault(&self, blob: impl Read, descriptor: &Descriptor) -> Result<Option<String>> {
        let mut tree = Tree::new();
        let mut paths = BTreeSet::new();
        let mut stowaway = None;
        let diff_id = layer::read_blob(blob, descriptor, &mut |_, entry, content| {
            let path = entry.path();
            if !self.allows(entry) || !paths.insert(path.clone()) {
                stowaway.get_or_insert(path);
            } else if entry.kind == EntryKind::File {
                let inner = files::relative(&path, &self.mirror_path);
                let info = FileInfo::in_stream(&inner, content)?;
                let executable = files::is_executable(entry.access.mode);
                tree.insert(
                    inner,
                    Node { size: entry.size, executable, location: FileLocation::Folder, info },
                );
            }
            Ok(())
        })?;
        if let Some(path) = stowaway {
            return Ok(Some(format!("also changes {}", path.display())));
        }
        let contents = Contents::of_tree(tree)?;
        let mut wrong = Vec::from_iter(&self.artifacts);
        wrong.retain(|artifact| !holds(&contents, artifact));
        if !wrong.is_empty() {
            let names = listing(wrong);
            return Ok(Some(format!("does not have {names}, or has different bytes there")));
        }
        Ok((diff_id != self.diff_id).then(|| format!("unpacks to {diff_id}, not {}", self.diff_id)))
    }

    /// Tells whether tfbake could have written the entry for one of the artifacts.
    fn allows(&self, entry: &TarEntry) -> bool {
        let path = entry.path();
        let is_expected = match entry.kind {
            EntryKind::Folder => {
                entry.access == folder_access(path.to_string_lossy().trim_start_matches('/'))
                    && self.artifacts.iter().any(|artifact| self.needs_folder(artifact, &path))
            }
            EntryKind::File => {
                entry.access.is_as_tfbake_writes()
                    && self.artifacts.iter().any(|artifact| self.has_file(artifact, &path))
            }
            EntryKind::Symlink | EntryKind::HardLink | EntryKind::Special => false,
        };
        is_expected && !entry.climbs() && entry.attributes.is_empty() && !is_whiteout(entry)
    }

    /// Tells whether the folder leads to the artifact, or is part of it.
    fn needs_folder(&self, artifact: &Artifact, folder: &Path) -> bool {
        let place = self.mirror_path.join(artifact.path());
        files::parent(&place).starts_with(folder)
            || (artifact.is_folder() && folder.starts_with(place))
    }

    fn has_file(&self, artifact: &Artifact, file: &Path) -> bool {
        if artifact.as_package().is_none() {
            return artifact.own_files().iter().any(|own| self.mirror_path.join(&own.path) == file);
        }
        let place = self.mirror_path.join(artifact.path());
        if artifact.is_folder() { files::parent(file).starts_with(place) } else { file == place }
    }
}

fn holds(contents: &Contents, artifact: &Artifact) -> bool {
    match contents.artifacts.get(&artifact.id()) {
        Some(package) => package.is_stored_as(artifact),
        // With no inventory in the layer, only packages are known by their paths.
        None => Damage::of_files(artifact, &contents.tree).is_none(),
    }
}
