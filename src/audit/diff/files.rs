//! How the files of two images differ, apart from the mirror's.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Change, Named, Runner};
use crate::files;
use crate::image::hashed_files_of;
use crate::oci::file_tree::{Entry, File};
use crate::oci::{Access, Descriptor, DiffId, FileTree, Store};

type Layers = Vec<(Descriptor, DiffId)>;

/// A delta's layers may lie with the image that it is compared to.
struct EitherStore<'a>(&'a dyn Store, &'a dyn Store);

impl Store for EitherStore<'_> {
    fn open(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>> {
        self.0.open(blob).or_else(|error| self.1.open(blob).map_err(|_| error))
    }

    fn has(&self, blob: &Descriptor) -> Result<bool> {
        Ok(self.0.has(blob)? || self.1.has(blob)?)
    }
}

impl Runner<'_> {
    /// The number of the base's layers, if all the others are tfbake's.
    fn base_height(self) -> Option<usize> {
        let own = self.image.own_layers.as_ref()?;
        self.image.is_as_built().then_some(*own.start())
    }
}

fn diff_ids(layers: &[(Descriptor, DiffId)]) -> Vec<DiffId> {
    layers.iter().map(|(_, diff_id)| *diff_id).collect()
}

/// `is_other_base` says that the bases are told apart already, by their digests.
pub fn compare(old: Option<Runner>, new: Runner, is_other_base: bool) -> Result<Vec<Named>> {
    let (old_layers, new_layers) = layers_to_read(old, new, is_other_base);
    let other = old.unwrap_or(new);
    let before =
        hashed_files_of(&EitherStore(&*other.image.store, &*new.image.store), &old_layers)?;
    let after = hashed_files_of(&EitherStore(&*new.image.store, &*other.image.store), &new_layers)?;
    let (listed_before, listed_after) = (listed(&before, other), listed(&after, new));

    let mut changes = Vec::new();
    for path in listed_before.keys().chain(listed_after.keys()).collect::<BTreeSet<_>>() {
        let is_no_news = match (before.get(path), after.get(path)) {
            (Some(Entry::Folder(was)), Some(Entry::Folder(is))) => was.is_none() || is.is_none(),
            // What it holds is listed.
            (Some(Entry::Folder(_)), None) => before.within(path).nth(1).is_some(),
            (None, Some(Entry::Folder(_))) => after.within(path).nth(1).is_some(),
            _ => false,
        };
        let change =
            Change::between(listed_before.get(path).cloned(), listed_after.get(path).cloned());
        if let Some(change) = change.filter(|_| !is_no_news) {
            changes.push((path.display().to_string(), change));
        }
    }
    Ok(changes)
}

fn layers_to_read(old: Option<Runner>, new: Runner, is_other_base: bool) -> (Layers, Layers) {
    let Some(old) = old else {
        return (Vec::new(), new.view.layers_around_mirror(new.base_height().unwrap_or(0)));
    };
    let base = |side: Runner, height| diff_ids(&side.image.variant.layers[..height]);
    if let (Some(old_height), Some(new_height)) = (old.base_height(), new.base_height())
        && (is_other_base || base(old, old_height) == base(new, new_height))
    {
        // No two of tfbake's layers have one file, so those that both sides have cancel out.
        let mut before = old.view.layers_around_mirror(old_height);
        let mut after = new.view.layers_around_mirror(new_height);
        let (in_old, in_new) = (diff_ids(&before), diff_ids(&after));
        before.retain(|(_, diff_id)| !in_new.contains(diff_id));
        after.retain(|(_, diff_id)| !in_old.contains(diff_id));
        return (before, after);
    }
    let (before, after) = (old.view.layers_around_mirror(0), new.view.layers_around_mirror(0));
    if diff_ids(&before) == diff_ids(&after) { Default::default() } else { (before, after) }
}

fn listed(tree: &FileTree, side: Runner) -> BTreeMap<PathBuf, String> {
    let is_in_mirror = |path: &Path| side.image.roots.iter().any(|root| path.starts_with(root));
    let mut entries = BTreeMap::new();
    for (path, entry) in tree.within(Path::new("/")) {
        let words = match entry {
            // Their bytes are compared as packages and modules.
            _ if side.view.is_of_the_mirror(path)
                || (tree.is_folder(path) && is_in_mirror(path)) =>
            {
                match entry.access().filter(|access| !is_as_tfbake_writes(*access)) {
                    Some(access) => access_in_words(access),
                    None => continue,
                }
            }
            Entry::Folder(None) => "folder".to_owned(),
            Entry::Folder(Some(access)) => format!("folder, {}", access_in_words(*access)),
            Entry::File(File { size, access, hash, attributes, .. }) => {
                let hash = hash.map(|hash| hash.to_string()).unwrap_or_default();
                let mut words =
                    format!("sha256:{hash}, {size} bytes, {}", access_in_words(*access));
                words.extend(
                    attributes
                        .iter()
                        .map(|(name, hash)| format!(", {name} {:.12}", hash.to_string())),
                );
                words
            }
            Entry::Link(target) => format!("link to {}", target.display()),
            Entry::Special => "special file".to_owned(),
        };
        entries.insert(path.clone(), words);
    }
    entries
}

fn is_as_tfbake_writes(Access { uid, gid, mode }: Access) -> bool {
    (uid, gid) == (0, 0) && [files::mode(false), files::mode(true)].contains(&mode)
}

fn access_in_words(Access { uid, gid, mode }: Access) -> String {
    if (uid, gid) == (0, 0) {
        format!("mode {mode:04o}")
    } else {
        format!("mode {mode:04o}, owner {uid}:{gid}")
    }
}
