//! Decides whether what is unknown matters. Where a reading is held up by a fork, the unit is read
//! again both ways, until no reading is; if they all need the same providers, it is resolved. Reading
//! it with a variable hidden shows, in the same way, what that variable decided.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::discover::{IsExcluded, Root, Use};
use super::disk::Disk;
use super::eval::{Evaluator, World};
use super::file::TERRAGRUNT_FILES;
use super::is_configuration;
use super::reading::{Reading, UnitFindings};
use super::secrets::{self, VariableValues};
use super::terraform::DeclarationCache;
use super::terragrunt::Workspace;
use crate::fetch::module::Modules;
use crate::hcl::Cause;
use crate::provider::{Address, Engine};
use crate::support::environment::Environment;
use crate::support::phrase::listing;
use crate::support::{files, limits};

/// A scanner reads units for one engine and one site.
pub struct Scanner<'a> {
    pub disk: &'a Disk,
    pub modules: &'a Modules,
    pub declarations: &'a DeclarationCache,
    pub environment: &'a Environment,
    pub engine: Engine,
    pub is_excluded: &'a IsExcluded<'a>,
    /// It stands for a job's `-test-directory`.
    pub test_folder: Option<&'a str>,
}

/// This is what all the readings of one unit come to.
#[derive(Default)]
pub struct UnitAnswer {
    /// It is boxed, as thousands of answers are moved from list to list.
    pub findings: Box<UnitFindings>,
    pub included: Vec<PathBuf>,
    variables: BTreeSet<String>,
    secrets: VariableValues,
    /// These are providers that are not the same in every world.
    unstable: BTreeSet<Address>,
}

impl Scanner<'_> {
    /// Makes an evaluator that makes no guess at any unknown.
    pub fn evaluator(&self, folder: &Path) -> Evaluator<'_> {
        static UNDECIDED: World = World { decided: BTreeMap::new(), hidden_variable: None };
        Evaluator::new(self.disk, self.environment, &UNDECIDED, folder)
    }

    pub fn read(&self, root: &Root) -> UnitAnswer {
        let mut outcome = self.explore(root, None);
        for name in &outcome.variables {
            let without = self.explore(root, Some(name));
            for (address, requirement) in &mut outcome.findings.providers {
                let is_same = without
                    .findings
                    .providers
                    .get(address)
                    .is_some_and(|other| other.constraint == requirement.constraint);
                if !is_same
                    || (without.unstable.contains(address) && !outcome.unstable.contains(address))
                {
                    requirement.variables.push(name.clone());
                }
            }
        }
        secrets::guard(&mut outcome.findings, &outcome.secrets);
        outcome
    }

    /// Reads the unit once, and also returns the steps that this took.
    fn read_once(&self, root: &Root, world: &World) -> (UnitAnswer, usize) {
        let evaluator = Evaluator::new(self.disk, self.environment, world, root.folder());
        let mut reading = Reading::new(evaluator, self.engine, self.modules, self.declarations);
        reading.test_folder = self.test_folder;
        match root {
            Root::Terragrunt(file) => reading.terragrunt_unit(file),
            Root::Plain(folder) => {
                let place = self.disk.start(folder);
                reading.root_module(&Workspace::plain(folder), None, &place);
            }
        }
        let Reading { evaluator, mut findings, .. } = reading;
        self.note_reads(&evaluator, &mut findings);
        if let Root::Terragrunt(file) = root {
            let files = evaluator.included.iter().chain(&evaluator.files_read).chain([file]);
            findings.toolchain.named_variables =
                files.flat_map(|file| self.disk.variables_named_in(file)).collect();
        }
        let outcome = UnitAnswer {
            findings: findings.into(),
            included: evaluator.included,
            variables: evaluator.variables_read,
            secrets: evaluator.secrets,
            unstable: BTreeSet::new(),
        };
        (outcome, evaluator.steps)
    }

    fn note_reads(&self, evaluator: &Evaluator, findings: &mut UnitFindings) {
        let name =
            |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        for file in &evaluator.included {
            if TERRAGRUNT_FILES.contains(&name(file).as_str()) {
                findings.used.insert((files::parent(file).to_owned(), Use::Include));
            }
        }
        for file in &evaluator.files_read {
            if is_configuration(&name(file)) {
                findings.used.insert((files::parent(file).to_owned(), Use::Fragments));
                findings.fragments.insert(self.disk.real(file));
            }
        }
    }

    fn explore(&self, root: &Root, hidden_variable: Option<&String>) -> UnitAnswer {
        let start = World { decided: BTreeMap::new(), hidden_variable: hidden_variable.cloned() };
        // Each world comes with the last fork at which it went the second way.
        let mut waiting: Vec<(World, Option<Cause>)> = vec![(start, None)];
        let mut joined: Option<UnitAnswer> = None;
        let mut readings = 0;
        let mut steps = 0;
        while let Some((world, parting)) = waiting.pop() {
            let (mut outcome, taken) = self.read_once(root, &world);
            readings += 1;
            steps += taken;
            let open = outcome
                .findings
                .unresolved
                .iter()
                .find_map(|cause| Some((cause.fork?, cause.clone())));
            let may_go_on =
                readings < limits::READINGS_PER_UNIT && steps < limits::STEPS_OF_ALL_READINGS;
            match open {
                Some((fork, cause)) if may_go_on => {
                    for (way, parting) in
                        [(false, Some(Cause { fork: None, ..cause })), (true, parting)]
                    {
                        let mut world = world.clone();
                        world.decided.insert(fork, way);
                        waiting.push((world, parting));
                    }
                    continue;
                }
                Some((_, cause)) => {
                    outcome.give_up(cause);
                    waiting.clear();
                }
                None => {}
            }
            match (&mut joined, parting) {
                (Some(joined), Some(parting)) => joined.absorb(outcome, parting),
                _ => joined = Some(outcome),
            }
        }
        joined.unwrap_or_default()
    }
}

impl UnitAnswer {
    /// Tells whether it is baked or not must not decide what a folder is taken for.
    pub fn is_resolved(&self) -> bool {
        self.findings.unresolved.iter().all(|cause| cause.unbaked.is_some())
    }

    /// Tells whether a lock file or a backend shows that the folder is run by itself.
    pub fn has_own_state(&self) -> bool {
        self.findings.lock.is_some() || self.findings.has_backend
    }

    /// For a reading that is still held up by the fork of `cause`, when there can be no more.
    fn give_up(&mut self, cause: Cause) {
        let reason = format!(
            "{}; this and the unit's other unknowns combine in more ways than the limit allows",
            cause.reason
        );
        self.findings.unresolved.retain(|cause| cause.fork.is_none());
        self.findings.unresolved.push(Cause::new(cause.place, reason));
    }

    /// Takes in what another world found. Where the two newly disagree, `parting` is to blame.
    fn absorb(&mut self, other: Self, parting: Cause) {
        let ours = &mut self.findings;
        let theirs = *other.findings;
        let differs = |address: &&Address| {
            let constraints = [&ours.providers, &theirs.providers]
                .map(|providers| providers.get(*address).map(|found| &found.constraint));
            constraints[0] != constraints[1] && !self.unstable.contains(*address)
        };
        let differing: BTreeSet<Address> =
            ours.providers.keys().chain(theirs.providers.keys()).filter(differs).cloned().collect();
        for (address, requirement) in theirs.providers {
            ours.providers.entry(address).or_insert(requirement);
        }
        let new_causes: Vec<_> = theirs
            .unresolved
            .into_iter()
            .filter(|cause| !ours.unresolved.contains(cause))
            .collect();
        let new_modules: Vec<_> =
            theirs.modules.into_iter().filter(|module| !ours.modules.contains(module)).collect();
        ours.unresolved.extend(new_causes);
        ours.modules.extend(new_modules);
        ours.downloads.extend(theirs.downloads);
        ours.used_paths.add(&theirs.used_paths);
        ours.toolchain.absorb(theirs.toolchain);
        ours.used.extend(theirs.used);
        ours.fragments.extend(theirs.fragments);
        ours.readonly_lock = ours.readonly_lock.take().or(theirs.readonly_lock);
        ours.leaves_unit = ours.leaves_unit.take().or(theirs.leaves_unit);
        self.included.extend(other.included);
        self.variables.extend(other.variables);
        self.secrets.extend(other.secrets);
        if !differing.is_empty() {
            let reason = format!("{}; this affects {}", parting.reason, listing(&differing));
            ours.unresolved.push(Cause { reason, ..parting });
            self.unstable.extend(differing);
        }
    }
}
