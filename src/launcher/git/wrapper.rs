//! The `git` that a session's program finds first. A call that is not for a module passes through.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};

use super::call::GitCall;
use super::offer::{HEAD_BRANCH, Offer, head_branch_name};
use super::{ALL_REFS, REVISION_VARIABLE, SCHEME, WRAPPER_NAME, served_url, submodules};
use crate::launcher::baked_modules::BakedModules;
use crate::launcher::variables::Variables;
use crate::launcher::{helper, notes, search, session};
use crate::module::{DEFAULT_BRANCH, ModuleId, ModuleKind, ModulePin, ObjectFormat, ObjectId};

const ALLOWED_PROTOCOLS: &str = "GIT_ALLOW_PROTOCOL";
/// With these gone, another HOME and the system's file off, git reads no setting of the job's.
const CONFIG_VARIABLES: [&str; 4] =
    ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"];
/// This is Git's own status for a fatal error.
const FATAL: u8 = 128;

struct Wrapper {
    git: PathBuf,
    variables: Variables,
    call: GitCall,
}

pub fn wrap(arguments: Vec<OsString>) -> Result<ExitCode> {
    let mut variables = Variables::of_process();
    // Git reaches other hosts as the job's own git does.
    helper::leave(&mut variables);
    let git = search::real_program(WRAPPER_NAME.as_ref(), &variables)?;
    let mut wrapper = Wrapper { git, variables, call: GitCall::new(arguments) };
    let named = wrapper.call.source();
    let Some(source) = named.clone().map(|(_, source)| source).or(wrapper.call.baked_origin())
    else {
        return wrapper.pass_through();
    };
    let baked = BakedModules::load(&wrapper.variables)?;
    if let Some((position, _)) = named {
        let is_submodule = wrapper.call.revision() == Some(ALL_REFS)
            && !submodules::of_source(&source, &baked, &wrapper.variables)?.is_empty();
        if is_submodule {
            wrapper.variables.set(REVISION_VARIABLE, ALL_REFS);
        } else if baked.pins.of_source(ModuleKind::Git, &source).is_empty() {
            return wrapper.run_for_unbaked(&source, &baked);
        }
        wrapper.call.arguments[position] = served_url(&source).into();
    }
    let outcome = if wrapper.call.subcommand == "submodule" {
        wrapper.run_for_submodules(&source, &baked)
    } else if wrapper.call.is_for_default_branch() {
        wrapper.run_for_default_branch(&source, &baked)
    } else {
        wrapper.run_for_baked(&source, &baked)
    };
    // The engines do not always show what git says.
    outcome.inspect_err(|error| wrapper.say(&format!("{error:#}")))
}

impl Wrapper {
    fn pass_through(&self) -> Result<ExitCode> {
        let failure = self.variables.command(&self.git).args(&self.call.arguments).exec();
        Err(failure).context("cannot run git")
    }

    /// Its host may well be reachable.
    fn run_for_unbaked(&self, source: &str, baked: &BakedModules) -> Result<ExitCode> {
        if self.call.subcommand != "clone" || baked.pins.is_empty() {
            return self.pass_through();
        }
        let id = ModuleId::of_git(source, self.call.revision().unwrap_or_default());
        self.run(self.variables.command(&self.git), Some(baked.lack(&id)))
    }

    fn run_for_baked(&mut self, source: &str, baked: &BakedModules) -> Result<ExitCode> {
        let mut git = self.variables.command(&self.git);
        git.args(["-c", "protocol.tfbake.allow=always"]);
        if let Some(allowed) = self.variables.get(ALLOWED_PROTOCOLS) {
            git.env(ALLOWED_PROTOCOLS, [allowed, "tfbake".as_ref()].join(":".as_ref()));
        }
        // Before git 2.41, a clone that is offered no ref does not take the format that it is told.
        if let Some(format) = baked.object_format_of(source) {
            git.env(ObjectFormat::VARIABLE, format.name());
        }
        let id_of = |revision| ModuleId::of_git(source, revision);
        // Terragrunt's store asks for the default branch in this way alone.
        if self.call.subcommand == "ls-remote" && self.call.revision() == Some(DEFAULT_BRANCH) {
            self.name_branch(baked.pins.get(&id_of(DEFAULT_BRANCH)));
        }
        // In a clone, HEAD is what has been checked out.
        let wanted = self.call.revision().filter(|revision| *revision != DEFAULT_BRANCH);
        let Some(pin) = wanted.and_then(|revision| baked.pins.get(&id_of(revision))) else {
            let missed = self.call.missed_revision().map(id_of);
            let missed = missed.filter(|id| baked.pins.get(id).is_none());
            return self.run(git, missed.map(|id| baked.lack(&id)));
        };
        self.name_branch(Some(pin));
        git.env(REVISION_VARIABLE, &pin.id.revision);
        let offer = Offer::of(pin, baked)?;
        match self.call.subcommand.as_str() {
            "fetch" | "pull" => self.call.rename_revision(&offer.name),
            // go-getter has looked another ref up, which is carried whole, and now names its commit.
            "checkout" if pin.names_its_commit() && self.commit_of(&pin.id.revision)?.is_some() => {
            }
            // go-getter clones before it names its ref, so the clone gets the commit only now.
            "checkout" | "rev-parse" => {
                if self.commit_of(&offer.commit.to_string())?.is_none() {
                    offer.hand_over(&self.call.folder().join(".git"), baked, &self.variables)?;
                }
                self.call.rename_revision(&offer.commit.to_string());
            }
            _ => {}
        }
        self.run(git, None)
    }

    /// go-getter up to 1.7.4 moves a kept clone to its default branch and pulls, before it checks out
    /// another ref. Where that branch is not baked, an empty one stands in.
    fn run_for_default_branch(&mut self, source: &str, baked: &BakedModules) -> Result<ExitCode> {
        let branch = head_branch_name();
        let arguments = match (
            &*self.call.subcommand,
            baked.pins.get(&ModuleId::of_git(source, DEFAULT_BRANCH)),
        ) {
            ("branch", _) => {
                println!("  origin/HEAD -> origin/{branch}");
                return Ok(ExitCode::SUCCESS);
            }
            ("checkout", Some(pin)) => {
                let offer = Offer::of(pin, baked)?;
                offer.hand_over(&self.call.folder().join(".git"), baked, &self.variables)?;
                ["checkout", "-B", branch, &offer.commit.to_string()].map(OsString::from).to_vec()
            }
            ("checkout", None) => ["switch", "--orphan", branch].map(OsString::from).to_vec(),
            _ => return Ok(ExitCode::SUCCESS),
        };
        let mut git = self.variables.command(&self.git);
        git.current_dir(self.call.folder());
        self.call.arguments = arguments;
        self.run(git, None)
    }

    /// go-getter does this last, for every module.
    fn run_for_submodules(&self, source: &str, baked: &BakedModules) -> Result<ExitCode> {
        let Some(commit) = self.commit_of("HEAD")? else {
            // With only tags baked, a clone with no ref succeeds and is empty.
            self.say(&baked.lack(&ModuleId::of_git(source, DEFAULT_BRANCH)));
            return Ok(ExitCode::from(FATAL));
        };
        if self.call.is_on_branch(HEAD_BRANCH) {
            self.name_branch(baked.pins.get(&ModuleId::of_git(source, DEFAULT_BRANCH)));
        }
        if !self.call.has(".gitmodules") {
            return self.pass_through();
        }
        // Every submodule, whatever its URL, is in the pack of this commit. A rule of the job's
        // would be longer than ours, and win.
        let mut git = self.variables.command(&self.git);
        for name in CONFIG_VARIABLES {
            git.env_remove(name);
        }
        // The job's own settings have let git into the clone, and all below it is git's own work.
        let home = tempfile::tempdir_in(self.call.folder().join(".git"))?;
        std::fs::write(home.path().join(".gitconfig"), "[safe]\ndirectory = *\n")?;
        git.env("HOME", std::path::absolute(home.path())?);
        git.env("GIT_CONFIG_NOSYSTEM", "1").env(ALLOWED_PROTOCOLS, "tfbake");
        git.args(["-c", &format!("url.{SCHEME}{commit}/.insteadOf=")]);
        self.run(git, None)
    }

    /// Looks a name up in the clone.
    fn commit_of(&self, name: &str) -> Result<Option<ObjectId>> {
        let mut git = self.variables.command(&self.git);
        git.args(["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]);
        let output = git.current_dir(self.call.folder()).stderr(Stdio::inherit()).output();
        Ok(String::from_utf8_lossy(&output.context("cannot run git")?.stdout).trim().parse().ok())
    }

    /// `lack` is what a failure is put down to.
    fn run(&self, mut git: Command, lack: Option<String>) -> Result<ExitCode> {
        let status = git.args(&self.call.arguments).status().context("cannot run git")?;
        if let Some(lack) = lack.filter(|_| !status.success()) {
            self.say(&lack);
        }
        Ok(ExitCode::from(status.code().map_or(FATAL, |code| code as u8)))
    }

    fn name_branch(&self, pin: Option<&ModulePin>) {
        if let Some(note) = pin.and_then(ModulePin::branch_note) {
            self.say(&note);
        }
    }

    fn say(&self, note: &str) {
        notes::send(note, self.variables.get(session::FOLDER_VARIABLE).map(Path::new));
    }
}
