//! A parent file as PATH stands for the units below it that include it or, with none, for what it
//! generates.

use std::path::{Path, PathBuf};

use super::candidates::Candidates;
use super::uses::Root;
use super::walk::Found;
use crate::scan::file::TERRAGRUNT_FILES;
use crate::scan::worlds::{Scanner, UnitAnswer};
use crate::support::files;

impl Scanner<'_> {
    /// `found` is what is in the parent's folder.
    pub fn children_of(&self, parent: &Path, mut found: Found) -> Candidates {
        let is_plain = |root: &mut Root| matches!(root, Root::Plain(_));
        let plain: Vec<Root> = found.ordinary.roots.extract_if(.., is_plain).collect();
        let mut all = self.read_found(found);
        let why = "it has no terragrunt.hcl that includes the given file";
        all.surprises.extend(plain.iter().map(|root| (root.folder().to_owned(), why)));
        let why = "it includes the given file, but is not below it; pass it as PATH too";
        all.surprises.extend(self.children_elsewhere(parent).into_iter().map(|child| (child, why)));

        let is_child = |outcome: &UnitAnswer| self.is_among(parent, &outcome.included);
        let has_children = all.roots.values().any(is_child);
        let itself = Root::Terragrunt(parent.to_owned());
        all.roots.retain(|root, outcome| {
            // Of a unit that could not be read there is no telling whom it includes.
            let is_unread = outcome.included.is_empty() && !outcome.is_resolved();
            let counts = *root == itself || is_child(outcome) || is_unread;
            if !counts {
                let why = "it does not include the given file";
                all.surprises.push((root.folder().to_owned(), why));
            }
            counts
        });
        if !has_children
            && !TERRAGRUNT_FILES.iter().any(|name| parent.ends_with(name))
            && let Some(outcome) = self.read_alone(parent)
        {
            all.roots.retain(|root, _| root.folder() != itself.folder());
            all.unreal.insert(itself.folder().to_owned());
            all.roots.insert(itself, outcome);
        }
        all
    }

    /// Returns `None` for a file that is no configuration, or that would give a unit nothing to
    /// run.
    fn read_alone(&self, parent: &Path) -> Option<UnitAnswer> {
        let extension = parent.extension()?;
        if extension != "hcl" && extension != "json" {
            return None;
        }
        let outcome = self.read(&Root::Terragrunt(parent.to_owned()));
        let findings = &outcome.findings;
        let is_empty = findings.providers.is_empty() && findings.configuration.is_empty();
        if is_empty && outcome.is_resolved() { None } else { Some(outcome) }
    }

    /// Returns the folders of the repository, outside the parent's, whose units include it.
    fn children_elsewhere(&self, parent: &Path) -> Vec<PathBuf> {
        let own = files::parent(parent);
        let Some(repository) = files::repository_root(own).filter(|root| *root != own) else {
            return Vec::new();
        };
        let found = self.walk(repository, &|folder| folder == own || (self.is_excluded)(folder));
        let mut children = Vec::new();
        for root in found.ordinary.roots {
            let Root::Terragrunt(config) = &root else { continue };
            let mut evaluator = self.evaluator(root.folder());
            evaluator.open_includes(config);
            if self.is_among(parent, &evaluator.included) {
                children.push(root.folder().to_owned());
            }
        }
        children
    }

    fn is_among(&self, parent: &Path, included: &[PathBuf]) -> bool {
        included.iter().any(|file| self.disk.canonical(file) == self.disk.canonical(parent))
    }
}
