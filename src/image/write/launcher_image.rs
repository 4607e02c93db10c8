//! An image that holds a Linux tfbake, from which a launcher is taken.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cache::Cache;
use crate::image::files_of;
use crate::launcher::{DEFAULT_PATH, OWN_NAME};
use crate::oci::{Changeset, FileTree, PlatformImage, StoredImage};
use crate::support::files;

pub struct LauncherImage<'a> {
    image: StoredImage,
    platform_image: PlatformImage,
    pub files: FileTree,
    cache: &'a Cache,
}

impl<'a> LauncherImage<'a> {
    pub fn open(
        image: StoredImage,
        platform_image: PlatformImage,
        cache: &'a Cache,
    ) -> Result<Self> {
        let files = files_of(&*image.store, &platform_image.layers, cache)?;
        Ok(Self { image, platform_image, files, cache })
    }

    /// Returns the path of its tfbake: the one on its PATH, or else any program of that name.
    pub fn binary(&self) -> Result<PathBuf> {
        let folders = self.platform_image.variable("PATH").unwrap_or(DEFAULT_PATH).split(':');
        let on_path = folders.map(|folder| files::resolve(folder.as_ref(), OWN_NAME));
        let anywhere = self.files.within("/".as_ref()).map(|(path, _)| path.clone());
        let mut candidates = on_path.chain(anywhere.filter(|path| path.ends_with(OWN_NAME)));
        candidates
            .find(|path| self.files.has_program(path))
            .context("it has no program named tfbake")
    }

    /// Returns the cache's copy of one of its files.
    pub fn extract(&self, path: &Path) -> Result<PathBuf> {
        let file = self.files.file(&self.files.real_path(path));
        let origin = &file.with_context(|| format!("it has no {}", path.display()))?.origin;
        let layer = &self.platform_image.layers[origin.layer];
        let key = format!("entry {} of the layer {}", origin.entry, layer.0.digest);
        if let Some(cached) = self.cache.recall(&key).and_then(|hash| self.cache.file(hash)) {
            return Ok(cached.path);
        }
        let copy = self.cache.staging()?.fresh_path();
        Changeset::read(&*self.image.store, layer, |entry, _, content| {
            if entry == origin.entry {
                files::copy(content, &mut files::create(&copy)?)?;
            }
            Ok(None)
        })?;
        let cached = self.cache.admit_file(&copy)?;
        self.cache.remember(&key, &cached.hash)?;
        Ok(cached.path)
    }
}
