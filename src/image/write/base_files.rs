//! Answers a build's questions about the base's files: from the lock where that has the answer, and
//! else from the base's layers. The answers that it has given are what the next lock records.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

use super::Base;
use crate::cache::Cache;
use crate::image::files_of;
use crate::lock::{self, FileFacts, Search};
use crate::mirror::inventory;
use crate::oci::file_tree::Entry;
use crate::oci::{Access, FileTree, PathKind, path_kind};
use crate::provider::PackageId;
use crate::support::error::problem;
use crate::support::files;
use crate::support::parallel::{self, TryOnce};
use crate::tool::Tool;

/// By default it has no base, and so no files.
#[derive(Default)]
pub struct BaseFiles {
    source: Option<(Base, Cache)>,
    tree: TryOnce<FileTree>,
    given: Mutex<FileFacts>,
}

impl BaseFiles {
    pub fn of(base: &Base, cache: &Cache) -> Self {
        Self { source: Some((base.clone(), cache.clone())), ..Self::default() }
    }

    /// Tells whether it has a base to ask.
    pub fn is_known(&self) -> bool {
        self.source.is_some()
    }

    /// Tells whether the lock has lacked an answer so far.
    pub fn has_read_layers(&self) -> bool {
        self.tree.is_set()
    }

    pub fn answers_given(&self) -> FileFacts {
        parallel::lock(&self.given).clone()
    }

    /// Asks all that `facts` answer, which may be of another base.
    pub fn ask_as(&self, facts: &FileFacts) -> Result<()> {
        for path in facts.paths.keys() {
            self.kind(path.as_ref())?;
        }
        for (search, found) in &facts.searches {
            for folder in found.keys() {
                self.search(*search, folder.as_ref())?;
            }
        }
        Ok(())
    }

    fn tree(&self, (base, cache): &(Base, Cache)) -> Result<&FileTree> {
        self.tree.get(|| {
            let tree = files_of(&*base.image.store, &base.platform_image.layers, cache)
                .with_context(|| format!("cannot read the files of the base {}", base.pin))?;
            require_true(&base.files, &tree)?;
            Ok(tree)
        })
    }

    /// Returns what is at this very path, with no link followed.
    pub fn kind(&self, path: &Path) -> Result<PathKind> {
        let (Some(source), Some(parent)) = (&self.source, path.parent()) else {
            return Ok(if self.is_known() { PathKind::Folder(None) } else { PathKind::Absent });
        };
        // So a new folder takes one line in the lock, whatever is put into it.
        if !self.kind(parent)?.is_folder() {
            return Ok(PathKind::Absent);
        }
        let recorded = path.to_str().and_then(|path| source.0.files.paths.get(path));
        let kind = match recorded {
            Some(kind) => kind.clone(),
            None => self.tree(source)?.kind(path),
        };
        let is_text = !matches!(&kind, PathKind::Link(target) if target.to_str().is_none());
        if let Some(path) = path.to_str().filter(|_| is_text) {
            parallel::lock(&self.given).paths.insert(path.to_owned(), kind.clone());
        }
        Ok(kind)
    }

    /// `folder` must be a real path.
    pub fn search(&self, search: Search, folder: &Path) -> Result<Vec<PathBuf>> {
        let Some(source) = &self.source else { return Ok(Vec::new()) };
        if !self.kind(folder)?.is_folder() {
            return Ok(Vec::new());
        }
        let name = folder.to_string_lossy().into_owned();
        let found = match source.0.files.searches.get(&search).and_then(|found| found.get(&name)) {
            Some(paths) => paths.clone(),
            None => search_in(self.tree(source)?, search, folder),
        };
        let paths = found.iter().map(PathBuf::from).collect();
        parallel::lock(&self.given).searches.entry(search).or_default().insert(name, found);
        Ok(paths)
    }

    /// Follows every link on the way, as far as the base goes.
    pub fn real_path(&self, path: &Path) -> Result<PathBuf> {
        path_kind::real_path(path, &|path| self.kind(path))
    }

    pub fn has(&self, path: &Path) -> Result<bool> {
        Ok(self.kind(path)? != PathKind::Absent)
    }

    pub fn access(&self, folder: &Path) -> Result<Option<Access>> {
        match self.kind(folder)? {
            PathKind::Folder(access) => Ok(access),
            _ => Ok(None),
        }
    }

    /// Returns what keeps a folder from being made at this real path.
    pub fn obstacle_to_folder<'a>(&self, real: &'a Path) -> Result<Option<&'a Path>> {
        for above in real.ancestors() {
            if !matches!(self.kind(above)?, PathKind::Absent | PathKind::Folder(_)) {
                return Ok(Some(above));
            }
        }
        Ok(None)
    }
}

fn require_true(recorded: &FileFacts, tree: &FileTree) -> Result<()> {
    for (path, said) in &recorded.paths {
        let found = tree.kind(path.as_ref());
        ensure!(
            found == *said,
            problem!(
                "{} records the base's {path} as `{said}`, but it is `{found}`",
                lock::FILE_NAME
            )
            .hint(
                "find out who changed the lock; `tfbake lock --upgrade-base` reads the base again"
            )
            .verdict()
        );
    }
    Ok(())
}

fn search_in(tree: &FileTree, search: Search, folder: &Path) -> Vec<String> {
    let is_wanted = |(path, entry): &(&PathBuf, &Entry)| match search {
        Search::Tools => {
            files::parent(path) == folder && Tool::of_program(path, &tree.real_path(path)).is_some()
        }
        Search::ForeignFiles => {
            !matches!(entry, Entry::Folder(_))
                && !is_part_of_a_mirror(&files::relative(path, folder))
        }
        Search::Links => matches!(entry, Entry::Link(_)),
    };
    let found = tree.within(folder).filter(is_wanted);
    found.map(|(path, _)| path.to_string_lossy().into_owned()).collect()
}

fn is_part_of_a_mirror(path: &str) -> bool {
    let is_index = match path.split('/').collect::<Vec<_>>()[..] {
        [host, _, _, name] => host.contains('.') && name.ends_with(".json"),
        _ => false,
    };
    is_index
        || PackageId::from_path(path).is_some()
        || Path::new(path).starts_with(inventory::FOLDER)
}
