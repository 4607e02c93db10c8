//! Walks a folder of an image as the engines walk a mirror.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::mirror::tree::PACKAGE_DEPTH;
use crate::oci::file_tree::{Entry, File, FileTree};
use crate::support::{files, limits};

/// A walk is what is below a folder, by the paths from there.
#[derive(Default)]
pub struct Walk<'a> {
    pub files: BTreeMap<String, &'a File>,
    pub folders: Vec<String>,
    links_followed: usize,
}

impl<'a> Walk<'a> {
    /// Of two roots with the same file, the first has it.
    pub fn of(tree: &'a FileTree, roots: &[impl AsRef<Path>]) -> Result<Self> {
        let mut walk = Self::default();
        for root in roots {
            walk.descend(tree, &tree.real_path(root.as_ref()), Path::new(""))?;
        }
        Ok(walk)
    }

    /// `named` is the way by which the walk has come to `real`.
    fn descend(&mut self, tree: &'a FileTree, real: &Path, named: &Path) -> Result<()> {
        for (path, entry) in tree.within(real).skip(1) {
            let named = named.join(files::relative(path, real));
            let name = named.to_string_lossy().into_owned();
            let depth = named.iter().count();
            if let Some(file) = tree.file(path) {
                self.files.entry(name).or_insert(file);
            } else if let Entry::Folder(_) = entry {
                self.folders.push(name);
            } else if depth >= PACKAGE_DEPTH {
                let target = tree.real_path(path);
                if tree.is_folder(&target) {
                    self.links_followed += 1;
                    ensure!(
                        self.links_followed <= limits::FOLDER_LINKS && depth <= limits::NESTING,
                        "the mirror's links to folders form a cycle, or there are too many"
                    );
                    self.folders.push(name);
                    self.descend(tree, &target, &named)?;
                }
            }
        }
        Ok(())
    }
}
