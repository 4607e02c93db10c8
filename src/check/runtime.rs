//! What a job finds around the mirror.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::cli_config::CliSetup;
use crate::launcher::DEFAULT_PATH;
use crate::support::environment::Environment;
use crate::tool::{Installed, Tool, Tools};

/// A runtime is the tools and the settings of a job on one platform, as far as they are known.
#[derive(Clone, Default)]
pub struct Runtime {
    pub tools: Tools,
    /// These are the ones that were found, and have no version on record.
    pub on_path: BTreeSet<Tool>,
    /// It tells whether it has each program that Terragrunt is told to run, where that was looked
    /// up.
    pub own_programs: BTreeMap<String, bool>,
    pub variables: Environment,
    /// It is `None` where there is none, or where tfbake is yet to write it.
    pub cli_setup: Option<CliSetup>,
    /// This is where the job finds the mirror.
    pub mirror_paths: Vec<PathBuf>,
    /// It tells whether the base's layers would show its programs, and a build has not downloaded
    /// them.
    pub has_unread_base: bool,
    pub launcher: Launcher,
}

/// This says whether a job's engine is started by the launcher.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Launcher {
    /// An image that is yet to be built gets one where it needs one.
    #[default]
    InForce,
    /// One from before 0.5.0 serves modules, and does nothing else.
    Outdated,
    /// The job's PATH does not lead to it, or it is damaged.
    OffPath,
    Absent,
}

impl Runtime {
    pub fn new(tools: Tools, variables: Environment) -> Self {
        Self { tools, variables, ..Self::default() }
    }

    /// Returns `None` where that is not known.
    pub(super) fn has(&self, tool: Tool) -> Option<bool> {
        match self.tools.get(tool) {
            Some(installed) => Some(*installed != Installed::Absent),
            None => self.on_path.contains(&tool).then_some(true),
        }
    }

    /// Such an image is meant to get its tools later.
    pub(super) fn has_no_tools(&self) -> bool {
        Tool::OF_JOB.iter().all(|tool| self.has(*tool) == Some(false))
    }

    pub(super) fn search_path(&self) -> impl Iterator<Item = &Path> {
        self.variables.get("PATH").unwrap_or(DEFAULT_PATH).split(':').map(Path::new)
    }

    /// Tells whether a program of this name or path is taken for the tool that PATH leads to.
    pub(super) fn is_on_path(&self, program: &str, tool: Tool) -> bool {
        let mut places = self.search_path().map(|folder| folder.join(tool.program()));
        program == tool.program() || places.any(|place| place == Path::new(program))
    }
}
