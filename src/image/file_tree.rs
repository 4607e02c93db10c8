//! The names and kinds of an image's files. It takes every layer to learn them, so they are read
//! only where the answer matters, and kept by digest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::cache::Cache;
use crate::oci::Access;
use crate::oci::layer::{self, Change};
use crate::oci::{Descriptor, DiffId, Store};
use crate::{error, files, parallel};

/// As in Linux.
const MOST_LINK_HOPS: usize = 40;

/// A file tree is what an image's layers leave, by absolute path.
#[derive(Default, Serialize, Deserialize)]
pub struct FileTree(BTreeMap<PathBuf, Entry>);

/// An entry is what lies at one path.
#[derive(Clone, Serialize, Deserialize)]
pub enum Entry {
    /// `None` where the layers have only what is in it.
    Folder(Option<Access>),
    Program,
    OtherFile,
    /// To this absolute path.
    Link(PathBuf),
}

/// What one layer hides of those below it, and what it adds.
#[derive(Default)]
struct LayerEntries {
    removals: Vec<PathBuf>,
    entries: Vec<(PathBuf, Entry)>,
    /// Each with the path of its file.
    hard_links: Vec<(PathBuf, PathBuf)>,
}

impl FileTree {
    /// `layers` come lowest first.
    pub fn of(store: &dyn Store, layers: &[(Descriptor, DiffId)], cache: &Cache) -> Result<Self> {
        let digests: Vec<String> =
            layers.iter().map(|(layer, _)| layer.digest.to_string()).collect();
        let key = format!("file tree {digests:?}");
        if let Some(tree) = cache.recall(&key) {
            return Ok(tree);
        }
        let layers = parallel::map(layers, |(layer, _)| {
            parallel::on_a_core(layer.size, || entries_of(store, layer))
        });
        let mut tree = Self::default();
        for layer in error::all(layers)? {
            tree.apply(layer);
        }
        // `check` must work where the cache is read-only.
        let _ = cache.remember(&key, &tree);
        Ok(tree)
    }

    fn apply(&mut self, layer: LayerEntries) {
        for path in &layer.removals {
            self.remove(path);
        }
        for (path, entry) in layer.entries {
            self.insert(path, entry);
        }
        for (path, file) in layer.hard_links {
            self.insert(path, self.0.get(&file).cloned().unwrap_or(Entry::OtherFile));
        }
    }

    fn remove(&mut self, path: &Path) {
        let hidden: Vec<PathBuf> = self.within(path).map(|(path, _)| path.clone()).collect();
        for path in hidden {
            self.0.remove(&path);
        }
    }

    fn insert(&mut self, path: PathBuf, entry: Entry) {
        // A real folder in a later layer replaces a link.
        for above in path.ancestors().skip(1) {
            if self.is_folder(above) {
                break;
            }
            self.0.insert(above.to_owned(), Entry::Folder(None));
        }
        if !matches!(entry, Entry::Folder(_)) {
            self.remove(&path);
        }
        self.0.insert(path, entry);
    }

    /// What lies at this very path, with no link followed.
    pub fn get(&self, path: &Path) -> Option<&Entry> {
        self.0.get(path)
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        matches!(self.get(path), Some(Entry::Folder(_)))
    }

    pub fn access(&self, folder: &Path) -> Option<Access> {
        match self.get(folder)? {
            Entry::Folder(access) => *access,
            _ => None,
        }
    }

    /// The path itself, and all below it.
    pub fn within(&self, top: &Path) -> impl Iterator<Item = (&PathBuf, &Entry)> {
        self.0.range(top.to_owned()..).take_while(move |(path, _)| path.starts_with(top))
    }

    /// With every link on the way followed, as far as the tree goes.
    pub fn real_path(&self, path: &Path) -> PathBuf {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINK_HOPS {
            let link = path.ancestors().find_map(|above| match self.get(above)? {
                Entry::Link(target) => Some((target, path.strip_prefix(above).ok()?)),
                _ => None,
            });
            let Some((target, rest)) = link else { break };
            path = files::resolve(target, rest);
        }
        path
    }

    pub fn has_program(&self, path: &Path) -> bool {
        matches!(self.get(&self.real_path(path)), Some(Entry::Program))
    }
}

fn entries_of(store: &dyn Store, layer: &Descriptor) -> Result<LayerEntries> {
    let mut found = LayerEntries::default();
    layer::read(store, layer, &mut |path, change| {
        let path = PathBuf::from(path);
        match change {
            Change::Folder(access) => found.entries.push((path, Entry::Folder(Some(access)))),
            Change::File { executable: true, .. } => found.entries.push((path, Entry::Program)),
            Change::File { .. } => found.entries.push((path, Entry::OtherFile)),
            Change::Symlink(target) => found.entries.push((path, Entry::Link(target.into()))),
            Change::HardLink(file) => found.hard_links.push((path, file.into())),
            Change::Removal => found.removals.push(path),
        }
        Ok(())
    })?;
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_found_through_links_unless_a_later_layer_removes_it() {
        let link = |target: &str| Entry::Link(target.into());
        let lower = [
            ("/bin", link("/usr/bin")),
            ("/usr/bin/tofu", link("/opt/tofu/1.11")),
            ("/opt/tofu/1.11", Entry::Program),
            ("/usr/bin/git", Entry::Program),
            ("/usr/bin/terraform", Entry::OtherFile),
            ("/usr/bin/terragrunt", link("/bin/terragrunt")),
        ];
        let mut tree = FileTree::default();
        tree.apply(LayerEntries {
            removals: Vec::new(),
            entries: lower.map(|(path, entry)| (path.into(), entry)).into(),
            hard_links: vec![("/usr/bin/scalar".into(), "/usr/bin/git".into())],
        });
        tree.apply(LayerEntries { removals: vec!["/usr/bin/git".into()], ..Default::default() });
        let mut found = vec!["tofu", "git", "scalar", "terraform", "terragrunt", "../sbin/tofu"];
        found.retain(|name| tree.has_program(&files::resolve("/bin".as_ref(), name)));
        assert_eq!(found, ["tofu", "scalar"]);
    }
}
