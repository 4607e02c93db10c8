//! The `git` that a session's program finds first. A call that is not for a module passes through.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};

use super::call::GitCall;
use super::{SCHEME, WRAPPER_NAME};
use crate::launcher::baked_modules::BakedModules;
use crate::launcher::variables::Variables;
use crate::launcher::{notes, search, session};
use crate::module::{DEFAULT_BRANCH, ModuleId, ModuleKind};

const ALLOWED_PROTOCOLS: &str = "GIT_ALLOW_PROTOCOL";
/// With these gone, and the system's file off, git reads no setting of the job's.
const CONFIG_VARIABLES: [&str; 5] =
    ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"];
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
    for name in session::HTTP_VARIABLES {
        variables.restore(name);
    }
    let git = search::real_program(WRAPPER_NAME.as_ref(), &variables)?;
    let mut wrapper = Wrapper { git, variables, call: GitCall::new(arguments) };
    if let Some((position, source)) = wrapper.call.source() {
        if BakedModules::load(&wrapper.variables)?
            .pins
            .of_source(ModuleKind::Git, &source)
            .is_empty()
        {
            return wrapper.run_for_unbaked(&source);
        }
        wrapper.call.arguments[position] = format!("{SCHEME}{source}").into();
        wrapper.call.clone_every_ref();
        return wrapper.run_for_baked(&source);
    }
    match wrapper.call.baked_origin() {
        Some(source) if wrapper.call.subcommand == "submodule" => {
            wrapper.run_for_submodules(&source)
        }
        Some(source) => wrapper.run_for_baked(&source),
        None => wrapper.pass_through(),
    }
}

impl Wrapper {
    fn pass_through(&self) -> Result<ExitCode> {
        let failure = self.variables.command(&self.git).args(&self.call.arguments).exec();
        Err(failure).context("cannot run git")
    }

    /// Its host may well be reachable.
    fn run_for_unbaked(&self, source: &str) -> Result<ExitCode> {
        if self.call.subcommand != "clone" {
            return self.pass_through();
        }
        let revision = self.call.revision().unwrap_or_default();
        self.run(self.variables.command(&self.git), source, Some(revision))
    }

    fn run_for_baked(&self, source: &str) -> Result<ExitCode> {
        let mut git = self.variables.command(&self.git);
        git.args(["-c", "protocol.tfbake.allow=always"]);
        if let Some(allowed) = self.variables.get(ALLOWED_PROTOCOLS) {
            git.env(ALLOWED_PROTOCOLS, [allowed, "tfbake".as_ref()].join(":".as_ref()));
        }
        self.run(git, source, self.call.revision())
    }

    /// go-getter does this last, for every module.
    fn run_for_submodules(&self, source: &str) -> Result<ExitCode> {
        let mut head = self.variables.command(&self.git);
        head.args(["rev-parse", "--verify", "--quiet", "HEAD"]).current_dir(self.call.folder());
        let head = head.stderr(Stdio::inherit()).output().context("cannot run git")?;
        if !head.status.success() {
            // With only tags baked, a clone with no ref succeeds and is empty.
            self.explain(source, DEFAULT_BRANCH)?;
            return Ok(ExitCode::from(FATAL));
        }
        if !self.call.has(".gitmodules") {
            return self.pass_through();
        }
        // Every submodule, whatever its URL, is in the pack of this commit. A rule of the job's
        // would be longer than ours, and win.
        let commit = String::from_utf8_lossy(&head.stdout);
        let mut git = self.variables.command(&self.git);
        for name in CONFIG_VARIABLES {
            git.env_remove(name);
        }
        git.env("GIT_CONFIG_NOSYSTEM", "1").env(ALLOWED_PROTOCOLS, "tfbake");
        git.args(["-c", &format!("url.{SCHEME}{}/.insteadOf=", commit.trim())]);
        self.run(git, source, None)
    }

    /// A failure is put down to `revision`, if the mirror lacks that.
    fn run(&self, mut git: Command, source: &str, revision: Option<&str>) -> Result<ExitCode> {
        let status = git.args(&self.call.arguments).status().context("cannot run git")?;
        if let Some(revision) = revision.filter(|_| !status.success()) {
            self.explain(source, revision)?;
        }
        Ok(ExitCode::from(status.code().map_or(FATAL, |code| code as u8)))
    }

    fn explain(&self, source: &str, revision: &str) -> Result<()> {
        let id = ModuleId {
            kind: ModuleKind::Git,
            source: source.to_owned(),
            revision: revision.to_owned(),
        };
        let baked = BakedModules::load(&self.variables)?;
        if baked.pins.get(&id).is_none() {
            notes::send(
                &baked.lack(&id),
                self.variables.get(session::FOLDER_VARIABLE).map(Path::new),
            );
        }
        Ok(())
    }
}
