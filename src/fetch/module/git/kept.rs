//! The cache's one copy of each repository's objects.
//!
//! A run moves it into its own staging folder, and back at its end. So no two runs ever share one,
//! and a run that is killed leaves none half changed.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::cache::Cache;
use crate::fetch::module::tree::hash_tree;
use crate::support::files;

/// Each fetch adds a pack and its indexes. With more files than this, the next run starts anew.
const MOST_PACK_FILES: usize = 150;

/// A loan is a bare repository that goes to the cache when this is dropped.
pub struct Loan {
    pub folder: PathBuf,
    key: String,
    cache: Cache,
}

impl Loan {
    /// Its folder exists only if the cache has had the repository, and whole.
    pub fn take(key: &str, cache: &Cache) -> Result<Self> {
        let key = format!("repository {key}");
        let mut folder = cache.staging()?.fresh_path();
        let is_there = fs::rename(cache.repository_path(&key), &folder).is_ok();
        if is_there && !hash_tree(&folder).is_ok_and(|found| cache.recall(&key) == Some(found)) {
            folder = cache.staging()?.fresh_path();
        }
        Ok(Self { folder, key, cache: cache.clone() })
    }

    fn give_back(&self) -> Result<()> {
        // It has the URL, whose query may be a login.
        files::absent_as_none(fs::remove_file(self.folder.join("FETCH_HEAD")))?;
        let packs = files::entries(&self.folder.join("objects/pack"));
        // A fetch that was cut off leaves a file of this name.
        let is_cut_off =
            packs.iter().any(|it| it.file_name().to_string_lossy().starts_with("tmp_"));
        if packs.is_empty() || is_cut_off || packs.len() > MOST_PACK_FILES {
            return Ok(());
        }
        let content = hash_tree(&self.folder)?;
        files::publish(&self.folder, &self.cache.repository_path(&self.key))?;
        self.cache.remember(&self.key, &content)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // Another run may have been quicker, and the cache needs no copy at all.
        let _ = self.give_back();
    }
}
