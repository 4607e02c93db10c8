//! Decides whether what is unknown matters. A unit is read once for each way that its unknown
//! conditions can go; if every reading needs the same providers, it is resolved. Reading it again
//! with a variable hidden shows, in the same way, what that variable decided.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use super::disk::Disk;
use super::eval::{Evaluator, Fork, World};
use super::reading::{Findings, Reading};
use super::remote::Modules;
use super::workspace::Workspace;
use super::{Cause, Place};
use crate::environment::Environment;
use crate::provider::{Address, Engine};
use crate::{files, limits};

/// Every fork is tried both ways; of their combinations, this many.
const MOST_COMBINATIONS: usize = 64;
/// A shorter value is no secret, and hiding it would garble messages.
const SHORTEST_SECRET: usize = 6;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    /// By its configuration file.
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

pub struct Reader<'a> {
    pub disk: &'a Disk,
    pub modules: &'a Modules,
    pub environment: &'a Environment,
    pub engine: Engine,
}

#[derive(Default)]
pub struct Outcome {
    pub findings: Findings,
    pub included: Vec<PathBuf>,
    variables: BTreeMap<String, Option<String>>,
    /// Providers that are not the same in every world.
    unstable: BTreeSet<Address>,
}

impl Reader<'_> {
    pub fn read(&self, root: &Root) -> Outcome {
        let mut outcome = self.explore(root, None);
        for name in outcome.variables.keys() {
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
        outcome.hide_variables();
        outcome
    }

    fn read_once(&self, root: &Root, world: &World) -> (Outcome, Vec<(Fork, Cause)>) {
        let mut reading = Reading::new(
            Evaluator::new(self.disk, self.environment, world, root.folder()),
            self.engine,
            self.modules,
        );
        match root {
            Root::Terragrunt(file) => reading.terragrunt_unit(file),
            Root::Plain(folder) => reading.root_module(
                &Workspace::plain(folder),
                None,
                &Place { file: self.disk.name(folder), line: 1 },
            ),
        }
        let Reading { evaluator, findings, .. } = reading;
        (
            Outcome {
                findings,
                included: evaluator.included,
                variables: evaluator.variables_read,
                unstable: BTreeSet::new(),
            },
            evaluator.forks,
        )
    }

    fn explore(&self, root: &Root, hidden_variable: Option<&String>) -> Outcome {
        let world = |denied| World { denied, hidden_variable: hidden_variable.cloned() };
        let (mut outcome, forks) = self.read_once(root, &world(BTreeSet::new()));
        let mut plan = Plan::default();
        plan.branch(&BTreeSet::new(), forks);
        let mut blamed = BTreeSet::new();
        while let Some((denied, cause)) = plan.next() {
            if plan.tried.len() > limits::UNKNOWN_CONDITIONS {
                let reason = format!(
                    "there are more unknown conditions than the limit of {}",
                    limits::UNKNOWN_CONDITIONS
                );
                outcome.findings.unresolved.push(Cause { reason, ..cause });
                break;
            }
            // A world that includes one that already differed has nothing new to blame.
            if blamed.iter().any(|earlier: &BTreeSet<Fork>| earlier.is_subset(&denied)) {
                continue;
            }
            let (other, forks) = self.read_once(root, &world(denied.clone()));
            plan.branch(&denied, forks);
            let differing = outcome.absorb(other);
            if !differing.is_empty() {
                let reason = format!(
                    "{}; it decides about {}",
                    cause.reason,
                    crate::error::listing(&differing)
                );
                outcome.findings.unresolved.push(Cause { reason, ..cause });
                outcome.unstable.extend(differing);
                blamed.insert(denied);
            }
        }
        outcome
    }
}

/// The worlds that are still to be read, each with the fork that sets it apart.
#[derive(Default)]
struct Plan {
    first_tries: VecDeque<(BTreeSet<Fork>, Cause)>,
    combinations: VecDeque<(BTreeSet<Fork>, Cause)>,
    tried: BTreeSet<Fork>,
    combined: BTreeSet<BTreeSet<Fork>>,
}

impl Plan {
    fn branch(&mut self, denied: &BTreeSet<Fork>, forks: Vec<(Fork, Cause)>) {
        for (fork, cause) in forks.into_iter().filter(|(fork, _)| !denied.contains(fork)) {
            let world: BTreeSet<Fork> = denied.iter().cloned().chain([fork.clone()]).collect();
            if self.tried.insert(fork) {
                self.first_tries.push_back((world, cause));
            } else if self.combined.len() < MOST_COMBINATIONS && self.combined.insert(world.clone())
            {
                self.combinations.push_back((world, cause));
            }
        }
    }

    fn next(&mut self) -> Option<(BTreeSet<Fork>, Cause)> {
        self.first_tries.pop_front().or_else(|| self.combinations.pop_front())
    }
}

impl Outcome {
    /// Takes in what another world found, and returns the providers on which the two newly disagree.
    fn absorb(&mut self, other: Self) -> Vec<Address> {
        let (ours, theirs) = (&mut self.findings, other.findings);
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
        ours.used.extend(theirs.used);
        self.included.extend(other.included);
        self.variables.extend(other.variables);
        differing.into_iter().collect()
    }

    /// Puts `${NAME}` wherever a message would show a variable's value.
    fn hide_variables(&mut self) {
        let findings = &mut self.findings;
        for (name, value) in &self.variables {
            let Some(value) = value.as_ref().filter(|value| value.len() >= SHORTEST_SECRET) else {
                continue;
            };
            let escaped = value.escape_debug().to_string();
            let hide = |text: &str| {
                text.replace(value, &format!("${{{name}}}"))
                    .replace(&escaped, &format!("${{{name}}}"))
            };
            findings.unresolved.iter_mut().for_each(|cause| cause.reason = hide(&cause.reason));
            findings.modules.iter_mut().for_each(|module| module.source = hide(&module.source));
            let origins = findings
                .providers
                .values_mut()
                .flat_map(|requirement| &mut requirement.origins)
                .map(|origin| &mut origin.place);
            let causes = findings.unresolved.iter_mut().map(|cause| &mut cause.place);
            // A local file's name is the repository's own, and must stay one that can be opened.
            for place in origins
                .chain(causes)
                .chain(findings.modules.iter_mut().map(|module| &mut module.place))
                .filter(|place| place.file.contains("//"))
            {
                place.file = hide(&place.file).into();
            }
        }
    }
}
