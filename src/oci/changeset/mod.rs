//! What one layer does to the files below it. Docker and containerd mostly stack layers with
//! overlayfs, and otherwise unpack one over another. Where the two differ, this follows overlayfs
//! and says so.
//!
//! <https://github.com/opencontainers/image-spec/blob/main/layer.md#applying-changesets>

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fmt;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::file_tree::{Entry, File, FileTree, Origin};
use super::layer::{self, OPAQUE_WHITEOUT};
use super::{Descriptor, DiffId, EntryKind, Store, TarEntry};
use crate::artifact::{Hashing, Sha256};
use crate::error::problem;
use crate::files;

const WHITEOUT: &[u8] = b".wh.";

/// A changeset is a layer's entries in order, each with its hash if it was asked for.
pub struct Changeset(Vec<(TarEntry, Option<Sha256>)>);

/// An ambiguity is an entry whose effect depends on the program that unpacks it.
#[derive(Debug)]
pub struct Ambiguity {
    pub layer: usize,
    /// The entry's own, and then any other that some program would change for it.
    pub paths: Vec<PathBuf>,
    why: &'static str,
}

impl fmt::Display for Ambiguity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "layer {} has {:?} {}", self.layer + 1, self.paths[0], self.why)
    }
}

/// The name that a whiteout hides.
fn hidden_by(name: &OsStr) -> Option<&OsStr> {
    name.as_bytes().strip_prefix(WHITEOUT).map(OsStr::from_bytes)
}

/// The path that an entry changes, with all below it unless the entry is a folder.
fn subject_of(entry: &TarEntry) -> PathBuf {
    let path = entry.path();
    match path.file_name() {
        Some(name) if name == OPAQUE_WHITEOUT => files::parent(&path).to_owned(),
        Some(name) => files::resolve(files::parent(&path), hidden_by(name).unwrap_or(name)),
        None => path,
    }
}

fn is_whiteout(entry: &TarEntry) -> bool {
    entry.path().file_name().and_then(hidden_by).is_some()
}

fn is_folder(entry: &TarEntry) -> bool {
    entry.kind == EntryKind::Folder && !is_whiteout(entry)
}

impl Changeset {
    /// `look` gets each regular file with its path, and gives its hash if it has one.
    pub fn read(
        store: &dyn Store,
        (descriptor, diff_id): &(Descriptor, DiffId),
        mut look: impl FnMut(&Path, &mut dyn Read) -> Result<Option<Sha256>>,
    ) -> Result<Self> {
        let mut entries = Vec::new();
        let found = layer::read(store, descriptor, &mut |entry, content| {
            let is_file = entry.kind == EntryKind::File && !is_whiteout(entry);
            let hash = if is_file { look(&entry.path(), content)? } else { None };
            entries.push((entry.clone(), hash));
            Ok(())
        })?;
        let digest = descriptor.digest;
        ensure!(
            found == *diff_id,
            problem!("the layer {digest} unpacks to {found}, and the config lists {diff_id}")
                .verdict()
        );
        Ok(Self(entries))
    }

    /// A `look` that hashes.
    pub fn hash(_: &Path, content: &mut dyn Read) -> Result<Option<Sha256>> {
        let mut hashing = Hashing::new(io::sink());
        files::copy(content, &mut hashing)?;
        Ok(Some(hashing.hash()))
    }

    /// Whether any entry may change what lies at or below `top`.
    pub fn touches(&self, top: &Path) -> bool {
        self.0.iter().any(|(entry, _)| {
            let subject = subject_of(entry);
            subject.starts_with(top) || (top.starts_with(&subject) && !is_folder(entry))
        })
    }

    /// The first path that it changes outside `top`, apart from the folders that lead there.
    pub fn first_beyond(&self, top: &Path) -> Option<PathBuf> {
        let is_beyond = |entry: &&TarEntry| {
            let subject = subject_of(entry);
            let leads_there = is_folder(entry) && top.starts_with(&subject);
            !leads_there && !subject.starts_with(top)
        };
        self.0.iter().map(|(entry, _)| entry).find(is_beyond).map(subject_of)
    }

    /// Whether it names each folder before it writes there, or `known` has that folder. Otherwise
    /// the folder may be a link of a lower layer, and lead anywhere.
    pub fn stands_on(&self, known: &FileTree) -> bool {
        let mut named = HashSet::from([PathBuf::from("/")]);
        self.0.iter().all(|(entry, _)| {
            let path = entry.path();
            let is_placed = path
                .parent()
                .is_none_or(|folder| named.contains(folder) || known.is_folder(folder));
            if entry.kind == EntryKind::Folder {
                named.insert(path);
            }
            is_placed
        })
    }

    /// `layer` is its position in the image.
    pub fn apply(&self, layer: usize, tree: &mut FileTree) -> Vec<Ambiguity> {
        let mut unpacking = Unpacking {
            tree,
            layer,
            written: HashSet::new(),
            hidden: HashSet::new(),
            ambiguities: Vec::new(),
        };
        for (entry, hash) in &self.0 {
            unpacking.take(entry, *hash);
        }
        unpacking.ambiguities
    }
}

/// One layer on its way into a tree.
struct Unpacking<'a> {
    tree: &'a mut FileTree,
    layer: usize,
    /// The paths that this layer has written, with the folders above them.
    written: HashSet<PathBuf>,
    /// Those that its whiteouts have named.
    hidden: HashSet<PathBuf>,
    ambiguities: Vec<Ambiguity>,
}

impl Unpacking<'_> {
    fn note(&mut self, paths: &[&Path], why: &'static str) {
        let paths = paths.iter().map(|path| path.to_path_buf()).collect();
        self.ambiguities.push(Ambiguity { layer: self.layer, paths, why });
    }

    fn take(&mut self, entry: &TarEntry, hash: Option<Sha256>) {
        let path = entry.path();
        if entry.climbs() {
            self.note(&[&path], "with .. in its name");
        }
        if entry.steers_overlay {
            self.note(&[&path], "with an attribute of overlayfs");
        }
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            if entry.kind != EntryKind::Folder {
                self.note(&[&path], "as no folder");
            }
            return;
        };
        if folder.iter().any(|part| hidden_by(part).is_some()) {
            return self.note(&[&path], "inside a whiteout");
        }
        self.make_folders(folder, &subject_of(entry));
        match hidden_by(name) {
            Some(_) if name == OPAQUE_WHITEOUT => self.empty(folder),
            Some(hidden) if ["", ".", ".."].map(OsStr::new).contains(&hidden) => {
                self.note(&[&path, &subject_of(entry)], "as a whiteout of no name")
            }
            Some(hidden) => self.hide(&folder.join(hidden)),
            None => self.write(&path, entry, hash),
        }
    }

    /// Under overlayfs a folder takes the place of a lower link, which an unpacker would follow.
    fn make_folders(&mut self, folder: &Path, subject: &Path) {
        if self.written.contains(folder) && self.tree.is_folder(folder) {
            return;
        }
        let is_in_the_way =
            |above: &&Path| self.tree.get(above).is_some() && !self.tree.is_folder(above);
        if let Some(obstacle) = folder.ancestors().find(is_in_the_way) {
            let rest = subject.strip_prefix(obstacle).unwrap_or(subject);
            let followed = self.tree.real_path(obstacle).join(rest);
            self.note(&[subject, &followed], "below a link or a file");
        }
        for above in folder.ancestors() {
            if !self.tree.is_folder(above) {
                self.tree.0.insert(above.to_owned(), Entry::Folder(None));
            }
            self.mark_written(above);
        }
    }

    fn mark_written(&mut self, path: &Path) {
        if self.written.insert(path.to_owned()) && self.hidden.contains(path) {
            self.note(&[path], "beside its own whiteout");
        }
    }

    fn empty(&mut self, folder: &Path) {
        if folder.parent().is_none() && self.layer > 0 {
            return self.note(&[folder], "marked as opaque");
        }
        self.tree.remove(folder, |path| self.written.contains(path));
    }

    fn hide(&mut self, path: &Path) {
        if self.written.contains(path) {
            self.note(&[path], "beside its own whiteout");
        }
        self.tree.remove(path, |path| self.written.contains(path));
        self.hidden.insert(path.to_owned());
    }

    fn write(&mut self, path: &Path, entry: &TarEntry, hash: Option<Sha256>) {
        let is_folder = entry.kind == EntryKind::Folder;
        if self.written.contains(path) && !(is_folder && self.tree.is_folder(path)) {
            self.note(&[path], "twice");
        }
        let access = entry.access;
        let new = match entry.kind {
            EntryKind::Folder => Entry::Folder(Some(access)),
            EntryKind::File => {
                let origin = Origin { layer: self.layer, path: path.to_owned() };
                Entry::File(File { size: entry.size, access, hash, origin })
            }
            EntryKind::Symlink => Entry::Link(entry.link.clone()),
            EntryKind::HardLink => self.linked(path, entry),
            EntryKind::Special => Entry::Special,
        };
        if !is_folder {
            self.tree.remove(path, |_| false);
        }
        self.tree.0.insert(path.to_owned(), new);
        self.mark_written(path);
    }

    /// Docker gives the file the owner and the mode that its hard link states.
    fn linked(&mut self, path: &Path, link: &TarEntry) -> Entry {
        let target = files::resolve(Path::new("/"), &link.link);
        if !self.written.contains(&target) || self.tree.is_folder(&target) || target == path {
            self.note(&[path], "as a hard link to no file of that layer");
        }
        match self.tree.0.get_mut(&target) {
            Some(Entry::File(file)) => {
                file.access = link.access;
                Entry::File(file.clone())
            }
            Some(Entry::Link(target)) => Entry::Link(target.clone()),
            _ => Entry::Special,
        }
    }
}

#[cfg(test)]
mod tests;
