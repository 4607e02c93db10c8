//! The mirror directory. Packages are staged out of sight and shown together, once all have passed.

pub mod agreement;
pub mod cli_config;
mod commit;
pub mod contents;
pub mod indexes;
pub mod inventory;
mod packages;
pub mod tree;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};

use self::inventory::Inventory;
use self::tree::Tree;
use crate::artifact::{Artifact, ContentHash, H1, Sha256};
use crate::baked::ModulePin;
use crate::cache::{Cache, VerifiedFile, hash_file};
use crate::error::Problem;
use crate::file_lock::{FileLock, Sharing};
use crate::files::Staging;
use crate::parallel;
use crate::progress::Progress;
use crate::provider::Layout;
use crate::zips::Zip;

/// This is a mirror directory that is open for changes, which no other run can make meanwhile.
///
/// <https://developer.hashicorp.com/terraform/cli/config/config-file#filesystem_mirror>
pub struct Mirror {
    folder: PathBuf,
    pub inventory: Inventory,
    /// Remembers which files have been hashed; without it every look reads.
    cache: Option<Cache>,
    /// By where each is to go.
    staged: Mutex<BTreeMap<PathBuf, Staged>>,
    pub staging: Staging,
    progress: Progress,
    _lock: FileLock,
}

struct Staged {
    from: PathBuf,
    /// Of each file, by where it will be.
    hashes: Vec<(PathBuf, Sha256)>,
}

impl Mirror {
    /// Waits for any other run on this mirror.
    pub fn open(
        folder: &Path,
        layout: Layout,
        cache: Option<Cache>,
        progress: &Progress,
    ) -> Result<Self> {
        let own = folder.join(inventory::FOLDER);
        let lock = FileLock::on_file(
            &own.join("run.lock"),
            Sharing::Exclusive,
            &format!("the mirror {}", folder.display()),
            progress,
        )?;
        let inventory =
            Inventory::load(|path| fs::read(folder.join(path)).ok()).map_err(|error| {
                Problem::wrap(error.context(format!("cannot use {}", folder.display())))
                    .or_hint("remove that file, and it is made again")
            })?;
        packages::require_layout(folder, layout)?;
        let inventory = Inventory { layout, ..inventory.unwrap_or_default() };
        Ok(Self {
            folder: folder.to_owned(),
            inventory,
            cache,
            staged: Mutex::default(),
            staging: Staging::new(&own)?,
            progress: progress.clone(),
            _lock: lock,
        })
    }

    /// In whichever layout it has. `None` where tfbake has made no mirror there.
    pub fn open_existing(folder: &Path, cache: Cache, progress: &Progress) -> Result<Option<Self>> {
        let Some(inventory) = Inventory::load(|path| fs::read(folder.join(path)).ok())? else {
            return Ok(None);
        };
        Self::open(folder, inventory.layout, Some(cache), progress).map(Some)
    }

    fn path(&self, artifact: &Artifact) -> PathBuf {
        self.folder.join(&artifact.path)
    }

    fn hash(&self, path: &Path) -> Result<Sha256> {
        match &self.cache {
            Some(cache) => Ok(cache.identify(path)?.hash),
            None => hash_file(path),
        }
    }

    /// The hash of whatever lies in the artifact's place and, for a folder, its files.
    fn look_at(&self, artifact: &Artifact) -> Result<Option<(ContentHash, Tree)>> {
        let path = self.path(artifact);
        if !path.exists() {
            return Ok(None);
        }
        if !artifact.is_folder() {
            return Ok(Some((ContentHash::File(self.hash(&path)?), Tree::new())));
        }
        let tree = tree::list_folder(&path)?;
        let mut files = Vec::new();
        for name in tree.keys() {
            files.push((name, self.hash(&path.join(name))?));
        }
        Ok(Some((ContentHash::Folder(H1::of(files)), tree)))
    }

    /// Whether the module's file is here and whole.
    pub fn holds_module(&self, pin: &ModulePin) -> Result<bool> {
        let artifact = pin.artifact();
        Ok(self
            .look_at(&artifact)?
            .is_some_and(|(found, _)| artifact.content.verify(found).is_ok()))
    }

    /// Prepares the artifact from its file, which for a folder is a zip.
    pub fn stage(&self, artifact: &Artifact, zip: &VerifiedFile) -> Result<()> {
        let path = self.path(artifact);
        let staged = if artifact.is_folder() {
            self.unzip(artifact, zip)?
        } else {
            let hashes = vec![(path.clone(), zip.hash)];
            let earlier =
                parallel::lock(&self.staged).get(&path).map(|staged| staged.hashes.clone());
            if earlier.as_ref() == Some(&hashes) {
                return Ok(());
            }
            let from = self
                .staging
                .stage(&path, |file| parallel::on_a_core_first(zip.size, || zip.write_to(file)))?;
            Staged { from, hashes }
        };
        parallel::lock(&self.staged).insert(path, staged);
        Ok(())
    }

    /// Where nothing lies in its place, an artifact can be prepared before all checks have passed.
    pub fn stage_if_absent(&self, artifact: &Artifact, zip: &VerifiedFile) -> Result<()> {
        if self.path(artifact).exists() { Ok(()) } else { self.stage(artifact, zip) }
    }

    fn unzip(&self, artifact: &Artifact, zip: &VerifiedFile) -> Result<Staged> {
        let from = self.staging.fresh_path();
        let path = self.path(artifact);
        let files = parallel::on_a_core(zip.size, || Zip::package(&zip.path)?.extract(&from))
            .with_context(|| format!("cannot write {}", path.display()))?;
        if artifact.content.verify(ContentHash::Folder(H1::of(files.clone()))).is_err() {
            return Err(zip.distrust().into());
        }
        let hashes = files.into_iter().map(|(name, hash)| (path.join(name), hash)).collect();
        Ok(Staged { from, hashes })
    }

    /// Takes a file or a folder in `staging` that the caller has verified.
    pub fn adopt(&self, artifact: &Artifact, from: PathBuf) {
        let staged = Staged { from, hashes: Vec::new() };
        parallel::lock(&self.staged).insert(self.path(artifact), staged);
    }
}
