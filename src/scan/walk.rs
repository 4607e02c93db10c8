//! Finds the folders that may be units.

use std::path::{Path, PathBuf};

use super::disk::{Disk, EntryKind, STACK_FILE};
use super::workspace::CONFIGURATION;
use super::worlds::Root;
use super::{Cause, Place};
use crate::provider::Engine;
use crate::{cache, limits};

const PASSED_OVER: [&str; 6] =
    [".git", ".hg", ".svn", ".terraform", ".terragrunt-cache", "node_modules"];
const LIBRARIES: [&str; 3] = ["modules", "catalog", "templates"];
pub const STACK_FOLDER: &str = ".terragrunt-stack";
/// A folder that has one of these is a mirror or a cache.
const OUTPUT_MARKS: [&str; 2] = [".tfbake", cache::TAG_FILE];

#[derive(Default)]
pub struct Found {
    pub roots: Vec<Root>,
    pub stacks: Vec<PathBuf>,
    /// Folders with configuration that counts only if something uses it.
    pub libraries: Vec<PathBuf>,
    /// Folders with nothing but `.tofu` files, under Terraform.
    pub for_other_engine: Vec<PathBuf>,
    pub failures: Vec<(PathBuf, Cause)>,
}

pub struct Walk<'a> {
    pub disk: &'a Disk,
    pub engine: Engine,
    pub is_excluded: &'a dyn Fn(&Path) -> bool,
    pub found: Found,
    pub links_followed: usize,
}

impl Walk<'_> {
    /// `above` holds the real paths of the folders on the way here.
    pub fn visit(&mut self, folder: &Path, is_library: bool, above: &mut Vec<PathBuf>) {
        let listing = match self.disk.list(folder) {
            Ok(_) if above.len() > limits::NESTING => {
                return self.fail(
                    folder,
                    format!("folders are nested deeper than the limit of {}", limits::NESTING),
                );
            }
            Ok(listing) => listing,
            Err(reason) => return self.fail(folder, reason),
        };
        let has_configuration = |engine| {
            listing.iter().any(|(name, kind)| {
                *kind == EntryKind::File && CONFIGURATION.stem(name, engine).is_some()
            })
        };
        let root = self
            .disk
            .terragrunt_file(folder)
            .map(Root::Terragrunt)
            .or_else(|| has_configuration(self.engine).then(|| Root::Plain(folder.to_owned())));
        let has_stack = listing.contains_key(STACK_FILE);
        if root.is_none()
            && above.len() > 1
            && OUTPUT_MARKS.iter().any(|mark| listing.contains_key(*mark))
        {
            return;
        }
        if is_library {
            self.found.libraries.extend((root.is_some() || has_stack).then(|| folder.to_owned()));
        } else {
            self.found.for_other_engine.extend(
                (root.is_none() && has_configuration(Engine::OpenTofu)).then(|| folder.to_owned()),
            );
            self.found.roots.extend(root);
            self.found.stacks.extend(has_stack.then(|| folder.join(STACK_FILE)));
        }

        for (name, kind) in listing.iter().filter(|(_, kind)| **kind != EntryKind::File) {
            let child = folder.join(name);
            if PASSED_OVER.contains(&name.as_str())
                || (has_stack && name == STACK_FOLDER)
                || (self.is_excluded)(&child)
            {
                continue;
            }
            let is_link = *kind == EntryKind::LinkedFolder;
            let real = if is_link {
                self.disk.canonical(&child)
            } else {
                above.last().map_or(child.clone(), |parent| parent.join(name))
            };
            self.links_followed += usize::from(is_link);
            if is_link && above.iter().any(|ancestor| ancestor.starts_with(&real)) {
                self.fail(&child, "this symbolic link leads to a folder above it, in a cycle; remove it, or list it under exclude in tfbake.toml".to_owned());
            } else if is_link && self.links_followed >= limits::FOLDER_LINKS {
                if self.links_followed == limits::FOLDER_LINKS {
                    self.fail(
                        &child,
                        format!(
                            "the walk has followed its limit of {} symbolic links",
                            limits::FOLDER_LINKS
                        ),
                    );
                }
            } else {
                above.push(real);
                self.visit(&child, is_library || LIBRARIES.contains(&name.as_str()), above);
                above.pop();
            }
        }
    }

    fn fail(&mut self, folder: &Path, reason: String) {
        self.found.failures.push((
            folder.to_owned(),
            Cause::new(Place { file: self.disk.name(folder), line: 1 }, reason),
        ));
    }
}
