//! Decides which of the candidates are units. `docs/reference/scanning.md` has the rules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::candidates::Candidates;
use super::uses::{Root, Use, Uses};
use crate::hcl::Cause;
use crate::scan::worlds::{Scanner, UnitAnswer};
use crate::support::files;

/// A survey sorts the folders below the paths into units and the rest.
#[derive(Default)]
pub struct Survey {
    pub units: BTreeMap<PathBuf, UnitAnswer>,
    /// These are the ones that exist only in the scan: made by a stack, or standing for a parent, a
    /// folder of tests or a failure.
    pub unreal: BTreeSet<PathBuf>,
    /// These are folders that nothing uses, with why where the user may not expect it.
    pub skipped: BTreeMap<PathBuf, Option<&'static str>>,
    /// These are folders that are no units, and could be run all the same.
    pub standby: BTreeMap<PathBuf, UnitAnswer>,
}

/// This is a survey that is under way.
struct Census<'a> {
    scanner: &'a Scanner<'a>,
    survey: Survey,
    /// These are the uses by the units so far.
    uses: Uses<'a>,
    fragments: BTreeSet<PathBuf>,
    /// These are the files of Terragrunt's units and stacks.
    configs: Vec<PathBuf>,
}

impl Scanner<'_> {
    pub fn survey(&self, paths: &[PathBuf]) -> Survey {
        self.disk.forget_generators();
        let mut all = Candidates::default();
        let mut named = BTreeSet::new();
        for path in paths {
            all.extend(self.candidates(path));
            named.insert(if path.is_dir() { path } else { files::parent(path) }.to_owned());
        }
        let mut census = Census {
            scanner: self,
            survey: Survey { unreal: all.unreal, ..Survey::default() },
            uses: Uses::new(self.disk, named),
            fragments: BTreeSet::new(),
            configs: all.stacks,
        };
        for (stack, template) in &all.templates {
            census.uses.add(stack, template, Use::Template);
        }
        census.decide(all.roots);
        for folder in all.library_modules {
            census.consider_library_module(folder);
        }
        for (folder, outcome) in all.library_templates {
            census.skip_library_template(folder, outcome);
        }
        for root in all.beside_stacks {
            census.consider_beside_stack(root);
        }
        for (folder, why) in all.surprises {
            census.skip(folder, Some(why));
        }
        let siblings = self.unread_siblings(&census.configs);
        for (folder, cause) in all.failures.into_iter().chain(siblings) {
            census.survey.fail(folder, cause);
        }
        for (folder, module) in all.lacking {
            census.survey.units.entry(folder).or_default().findings.modules.push(module);
        }
        census.survey
    }
}

impl Census<'_> {
    fn decide(&mut self, roots: BTreeMap<Root, UnitAnswer>) {
        let mut by_any = self.uses.emptied();
        for (root, outcome) in &roots {
            note_uses(&mut by_any, root, outcome);
        }
        // Those that nothing uses go first. Of those that only use each other, one shows its error.
        let mut used = Vec::new();
        for (root, outcome) in roots {
            if by_any.of(&root).is_empty() {
                self.consider(root, outcome);
            } else {
                used.push((root, outcome));
            }
        }
        for (root, outcome) in used {
            self.consider(root, outcome);
        }
    }

    fn consider(&mut self, root: Root, outcome: UnitAnswer) {
        let uses = self.uses.of(&root);
        let has_own_state = outcome.has_own_state();
        if uses.is_empty()
            || (uses.contains(&Use::Module) && has_own_state && outcome.is_resolved())
        {
            return self.accept(root, outcome);
        }
        let configuration = &outcome.findings.configuration;
        let could_be_run = match root {
            Root::Terragrunt(_) => !uses.contains(&Use::Template) && !configuration.is_empty(),
            Root::Plain(_) => {
                let is_all_fragments =
                    configuration.iter().all(|file| self.fragments.contains(file));
                let is_more_than_fragments = has_own_state || !is_all_fragments;
                uses.contains(&Use::Module)
                    || (uses == [Use::Fragments].into() && is_more_than_fragments)
            }
        };
        if could_be_run && outcome.is_resolved() {
            self.survey.standby.insert(root.folder().to_owned(), outcome);
        }
    }

    fn accept(&mut self, root: Root, mut outcome: UnitAnswer) {
        note_uses(&mut self.uses, &root, &outcome);
        self.fragments.extend(std::mem::take(&mut outcome.findings.fragments));
        outcome.findings.used.clear();
        for (folder, answer) in self.scanner.with_other_tests(&root, &outcome) {
            self.survey.unreal.insert(folder.clone());
            self.survey.units.insert(folder, answer);
        }
        self.survey.units.insert(root.folder().to_owned(), outcome);
        if let Root::Terragrunt(config) = root {
            self.configs.push(config);
        }
    }

    fn consider_library_module(&mut self, folder: PathBuf) {
        let root = Root::Plain(folder.clone());
        let uses = self.uses.of(&root);
        if self.survey.units.contains_key(&folder) {
            return;
        }
        if uses.contains(&Use::Module) || uses.contains(&Use::Fragments) {
            let outcome = self.scanner.read(&root);
            self.consider(root, outcome);
        } else if uses.is_empty() {
            let mut outcome = self.read_without_fetching(&root);
            if !outcome.has_own_state() {
                // Nothing says that it is ever run, so what cannot be read is not worth a word.
                outcome.findings.unresolved.clear();
            } else if !outcome.is_resolved() {
                outcome = self.scanner.read(&root);
            }
            self.survey.standby.insert(folder.clone(), outcome);
            self.skip(folder, None);
        }
    }

    fn consider_beside_stack(&mut self, root: Root) {
        if matches!(&root, Root::Terragrunt(config) if self.scanner.lacks_context(config)) {
            return;
        }
        let outcome = self.read_without_fetching(&root);
        if outcome.is_resolved() {
            self.survey.standby.insert(root.folder().to_owned(), outcome);
        }
    }

    /// What no unit needs is not worth a download.
    fn read_without_fetching(&self, root: &Root) -> UnitAnswer {
        let modules = self.scanner.modules.without_fetching();
        Scanner { modules: &modules, ..*self.scanner }.read(root)
    }

    fn skip_library_template(&mut self, folder: PathBuf, outcome: Option<UnitAnswer>) {
        self.skip(folder.clone(), None);
        let could_be_run = |outcome: &UnitAnswer| {
            !outcome.findings.unresolved.iter().any(|cause| cause.lack.is_some())
        };
        if let Some(outcome) = outcome.filter(could_be_run)
            && self.survey.skipped.contains_key(&folder)
        {
            self.survey.standby.insert(folder, outcome);
        }
    }

    fn skip(&mut self, folder: PathBuf, why: Option<&'static str>) {
        if !self.survey.units.contains_key(&folder) && self.uses.of_folder(&folder).is_empty() {
            self.survey.skipped.insert(folder, why);
        }
    }
}

fn note_uses(uses: &mut Uses, root: &Root, outcome: &UnitAnswer) {
    let user: &Path = root.folder();
    for (folder, how) in &outcome.findings.used {
        uses.add(user, folder, *how);
    }
}

impl Survey {
    fn fail(&mut self, folder: PathBuf, cause: Cause) {
        if !self.units.contains_key(&folder) {
            self.unreal.insert(folder.clone());
        }
        self.units.entry(folder).or_default().findings.unresolved.push(cause);
    }
}
