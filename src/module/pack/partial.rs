//! A commit of our own, which has only some of an upstream commit's files.
//!
//! Upstream's trees would name the other files, and its commit would stand for all of them in
//! Terragrunt's store. These objects follow from the files and upstream's id alone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::ObjectKind;
use super::tree::Mode;
use crate::module::{ObjectFormat, ObjectId};

/// This is a file or a link, by its path from the top.
pub struct PartialFile {
    pub path: PathBuf,
    pub mode: Mode,
    pub id: ObjectId,
}

/// Returns the commit, and then each of its trees.
pub fn objects(upstream: ObjectId, files: &[PartialFile]) -> Vec<(ObjectKind, Vec<u8>)> {
    let mut objects = Vec::new();
    let files = files.iter().map(|file| (file.path.as_path(), file)).collect();
    let tree = add_tree(files, upstream.format(), &mut objects);
    let someone = "tfbake <> 0 +0000";
    let commit =
        format!("tree {tree}\nauthor {someone}\ncommitter {someone}\n\nA part of {upstream}\n");
    objects.push((ObjectKind::Commit, commit.into_bytes()));
    objects.reverse();
    objects
}

/// Each file comes with its path from the tree's own folder.
fn add_tree(
    files: Vec<(&Path, &PartialFile)>,
    format: ObjectFormat,
    out: &mut Vec<(ObjectKind, Vec<u8>)>,
) -> ObjectId {
    // Git sorts a folder as if its name ended in a slash.
    let mut entries = BTreeMap::new();
    let mut folders = BTreeMap::<&[u8], Vec<_>>::new();
    for (path, file) in files {
        let mut names = path.iter();
        let name = names.next().unwrap_or_default().as_encoded_bytes();
        if names.as_path().as_os_str().is_empty() {
            entries.insert(name.to_vec(), (file.mode, name, file.id));
        } else {
            folders.entry(name).or_default().push((names.as_path(), file));
        }
    }
    for (name, inner) in folders {
        entries.insert([name, b"/"].concat(), (Mode::Folder, name, add_tree(inner, format, out)));
    }
    let mut tree = Vec::new();
    for (mode, name, id) in entries.into_values() {
        tree.extend([format!("{:o} ", mode as u32).as_bytes(), name, &[0], id.bytes()].concat());
    }
    let id = id_of(ObjectKind::Tree, &tree, format);
    out.push((ObjectKind::Tree, tree));
    id
}

pub fn id_of(kind: ObjectKind, content: &[u8], format: ObjectFormat) -> ObjectId {
    let mut hasher = kind.hasher(content.len() as u64, format);
    hasher.update(content);
    hasher.finish()
}
