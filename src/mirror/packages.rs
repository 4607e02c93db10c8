//! What a mirror directory knows of providers, beyond their being artifacts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::inventory::Inventory;
use super::tree::{self, Tree};
use super::{Mirror, indexes};
use crate::cache::{VerifiedFile, hash_file};
use crate::provider::{Hashes, Layout, Package, PackageId};
use crate::support::content_hash::ContentHash;
use crate::support::error::problem;
use crate::support::hash::H1;

/// Given both forms of a package the engines take the folder, so a directory keeps to one.
pub(super) fn require_layout(folder: &Path, layout: Layout) -> Result<()> {
    for path in tree::list_folder(folder)?.keys() {
        if let Some((_, inner)) = PackageId::from_path(path)
            && inner.is_some() != (layout == Layout::Unpacked)
        {
            let folder = folder.display();
            return Err(problem!("{folder} contains packages that are not in the {layout} layout")
                .hint(
                    "a directory can have only one layout; choose another directory, or remove \
                     this one",
                )
                .into());
        }
    }
    Ok(())
}

/// Tells whether its program is executable, which a folder's hash does not show.
pub(super) fn can_start(id: &PackageId, files: &Tree) -> bool {
    id.platform.os == "windows"
        || files.iter().any(|(name, node)| id.is_program_name(name) && node.executable)
}

impl Mirror {
    fn package_path(&self, id: &PackageId) -> PathBuf {
        self.folder.join(id.path(self.inventory.layout))
    }

    /// Returns whatever zip is at the package's place.
    pub fn zip(&self, id: &PackageId) -> Option<VerifiedFile> {
        if self.inventory.layout == Layout::Unpacked {
            return None;
        }
        self.cache.as_ref()?.identify(&self.package_path(id)).ok()
    }

    /// Fails unless what was found at the package's path is tfbake's own copy, which has been damaged.
    pub(super) fn require_replaceable(
        &self,
        package: &Package,
        path: &Path,
        found: ContentHash,
    ) -> Result<()> {
        let recorded = self.inventory.package(package.id());
        if recorded.is_some_and(|recorded| recorded.hashes().is_same_package(package.hashes())) {
            return Ok(());
        }
        let problem = problem!(
            "{} has different bytes: it is {found}, and the package is {}",
            path.display(),
            package.hashes()
        );
        let hint =
            "nothing was replaced; if the new bytes are the right ones, remove it and run again";
        Err(problem.hint(hint).verdict().into())
    }

    /// Returns every package in the directory, recorded or not.
    pub fn present(&self) -> Result<BTreeMap<PackageId, PathBuf>> {
        let tree = tree::list_folder(&self.folder)?;
        Ok(tree
            .keys()
            .filter_map(|path| Some((PackageId::from_path(path)?.0, self.folder.join(path))))
            .collect())
    }

    /// Returns those of the next inventory, and the zips that someone else put here.
    pub(super) fn packages_to_index(&self, next: &Inventory) -> Result<BTreeMap<PackageId, H1>> {
        let mut packages = next.indexed();
        if next.layout == Layout::Unpacked {
            return Ok(packages);
        }
        for (id, path) in self.present()? {
            let is_pruned = self.inventory.package(&id).is_some() && path == self.package_path(&id);
            if packages.contains_key(&id) || is_pruned {
                continue;
            }
            match self.h1_of_foreign(&path) {
                Ok(h1) => {
                    packages.insert(id, h1);
                }
                Err(error) => {
                    let path = path.display();
                    self.progress.warn(&format!("{path} is not added to the indexes: {error:#}"));
                }
            }
        }
        Ok(packages)
    }

    /// Returns the paths of the indexes that listed a package which the next inventory lacks.
    pub(super) fn indexes_of_dropped(&self, next: &Inventory) -> BTreeSet<String> {
        let dropped =
            self.inventory.artifacts.package_ids().filter(|id| next.package(id).is_none());
        dropped.flat_map(|id| [indexes::provider_path(id), indexes::version_path(id)]).collect()
    }

    fn h1_of_foreign(&self, zip: &Path) -> Result<H1> {
        let hashes = match &self.cache {
            Some(cache) => cache.inflated(&cache.identify(zip)?)?,
            None => Hashes::of_zip(zip, hash_file(zip)?)?,
        };
        Ok(hashes.h1)
    }
}
