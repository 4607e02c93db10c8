//! Finds what a unit uses of a git repository, so that no more than that is carried.
//!
//! `job` evaluates the unit's modules for that, and `search` follows the paths that `expressions`
//! finds in each. `reached` goes on through scripts and templates, whose paths `text` finds.

mod expressions;
mod job;
mod reached;
mod reference;
mod search;
mod text;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use self::expressions::has_paths;
pub use self::job::{Job, ModuleInUse};
pub use self::reached::ExcerptFiles;
use super::RemoteModule;
use super::reading::Reading;
use super::terragrunt::CONFIGURATION;
use crate::fetch::module::{FetchedModule, INCLUDE_HINT, PathLack, Remote, Unbaked};
use crate::hcl::{Cause, Place};
use crate::module::{ModuleId, Position, RepositoryPaths};
use crate::support::{files, limits};

/// These are the paths that units use of each baked module.
#[derive(Clone, Default)]
pub struct UsedPaths(BTreeMap<ModuleId, RepositoryPaths>);

/// An excerpt is a repository of which a source names only one folder.
pub struct Excerpt {
    pub remote: Remote,
    pub fetched: FetchedModule,
    /// This is its top with all links resolved, as the folders of called modules are.
    pub real_top: PathBuf,
    /// This is the folder that the source names.
    pub entry: String,
    /// This is how the source is reported.
    pub record: RemoteModule,
}

impl UsedPaths {
    pub fn of(&self, id: &ModuleId) -> Option<&RepositoryPaths> {
        self.0.get(id)
    }

    pub fn add(&mut self, other: &Self) {
        for (id, paths) in &other.0 {
            self.0.entry(id.clone()).or_default().add(paths);
        }
    }
}

impl Excerpt {
    pub fn top(&self) -> &PathBuf {
        &self.fetched.package
    }

    /// Returns a folder's path from the top, if it is in the repository.
    pub fn path_of(&self, folder: &Path) -> Option<String> {
        let inner = files::below(folder, self.top()).or(files::below(folder, &self.real_top))?;
        Some(inner.to_string_lossy().into_owned())
    }

    /// Tells whether carrying the path would also carry the entry's neighbours.
    fn is_above_entry(&self, path: &str) -> bool {
        is_above(path, &self.entry)
    }
}

fn is_above(folder: &str, path: &str) -> bool {
    RepositoryPaths::of(path).position_of(folder) == Position::Above
}

impl Reading<'_> {
    /// Notes all that a source needs before any file of it is read.
    pub fn use_entry(&mut self, excerpt: &Excerpt, place: &Place) -> Result<(), Cause> {
        let id = excerpt.fetched.pins.first().map(|pin| &pin.id);
        let mut paths = id.and_then(|id| self.modules.included(id)).unwrap_or_default();
        paths.insert(&excerpt.entry);
        self.use_paths(excerpt, paths, place)
    }

    /// Notes a folder that a relative source names. `from` is the folder of the caller.
    pub fn use_module(
        &mut self,
        excerpt: &Excerpt,
        from: &Path,
        folder: &Path,
        place: &Place,
    ) -> Result<(), Cause> {
        let Some(path) = excerpt.path_of(folder) else { return Ok(()) };
        let path = RepositoryPaths::path_of_subfolder(&path);
        let is_above_caller = excerpt.path_of(from).is_some_and(|from| is_above(&path, &from));
        if !is_above_caller && !excerpt.is_above_entry(&path) {
            return self.use_paths(excerpt, RepositoryPaths::of(&path), place);
        }
        self.require_known(excerpt, &path, place);
        let pattern = |ending| Path::new(&path).join(format!("*{ending}")).display().to_string();
        let patterns = Vec::from_iter(CONFIGURATION.all().map(pattern));
        self.use_paths(excerpt, patterns.iter().map(String::as_str).collect(), place)
    }

    /// Notes the paths, and all that their links lead to. Fails where one cannot be read yet.
    fn use_paths(
        &mut self,
        excerpt: &Excerpt,
        mut paths: RepositoryPaths,
        place: &Place,
    ) -> Result<(), Cause> {
        let mut newest = paths.clone();
        while !newest.is_empty() && !paths.is_whole() {
            let files = self.evaluator.disk.excerpt_files(excerpt.top());
            let mut next = RepositoryPaths::default();
            for (link, target) in files.links.met_by(&newest) {
                let leads_up = is_above(target, link) || excerpt.is_above_entry(target);
                if leads_up {
                    let place = self.evaluator.disk.start(&excerpt.top().join(link));
                    self.require_known(excerpt, target, &place);
                }
                for path in [link].into_iter().chain((!leads_up).then_some(target)) {
                    if !paths.is_past_limit() && !paths.covers(path) {
                        paths.insert(path);
                        next.insert(path);
                    }
                }
            }
            newest = next;
        }
        let mut is_past_limit = paths.is_past_limit();
        if let Some(pin) = excerpt.fetched.pins.first() {
            let used = self.findings.used_paths.0.entry(pin.id.clone()).or_default();
            is_past_limit |= used.is_past_limit();
            if !is_past_limit {
                used.add(&paths);
            }
        }
        if is_past_limit {
            let limit = limits::CARRIED_PATHS;
            let reason = format!("the module uses more than the limit of {limit} separate paths");
            let cause = Cause::refusal_to_bake(excerpt.record.place.clone(), reason, INCLUDE_HINT);
            self.fail(cause.clone());
            return Err(cause);
        }
        let mut outcome = Ok(());
        for path in paths.iter() {
            if let Err(lack) = self.modules.require(&excerpt.remote, &excerpt.fetched, path) {
                let record = RemoteModule { place: place.clone(), ..excerpt.record.clone() };
                outcome = Err(self.note_lack(record, lack));
            }
        }
        outcome
    }

    /// Returns why the module that `record` stands for cannot be read.
    pub fn note_lack(&mut self, record: RemoteModule, lack: PathLack) -> Cause {
        let place = record.place.clone();
        let PathLack::NotCarried(pin, words) = lack else {
            return Cause::new(place, "it is not fetched yet");
        };
        self.note_remote(RemoteModule { pins: vec![*pin], lack: Some(words.clone()), ..record });
        Cause { unbaked: Some(Unbaked::Missing), ..Cause::new(place, words) }
    }

    /// Stops where something reads files in `folder` and it is not known which, unless all of them
    /// are carried anyway or the user has answered.
    fn require_known(&mut self, excerpt: &Excerpt, folder: &str, place: &Place) {
        let Some(pin) = excerpt.fetched.pins.first() else { return };
        let answers = |path: &str| match RepositoryPaths::of(path).position_of(folder) {
            Position::Inside => true,
            Position::Above => !pin.absent.covers(path),
            Position::Outside => false,
        };
        let included = self.modules.included(&pin.id);
        if excerpt.fetched.paths.covers(folder)
            || included.is_some_and(|paths| paths.is_empty() || paths.iter().any(answers))
        {
            return;
        }
        let (shown, example) = match folder {
            "" => ("the top of its repository".to_owned(), "FOLDER".to_owned()),
            _ => (format!("its folder {folder}"), format!("{folder}/NAME")),
        };
        let reason = format!(
            "cannot bake the module {}: a path leads into {shown}, and tfbake cannot tell which \
             files it needs there",
            pin.id
        );
        let hint = format!(
            "list their paths in tfbake.toml, as below; use [\"**\"] for the whole repository, \
             or [] if no more files are needed\n\
             [[module]]\n\
             source = {}\n\
             include = [{}]",
            toml::Value::from(pin.id.source.as_str()),
            toml::Value::from(example)
        );
        self.fail(Cause::refusal_to_bake(place.clone(), reason, &hint));
    }
}
