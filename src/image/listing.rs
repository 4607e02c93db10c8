//! Lists an image's files. It takes every layer to learn them, so they are read only where the
//! answer matters, and kept by digest.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use anyhow::Result;

use crate::cache::Cache;
use crate::oci::{Changeset, Descriptor, DiffId, FileTree, Store};
use crate::support::hash::Sha256;
use crate::support::{error, files, parallel};

/// `layers` come lowest first. No file has its hash.
pub fn files_of(
    store: &dyn Store,
    layers: &[(Descriptor, DiffId)],
    cache: &Cache,
) -> Result<FileTree> {
    remembered(layers, cache, || {
        let [tree] = stack(store, [layers], |_, _, _| Ok(None))?;
        Ok(tree)
    })
}

/// Does what `files_of` does, and keeps the base's list apart, as many images share it.
pub fn files_on_base(
    store: &dyn Store,
    base: &[(Descriptor, DiffId)],
    upper: &[(Descriptor, DiffId)],
    cache: &Cache,
) -> Result<FileTree> {
    remembered(&[base, upper].concat(), cache, || {
        let mut tree = files_of(store, base, cache)?;
        for (position, layer) in (base.len()..).zip(upper) {
            Changeset::read(store, layer, |_, _, _| Ok(None))?.apply(position, &mut tree);
        }
        Ok(tree)
    })
}

fn remembered(
    layers: &[(Descriptor, DiffId)],
    cache: &Cache,
    list: impl FnOnce() -> Result<FileTree>,
) -> Result<FileTree> {
    let digests: Vec<String> = layers.iter().map(|(layer, _)| layer.digest.to_string()).collect();
    let key = format!("files of {digests:?}");
    if let Some(tree) = cache.recall(&key) {
        return Ok(tree);
    }
    let tree = list()?;
    // `check` must work where the cache is read-only.
    let _ = cache.remember(&key, &tree);
    Ok(tree)
}

/// Returns a tree for each pile of layers, in which every file has its hash. A shared layer is read
/// once.
pub fn hashed_files_of<const N: usize>(
    store: &dyn Store,
    piles: [&[(Descriptor, DiffId)]; N],
) -> Result<[FileTree; N]> {
    stack(store, piles, |_, _, content| Ok(Some(files::hash(content)?)))
}

fn stack<const N: usize>(
    store: &dyn Store,
    piles: [&[(Descriptor, DiffId)]; N],
    look: fn(usize, &Path, &mut dyn Read) -> Result<Option<Sha256>>,
) -> Result<[FileTree; N]> {
    let distinct: HashMap<DiffId, _> =
        piles.iter().copied().flatten().map(|layer| (layer.1, layer)).collect();
    let read = parallel::map(&Vec::from_iter(distinct), |(diff_id, layer)| {
        Ok((*diff_id, parallel::on_a_core(layer.0.size, || Changeset::read(store, layer, look))?))
    });
    let changesets: HashMap<DiffId, Changeset> = error::all(read)?.into_iter().collect();
    Ok(piles.map(|layers| {
        let mut tree = FileTree::default();
        for (position, (_, diff_id)) in layers.iter().enumerate() {
            changesets[diff_id].apply(position, &mut tree);
        }
        tree
    }))
}
