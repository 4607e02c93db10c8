//! The cache's size, and making it smaller.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::{Cache, FACTS, FILES, MODULES, PACKAGES, REPOSITORIES, package_key};
use crate::artifact::{ArtifactPin, ArtifactPins};
use crate::provider::{Package, Pin};
use crate::support::file_lock::{FileLock, Sharing};
use crate::support::files;

#[derive(Serialize)]
pub struct Usage {
    pub packages: usize,
    pub modules: usize,
    pub bytes: u64,
}

impl Cache {
    pub fn usage(&self) -> Usage {
        let everything = walkdir::WalkDir::new(self.path("")).into_iter().flatten();
        let bytes = everything
            .filter_map(|entry| entry.metadata().ok())
            .filter(fs::Metadata::is_file)
            .map(|file| file.len())
            .sum();
        Usage {
            packages: children(&self.path(PACKAGES)).len(),
            modules: children(&self.path(MODULES)).len(),
            bytes,
        }
    }

    /// Removes everything or, given `keep`, the artifacts that are not among those.
    pub fn prune(&self, keep: Option<&ArtifactPins>) -> Result<()> {
        if !self.path("").exists() {
            return Ok(());
        }
        // Not through `package`, which would take the shared lock that the one below waits for.
        let kept_zip = |pin: &Pin| {
            let package: Package = self.recall(&package_key(&pin.id, pin.hashes.published()?))?;
            Some(self.zip_path(package.hashes().zh?))
        };
        let _alone = FileLock::on_file(
            &self.path("lock"),
            Sharing::Exclusive,
            "the cache",
            &self.0.progress,
        )?;
        files::sweep(&self.path(""));
        let mut kept = BTreeSet::new();
        let mut parts = vec![PACKAGES, FILES, REPOSITORIES];
        match keep {
            Some(pins) => kept.extend(pins.iter().flat_map(|pin| match pin {
                ArtifactPin::Package(pin) => Vec::from_iter(kept_zip(pin)),
                ArtifactPin::Module(pin) => vec![self.file_path(pin.sha256)],
                ArtifactPin::Tool(pin) => {
                    pin.files.values().map(|file| self.file_path(file.sha256)).collect()
                }
            })),
            None => parts.extend([FACTS, MODULES]),
        }
        for path in parts
            .iter()
            .flat_map(|part| children(&self.path(part)))
            .filter(|path| !kept.contains(path))
        {
            let removal =
                if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
            removal.with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(())
    }
}

fn children(folder: &Path) -> Vec<PathBuf> {
    files::entries(folder).iter().map(fs::DirEntry::path).collect()
}
