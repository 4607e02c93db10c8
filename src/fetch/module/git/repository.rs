//! One bare repository for each that a run fetches from, shared by all its revisions.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};

use super::GitSource;
use super::command::Git;
use super::hint;
use super::kept::Loan;
use super::ssh_key::{SSH_VARIABLE, SshKey};
use super::transfer::{self, Stalled};
use crate::cache::Cache;
use crate::module::{ObjectFormat, ObjectId};
use crate::net::WrittenUrl;
use crate::support::error::{self, Problem, problem};
use crate::support::files;
use crate::support::parallel::{self, Gate, OnceMap, TryOnce};

/// An SSH server starts to refuse connections once ten are waiting to log in.
const FETCHES_AT_ONCE: usize = 8;

/// These are the repositories of one run. They are in the cache's staging folder.
pub struct Repositories {
    cache: Cache,
    offline: bool,
    stall_timeout: Duration,
    gate: Arc<Gate>,
    /// It has the hosts that have gone silent. Each would cost every repository the same wait.
    stalls: Mutex<HashMap<String, Problem>>,
    by_key: OnceMap<String, Arc<Mutex<Repository>>>,
    /// They are kept by URL, since another login may work.
    listings: OnceMap<WrittenUrl, Result<Arc<Refs>, Problem>>,
    /// git lists a server's refs from here, which takes no objects.
    empty: TryOnce<PathBuf>,
}

/// These are the commits of a server's refs, by their whole names.
pub type Refs = BTreeMap<String, ObjectId>;

/// A fetched commit is in one of the run's repositories.
#[derive(Clone)]
pub struct FetchedCommit {
    pub id: ObjectId,
    pub url: WrittenUrl,
    pub(super) repository: PathBuf,
}

/// The namer of a URL decides what git allows: a repository may not name a folder of this machine.
#[derive(Clone, Copy, PartialEq)]
pub enum Namer {
    User,
    Repository,
}

#[derive(Default)]
struct Repository {
    loan: Option<Loan>,
    /// These are the revisions that the next fetch is to bring.
    announced: BTreeSet<String>,
    commits: HashMap<String, ObjectId>,
    has_all_history: bool,
    /// By URL, since another login may work.
    failures: HashMap<WrittenUrl, Problem>,
}

/// This is one source's way to its server.
struct Origin<'a> {
    git: Git<'a>,
    ssh_key: Option<SshKey>,
    namer: Namer,
    repositories: &'a Repositories,
}

impl FetchedCommit {
    pub fn git(&self) -> Git<'_> {
        Git { repository: &self.repository, url: &self.url }
    }
}

impl Repositories {
    pub fn new(cache: Cache, offline: bool, stall_timeout: Duration) -> Self {
        Self {
            cache,
            offline,
            stall_timeout,
            stalls: Mutex::default(),
            gate: Gate::new(FETCHES_AT_ONCE),
            by_key: OnceMap::default(),
            listings: OnceMap::default(),
            empty: TryOnce::default(),
        }
    }

    /// Says that this revision will be asked for, so that one fetch can bring it with the others.
    pub fn announce(&self, source: &GitSource) {
        if source.validate().is_ok() {
            let revision = source.revision_or_head().to_owned();
            parallel::lock(&self.of(source, source.likely_format())).announced.insert(revision);
        }
    }

    pub fn fetch(&self, source: &GitSource, namer: Namer) -> Result<FetchedCommit> {
        source.validate()?;
        let likely = source.likely_format();
        // Git fetches only into a repository of the server's format. Few servers have another one,
        // so it is asked for only after a failure.
        self.fetch_as(likely, source, namer).or_else(|error| {
            let refs = if namer == Namer::User { self.refs(source).ok() } else { None };
            match refs.and_then(|refs| Some(refs.values().next()?.format())) {
                Some(format) if format != likely => self.fetch_as(format, source, namer),
                _ => Err(error),
            }
        })
    }

    fn fetch_as(
        &self,
        format: ObjectFormat,
        source: &GitSource,
        namer: Namer,
    ) -> Result<FetchedCommit> {
        let shared = self.of(source, format);
        let mut repository = parallel::lock(&shared);
        let folder = self.folder_of(&mut repository, source, format)?;
        let origin = self.origin(&folder, source, namer)?;
        let id = repository.resolve(source.revision_or_head(), &origin)?;
        Ok(FetchedCommit { id, url: source.url.clone(), repository: folder })
    }

    /// Tells whether the source names a commit that needs no download.
    pub fn has(&self, source: &GitSource) -> bool {
        let Ok(format) = source.revision_or_head().parse().map(ObjectId::format) else {
            return false;
        };
        let folder = self.folder_of(&mut parallel::lock(&self.of(source, format)), source, format);
        folder.is_ok_and(|folder| {
            let git = Git { repository: &folder, url: &source.url };
            git.whole_commit(source.revision_or_head()).is_some()
        })
    }

    /// Puts a pack of ours into a repository of its own, which has the commit `id` then.
    pub fn load(&self, source: &GitSource, pack: &Path, id: ObjectId) -> Result<FetchedCommit> {
        let commit = FetchedCommit {
            id,
            url: source.url.clone(),
            repository: self.create(&source.url, id.format())?,
        };
        let git = commit.git();
        git.output(git.command(&["index-pack", "--stdin"]).stdin(files::open(pack)?))?;
        Ok(commit)
    }

    /// Tells whether the server has both a branch and a tag of the source's `ref`.
    pub fn is_ambiguous(&self, source: &GitSource) -> Result<bool> {
        let (name, refs) = (source.revision_or_head(), self.refs(source)?);
        Ok(["heads", "tags"].iter().all(|kind| refs.contains_key(&format!("refs/{kind}/{name}"))))
    }

    /// Tells whether the source's `ref` is meant to move, as is all but a tag and a commit.
    pub fn is_branch(&self, source: &GitSource) -> Result<bool> {
        // A ref that does not exist is a failure of its own.
        let commit = self.fetch(source, Namer::User)?.id;
        let name = on_server(source.revision_or_head());
        if name.parse::<ObjectId>().is_ok() {
            return Ok(false);
        }
        Ok(match source.find_in(&*self.refs(source)?) {
            Some((found, _)) => !found.starts_with("refs/tags/"),
            None => !commit.to_string().starts_with(&name.to_ascii_lowercase()),
        })
    }

    /// Returns the commit at which the source's `ref` stands now. Most need no download for that.
    pub fn tip(&self, source: &GitSource) -> Result<ObjectId> {
        match source.find_in(&*self.refs(source)?) {
            Some((_, commit)) => Ok(commit),
            None => Ok(self.fetch(source, Namer::User)?.id),
        }
    }

    /// Asks once for the server's branches, its tags and its HEAD.
    pub fn refs(&self, source: &GitSource) -> Result<Arc<Refs>> {
        source.validate()?;
        self.listings.try_get(source.url.clone(), || {
            let folder = self.empty.get(|| self.create(&source.url, ObjectFormat::Sha1))?;
            let patterns = ["HEAD", "refs/heads/*", "refs/tags/*"].map(String::from);
            let listed =
                self.origin(folder, source, Namer::User)?.ask(&["ls-remote"], &patterns)?;
            let mut refs = Refs::new();
            // An annotated tag is followed by its commit.
            for (id, name) in listed.lines().filter_map(|line| line.split_once('\t')) {
                refs.insert(name.trim_end_matches("^{}").to_owned(), id.parse()?);
            }
            Ok(refs.into())
        })
    }

    fn of(&self, source: &GitSource, format: ObjectFormat) -> Arc<Mutex<Repository>> {
        self.by_key.get(key_of(source, format), Arc::default)
    }

    fn folder_of(
        &self,
        repository: &mut Repository,
        source: &GitSource,
        format: ObjectFormat,
    ) -> Result<PathBuf> {
        if let Some(loan) = &repository.loan {
            return Ok(loan.folder.clone());
        }
        let loan = Loan::take(&key_of(source, format), &self.cache)?;
        // A copy of the cache may have lost the empty folders that git needs.
        initialise(&loan.folder, &source.url, format)?;
        Ok(repository.loan.insert(loan).folder.clone())
    }

    fn origin<'a>(
        &'a self,
        folder: &'a Path,
        source: &'a GitSource,
        namer: Namer,
    ) -> Result<Origin<'a>> {
        Ok(Origin {
            git: Git { repository: folder, url: &source.url },
            ssh_key: source.ssh_key.as_ref().map(SshKey::write).transpose()?,
            namer,
            repositories: self,
        })
    }

    fn create(&self, url: &WrittenUrl, format: ObjectFormat) -> Result<PathBuf> {
        let folder = self.cache.staging()?.fresh_path();
        initialise(&folder, url, format)?;
        Ok(folder)
    }
}

fn key_of(source: &GitSource, format: ObjectFormat) -> String {
    match format {
        ObjectFormat::Sha1 => source.repository_key(),
        other => format!("{} {}", other.name(), source.repository_key()),
    }
}

fn initialise(folder: &Path, url: &WrittenUrl, format: ObjectFormat) -> Result<()> {
    files::create_folder(folder)?;
    let git = Git { repository: folder, url };
    let mut command = git.command(&["init", "--quiet", "--bare", "--template="]);
    git.output(command.env(ObjectFormat::VARIABLE, format.name())).map(drop)
}

impl Repository {
    /// go-getter clones everything and then looks the revision up. Most can be fetched alone.
    fn resolve(&mut self, revision: &str, origin: &Origin) -> Result<ObjectId> {
        if let Some(commit) = self.commits.get(revision) {
            return Ok(*commit);
        }
        if let Some(commit) = origin.git.whole_commit(revision) {
            self.commits.insert(revision.to_owned(), commit);
            return Ok(commit);
        }
        if let Some(problem) = self.failures.get(origin.git.url) {
            return Err(problem.clone().into());
        }
        let mut wanted = std::mem::take(&mut self.announced);
        wanted.insert(revision.to_owned());
        wanted.retain(|revision| !self.commits.contains_key(revision));
        if !self.has_all_history {
            // This fails over plain HTTP, for a missing ref, and for a commit on some servers.
            if !wanted.iter().any(|revision| needs_history(revision))
                && self.fetch_by_name(&wanted, &["--depth=1"], origin).is_ok()
            {
                return Ok(self.commits[revision]);
            }
            if let Err(error) = origin.fetch_all_history() {
                let problem = Problem::wrap(error);
                self.failures.insert(origin.git.url.clone(), problem.clone());
                return Err(problem.into());
            }
            self.has_all_history = true;
        }
        if let Some(commit) = origin.look_up(revision) {
            self.commits.insert(revision.to_owned(), commit);
            return Ok(commit);
        }
        // Such as `refs/pull/1/head`, or a commit that no branch leads to.
        match self.fetch_by_name(&[revision.to_owned()].into(), &[], origin) {
            Ok(()) => Ok(self.commits[revision]),
            Err(error) if error::find::<Stalled>(&error).is_some() => Err(error),
            Err(_) => bail!(
                problem!("the repository has no branch, tag or commit {revision:?}")
                    .hint("check ?ref= in the source; if the tag is new, push it")
            ),
        }
    }

    fn fetch_by_name(
        &mut self,
        revisions: &BTreeSet<String>,
        options: &[&str],
        origin: &Origin,
    ) -> Result<()> {
        let mut refspecs = Vec::new();
        let mut commits = Vec::new();
        for (index, revision) in revisions.iter().enumerate() {
            let name = format!("refs/tfbake/{}", self.commits.len() + index);
            refspecs.push(format!("+{}:{name}", on_server(revision)));
            commits.push(format!("{name}^{{commit}}"));
        }
        origin.fetch(&[options, &["--no-tags"]].concat(), &refspecs)?;
        let mut command = origin.git.command(&["rev-parse"]);
        let ids = origin.git.output(command.args(commits))?;
        for (revision, id) in revisions.iter().zip(ids.lines()) {
            self.commits.insert(revision.clone(), id.parse()?);
        }
        Ok(())
    }
}

impl Origin<'_> {
    fn fetch(&self, options: &[&str], refspecs: &[String]) -> Result<()> {
        self.ask(&[&["fetch", "--progress"], options].concat(), refspecs).map(drop)
    }

    /// Runs a command of git's that talks to the server.
    fn ask(&self, arguments: &[&str], refs: &[String]) -> Result<String> {
        let mut command = self.git.command(arguments);
        command.args(["--", "origin"]).args(refs);
        if self.repositories.offline {
            command.env("GIT_ALLOW_PROTOCOL", "file");
        }
        if self.namer == Namer::Repository {
            command.env("GIT_PROTOCOL_FROM_USER", "0");
        }
        if let Some(key) = &self.ssh_key {
            command.env(SSH_VARIABLE, &key.command);
        }
        let Repositories { cache, stall_timeout, gate, stalls, .. } = self.repositories;
        let _pass = gate.enter(0);
        let host = self.git.url.host().unwrap_or_default();
        if let Some(stall) = parallel::lock(stalls).get(&host) {
            return Err(stall.clone().into());
        }
        let trace = cache.staging()?.fresh_path();
        match transfer::run(&mut command, self.git.repository, &trace, *stall_timeout) {
            Err(error) if error::find::<Stalled>(&error).is_some() => {
                let stall = Problem::wrap(error);
                parallel::lock(stalls).insert(host, stall.clone());
                Err(stall.into())
            }
            outcome => {
                let output = outcome?;
                self.git.answer(&command, &output).map_err(|error| {
                    let mut problem = Problem::wrap(error);
                    let said = String::from_utf8_lossy(&output.stderr);
                    problem.hint = hint::for_failure(&said).map(str::to_owned);
                    problem.into()
                })
            }
        }
    }

    fn fetch_all_history(&self) -> Result<()> {
        // An earlier run may have left refs that the server has since moved or dropped.
        let mut options = vec!["--prune"];
        if self.git.repository.join("shallow").exists() {
            options.push("--unshallow");
        }
        self.fetch(
            &options,
            &["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"].map(String::from),
        )
    }

    /// As in a clone, once all history is here.
    fn look_up(&self, revision: &str) -> Option<ObjectId> {
        if revision.contains("HEAD") || revision.split(['~', '^']).next() == Some("origin") {
            // A server's HEAD may name no branch.
            let _ = self.fetch(&[], &["+HEAD:refs/remotes/origin/HEAD".to_owned()]);
        }
        self.git
            .commit(revision)
            .or_else(|| self.git.commit(&format!("refs/remotes/origin/{revision}")))
    }
}

/// No server hands out `main~1`, or a commit by a short id.
fn needs_history(revision: &str) -> bool {
    let is_short_id = (ObjectId::SHORTEST_ABBREVIATION..40).contains(&revision.len())
        && revision.bytes().all(|b| b.is_ascii_hexdigit());
    is_short_id || revision.contains(['~', '^'])
}

/// `origin/main` is a clone's name for the server's branch, and not the server's own `origin/main`.
pub fn on_server(revision: &str) -> String {
    let names = ["refs/remotes/origin/", "remotes/origin/", "origin/"];
    match names.iter().find_map(|start| revision.strip_prefix(start)) {
        Some("HEAD") => "HEAD".to_owned(),
        Some(branch) => format!("refs/heads/{branch}"),
        None => revision.to_owned(),
    }
}
