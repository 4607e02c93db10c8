//! Decides which of the folders under the given paths are units, and reads them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::disk::{STACK_FILE, TERRAGRUNT_FILES};
use super::walk::{self, Candidates, Found};
use super::workspace::CONFIGURATION;
use super::worlds::{Outcome, Reader, Root};
use super::{Cause, RemoteModule};
use crate::files;
use crate::provider::Engine;

#[derive(Default)]
pub struct Survey {
    /// By folder.
    pub units: BTreeMap<PathBuf, Outcome>,
    /// Those that exist only in the scan: made by a stack, or standing for a parent or a failure.
    pub unreal: BTreeSet<PathBuf>,
    pub skipped: BTreeSet<PathBuf>,
    /// With why they were skipped.
    pub surprises: Vec<(PathBuf, String)>,
    used: BTreeSet<PathBuf>,
    plain: BTreeSet<PathBuf>,
    configs: Vec<PathBuf>,
}

impl Reader<'_> {
    pub fn survey(&self, paths: &[PathBuf]) -> Survey {
        self.disk.forget_generators();
        let mut survey = Survey::default();
        let walk = |folder: &Path| walk::walk(self.disk, self.engine, self.is_excluded, folder);
        let only =
            |roots, stacks| Found { ordinary: Candidates { roots, stacks }, ..Found::default() };
        for path in paths {
            let (folder, name) =
                (files::parent(path), path.file_name().unwrap_or_default().to_string_lossy());
            if path.is_dir() {
                self.take(walk(path), None, &mut survey);
            } else if name == STACK_FILE {
                self.take(only(Vec::new(), vec![path.clone()]), None, &mut survey);
            } else if CONFIGURATION.stem(&name, Engine::OpenTofu).is_some() {
                // A module is all the files of its folder.
                let root = self
                    .disk
                    .terragrunt_file(folder)
                    .map_or_else(|| Root::Plain(folder.to_owned()), Root::Terragrunt);
                self.take(only(vec![root], Vec::new()), None, &mut survey);
            } else {
                self.take(walk(folder), Some(path), &mut survey);
            }
        }
        self.take_plain(&mut survey);
        for (folder, cause) in self.unread_siblings(&std::mem::take(&mut survey.configs)) {
            survey.fail(folder, cause);
        }
        let Survey { units, skipped, used, surprises, .. } = &mut survey;
        skipped.retain(|folder| !units.contains_key(folder) && !self.is_among(used, folder));
        surprises.retain(|(folder, _)| skipped.contains(folder));
        survey
    }

    fn is_among(&self, used: &BTreeSet<PathBuf>, folder: &Path) -> bool {
        used.contains(folder) || used.contains(&self.disk.canonical(folder))
    }

    /// With `parent`, only the units that include that file count.
    fn take(&self, found: Found, parent: Option<&PathBuf>, survey: &mut Survey) {
        let mut failures = found.failures;
        let mut candidates: BTreeMap<Root, Vec<RemoteModule>> =
            found.ordinary.roots.into_iter().map(|root| (root, Vec::new())).collect();
        let expansions: Vec<_> = found
            .ordinary
            .stacks
            .iter()
            .map(|stack| (files::parent(stack), self.expand(stack)))
            .collect();
        let whole = expansions.iter().filter(|(_, expansion)| expansion.failures.is_empty());
        let copied: BTreeSet<&Path> =
            whole.flat_map(|(_, expansion)| &expansion.templates).map(PathBuf::as_path).collect();
        let is_template = |folder: &Path| folder.ancestors().any(|above| copied.contains(above));
        let expansions: Vec<_> = expansions
            .iter()
            .filter(|(stack, _)| !is_template(stack))
            .map(|(_, expansion)| expansion)
            .collect();
        let templates: BTreeSet<&Path> = expansions
            .iter()
            .flat_map(|expansion| &expansion.templates)
            .map(PathBuf::as_path)
            .collect();
        candidates
            .retain(|root, _| !root.folder().ancestors().any(|above| templates.contains(above)));
        survey.used.extend(templates.iter().map(|folder| folder.to_path_buf()));
        for expansion in expansions {
            candidates.extend(expansion.units.clone());
            survey.unreal.extend(expansion.units.keys().map(|root| root.folder().to_owned()));
            failures.extend(expansion.failures.iter().cloned());
            survey.configs.extend(expansion.stacks.iter().cloned());
        }

        let mut outcomes = BTreeMap::new();
        for (root, remote) in candidates {
            match &root {
                Root::Plain(folder) if parent.is_some() => {
                    survey.skip(folder, "it has no terragrunt.hcl that includes the given file")
                }
                Root::Plain(folder) => _ = survey.plain.insert(folder.clone()),
                Root::Terragrunt(file) => {
                    let mut outcome = self.read(&root);
                    outcome.findings.modules.extend(remote);
                    outcomes.insert(file.clone(), outcome);
                }
            }
        }
        // Files that only include each other are no one's parents, and must show their error.
        let included: BTreeSet<&PathBuf> =
            outcomes.values().flat_map(|outcome| &outcome.included).collect();
        let children = outcomes.iter().filter(|(file, _)| !included.contains(file));
        let parents: BTreeSet<PathBuf> =
            children.flat_map(|(_, outcome)| outcome.included.clone()).collect();
        let is_parent = |file: &PathBuf| {
            parent.is_some_and(|parent| {
                file == parent || self.disk.canonical(file) == self.disk.canonical(parent)
            })
        };
        let has_children = parents.iter().any(is_parent);
        for (file, outcome) in outcomes.into_iter().filter(|(file, _)| !parents.contains(file)) {
            // Of a unit that could not be read there is no telling whom it includes.
            let may_include = outcome.included.iter().any(is_parent)
                || (outcome.included.is_empty() && !outcome.findings.unresolved.is_empty());
            if parent.is_none_or(|parent| *parent == file) || may_include {
                survey.add(files::parent(&file), outcome);
                survey.configs.push(file);
            } else {
                survey.skip(files::parent(&file), "it does not include the given file");
            }
        }
        if let Some(parent) = parent.filter(|parent| {
            !has_children && !TERRAGRUNT_FILES.iter().any(|name| parent.ends_with(name))
        }) {
            survey.unreal.insert(files::parent(parent).to_owned());
            survey.add(files::parent(parent), self.read(&Root::Terragrunt(parent.clone())));
        }

        let libraries = &found.in_libraries;
        survey.skipped.extend(libraries.roots.iter().map(|root| root.folder().to_owned()));
        survey.skipped.extend(libraries.stacks.iter().map(|stack| files::parent(stack).to_owned()));
        found.for_other_engine.iter().for_each(|folder| {
            survey.skip(folder, "it has only .tofu files, which need --engine opentofu")
        });
        failures.into_iter().for_each(|(folder, cause)| survey.fail(folder, cause));
    }

    /// A folder of plain configuration is a unit unless a unit uses it.
    fn take_plain(&self, survey: &mut Survey) {
        let candidates = std::mem::take(&mut survey.plain)
            .into_iter()
            .filter(|folder| !self.is_among(&survey.used, folder));
        let mut outcomes: Vec<(PathBuf, Outcome)> =
            candidates.map(|folder| (folder.clone(), self.read(&Root::Plain(folder)))).collect();
        let others = outcomes.iter().flat_map(|(folder, outcome)| {
            outcome
                .findings
                .used
                .iter()
                .filter(move |used| *used != folder && **used != self.disk.canonical(folder))
        });
        let called: BTreeSet<PathBuf> = others.cloned().collect();
        // Those that nothing calls go first. What is left after them calls only itself, in a cycle.
        outcomes.sort_by_key(|(folder, _)| self.is_among(&called, folder));
        for (folder, outcome) in outcomes {
            if !(self.is_among(&called, &folder) && self.is_among(&survey.used, &folder)) {
                survey.add(&folder, outcome);
            }
        }
    }
}

impl Survey {
    fn add(&mut self, folder: &Path, mut outcome: Outcome) {
        // Not `append`, which rebuilds the whole set each time.
        self.used.extend(std::mem::take(&mut outcome.findings.used));
        self.units.insert(folder.to_owned(), outcome);
    }

    fn skip(&mut self, folder: &Path, why: &str) {
        self.skipped.insert(folder.to_owned());
        self.surprises.push((folder.to_owned(), why.to_owned()));
    }

    fn fail(&mut self, folder: PathBuf, cause: Cause) {
        if !self.units.contains_key(&folder) {
            self.unreal.insert(folder.clone());
        }
        self.units.entry(folder).or_default().findings.unresolved.push(cause);
    }
}
