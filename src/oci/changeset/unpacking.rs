//! Applies a layer's entries. Docker and containerd mostly stack layers with overlayfs, and
//! otherwise unpack one over another. Where the two differ, this follows overlayfs and says so.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::{Ambiguity, hidden_by, subject_of};
use crate::oci::file_tree::{Entry, File, FileOrigin, FileTree};
use crate::oci::layer::OPAQUE_WHITEOUT;
use crate::oci::{EntryKind, TarEntry};
use crate::support::files;
use crate::support::hash::Sha256;

/// These are the attributes by which overlayfs hides files, or takes them from elsewhere.
const STEERING: [&str; 4] =
    ["overlay.opaque", "overlay.redirect", "overlay.metacopy", "overlay.whiteout"];

pub struct Unpacking<'a> {
    tree: &'a mut FileTree,
    layer: usize,
    /// These are the paths that this layer has written, with the folders above them.
    written: HashSet<PathBuf>,
    /// These are the ones that its whiteouts have named.
    hidden: HashSet<PathBuf>,
    /// These are the ones that it has marked as opaque.
    emptied: HashSet<PathBuf>,
    pub ambiguities: Vec<Ambiguity>,
}

impl<'a> Unpacking<'a> {
    pub fn new(tree: &'a mut FileTree, layer: usize) -> Self {
        let [written, hidden, emptied] = Default::default();
        Self { tree, layer, written, hidden, emptied, ambiguities: Vec::new() }
    }

    fn note(&mut self, paths: &[&Path], why: &'static str) {
        let paths = paths.iter().map(|path| path.to_path_buf()).collect();
        self.ambiguities.push(Ambiguity { layer: self.layer, paths, why });
    }

    pub fn take(&mut self, number: usize, entry: &TarEntry, hash: Option<Sha256>) {
        let path = entry.path();
        if entry.climbs() {
            self.note(&[&path], "with .. in its name");
        }
        if entry.attributes.keys().any(|name| STEERING.iter().any(|ending| name.ends_with(ending)))
        {
            self.note(&[&path], "with an attribute of overlayfs");
        }
        if let Some(other) = &entry.sparse_name {
            self.note(&[&path, &files::resolve(Path::new("/"), other)], "marked as sparse");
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
            None => self.write(&path, number, entry, hash),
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
            // Later entries may take the same way, which is then no longer seen.
            let (target, followed) = (self.tree.real_path(obstacle), self.tree.real_path(subject));
            self.note(&[subject, &followed, &target], "below a link or a file");
        }
        for above in folder.ancestors() {
            if !self.tree.is_folder(above) {
                self.tree.0.insert(above.to_owned(), Entry::Folder(None));
            }
            self.mark_folder(above);
        }
    }

    /// Under overlayfs it takes the whiteout's place, and so shows again what that would hide.
    fn mark_folder(&mut self, path: &Path) {
        if self.written.insert(path.to_owned()) && self.hidden.contains(path) {
            self.note(&[path], "beside its own whiteout");
        }
    }

    fn empty(&mut self, folder: &Path) {
        if folder.parent().is_none() && self.layer > 0 {
            return self.note(&[folder], "marked as opaque");
        }
        if self.emptied.insert(folder.to_owned()) {
            self.tree.remove(folder, |path| self.written.contains(path));
        }
    }

    fn hide(&mut self, path: &Path) {
        if self.written.contains(path) {
            self.note(&[path], "beside its own whiteout");
        }
        if self.hidden.insert(path.to_owned()) {
            self.tree.remove(path, |path| self.written.contains(path));
        }
    }

    fn write(&mut self, path: &Path, number: usize, entry: &TarEntry, hash: Option<Sha256>) {
        let is_folder = entry.kind == EntryKind::Folder;
        if is_folder && self.written.contains(path) && !self.tree.is_folder(path) {
            self.note(&[path], "as a file and then as a folder");
        }
        let access = entry.access;
        let new = match entry.kind {
            EntryKind::Folder => Entry::Folder(Some(access)),
            EntryKind::File => {
                let origin = FileOrigin { layer: self.layer, entry: number, path: path.to_owned() };
                let attributes = entry.attributes.clone();
                Entry::File(File { size: entry.size, access, attributes, hash, origin })
            }
            EntryKind::Symlink => Entry::Link(entry.link.clone()),
            EntryKind::HardLink => self.linked(path, entry),
            EntryKind::Special => Entry::Special,
        };
        if is_folder {
            self.mark_folder(path);
        } else {
            self.tree.remove(path, |_| false);
            self.written.insert(path.to_owned());
        }
        self.tree.0.insert(path.to_owned(), new);
    }

    /// Docker gives the file the owner and the mode that its hard link states.
    fn linked(&mut self, path: &Path, link: &TarEntry) -> Entry {
        let target = files::resolve(Path::new("/"), &link.link);
        let is_file = self.tree.get(&target).is_some() && !self.tree.is_folder(&target);
        if !is_file || target.starts_with(path) {
            // Most give up on the whole image.
            self.note(&[path, Path::new("/")], "as a hard link to no file");
        } else if !self.written.contains(&target) {
            self.note(&[path], "as a hard link into a lower layer");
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
