//! The mirror directory. Packages are staged out of sight and shown together, once all have passed.

mod artifact_copy;
pub mod cli_config;
mod commit;
pub mod contents;
mod damage;
mod found_packages;
pub mod indexes;
pub mod inventory;
pub mod inventory_check;
mod packages;
pub mod tree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};

pub use self::artifact_copy::{ArtifactCopy, LONE_FILE};
pub use self::damage::Damage;
use self::inventory::Inventory;
use self::tree::Tree;
use crate::artifact::{Artifact, OwnFile};
use crate::cache::{Cache, VerifiedFile, hash_file};
use crate::provider::Layout;
use crate::support::content_hash::ContentHash;
use crate::support::file_lock::{FileLock, Sharing};
use crate::support::files::{self, Staging};
use crate::support::hash::{H1, Sha256};
use crate::support::parallel;
use crate::support::progress::Progress;

const RUN_LOCK: &str = "run.lock";

/// This is a mirror directory that is open for changes, which no other run can make meanwhile.
///
/// <https://developer.hashicorp.com/terraform/cli/config/config-file#filesystem_mirror>
pub struct Mirror {
    folder: PathBuf,
    pub inventory: Inventory,
    /// It remembers which files have been hashed. Without it, every look reads.
    cache: Option<Cache>,
    staged: Mutex<BTreeMap<PathBuf, Staged>>,
    pub staging: Staging,
    progress: Progress,
    _lock: FileLock,
}

struct Staged {
    from: PathBuf,
    content: ContentHash,
    /// It has the hash of each file, by its path inside the artifact.
    hashes: BTreeMap<String, Sha256>,
}

/// Removes what `Mirror::open` has made in a new directory, unless some run has put more there.
pub fn remove_if_unused(folder: &Path) {
    let own = folder.join(inventory::FOLDER);
    if files::entries(&own).iter().all(|entry| entry.file_name() == RUN_LOCK) {
        let _ = std::fs::remove_file(own.join(RUN_LOCK));
        let _ = std::fs::remove_dir(own);
    }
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
            &own.join(RUN_LOCK),
            Sharing::Exclusive,
            &format!("the mirror {}", folder.display()),
            progress,
        )?;
        let inventory = Inventory::of_folder(folder)?;
        packages::require_layout(folder, layout)?;
        let inventory = inventory.unwrap_or_default().in_layout(layout);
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

    /// Opens the mirror in whichever layout it has. Returns `None` where tfbake has made no mirror
    /// there.
    pub fn open_existing(folder: &Path, cache: Cache, progress: &Progress) -> Result<Option<Self>> {
        let Some(inventory) = Inventory::of_folder(folder)? else {
            return Ok(None);
        };
        Self::open(folder, inventory.layout, Some(cache), progress).map(Some)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, artifact: &Artifact) -> PathBuf {
        self.folder.join(artifact.path())
    }

    fn hash(&self, path: &Path) -> Result<Sha256> {
        match &self.cache {
            Some(cache) => Ok(cache.identify(path)?.hash),
            None => hash_file(path),
        }
    }

    /// Returns the hash of whatever is in the artifact's place and, for a folder, its files.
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

    /// Tells whether the artifact is here and whole. Fails where other bytes, which may be the
    /// user's, are in its place.
    pub fn holds(&self, artifact: &Artifact) -> Result<bool> {
        let Some((found, files)) = self.look_at(artifact)? else { return Ok(false) };
        let is_whole = artifact.content().verify(found).is_ok();
        // Any other kind is in a folder of tfbake's own, under a name that has its hash.
        let Some(stored) = artifact.as_package() else {
            let can_start = |own: &OwnFile| {
                !own.is_program || files::is_program_file(&self.folder.join(&own.path))
            };
            return Ok(is_whole && artifact.own_files().iter().all(can_start));
        };
        if is_whole && (!artifact.is_folder() || packages::can_start(stored.package.id(), &files)) {
            return Ok(true);
        }
        self.require_replaceable(&stored.package, &self.path(artifact), found)?;
        Ok(false)
    }

    /// Prepares a package from its zip.
    pub fn stage(&self, artifact: &Artifact, file: &VerifiedFile) -> Result<()> {
        let path = self.path(artifact);
        let is_right = |content| artifact.content().verify(content).is_ok();
        if parallel::lock(&self.staged).get(&path).is_some_and(|staged| is_right(staged.content)) {
            return Ok(());
        }
        let mut copy = ArtifactCopy::new(Some(self.staging.fresh_path()));
        let filled = if artifact.is_folder() {
            parallel::on_a_core(file.size, || copy.add_files_of(&file.path))
        } else {
            parallel::on_a_core_first(file.size, || {
                copy.add(LONE_FILE, false, |out| files::copy_from(&file.path, out))
            })
        };
        filled.with_context(|| format!("cannot write {}", path.display()))?;
        if !is_right(copy.content()) {
            return Err(file.distrust().into());
        }
        self.take(&artifact.path(), copy)
    }

    /// Prepares an artifact that is no package from the cache's files, unless it is here and whole.
    pub fn stage_from(&self, artifact: &Artifact, cache: &Cache) -> Result<()> {
        if self.holds(artifact)? {
            return Ok(());
        }
        let path = artifact.path();
        let mut copy = ArtifactCopy::new(Some(self.staging.fresh_path()));
        for (own, file) in cache.files_of(artifact)? {
            let inner = own.path[path.len()..].trim_start_matches('/');
            copy.add(inner, own.is_program, |out| file.write_to(out))
                .with_context(|| format!("cannot write {}", self.path(artifact).display()))?;
        }
        self.take(&path, copy)
    }

    /// Where nothing is in its place, an artifact can be copied before all checks have passed.
    /// `stage` replaces a copy that then proves to be of other bytes.
    pub fn copy_if_absent(&self, path: &str) -> ArtifactCopy {
        let is_absent = !self.folder.join(path).exists();
        ArtifactCopy::new(is_absent.then(|| self.staging.fresh_path()))
    }

    /// Stages the copy for this path in the mirror.
    pub fn take(&self, path: &str, copy: ArtifactCopy) -> Result<()> {
        let path = self.folder.join(path);
        let content = copy.content();
        let hashes = copy.hashes.clone();
        let from = copy.keep().with_context(|| format!("cannot write {}", path.display()))?;
        if let Some(from) = from {
            parallel::lock(&self.staged).insert(path, Staged { from, content, hashes });
        }
        Ok(())
    }

    /// Takes a file or a folder in `staging` that the caller has verified.
    pub fn adopt(&self, artifact: &Artifact, from: PathBuf) {
        let staged = Staged { from, content: artifact.content(), hashes: BTreeMap::new() };
        parallel::lock(&self.staged).insert(self.path(artifact), staged);
    }
}
