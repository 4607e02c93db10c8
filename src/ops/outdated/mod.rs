//! For each provider, module and tool: what is pinned, what is newer, and what holds it back.

mod tools;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use anyhow::Result;
use serde::Serialize;

use crate::fetch::module::{ReleaseFinder, Releases};
use crate::hcl::Place;
use crate::lock::{self, Lock};
use crate::project::{Project, Services, open_sources, pinning, require_resolved, scan_for_units};
use crate::provider::{Constraint, Version};
use crate::resolve::{self, Need, blame};
use crate::scan::{RemoteModule, Scan, Unit};
use crate::support::error::{Problem, problem};
use crate::support::parallel;

/// An entry is one provider, module or tool, as some units have it.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct OutdatedEntry {
    pub kind: OutdatedKind,
    pub name: String,
    pub pinned: Option<String>,
    /// This is the newest that the constraints, or the ref, allow.
    pub allowed: Option<String>,
    /// It is `None` where that cannot be known.
    pub newest: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OutdatedKind {
    Provider,
    Module,
    Tool,
}

/// A blocker is one thing that keeps a newer version from being used.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Blocker {
    UnitLock {
        file: String,
    },
    Lock,
    Constraint {
        constraint: String,
        #[serde(flatten)]
        place: Place,
    },
}

/// These are the units that share an entry, and all that holds them back.
#[derive(Default, Serialize)]
pub struct Users {
    pub units: BTreeSet<String>,
    pub held_by: BTreeSet<Blocker>,
}

/// This is every entry that could be learned, and why the others could not.
#[derive(Default)]
pub struct Outdated {
    pub entries: BTreeMap<OutdatedEntry, Users>,
    pub failures: Vec<Problem>,
}

pub fn outdated(project: &Project, services: &Services) -> Result<Outdated> {
    let lock = project.read_lock()?.unwrap_or_default();
    let scan = scan_for_units(project, pinning::as_locked(project, &lock, services), services)?;
    require_resolved(&project.scope, &scan.units, &services.progress)?;
    let mut outdated = Outdated::default();
    outdated.add_providers(project, &scan, &lock, services);
    outdated.add_modules(&scan.units, services);
    outdated.add_tools(project, &scan.units, &lock, services);
    Ok(outdated)
}

impl Outdated {
    fn add(&mut self, entry: OutdatedEntry, unit: &str, blockers: Vec<Blocker>) {
        let users = self.entries.entry(entry).or_default();
        users.units.insert(unit.to_owned());
        users.held_by.extend(blockers);
    }

    fn add_providers(&mut self, project: &Project, scan: &Scan, lock: &Lock, services: &Services) {
        let sources = open_sources(project, scan, services);
        let known = resolve::versions_of(lock.packages().map(|pin| &pin.id));
        let mut questions = BTreeMap::<_, Vec<Need>>::new();
        for need in resolve::needs(scan) {
            questions
                .entry((&need.requirement.address, &need.requirement.constraint))
                .or_default()
                .push(need);
        }
        let questions = Vec::from_iter(questions);
        let answers = parallel::map(&questions, |((address, constraint), _)| {
            let allowed = sources.newest(address, constraint, true)?;
            // A provider may have nothing but prereleases.
            let stable = sources.newest(address, &Constraint::default(), true).ok();
            anyhow::Ok((allowed, stable))
        });
        for (((address, _), needs), answer) in questions.iter().zip(answers) {
            let (allowed, stable) = match answer {
                Ok(answer) => answer,
                Err(error) => {
                    self.failures.push(blame(error, &address.to_string(), needs));
                    continue;
                }
            };
            let newest = stable.map_or(allowed.clone(), |stable| stable.max(allowed.clone()));
            for need in needs {
                let (pinned, blocker) = match need.pin() {
                    Some((locked, file)) => {
                        (Some(locked.version), Blocker::UnitLock { file: file.to_owned() })
                    }
                    None => (need.highest_in(&known), Blocker::Lock),
                };
                let mut blockers = constraints_against(*need, &newest, &allowed);
                if pinned.as_ref().is_some_and(|pinned| *pinned < allowed) {
                    blockers.push(blocker);
                }
                let entry = OutdatedEntry {
                    kind: OutdatedKind::Provider,
                    name: address.short(project.scope.engines[0]),
                    pinned: pinned.as_ref().map(Version::to_string),
                    allowed: Some(allowed.to_string()),
                    newest: Some(newest.to_string()),
                };
                self.add(entry, need.asker, blockers);
            }
        }
    }

    fn add_modules(&mut self, units: &[Unit], services: &Services) {
        let finder = ReleaseFinder::new(services.hosts.clone(), services.cache.clone());
        let mut questions = HashMap::<_, Vec<(&Unit, &RemoteModule)>>::new();
        for unit in units {
            for module in &unit.modules {
                questions
                    .entry((&module.publisher, module.pins.first()))
                    .or_default()
                    .push((unit, module));
            }
        }
        let mut questions = Vec::from_iter(questions);
        questions.sort_by_key(|(_, callers)| &callers[0].1.place);
        let answers =
            parallel::map(&questions, |((publisher, pin), _)| finder.find(publisher, *pin));
        for ((_, callers), answer) in questions.iter().zip(answers) {
            match answer {
                Ok(releases) => {
                    for (unit, module) in callers {
                        self.add_module(&releases, unit, module);
                    }
                }
                Err(error) => {
                    let RemoteModule { source, place, .. } = callers[0].1;
                    self.failures
                        .push(problem!("{place}: cannot list the releases of {source}: {error:#}"));
                }
            }
        }
    }

    fn add_module(&mut self, releases: &Releases, unit: &Unit, module: &RemoteModule) {
        let Releases { name, pinned, allowed, newest, written } = releases;
        let mut blockers = Vec::new();
        if pinned.is_some() && allowed.is_some() && pinned != allowed {
            blockers.push(Blocker::Lock);
        }
        if newest.is_some() && newest != allowed {
            blockers.push(Blocker::Constraint {
                constraint: written.clone(),
                place: module.place.clone(),
            });
        }
        let entry = OutdatedEntry {
            kind: OutdatedKind::Module,
            name: name.clone(),
            pinned: pinned.clone(),
            allowed: allowed.clone(),
            newest: newest.clone(),
        };
        self.add(entry, &unit.path, blockers);
    }
}

fn constraints_against(need: Need, newest: &Version, allowed: &Version) -> Vec<Blocker> {
    let origins = need.requirement.origins.iter();
    origins
        .filter(|origin| newest > allowed && !origin.constraint.allows(newest))
        .map(|origin| Blocker::Constraint {
            constraint: origin.constraint.to_string(),
            place: origin.place.clone(),
        })
        .collect()
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnitLock { file } => f.write_str(file),
            Self::Lock => f.write_str(lock::FILE_NAME),
            Self::Constraint { constraint, place } => write!(f, "{constraint} at {place}"),
        }
    }
}
