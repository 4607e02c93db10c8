//! How the files of two images differ, apart from the mirror's.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Change, ImageSide, Named};
use crate::image::read::InImage;
use crate::image::{LayerRole, hashed_files_of};
use crate::oci::file_tree::{Entry, File};
use crate::oci::{Access, Descriptor, DiffId, FileTree, Store};

type Layers = Vec<(Descriptor, DiffId)>;

/// This store has the layers of both images. A delta's may be with the image that it is compared to.
struct BothImages<'a>([&'a InImage; 2]);

impl Store for BothImages<'_> {
    fn open(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>> {
        self.store_with(blob)?.context("neither image has the layer")?.open(blob)
    }

    fn has(&self, blob: &Descriptor) -> Result<bool> {
        Ok(self.store_with(blob)?.is_some())
    }
}

impl<'a> BothImages<'a> {
    fn of(old: ImageSide<'a>, new: ImageSide<'a>) -> Self {
        let mut images = [old.image, new.image];
        // An archive is nearer than a registry.
        images.sort_by_key(|image| image.store.repository().is_some());
        Self(images)
    }

    /// An image's store is asked only for the layers of that image.
    fn store_with(&self, blob: &Descriptor) -> Result<Option<&'a dyn Store>> {
        for InImage { platform_image, store, .. } in self.0 {
            let is_listed =
                platform_image.layers.iter().any(|(layer, _)| layer.digest == blob.digest);
            if is_listed && (store.repository().is_some() || store.has(blob)?) {
                return Ok(Some(&**store));
            }
        }
        Ok(None)
    }

    fn lacks(&self, layers: &[(Descriptor, DiffId)]) -> Result<Layers> {
        let mut lacking = Vec::new();
        for layer in layers {
            if !self.has(&layer.0)? {
                lacking.push(layer.clone());
            }
        }
        Ok(lacking)
    }
}

impl ImageSide<'_> {
    /// Returns the number of the base's layers, if all the others are tfbake's.
    fn base_height(self) -> Option<usize> {
        let roles = self.image.roles.as_ref()?;
        self.image.is_as_built().then_some(roles.start_of(LayerRole::Whiteout))
    }
}

fn diff_ids(layers: &[(Descriptor, DiffId)]) -> Vec<DiffId> {
    layers.iter().map(|(_, diff_id)| *diff_id).collect()
}

/// `is_other_base` says that the bases are told apart already, by their digests.
pub fn compare(old: Option<ImageSide>, new: ImageSide, is_other_base: bool) -> Result<Vec<Named>> {
    let Some(old) = old else {
        let layers = new.view.layers_around_mirror(new.base_height().unwrap_or(0));
        return compare_layers((new, Vec::new()), (new, layers));
    };
    let whole = || [old, new].map(|side| side.view.layers_around_mirror(0));
    if let Some([before, after]) = own_layers_that_differ(old, new, is_other_base) {
        let changes = compare_layers((old, before), (new, after))?;
        // A file on one side alone may stand in the place of one of the base's.
        let is_one_sided = |(_, change): &Named| change.before.is_none() || change.after.is_none();
        let store = BothImages::of(old, new);
        if is_other_base
            || !changes.iter().any(is_one_sided)
            || !store.lacks(&whole().concat())?.is_empty()
        {
            return Ok(changes);
        }
    }
    let [before, after] = whole();
    if diff_ids(&before) == diff_ids(&after) {
        return Ok(Vec::new());
    }
    compare_layers((old, before), (new, after))
}

/// Returns `None` where the base, or a layer above tfbake's, may make a difference.
fn own_layers_that_differ(
    old: ImageSide,
    new: ImageSide,
    is_other_base: bool,
) -> Option<[Layers; 2]> {
    let (old_height, new_height) = (old.base_height()?, new.base_height()?);
    let base = |side: ImageSide, height| diff_ids(&side.image.platform_image.layers[..height]);
    if !is_other_base && base(old, old_height) != base(new, new_height) {
        return None;
    }
    // No two of tfbake's layers have one file, so those that both sides have cancel out.
    let mut before = old.view.layers_around_mirror(old_height);
    let mut after = new.view.layers_around_mirror(new_height);
    let (in_old, in_new) = (diff_ids(&before), diff_ids(&after));
    before.retain(|(_, diff_id)| !in_new.contains(diff_id));
    after.retain(|(_, diff_id)| !in_old.contains(diff_id));
    Some([before, after])
}

fn compare_layers(
    (old, mut old_layers): (ImageSide, Layers),
    (new, mut new_layers): (ImageSide, Layers),
) -> Result<Vec<Named>> {
    let store = BothImages::of(old, new);
    let mut changes = Vec::new();
    let (in_old, in_new) = (diff_ids(&old_layers), diff_ids(&new_layers));
    for (layer, diff_id) in store.lacks(&[&old_layers[..], &new_layers].concat())? {
        let words = |side: &[DiffId]| {
            side.contains(&diff_id).then(|| "not in the delta, and so not read".to_owned())
        };
        let change = Change::between(words(&in_old), words(&in_new));
        changes.extend(change.map(|change| (format!("the layer {}", layer.digest), change)));
        old_layers.retain(|(_, other)| *other != diff_id);
        new_layers.retain(|(_, other)| *other != diff_id);
    }
    let [before, after] = hashed_files_of(&store, [&old_layers, &new_layers])?;
    let (listed_before, listed_after) = (listed(&before, old), listed(&after, new));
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

fn listed(tree: &FileTree, side: ImageSide) -> BTreeMap<PathBuf, String> {
    let is_in_mirror = |path: &Path| side.image.roots.iter().any(|root| path.starts_with(root));
    let mut entries = BTreeMap::new();
    for (path, entry) in tree.within(Path::new("/")) {
        let words = match entry {
            // Their bytes are compared as packages and modules.
            _ if side.view.is_of_the_mirror(path)
                || (tree.is_folder(path) && is_in_mirror(path)) =>
            {
                match entry.access().filter(|access| !access.is_as_tfbake_writes()) {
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

fn access_in_words(Access { uid, gid, mode }: Access) -> String {
    if (uid, gid) == (0, 0) {
        format!("mode {mode:04o}")
    } else {
        format!("mode {mode:04o}, owner {uid}:{gid}")
    }
}
