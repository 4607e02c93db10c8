//! Stacks the layers that were read, and watches what those above tfbake's do to its files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{LayerReader, launcher};
use crate::fetch::hosts::data_folders;
use crate::image::{DEFAULT_PLUGIN_LINK, LayerRole};
use crate::oci::Ambiguity;
use crate::oci::file_tree::{Entry, FileTree};
use crate::support::files;

// Of a mode, for users that are neither the owner nor in the group.
const OTHERS_USE: u32 = 0o005;
const OTHERS_WRITE: u32 = 0o002;

/// A later layer is one that was put on the image after tfbake had made it.
pub struct LaterLayer {
    pub position: usize,
    /// These are those of tfbake's paths that it changes.
    pub changed: BTreeSet<PathBuf>,
}

#[derive(Default)]
pub struct Stacked {
    pub files: FileTree,
    pub ambiguities: Vec<Ambiguity>,
    pub later_layers: Vec<LaterLayer>,
}

pub fn overlaps(path: &Path, others: &[PathBuf]) -> bool {
    others.iter().any(|other| files::overlap(path, other))
}

impl LayerReader<'_> {
    /// Returns the paths of the mirror, the link to it, the CLI config and the launcher.
    pub(super) fn own_paths(&self) -> Vec<PathBuf> {
        let Some(labels) = &self.labels else { return Vec::new() };
        let mut paths =
            vec![PathBuf::from(&labels.mirror_path), PathBuf::from(&labels.cli_config_path)];
        let implied = data_folders::on_linux(&self.platform_image.environment());
        paths.extend(implied.into_iter().filter(|path| path == Path::new(DEFAULT_PLUGIN_LINK)));
        if labels.has_launcher {
            paths.extend(launcher::paths());
        }
        paths
    }

    pub(super) fn stacked(&self) -> Stacked {
        let own_paths = self.own_paths();
        let mut stacked = Stacked::default();
        for (&position, changeset) in &self.stack.changesets {
            let is_later =
                self.roles.as_ref().is_some_and(|roles| roles.at(position) == LayerRole::Later);
            let before = is_later.then(|| entries_along(&stacked.files, &own_paths));
            let ambiguities = changeset.apply(position, &mut stacked.files);
            if let Some(before) = before {
                let mut changed = changes(&before, &entries_along(&stacked.files, &own_paths));
                let mut unseen =
                    Vec::from_iter(ambiguities.iter().flat_map(|found| found.paths.clone()));
                // A whiteout shows no effect on a layer that a delta leaves out.
                if !self.stack.left_out.is_empty() {
                    unseen.extend(changeset.hidden_paths());
                }
                changed.extend(unseen.into_iter().filter(|path| overlaps(path, &own_paths)));
                stacked.later_layers.push(LaterLayer { position, changed });
            }
            stacked.ambiguities.extend(ambiguities);
        }
        stacked
    }
}

fn entries_along(tree: &FileTree, tops: &[PathBuf]) -> BTreeMap<PathBuf, Entry> {
    tree.along(tops).map(|(path, entry)| (path.clone(), entry.clone())).collect()
}

fn changes(
    before: &BTreeMap<PathBuf, Entry>,
    after: &BTreeMap<PathBuf, Entry>,
) -> BTreeSet<PathBuf> {
    let is_changed = |path: &&PathBuf| match (before.get(*path), after.get(*path)) {
        (Some(before), Some(after)) => !works_alike(before, after),
        _ => true,
    };
    before.keys().chain(after.keys()).filter(is_changed).cloned().collect()
}

/// Tells whether it works as before, as after a `chown`, or a `chmod` that neither shuts other
/// users out nor lets them write.
fn works_alike(before: &Entry, after: &Entry) -> bool {
    if let (Some(before), Some(after)) = (before.access(), after.access())
        && (before.mode & !after.mode & OTHERS_USE != 0
            || after.mode & !before.mode & OTHERS_WRITE != 0)
    {
        return false;
    }
    match (before, after) {
        (Entry::Folder(_), Entry::Folder(_)) => true,
        (Entry::File(before), Entry::File(after)) => {
            before.has_bytes_of(after) && (after.is_executable() || !before.is_executable())
        }
        (Entry::Link(before), Entry::Link(after)) => before == after,
        _ => false,
    }
}
