//! Finds the folders that may be units.

use std::path::{Path, PathBuf};

use super::uses::Root;
use crate::cache;
use crate::hcl::Cause;
use crate::provider::Engine;
use crate::scan::disk::{Disk, EntryKind, Listing};
use crate::scan::file::STACK_FILE;
use crate::scan::terragrunt::{CACHE_FOLDER, CONFIGURATION};
use crate::scan::worlds::Scanner;
use crate::support::{limits, parallel};

pub(super) const PASSED_OVER: [&str; 6] =
    [".git", ".hg", ".svn", ".terraform", CACHE_FOLDER, "node_modules"];
pub const LIBRARIES: [&str; 3] = ["modules", "catalog", "templates"];
pub const STACK_FOLDER: &str = ".terragrunt-stack";
const CONFIG_VARIABLES: [&str; 2] = ["TG_CONFIG", "TERRAGRUNT_CONFIG"];
/// A folder that has one of these is a mirror or a cache.
const OUTPUT_MARKS: [&str; 2] = [".tfbake", cache::TAG_FILE];

/// This tells whether the user has excluded a folder.
pub type IsExcluded<'a> = dyn Fn(&Path) -> bool + Sync + 'a;

/// This is the configuration that a walk of the folders has found.
#[derive(Default)]
pub struct Found {
    pub ordinary: Configs,
    /// These are under `modules/`, `catalog/` or `templates/`.
    pub in_libraries: Configs,
    /// These are folders with nothing but `.tofu` files, under Terraform.
    pub for_other_engine: Vec<PathBuf>,
    pub failures: Vec<(PathBuf, Cause)>,
}

#[derive(Default)]
pub struct Configs {
    pub roots: Vec<Root>,
    /// They are named by their files.
    pub stacks: Vec<PathBuf>,
}

impl Configs {
    pub fn is_empty(&self) -> bool {
        self.roots.is_empty() && self.stacks.is_empty()
    }

    pub fn extend(&mut self, other: Self) {
        self.roots.extend(other.roots);
        self.stacks.extend(other.stacks);
    }
}

impl Scanner<'_> {
    pub fn walk(&self, top: &Path, is_excluded: &IsExcluded) -> Found {
        let found = Found::default();
        let mut walk =
            Walk { scanner: self, disk: self.disk, is_excluded, found, links_followed: 0 };
        if self.config_name().is_some_and(|name| name.contains('/')) {
            let reason = "TG_CONFIG has a folder in it, so the units that it is run with are not known; \
                 set it to a file name only, or unset it for tfbake and pass that file as PATH";
            walk.fail(top, reason.to_owned());
        }
        walk.list_ahead(top);
        walk.visit(top, false, &mut vec![self.disk.canonical(&self.disk.real(top))]);
        walk.found
    }

    /// Returns the file that Terragrunt would run in this folder.
    pub fn config_in(&self, folder: &Path) -> Option<PathBuf> {
        let named = self.config_name().map(|name| folder.join(name));
        named.filter(|path| self.disk.is_listed(path)).or_else(|| self.disk.terragrunt_file(folder))
    }

    fn config_name(&self) -> Option<&str> {
        let name = CONFIG_VARIABLES.iter().find_map(|variable| self.environment.get(variable))?;
        Some(name.trim_start_matches("./"))
    }
}

struct Walk<'a> {
    scanner: &'a Scanner<'a>,
    disk: &'a Disk,
    is_excluded: &'a IsExcluded<'a>,
    found: Found,
    links_followed: usize,
}

impl<'a> Walk<'a> {
    /// Lists the folders on all cores, a level at a time, so that `visit` finds them listed. It
    /// follows no link, and keeps out of what may be output.
    fn list_ahead(&self, top: &Path) {
        let mut level = vec![top.to_owned()];
        for depth in 0..limits::NESTING {
            let children = parallel::map_on_cores(&level, |folder| {
                let listing = self.disk.list(folder).unwrap_or_default();
                if depth > 0 && (has_output_mark(&listing) || is_download(folder, &listing)) {
                    return Vec::new();
                }
                let children = self.children(folder, &listing);
                children.filter(|(_, _, is_link)| !is_link).map(|(_, child, _)| child).collect()
            });
            level = children.into_iter().flatten().collect();
        }
    }

    /// The folders to go on to, each with its name and whether it is a link.
    fn children<'l>(
        &self,
        folder: &'l Path,
        listing: &'l Listing,
    ) -> impl Iterator<Item = (&'l str, PathBuf, bool)> + use<'l, 'a> {
        let is_excluded = self.is_excluded;
        let has_stack = listing.contains_key(STACK_FILE);
        listing.iter().filter_map(move |(name, kind)| {
            let is_passed_over = kind.is_file()
                || PASSED_OVER.contains(&name.as_str())
                || (has_stack && name == STACK_FOLDER);
            if is_passed_over {
                return None;
            }
            let child = folder.join(name);
            (!is_excluded(&child)).then_some((
                name.as_str(),
                child,
                *kind == EntryKind::LinkedFolder,
            ))
        })
    }

    /// `above` holds the real paths of the folders on the way here.
    fn visit(&mut self, folder: &Path, is_library: bool, above: &mut Vec<PathBuf>) {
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
            listing
                .iter()
                .any(|(name, kind)| kind.is_file() && CONFIGURATION.stem(name, engine).is_some())
        };
        let root = self.scanner.config_in(folder).map(Root::Terragrunt).or_else(|| {
            has_configuration(self.scanner.engine).then(|| Root::Plain(folder.to_owned()))
        });
        let has_stack = listing.contains_key(STACK_FILE);
        let is_output = root.is_none() && has_output_mark(&listing);
        if above.len() > 1 && (is_output || is_download(folder, &listing)) {
            return;
        }
        if !is_library && root.is_none() && has_configuration(Engine::OpenTofu) {
            self.found.for_other_engine.push(folder.to_owned());
        }
        let configs =
            if is_library { &mut self.found.in_libraries } else { &mut self.found.ordinary };
        configs.roots.extend(root);
        if has_stack {
            configs.stacks.push(folder.join(STACK_FILE));
        }

        for (name, child, is_link) in self.children(folder, &listing) {
            let real = if is_link {
                self.disk.canonical(&self.disk.real(&child))
            } else {
                above.last().map_or(child.clone(), |parent| parent.join(name))
            };
            self.links_followed += usize::from(is_link);
            if is_link && above.iter().any(|ancestor| ancestor.starts_with(&real)) {
                self.fail(
                    &child,
                    "this symbolic link leads to a folder above it, in a cycle; remove it, or \
                     add it to exclude in tfbake.toml"
                        .to_owned(),
                );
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
                self.visit(&child, is_library || LIBRARIES.contains(&name), above);
                above.pop();
            }
        }
    }

    fn fail(&mut self, folder: &Path, reason: String) {
        self.found.failures.push((folder.to_owned(), Cause::new(self.disk.start(folder), reason)));
    }
}

fn has_output_mark(listing: &Listing) -> bool {
    OUTPUT_MARKS.iter().any(|mark| listing.contains_key(*mark))
}

/// Tells whether Terragrunt copied a source here, under a `download_dir` of any name. It calls such
/// a folder by a SHA-1 in Base64.
fn is_download(folder: &Path, listing: &Listing) -> bool {
    const HASH_LENGTH: usize = 27;
    listing.contains_key(".terragrunt-source-version")
        && folder.file_name().is_some_and(|name| name.len() == HASH_LENGTH)
}
