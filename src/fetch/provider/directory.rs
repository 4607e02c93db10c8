//! A `filesystem_mirror` of the user's CLI config, or an implied one, in either layout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::{Absent, Offer, Source};
use crate::provider::{Address, Layout, PackageId, Version};
use crate::support::files;

/// It has each package's zip or, failing that, its folder.
type Packages = BTreeMap<PackageId, PathBuf>;

/// This source is a folder of packages, which is walked once in a run.
pub struct Directory {
    folder: PathBuf,
    index: OnceLock<BTreeMap<Address, Packages>>,
}

impl Directory {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, index: OnceLock::new() }
    }

    /// Namespace folders may be in any letter case.
    fn walk(&self) -> BTreeMap<Address, Packages> {
        let mut index = BTreeMap::<Address, Packages>::new();
        let entries = WalkDir::new(&self.folder).follow_links(true).max_depth(6);
        for entry in entries.into_iter().flatten() {
            let path = files::relative(entry.path(), &self.folder);
            let Some((id, inner)) = PackageId::from_path(&path) else { continue };
            let packages = index.entry(id.address.clone()).or_default();
            if inner.is_none() {
                packages.insert(id, entry.into_path());
            } else {
                packages.entry(id).or_insert_with(|| files::parent(entry.path()).to_owned());
            }
        }
        index
    }

    fn index(&self) -> &BTreeMap<Address, Packages> {
        self.index.get_or_init(|| self.walk())
    }

    fn packages(&self, address: &Address) -> Result<Packages> {
        self.folder.read_dir().with_context(|| format!("cannot read {}", self.folder.display()))?;
        Ok(self.index().get(address).cloned().unwrap_or_default())
    }

    pub fn providers(&self) -> BTreeSet<Address> {
        self.index().keys().cloned().collect()
    }
}

impl Source for Directory {
    fn name(&self, _: &Address) -> String {
        format!("the folder {}", self.folder.display())
    }

    fn versions(&self, address: &Address) -> Result<Vec<Version>> {
        Ok(self.packages(address)?.into_keys().map(|id| id.version).collect())
    }

    fn offer(&self, id: &PackageId) -> Result<Offer<'_>> {
        let mut packages = self.packages(&id.address)?;
        let Some(found) = packages.remove(id) else {
            return Err(Absent::among(
                id,
                packages
                    .into_keys()
                    .filter(|other| other.version == id.version)
                    .map(|other| other.platform.to_string())
                    .collect(),
            ));
        };
        let layout = if found.is_dir() { Layout::Unpacked } else { Layout::Packed };
        Ok(Offer::unsigned(Vec::new(), move |path| match layout {
            Layout::Packed => copy_file(&found, path),
            Layout::Unpacked => super::repack::zip_folder(&found, path),
        }))
    }

    fn is_local(&self) -> bool {
        true
    }
}

pub(super) fn copy_file(from: &Path, to: &Path) -> Result<()> {
    files::copy(&mut files::open(from)?, &mut files::create(to)?)
        .with_context(|| format!("cannot copy {}", from.display()))?;
    Ok(())
}
