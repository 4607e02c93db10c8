//! The mirror directory. Packages are staged out of sight and shown together, once all have passed.

pub mod cli_config;
pub mod contents;
pub mod indexes;
pub mod inventory;
mod packages;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};

use self::inventory::Inventory;
use crate::artifact::{Artifact, ContentHash, H1, Sha256};
use crate::cache::{Cache, VerifiedFile, hash_file};
use crate::error::Problem;
use crate::files::{self, FileLock, Staging};
use crate::parallel;
use crate::progress::Progress;
use crate::provider::{Layout, Package, PackageId};
use crate::zips::Zip;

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
        let lock = FileLock::exclusive(
            &own.join("run.lock"),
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

    fn path(&self, artifact: &Artifact) -> PathBuf {
        self.folder.join(&artifact.path)
    }

    fn hash(&self, path: &Path) -> Result<Sha256> {
        match &self.cache {
            Some(cache) => Ok(cache.identify(path)?.hash),
            None => hash_file(path),
        }
    }

    /// The hash of whatever lies in the artifact's place.
    fn content_at(&self, artifact: &Artifact) -> Result<Option<ContentHash>> {
        let path = self.path(artifact);
        if !path.exists() {
            return Ok(None);
        }
        if !artifact.is_folder() {
            return Ok(Some(ContentHash::File(self.hash(&path)?)));
        }
        let mut files = Vec::new();
        for name in contents::list_folder(&path)?.into_keys() {
            let hash = self.hash(&path.join(&name))?;
            files.push((name, hash));
        }
        Ok(Some(ContentHash::Folder(H1::of(files))))
    }

    /// Prepares the artifact from its zip.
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
            let from =
                self.copy(zip).with_context(|| format!("cannot write {}", path.display()))?;
            Staged { from, hashes }
        };
        parallel::lock(&self.staged).insert(path, staged);
        Ok(())
    }

    /// Where nothing lies in its place, an artifact can be prepared before all checks have passed.
    pub fn stage_if_absent(&self, artifact: &Artifact, zip: &VerifiedFile) -> Result<()> {
        if self.path(artifact).exists() { Ok(()) } else { self.stage(artifact, zip) }
    }

    fn copy(&self, zip: &VerifiedFile) -> Result<PathBuf> {
        let copy = self.staging.fresh_path();
        let mut file = files::create(&copy)?;
        parallel::on_a_core_first(zip.size, || zip.write_to(&mut file))?;
        files::set_mode(&copy, false)?;
        file.sync_data()?;
        Ok(copy)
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

    /// Shows what was staged, and describes the directory as it then is. With `prune`, packages that
    /// tfbake put here and that `prune` does not keep are removed.
    pub fn commit(
        &mut self,
        packages: impl IntoIterator<Item = Package>,
        prune: Option<&dyn Fn(&PackageId) -> bool>,
    ) -> Result<()> {
        for (to, Staged { from, hashes }) in std::mem::take(&mut *parallel::lock(&self.staged)) {
            self.discard(&to, to.is_dir())?;
            files::publish(&from, &to)?;
            for (cache, (path, hash)) in
                self.cache.iter().flat_map(|cache| hashes.iter().map(move |file| (cache, file)))
            {
                cache.vouch_for(path, *hash)?;
            }
        }
        self.inventory
            .packages
            .extend(packages.into_iter().map(|package| (package.id().clone(), package)));
        let is_stale = |id: &&PackageId| {
            prune.is_some_and(|keeps| !keeps(id)) || !self.package_path(id).exists()
        };
        let stale: Vec<PackageId> =
            self.inventory.packages.keys().filter(is_stale).cloned().collect();
        for id in &stale {
            self.inventory.packages.remove(id);
            let path = self.package_path(id);
            if path.exists() {
                self.discard(&path, true)?;
                self.progress.note(&format!("Pruned {id}"));
            }
        }
        self.describe(&stale)
    }

    /// By a rename, so that a folder is never seen half removed.
    fn discard(&self, path: &Path, is_needed: bool) -> Result<()> {
        if is_needed {
            fs::rename(path, self.staging.fresh_path())
                .with_context(|| format!("cannot remove {}", path.display()))
        } else {
            Ok(())
        }
    }

    fn describe(&self, removed: &[PackageId]) -> Result<()> {
        let mut h1s = BTreeMap::new();
        for (id, path) in
            self.present()?.into_iter().filter(|_| self.inventory.layout == Layout::Packed)
        {
            let recorded = self.inventory.packages.get(&id).map(|package| package.hashes().h1);
            match recorded.map_or_else(|| self.h1_of_foreign(&path), Ok) {
                Ok(h1) => _ = h1s.insert(id, h1),
                Err(error) => self
                    .progress
                    .warn(&format!("{} is left out of the indexes: {error:#}", path.display())),
            }
        }
        let wanted: Vec<(String, Vec<u8>)> =
            indexes::files(&h1s).chain(self.inventory.files()?).collect();
        // Each write waits for the disk, and those waits can overlap.
        let (listed, listing): (Vec<_>, Vec<_>) = wanted
            .iter()
            .partition(|(path, _)| !path.ends_with("/index.json") && path != inventory::FILE);
        for batch in [listed, listing] {
            let changed: Vec<_> = batch
                .into_iter()
                .filter(|(path, bytes)| !files::holds(&self.folder.join(path), bytes))
                .collect();
            parallel::map(&changed, |(path, bytes)| {
                self.staging.write(&self.folder.join(path), bytes)
            })
            .into_iter()
            .collect::<Result<()>>()?;
        }

        let wanted: BTreeSet<&String> = wanted.iter().map(|(path, _)| path).collect();
        let evidence = contents::list_folder(&self.folder.join(inventory::EVIDENCE))
            .unwrap_or_default()
            .into_keys();
        let old_indexes = indexes::documents(
            &removed.iter().map(|id| (id.clone(), H1::of::<&str>([]))).collect(),
        )
        .into_keys();
        for path in evidence
            .map(|name| format!("{}/{name}", inventory::EVIDENCE))
            .chain(old_indexes)
            .filter(|path| !wanted.contains(path))
        {
            files::absent_as_none(fs::remove_file(self.folder.join(path)))?;
        }
        for id in removed {
            let path = self.package_path(id);
            let _ = path
                .ancestors()
                .skip(1)
                .take_while(|above| *above != self.folder)
                .try_for_each(fs::remove_dir);
        }
        Ok(())
    }
}
