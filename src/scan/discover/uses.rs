//! What units use other folders for. That, and not its name, makes a folder no unit.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::scan::disk::Disk;
use crate::support::files;

/// A root is where the reading of a unit starts.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    /// It is named by its configuration file.
    Terragrunt(PathBuf),
    Plain(PathBuf),
}

impl Root {
    pub fn folder(&self) -> &Path {
        match self {
            Self::Terragrunt(file) => files::parent(file),
            Self::Plain(folder) => folder,
        }
    }
}

/// A use is what a unit takes another folder for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// `terraform.source` names it.
    Source,
    /// A `module` block names it.
    Module,
    /// A stack copies it.
    Template,
    /// Its `terragrunt.hcl` is included.
    Include,
    /// Some of its `.tf` files are read as text, for a `generate` block.
    Fragments,
}

pub struct Uses<'a> {
    disk: &'a Disk,
    /// These are the folders that were given as PATH.
    named: BTreeSet<PathBuf>,
    by_folder: HashMap<OsString, BTreeSet<Use>>,
}

impl<'a> Uses<'a> {
    pub fn new(disk: &'a Disk, named: BTreeSet<PathBuf>) -> Self {
        Self { disk, named, by_folder: HashMap::default() }
    }

    pub fn emptied(&self) -> Self {
        Self::new(self.disk, self.named.clone())
    }

    pub fn add(&mut self, user: &Path, folder: &Path, how: Use) {
        if folder == user
            || self.by_folder.get(folder.as_os_str()).is_some_and(|known| known.contains(&how))
        {
            return;
        }
        let canonical = self.disk.canonical(&self.disk.real(folder));
        if canonical == self.disk.canonical(user) || self.is_asked_for(user, folder, how) {
            return;
        }
        for path in [folder.to_owned(), canonical] {
            self.by_folder.entry(path.into()).or_default().insert(how);
        }
    }

    /// Naming a folder says that it is run, unless it is a plain module or the parent of those in it.
    fn is_asked_for(&self, user: &Path, folder: &Path, how: Use) -> bool {
        let is_plain_module = || {
            matches!(how, Use::Source | Use::Module) && self.disk.terragrunt_file(folder).is_none()
        };
        self.named.contains(folder) && !user.starts_with(folder) && !is_plain_module()
    }

    pub fn of_folder(&self, folder: &Path) -> BTreeSet<Use> {
        let paths = [folder, &self.disk.canonical(folder)];
        let known = paths.iter().filter_map(|path| self.by_folder.get(path.as_os_str()));
        known.flatten().copied().collect()
    }

    /// A Terragrunt unit may lend its files to others.
    pub fn of(&self, root: &Root) -> BTreeSet<Use> {
        let mut uses = self.of_folder(root.folder());
        if matches!(root, Root::Terragrunt(_)) {
            uses.remove(&Use::Fragments);
        }
        uses
    }
}
