//! A `filesystem_mirror` of the user's CLI config, or an implied one, in either layout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::{Absent, Offer, Source};
use crate::files;
use crate::provider::{Address, Layout, PackageId, Version};

/// This source is a folder of packages.
pub struct Directory(pub PathBuf);

impl Directory {
    /// Each package's zip or, failing that, its folder. Namespace folders may be in any letter case.
    fn all_packages(&self) -> BTreeMap<PackageId, PathBuf> {
        let mut packages = BTreeMap::new();
        for entry in WalkDir::new(&self.0).follow_links(true).max_depth(6).into_iter().flatten() {
            let path = files::relative(entry.path(), &self.0);
            match PackageId::from_path(&path) {
                Some((id, None)) => {
                    packages.insert(id, entry.into_path());
                }
                Some((id, Some(_))) => {
                    packages.entry(id).or_insert_with(|| files::parent(entry.path()).to_owned());
                }
                None => {}
            }
        }
        packages
    }

    fn packages(&self, address: &Address) -> Result<BTreeMap<PackageId, PathBuf>> {
        self.0.read_dir().with_context(|| format!("cannot read {}", self.0.display()))?;
        let mut packages = self.all_packages();
        packages.retain(|id, _| id.address == *address);
        Ok(packages)
    }

    pub fn providers(&self) -> BTreeSet<Address> {
        self.all_packages().into_keys().map(|id| id.address).collect()
    }
}

impl Source for Directory {
    fn name(&self, _: &Address) -> String {
        format!("the folder {}", self.0.display())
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
