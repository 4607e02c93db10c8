//! Which units use which lock file. By symbolic links, several may use one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use crate::project::Project;
use crate::provider::{Address, Constraint, unit_lock};
use crate::resolve::{Need, blame, by_address};
use crate::scan::{Unit, is_configuration};
use crate::support::error::{Problem, problem};
use crate::support::files;
use crate::support::phrase::listing;
use crate::support::progress::Progress;

/// These hold what programs have copied, and no unit of the user's.
const COPIES: [&str; 4] = [".git", ".terraform", ".terragrunt-cache", "node_modules"];
const SPLIT: &str = "let these units agree, or replace their links with copies of the file";

/// This is where one lock file really is, with the units that use it.
pub struct UnitLockPlace {
    /// It has no link in it.
    pub path: PathBuf,
    /// Messages call it by this name.
    pub name: String,
    pub folders: BTreeSet<PathBuf>,
    /// These are the ones that may use it too, and are not part of the run.
    pub unseen: Vec<String>,
    /// These are the positions of its units among the run's.
    positions: Vec<usize>,
}

fn real_lock_path(folder: &Path) -> PathBuf {
    files::through_link(&files::through_link(folder).join(unit_lock::FILE_NAME))
}

/// A folder that is excluded, or is no unit, may be run all the same, so this asks no scan.
fn folders_with_lock_links(root: &Path) -> Vec<PathBuf> {
    let is_copy = |entry: &DirEntry| COPIES.iter().any(|name| entry.file_name() == *name);
    let entries = WalkDir::new(root).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(|entry| !is_copy(entry)).flatten();
    let links = entries.filter(|it| it.path_is_symlink() && it.file_name() == unit_lock::FILE_NAME);
    links.map(|link| files::parent(link.path()).to_owned()).collect()
}

impl UnitLockPlace {
    pub fn all(project: &Project, units: &[Unit]) -> Vec<Self> {
        let working_folder = files::through_link(&project.scope.working_folder);
        let mut places = BTreeMap::<PathBuf, Self>::new();
        for (position, unit) in units.iter().enumerate().filter(|(_, unit)| unit.is_real) {
            let place =
                places.entry(real_lock_path(&unit.folder)).or_insert_with_key(|path| Self {
                    path: path.clone(),
                    name: files::relative(path, &working_folder),
                    folders: BTreeSet::new(),
                    unseen: Vec::new(),
                    positions: Vec::new(),
                });
            place.folders.insert(unit.folder.clone());
            place.positions.push(position);
        }

        let own_root = files::parent(&project.lock_path);
        let root = files::repository_root(own_root).unwrap_or(own_root);
        for folder in folders_with_lock_links(root) {
            if let Some(place) = places.get_mut(&real_lock_path(&folder)) {
                place.note_user(&folder, &working_folder);
            }
        }
        for place in places.values_mut() {
            let home = files::parent(&place.path).to_owned();
            if place.path.ends_with(unit_lock::FILE_NAME) && place.may_be_a_unit(&home) {
                place.note_user(&home, &working_folder);
            }
        }
        let real_root = files::through_link(root);
        for place in places.values_mut().filter(|place| !place.path.starts_with(&real_root)) {
            if place.folders.iter().any(|it| it.join(unit_lock::FILE_NAME).is_symlink()) {
                place.unseen.push("any unit beside it".to_owned());
            }
        }
        places.into_values().collect()
    }

    fn note_user(&mut self, folder: &Path, working_folder: &Path) {
        let folder = files::through_link(folder);
        if !self.folders.iter().any(|own| files::through_link(own) == folder) {
            self.unseen.push(files::relative(&folder, working_folder));
        }
    }

    /// A `terragrunt.hcl` above the file's units is their parent.
    fn may_be_a_unit(&self, folder: &Path) -> bool {
        let is_parent = self.folders.iter().any(|own| files::through_link(own).starts_with(folder));
        files::entries(folder).iter().any(|entry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            is_configuration(&name) || (name.starts_with("terragrunt.hcl") && !is_parent)
        })
    }

    pub fn units<'u>(&self, all: &'u [Unit]) -> Vec<&'u Unit> {
        self.positions.iter().map(|position| &all[*position]).collect()
    }

    /// Gives each unit that shares the file the constraints of the others too, so that all get one
    /// version. Fails where no file can serve them all.
    pub fn join_constraints(&self, all: &mut [Unit], progress: &Progress) -> Result<(), Problem> {
        if self.folders.len() < 2 {
            return Ok(());
        }
        let units = self.units(all);
        let sharers = listing(BTreeSet::from_iter(units.iter().map(|unit| &unit.path)));
        let shared = format!("{} is the lock file of {sharers}", self.name);
        let needs = by_address(units.into_iter().flat_map(Need::all_of));
        let mut joined = BTreeMap::<Address, Constraint>::new();
        for (address, needs) in needs {
            let constraint = joined.entry(address.clone()).or_default();
            for need in &needs {
                constraint.and(&need.requirement.constraint);
            }
            let users = BTreeSet::from_iter(needs.iter().map(|need| need.folder()));
            let fault = if users.len() < self.folders.len() {
                "only some of them need this provider"
            } else if !constraint.is_satisfiable() {
                "no one version suits them all"
            } else {
                continue;
            };
            let problem = problem!("{shared}, and {fault}; it was not changed").hint(SPLIT);
            return Err(blame(problem, &address.to_string(), &needs));
        }
        progress.note(&format!("{shared}, so each version must suit them all"));
        for position in &self.positions {
            for requirement in &mut all[*position].providers {
                requirement.constraint = joined[&requirement.address].clone();
            }
        }
        Ok(())
    }
}
