//! What the layers above tfbake's have done to its files.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::launcher;
use crate::image::labels::Labels;
use crate::oci::file_tree::{Entry, FileTree};

/// A later layer is one that was put on the image after tfbake had made it.
pub struct LaterLayer {
    pub position: usize,
    /// Those of tfbake's paths that it changes.
    pub changed: BTreeSet<PathBuf>,
}

/// Of the mirror, the CLI config and the launcher.
pub fn own_paths(labels: &Labels) -> Vec<PathBuf> {
    let mut paths =
        vec![PathBuf::from(&labels.mirror_path), PathBuf::from(&labels.cli_config_path)];
    if labels.has_launcher() {
        paths.extend(launcher::paths());
    }
    paths
}

/// These are the entries at and below some paths, at one time.
pub struct Watched(Vec<(PathBuf, Entry)>);

impl Watched {
    pub fn of(tree: &FileTree, tops: &[PathBuf]) -> Self {
        let entries = tops.iter().flat_map(|top| tree.within(top));
        Self(entries.map(|(path, entry)| (path.clone(), entry.clone())).collect())
    }

    /// A `chown` or a `chmod` that leaves a program a program is none of these.
    pub fn changes_in(&self, tree: &FileTree, tops: &[PathBuf]) -> BTreeSet<PathBuf> {
        let mut changed: BTreeSet<PathBuf> =
            tops.iter().flat_map(|top| tree.within(top)).map(|(path, _)| path.clone()).collect();
        for (path, before) in &self.0 {
            if tree.get(path).is_some_and(|after| works_alike(before, after)) {
                changed.remove(path);
            } else {
                changed.insert(path.clone());
            }
        }
        changed
    }
}

fn works_alike(before: &Entry, after: &Entry) -> bool {
    match (before, after) {
        (Entry::Folder(_), Entry::Folder(_)) => true,
        (Entry::File(before), Entry::File(after)) => {
            before.has_bytes_of(after) && (after.is_executable() || !before.is_executable())
        }
        (Entry::Link(before), Entry::Link(after)) => before == after,
        _ => false,
    }
}
