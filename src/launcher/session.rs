//! A session is all that the launcher keeps up for one program: a folder, a helper, and the
//! variables that lead to them.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::baked_modules::BakedModules;
use super::helper::{self, Helper, Routes};
use super::notes::Notes;
use super::supervisor::{self, Janitor};
use super::variables::Variables;
use super::{DEFAULT_PATH, cli_config, git, own_binary, search};
use crate::fetch::hosts::JoinedConfig;
use crate::provider::Host;
use crate::support::files;

/// This is the session's folder.
pub const FOLDER_VARIABLE: &str = "TFBAKE_LAUNCHER_SESSION";

/// Its folder and its helper are made when they are first needed.
pub struct Session {
    pub variables: Variables,
    janitor: Option<Janitor>,
    helper: Option<Helper>,
    notes: Arc<Notes>,
}

impl Session {
    /// Starts from the job's own variables. Terragrunt's session must not reach an engine's `apply`,
    /// and `init` gets one of its own.
    pub fn new() -> Self {
        let mut variables = Variables::of_process();
        helper::leave(&mut variables);
        cli_config::leave(&mut variables);
        for name in ["PATH", FOLDER_VARIABLE] {
            variables.restore(name);
        }
        Self { variables, janitor: None, helper: None, notes: Arc::default() }
    }

    /// Only this user can enter it, and it goes when the program ends.
    pub fn folder(&mut self) -> Result<PathBuf> {
        let janitor = self.janitor.take().map_or_else(Janitor::start, Ok)?;
        Ok(self.janitor.insert(janitor).folder().to_owned())
    }

    /// Returns a new folder in which tfbake has each of these names.
    pub fn link(&mut self, folder_name: &str, names: &[impl AsRef<Path>]) -> Result<PathBuf> {
        let folder = self.folder()?.join(folder_name);
        files::create_folder(&folder)?;
        for name in names {
            std::os::unix::fs::symlink(own_binary(), folder.join(name))?;
        }
        Ok(folder)
    }

    /// Starts a helper, unless it would have no host to answer for.
    pub fn start_helper(&mut self, baked: &BakedModules, cached_registries: &[Host]) -> Result<()> {
        let routes = Routes::new(baked.clone(), cached_registries, self.notes.clone());
        if !routes.origins().is_empty() {
            self.helper = Some(Helper::start(routes, &self.variables)?);
        }
        Ok(())
    }

    /// Has the `config` lead to the helper for the baked registries, whatever the job's own `host`
    /// blocks say.
    pub fn lead_to_helper(&self, config: &mut JoinedConfig, baked: &BakedModules, is_direct: bool) {
        let Some(helper) = &self.helper else { return };
        for (host, services) in baked.registries() {
            config.serve_modules(&host, &helper.modules_url(&host, is_direct), &services);
        }
    }

    pub fn has_helper(&self) -> bool {
        self.helper.is_some()
    }

    /// The engines unpack a module in TMPDIR, where a read-only root may leave only /dev/shm.
    pub fn ensure_temporary_folder(&mut self) -> Result<()> {
        let folder = self.folder()?;
        if !folder.starts_with(std::env::temp_dir()) {
            self.variables.set("TMPDIR", folder);
        }
        Ok(())
    }

    /// Leads the program's requests to the helper, if there is one.
    pub fn use_helper_as_proxy(&mut self) -> Result<()> {
        if let Some(helper) = self.helper.take() {
            let folder = self.folder()?;
            self.helper.insert(helper).take_requests(&mut self.variables, &folder)?;
        }
        Ok(())
    }

    /// Leads the program's git to the baked modules.
    pub fn wrap_git(&mut self) -> Result<()> {
        let folder = self.folder()?;
        self.notes.clone().listen(&folder);
        self.variables.change(FOLDER_VARIABLE, &folder);
        if search::real_program(git::WRAPPER_NAME.as_ref(), &self.variables).is_ok() {
            let links = self.link("git-bin", &[git::WRAPPER_NAME, git::REMOTE_NAME])?;
            self.variables.change("PATH", self.variables.list_with("PATH", &links, DEFAULT_PATH));
        }
        Ok(())
    }

    /// With nothing to keep up, the program takes the launcher's own place.
    pub fn run(self, program: &Path, arguments: &[OsString]) -> Result<ExitCode> {
        let mut command = self.variables.command(program);
        command.args(arguments);
        let Some(mut janitor) = self.janitor else {
            return Err(command.exec())
                .with_context(|| format!("cannot run {}", program.display()));
        };
        let status = supervisor::supervise(command, &mut janitor)?;
        if let Some(helper) = self.helper {
            helper.finish();
        }
        drop(janitor);
        Ok(supervisor::end_like(status))
    }
}
