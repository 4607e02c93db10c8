//! What a job finds around the mirror.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::cli_config::CliSetup;
use crate::launcher::DEFAULT_PATH;
use crate::support::environment::Environment;
use crate::tool::{COMMAND_FOLDER, Installed, Tool, ToolId, ToolPin, Tools};

/// A runtime is the tools and the settings of a job on one platform, as far as they are known.
#[derive(Clone, Default)]
pub struct Runtime {
    pub tools: Tools,
    /// These are the ones that were found, and have no version on record.
    pub on_path: BTreeSet<Tool>,
    /// It tells whether it has each program that Terragrunt is told to run, where that was looked
    /// up.
    pub own_programs: BTreeMap<String, bool>,
    /// These are the baked tools, by each of their commands.
    pub baked: BTreeMap<String, ToolId>,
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

    /// Takes in a baked tool, which comes before any other on PATH.
    pub(super) fn add_baked(&mut self, pin: &ToolPin) {
        let ToolId { name, version, .. } = &pin.id;
        if let Some((tool, version)) =
            name.known().zip(version.numbered()).filter(|_| pin.is_default)
        {
            self.tools.0.insert(tool, Installed::Version(version));
        }
        self.baked.extend(pin.commands().into_iter().map(|command| (command, pin.id.clone())));
    }

    /// Returns the baked tool that has this name or path.
    pub(super) fn baked_as(&self, program: &str) -> Option<&ToolId> {
        match program.rsplit_once('/') {
            Some((folder, name)) => {
                let mut own = self.mirror_paths.iter().map(|mirror| mirror.join(COMMAND_FOLDER));
                self.baked.get(name).filter(|_| own.any(|own| own == Path::new(folder)))
            }
            None => self.baked.get(program),
        }
    }

    /// Returns each baked version of the program.
    pub(super) fn baked_versions(&self, tool: Tool) -> BTreeSet<&ToolId> {
        self.baked.values().filter(|id| id.name.known() == Some(tool)).collect()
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
        if let Some(default) = self.baked.get(tool.program()) {
            return self.baked_as(program) == Some(default);
        }
        let mut places = self.search_path().map(|folder| folder.join(tool.program()));
        program == tool.program() || places.any(|place| place == Path::new(program))
    }
}
