//! Reads all that may be a unit under one PATH. `units` then decides which of them are.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::uses::Root;
use super::walk::{Configs, Found, STACK_FOLDER};
use crate::hcl::Cause;
use crate::provider::Engine;
use crate::scan::RemoteModule;
use crate::scan::file::STACK_FILE;
use crate::scan::terragrunt::{CONFIGURATION, Expansion};
use crate::scan::worlds::{Scanner, UnitAnswer};
use crate::support::{files, parallel};

/// The candidates are the configurations that may be units, each with what reading it gave.
#[derive(Default)]
pub struct Candidates {
    /// Each is a unit unless another one uses it.
    pub roots: BTreeMap<Root, UnitAnswer>,
    /// These are the folders among them that exist only in the scan.
    pub unreal: BTreeSet<PathBuf>,
    pub stacks: Vec<PathBuf>,
    /// Each is the folder of a stack, and one that it copies.
    pub templates: Vec<(PathBuf, PathBuf)>,
    /// These are folders of plain configuration in a library, which have not been read.
    pub library_modules: Vec<PathBuf>,
    /// These are Terragrunt's folders in a library that do not resolve. Without an outcome, it
    /// cannot be run.
    pub library_templates: Vec<(PathBuf, Option<UnitAnswer>)>,
    /// These are Terragrunt's folders that a stack copies, or once made, which have not been read.
    pub beside_stacks: Vec<Root>,
    /// These are left out where the user may not expect it, each with why.
    pub surprises: Vec<(PathBuf, &'static str)>,
    pub failures: Vec<(PathBuf, Cause)>,
    /// These are the sources of stacks that should be baked and are not. Each is among the failures
    /// too.
    pub lacking: Vec<(PathBuf, RemoteModule)>,
}

impl Scanner<'_> {
    pub fn candidates(&self, path: &Path) -> Candidates {
        let walk = |folder| self.walk(folder, self.is_excluded);
        let only =
            |roots, stacks| Found { ordinary: Configs { roots, stacks }, ..Found::default() };
        let folder = files::parent(path);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if path.is_dir() {
            self.read_found(walk(path))
        } else if name == STACK_FILE {
            self.read_found(only(Vec::new(), vec![path.to_owned()]))
        } else if CONFIGURATION.stem(&name, Engine::OpenTofu).is_some() {
            // A module is all the files of its folder.
            let config = self.config_in(folder);
            let root = config.map_or_else(|| Root::Plain(folder.to_owned()), Root::Terragrunt);
            self.read_found(only(vec![root], Vec::new()))
        } else {
            self.children_of(path, walk(folder))
        }
    }

    pub fn read_found(&self, found: Found) -> Candidates {
        let Found { ordinary, in_libraries, for_other_engine, failures } = found;
        let mut all = Candidates { failures, ..Candidates::default() };
        let why = "it has only .tofu files, which need --engine opentofu";
        all.surprises.extend(for_other_engine.into_iter().map(|folder| (folder, why)));

        let stacks = self.outermost(ordinary.stacks, &all);
        let generated = self.read_generated(stacks.iter().map(|(_, expansion)| expansion));
        let mut generated = generated.into_iter();
        for (stack, expansion) in stacks {
            let units = generated.by_ref().take(expansion.units.len()).collect();
            all.take_stack(&stack, expansion, units);
        }
        for (stack, expansion) in self.outermost(in_libraries.stacks, &all) {
            self.try_library_stack(&stack, expansion, &mut all);
        }

        let templates: BTreeSet<PathBuf> =
            all.templates.iter().map(|(_, copied)| copied.clone()).collect();
        let is_template = |root: &Root| {
            let is_inside = |above: &Path| templates.contains(above);
            matches!(root, Root::Terragrunt(_)) && root.folder().ancestors().any(is_inside)
        };
        let is_real = |root: &Root| !all.unreal.contains(root.folder());
        let (copied, ordinary): (Vec<Root>, Vec<Root>) =
            ordinary.roots.into_iter().filter(is_real).partition(is_template);
        let in_libraries: Vec<Root> = in_libraries
            .roots
            .into_iter()
            .filter(|root| is_real(root) && !is_template(root))
            .collect();
        let left_over = all.stacks.iter().flat_map(|stack| self.made_by(stack)).filter(is_real);
        all.beside_stacks = copied.into_iter().chain(left_over).collect();
        let outcomes = parallel::map_on_cores(&ordinary, |root| self.read(root));
        all.roots.append(&mut ordinary.into_iter().zip(outcomes).collect());
        for root in in_libraries {
            self.try_library_root(root, &mut all);
        }
        all
    }

    /// Returns the units on the disk that the stack has generated, perhaps before it was changed.
    fn made_by(&self, stack: &Path) -> Vec<Root> {
        let folder = files::parent(stack).join(STACK_FOLDER);
        if !folder.is_dir() || (self.is_excluded)(&folder) {
            return Vec::new();
        }
        let mut roots = self.walk(&folder, self.is_excluded).ordinary.roots;
        roots.retain(|root| matches!(root, Root::Terragrunt(_)));
        roots
    }

    /// Expands the stacks, and leaves out those that are another's template or its copy.
    fn outermost(&self, stacks: Vec<PathBuf>, all: &Candidates) -> Vec<(PathBuf, Expansion)> {
        let mut inner: BTreeSet<PathBuf> =
            all.templates.iter().map(|(_, copied)| copied.clone()).collect();
        let mut expanded: BTreeSet<PathBuf> = all.stacks.iter().cloned().collect();
        let is_inside = |inner: &BTreeSet<PathBuf>, stack: &Path| {
            stack.ancestors().any(|above| inner.contains(above))
        };
        let mut expansions = Vec::new();
        for stack in stacks {
            if expanded.contains(&stack) || is_inside(&inner, &stack) {
                continue;
            }
            let expansion = self.expand(&stack);
            expanded.extend(expansion.stacks.iter().cloned());
            // Stacks in a cycle would hide each other, and the error with them.
            if !expansion.has_cycle {
                inner.extend(expansion.templates.iter().cloned());
            }
            expansions.push((stack, expansion));
        }
        expansions.retain(|(stack, _)| !is_inside(&inner, stack));
        expansions
    }

    /// Returns the units of each in turn.
    fn read_generated<'e>(
        &self,
        expansions: impl IntoIterator<Item = &'e Expansion>,
    ) -> Vec<(Root, UnitAnswer)> {
        let mut units = Vec::new();
        for expansion in expansions {
            units.extend(expansion.units.iter().map(|unit| (unit, expansion)));
        }
        parallel::map_on_cores(&units, |((root, remote), expansion)| {
            let mut outcome = self.read(root);
            outcome.findings.modules.extend(remote.iter().cloned());
            outcome.findings.used_paths.add(&expansion.used_paths);
            outcome.findings.toolchain.features.extend(expansion.features.iter().cloned());
            (Root::clone(root), outcome)
        })
    }

    fn try_library_stack(&self, stack: &Path, expansion: Expansion, all: &mut Candidates) {
        let folder = files::parent(stack).to_owned();
        if self.lacks_context(stack) {
            return all.library_templates.push((folder, None));
        }
        let units = self.read_generated([&expansion]);
        let of_stack = expansion.failures.iter().map(|(_, cause)| cause);
        let of_units = units.iter().flat_map(|(_, outcome)| &outcome.findings.unresolved);
        let mut outcome = UnitAnswer::default();
        outcome.findings.unresolved = of_stack.chain(of_units).cloned().collect();
        if outcome.is_resolved() {
            all.take_stack(stack, expansion, units);
        } else {
            all.library_templates.push((folder, Some(outcome)));
        }
    }

    fn try_library_root(&self, root: Root, all: &mut Candidates) {
        let folder = root.folder().to_owned();
        match &root {
            Root::Plain(_) => all.library_modules.push(folder),
            Root::Terragrunt(file) if self.lacks_context(file) => {
                all.library_templates.push((folder, None))
            }
            Root::Terragrunt(_) => {
                let outcome = self.read(&root);
                if outcome.is_resolved() {
                    all.roots.insert(root, outcome);
                } else {
                    all.library_templates.push((folder, Some(outcome)));
                }
            }
        }
    }

    pub fn lacks_context(&self, config: &Path) -> bool {
        self.evaluator(files::parent(config)).lacks_context(config)
    }
}

impl Candidates {
    fn take_stack(&mut self, stack: &Path, expansion: Expansion, units: Vec<(Root, UnitAnswer)>) {
        let folder = files::parent(stack);
        self.unreal.extend(units.iter().map(|(root, _)| root.folder().to_owned()));
        self.roots.extend(units);
        self.stacks.extend(expansion.stacks);
        self.templates
            .extend(expansion.templates.into_iter().map(|copied| (folder.to_owned(), copied)));
        self.failures.extend(expansion.failures);
        self.lacking.extend(expansion.lacking);
    }

    pub fn extend(&mut self, mut other: Self) {
        self.roots.append(&mut other.roots);
        self.unreal.extend(other.unreal);
        self.stacks.extend(other.stacks);
        self.templates.extend(other.templates);
        self.library_modules.extend(other.library_modules);
        self.library_templates.extend(other.library_templates);
        self.beside_stacks.extend(other.beside_stacks);
        self.surprises.extend(other.surprises);
        self.failures.extend(other.failures);
        self.lacking.extend(other.lacking);
    }
}
