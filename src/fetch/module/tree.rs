//! A module's files, as a folder in the cache.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::cache::{Cache, hash_file};
use crate::support::files;
use crate::support::hash::Sha256;

/// Moves a staged folder into the cache, and gives the hash by which it is found there.
pub fn admit(folder: &Path, cache: &Cache) -> Result<Sha256> {
    let content = hash_tree(folder)?;
    let path = cache.module_path(content);
    // Another thread or run may be at the same module, and its copy must stay where it is.
    if files::publish(folder, &path).is_ok() || is_whole(content, cache) {
        return Ok(content);
    }
    let _ = fs::rename(&path, cache.staging()?.fresh_path());
    match files::publish(folder, &path) {
        Err(error) if !is_whole(content, cache) => Err(error),
        _ => Ok(content),
    }
}

pub fn is_whole(content: Sha256, cache: &Cache) -> bool {
    hash_tree(&cache.module_path(content)).is_ok_and(|found| found == content)
}

/// Also refuses a link that leads out of the folder, through which a module could read any file.
pub fn hash_tree(folder: &Path) -> Result<Sha256> {
    let mut listing = String::new();
    let real = folder.canonicalize()?;
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        let path = entry.path();
        let name = files::relative(entry.path(), folder);
        if entry.path_is_symlink() {
            ensure!(
                path.canonicalize().ok().is_none_or(|target| target.starts_with(&real)),
                "its link {name} leads out of the module"
            );
            listing += &format!("{name:?} -> {:?}\n", path.read_link()?);
        } else if entry.file_type().is_file() {
            listing += &format!("{name:?} {}\n", hash_file(path)?);
        }
    }
    Ok(Sha256::of(listing))
}
