//! The folders that a job may name with `init -test-directory`.
//!
//! `init` then installs other modules and providers than without the flag, and the two sets need not
//! fit together. So each such folder counts as a unit of its own.

use std::path::{Path, PathBuf};

use super::uses::Root;
use super::walk::PASSED_OVER;
use crate::scan::disk::EntryKind;
use crate::scan::terragrunt::{TEST_FOLDER, TESTS, is_configuration};
use crate::scan::worlds::{Scanner, UnitAnswer};
use crate::support::{files, limits};

impl Scanner<'_> {
    /// Reads the unit with each test folder that adds to its `plain` answer.
    pub(super) fn with_other_tests(
        &self,
        root: &Root,
        plain: &UnitAnswer,
    ) -> Vec<(PathBuf, UnitAnswer)> {
        let mut folders = Vec::new();
        self.find_tests(root.folder(), limits::NESTING, &mut folders);
        let known = &plain.findings;
        let mut answers = Vec::new();
        for folder in folders {
            let name = files::relative(&folder, root.folder());
            if name == TEST_FOLDER {
                continue;
            }
            let mut answer = Scanner { test_folder: Some(&name), ..*self }.read(root);
            let found = &mut answer.findings;
            found.unresolved.retain(|cause| !known.unresolved.contains(cause));
            found.readonly_lock = None;
            let adds_nothing = found.unresolved.is_empty()
                && found.modules.iter().all(|module| known.modules.contains(module))
                && found.providers.iter().all(|(key, it)| known.providers.get(key) == Some(it));
            if !adds_nothing {
                answers.push((folder, answer));
            }
        }
        answers
    }

    /// The tests of a folder that has configuration, and those below it, are that folder's own.
    fn find_tests(&self, parent: &Path, depth: usize, found: &mut Vec<PathBuf>) {
        for (name, kind) in self.disk.list(parent).unwrap_or_default().iter() {
            if *kind != EntryKind::Folder || depth == 0 || PASSED_OVER.contains(&name.as_str()) {
                continue;
            }
            let folder = parent.join(name);
            if (self.is_excluded)(&folder) || self.config_in(&folder).is_some() {
                continue;
            }
            let listing = self.disk.list(&folder).unwrap_or_default();
            if listing.keys().any(|name| is_configuration(name)) {
                continue;
            }
            if listing.keys().any(|name| TESTS.stem(name, self.engine).is_some()) {
                found.push(folder.clone());
            }
            self.find_tests(&folder, depth - 1, found);
        }
    }
}
