//! Lists an image's files. It takes every layer to learn them, so they are read only where the
//! answer matters, and kept by digest.

use std::io::Read;
use std::path::Path;

use anyhow::Result;

use crate::artifact::Sha256;
use crate::cache::Cache;
use crate::oci::{Changeset, Descriptor, DiffId, FileTree, Store};
use crate::{error, parallel};

/// `layers` come lowest first. No file has its hash.
pub fn files_of(
    store: &dyn Store,
    layers: &[(Descriptor, DiffId)],
    cache: &Cache,
) -> Result<FileTree> {
    let digests: Vec<String> = layers.iter().map(|(layer, _)| layer.digest.to_string()).collect();
    let key = format!("files of {digests:?}");
    if let Some(tree) = cache.recall(&key) {
        return Ok(tree);
    }
    let tree = stack(store, layers, |_, _, _| Ok(None))?;
    // `check` must work where the cache is read-only.
    let _ = cache.remember(&key, &tree);
    Ok(tree)
}

/// Every file has its hash.
pub fn hashed_files_of(store: &dyn Store, layers: &[(Descriptor, DiffId)]) -> Result<FileTree> {
    stack(store, layers, Changeset::hash)
}

fn stack(
    store: &dyn Store,
    layers: &[(Descriptor, DiffId)],
    look: fn(usize, &Path, &mut dyn Read) -> Result<Option<Sha256>>,
) -> Result<FileTree> {
    let changesets = parallel::map(layers, |layer| {
        parallel::on_a_core(layer.0.size, || Changeset::read(store, layer, look))
    });
    let mut tree = FileTree::default();
    for (position, changeset) in error::all(changesets)?.iter().enumerate() {
        changeset.apply(position, &mut tree);
    }
    Ok(tree)
}
