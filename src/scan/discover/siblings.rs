//! Files named `terragrunt.*.hcl` beside a unit. One that the repository reads is its own affair.
//! Any other may be meant for a Terragrunt that merges it in unasked.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::uses::Root;
use crate::hcl::Cause;
use crate::scan::schema;
use crate::scan::worlds::Scanner;
use crate::support::files;

impl Scanner<'_> {
    /// `configs` are the files of Terragrunt's units and stacks. Gives a cause for each folder of
    /// theirs that has such a file.
    pub fn unread_siblings(&self, configs: &[PathBuf]) -> Vec<(PathBuf, Cause)> {
        let mut siblings: Vec<PathBuf> =
            configs.iter().flat_map(|config| self.unknown_siblings(config)).collect();
        self.drop_those_read(&mut siblings, configs);
        let repositories: BTreeSet<PathBuf> = siblings
            .iter()
            .filter_map(|sibling| Some(files::repository_root(sibling)?.to_owned()))
            .collect();
        for repository in repositories {
            self.drop_those_read(&mut siblings, &self.configs_under(&repository));
        }
        let refusal = |sibling: &PathBuf| {
            let name = sibling.file_name().unwrap_or_default().to_string_lossy();
            let mut cause = schema::FILE_NAMES.refusal(&name, self.disk.start(sibling));
            cause.reason += "; nothing in the repository reads it";
            (files::parent(sibling).to_owned(), cause)
        };
        siblings.iter().map(refusal).collect()
    }

    fn unknown_siblings(&self, config: &Path) -> Vec<PathBuf> {
        let folder = files::parent(config);
        let is_unknown = |name: &&String| {
            let middle =
                name.strip_prefix("terragrunt.").and_then(|rest| rest.strip_suffix(".hcl"));
            middle.is_some() && !schema::FILE_NAMES.knows(name)
        };
        let listing = self.disk.list(folder).unwrap_or_default();
        let paths = listing.keys().filter(is_unknown).map(|name| folder.join(name));
        paths.filter(|path| path != config).collect()
    }

    fn drop_those_read(&self, siblings: &mut Vec<PathBuf>, configs: &[PathBuf]) {
        let identity = |path: &PathBuf| self.disk.canonical(&self.disk.real(path));
        let mut unread: BTreeSet<PathBuf> = siblings.iter().map(identity).collect();
        for config in configs {
            if unread.is_empty() {
                break;
            }
            let mut evaluator = self.evaluator(files::parent(config));
            evaluator.evaluate_everything(config);
            for read in evaluator.files_read.iter().chain(&evaluator.included) {
                unread.remove(&identity(read));
            }
        }
        siblings.retain(|sibling| unread.contains(&identity(sibling)));
    }

    fn configs_under(&self, folder: &Path) -> Vec<PathBuf> {
        let mut found = self.walk(folder, &|_| false);
        found.ordinary.extend(found.in_libraries);
        let units = found.ordinary.roots.into_iter().filter_map(|root| match root {
            Root::Terragrunt(file) => Some(file),
            Root::Plain(_) => None,
        });
        units.chain(found.ordinary.stacks).collect()
    }
}
