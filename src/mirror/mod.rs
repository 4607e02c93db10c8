//! The mirror directory. Packages are staged out of sight and shown together, once all have passed.

pub mod cli_config;
pub mod contents;
pub mod indexes;
pub mod inventory;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};

use self::inventory::Inventory;
use crate::artifact::{H1, Sha256};
use crate::cache::{Cache, VerifiedFile, hash_file};
use crate::error::{Problem, problem};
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
        let is_other_layout = |path: &String| {
            PackageId::from_path(path)
                .is_some_and(|(_, inner)| inner.is_some() != (layout == Layout::Unpacked))
        };
        if contents::list_folder(folder)?.keys().any(is_other_layout) {
            let hint = "a directory has one layout: choose another directory, or remove this one";
            return Err(problem!(
                "{} holds packages that are not in the {layout} layout",
                folder.display()
            )
            .hint(hint)
            .into());
        }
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

    fn path(&self, id: &PackageId) -> PathBuf {
        self.folder.join(id.path(self.inventory.layout))
    }

    fn hash(&self, path: &Path) -> Result<Sha256> {
        self.cache.as_ref().map_or_else(|| hash_file(path), |cache| Ok(cache.identify(path)?.hash))
    }

    /// Whatever zip lies at the package's place.
    pub fn zip(&self, id: &PackageId) -> Option<VerifiedFile> {
        self.cache
            .as_ref()
            .filter(|_| self.inventory.layout == Layout::Packed)?
            .identify(&self.path(id))
            .ok()
    }

    /// Whether the package is here and whole. Fails where other bytes that may be the user's are in its place.
    pub fn holds(&self, package: &Package) -> Result<bool> {
        let (id, path) = (package.id(), self.path(package.id()));
        if !path.exists() {
            return Ok(false);
        }
        let (found, is_whole) = match self.inventory.layout {
            Layout::Packed => {
                self.hash(&path).map(|zh| (format!("zh:{zh}"), Some(zh) == package.hashes().zh))?
            }
            Layout::Unpacked => {
                let tree = contents::list_folder(&path)?;
                let hashes =
                    tree.keys().map(|name| Ok((name.as_str(), self.hash(&path.join(name))?)));
                let h1 = H1::of(hashes.collect::<Result<Vec<_>>>()?);
                let can_start = id.platform.os == "windows"
                    || tree.iter().any(|(name, node)| id.is_program_name(name) && node.executable);
                (h1.to_string(), can_start && h1 == package.hashes().h1_in(Layout::Unpacked))
            }
        };
        if is_whole
            || self
                .inventory
                .packages
                .get(id)
                .is_some_and(|recorded| recorded.hashes().is_same_package(package.hashes()))
        {
            return Ok(is_whole);
        }
        let hint =
            "nothing was replaced; if the new bytes are the right ones, remove it and run again";
        Err(problem!(
            "{} has other bytes: it is {found}, and the package is {}",
            path.display(),
            package.hashes()
        )
        .hint(hint)
        .verdict()
        .into())
    }

    /// Prepares the package from its zip.
    pub fn stage(&self, package: &Package, zip: &VerifiedFile) -> Result<()> {
        if self.inventory.layout == Layout::Packed {
            return self.stage_zip(package.id(), zip);
        }
        let (from, to) = (self.staging.fresh_path(), self.path(package.id()));
        let extracted = parallel::on_a_core(zip.size, || Zip::package(&zip.path)?.extract(&from))
            .with_context(|| format!("cannot write {}", to.display()))?;
        let h1 = H1::of(extracted.iter().map(|(name, hash)| (name.as_str(), *hash)));
        if h1 != package.hashes().h1_in(Layout::Unpacked) {
            return Err(zip.distrust().into());
        }
        let hashes = extracted.into_iter().map(|(name, hash)| (to.join(name), hash)).collect();
        parallel::lock(&self.staged).insert(to, Staged { from, hashes });
        Ok(())
    }

    /// Where nothing lies in its place, a zip can be prepared before its package is known in full.
    pub fn stage_ahead(&self, id: &PackageId, zip: &VerifiedFile) -> Result<()> {
        if self.path(id).exists() { Ok(()) } else { self.stage_zip(id, zip) }
    }

    fn stage_zip(&self, id: &PackageId, zip: &VerifiedFile) -> Result<()> {
        let (from, to) = (self.staging.fresh_path(), self.path(id));
        let hashes = vec![(to.clone(), zip.hash)];
        if parallel::lock(&self.staged).get(&to).is_some_and(|staged| staged.hashes == hashes) {
            return Ok(());
        }
        let copy = || {
            let mut file = files::create(&from)?;
            parallel::on_a_core_first(zip.size, || zip.write_to(&mut file))?;
            files::set_mode(&from, false)?;
            anyhow::Ok(file.sync_data()?)
        };
        copy().with_context(|| format!("cannot write {}", to.display()))?;
        parallel::lock(&self.staged).insert(to, Staged { from, hashes });
        Ok(())
    }

    /// Takes a zip or a folder in `staging` that the caller has verified.
    pub fn adopt(&self, id: &PackageId, from: PathBuf) {
        parallel::lock(&self.staged).insert(self.path(id), Staged { from, hashes: Vec::new() });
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
        let is_stale =
            |id: &&PackageId| prune.is_some_and(|keeps| !keeps(id)) || !self.path(id).exists();
        let stale: Vec<PackageId> =
            self.inventory.packages.keys().filter(is_stale).cloned().collect();
        for id in &stale {
            self.inventory.packages.remove(id);
            let path = self.path(id);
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

    /// Every package in the directory, recorded or not.
    pub fn present(&self) -> Result<BTreeMap<PackageId, PathBuf>> {
        let tree = contents::list_folder(&self.folder)?;
        Ok(tree
            .keys()
            .filter_map(|path| Some((PackageId::from_path(path)?.0, self.folder.join(path))))
            .collect())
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
        let old_indexes =
            indexes::documents(&removed.iter().map(|id| (id.clone(), H1::of([]))).collect())
                .into_keys();
        for path in evidence
            .map(|name| format!("{}/{name}", inventory::EVIDENCE))
            .chain(old_indexes)
            .filter(|path| !wanted.contains(path))
        {
            files::absent_as_none(fs::remove_file(self.folder.join(path)))?;
        }
        for id in removed {
            let path = self.path(id);
            let _ = path
                .ancestors()
                .skip(1)
                .take_while(|above| *above != self.folder)
                .try_for_each(fs::remove_dir);
        }
        Ok(())
    }

    fn h1_of_foreign(&self, zip: &Path) -> Result<H1> {
        let zh = self.hash(zip)?;
        let compute = || Ok(Zip::package(zip)?.hashes(zh)?.h1);
        self.cache
            .as_ref()
            .map_or_else(compute, |cache| cache.remembered(&format!("h1 {zh}"), compute))
    }
}
