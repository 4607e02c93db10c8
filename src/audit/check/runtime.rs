//! What a job finds around the mirror.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::cache::Cache;
use crate::environment::Environment;
use crate::files;
use crate::image::FileTree;
use crate::launcher::{DEFAULT_PATH, LINK_FOLDER};
use crate::tools::{Installed, Tool, Tools};
use crate::transport::{InImage, View};

/// These are the tools without which no job starts.
const JOB_TOOLS: [Tool; 3] = [Tool::Terraform, Tool::Tofu, Tool::Terragrunt];

/// A runtime is the tools and the variables of a job on one platform, as far as they are known.
#[derive(Default)]
pub struct Runtime {
    pub tools: Tools,
    /// Those that were found, and have no version on record.
    pub on_path: BTreeSet<Tool>,
    pub variables: Environment,
}

impl Runtime {
    pub fn new(tools: Tools, variables: Environment) -> Self {
        Self { tools, variables, ..Self::default() }
    }

    /// `None` where that is not known.
    pub(super) fn has(&self, tool: Tool) -> Option<bool> {
        match self.tools.get(tool) {
            Some(installed) => Some(*installed != Installed::Absent),
            None => self.on_path.contains(&tool).then_some(true),
        }
    }

    /// Such an image is meant to get its tools later.
    pub(super) fn has_no_tools(&self) -> bool {
        JOB_TOOLS.iter().all(|tool| self.has(*tool) == Some(false))
    }

    fn search_path(&self) -> impl Iterator<Item = &Path> {
        self.variables.get("PATH").unwrap_or(DEFAULT_PATH).split(':').map(Path::new)
    }

    /// Whether a program of this name or path is taken for the tool that PATH leads to.
    pub(super) fn is_on_path(&self, program: &str, tool: Tool) -> bool {
        let mut places = self.search_path().map(|folder| folder.join(tool.program()));
        program == tool.program() || places.any(|place| place == Path::new(program))
    }

    /// Looks in the image for the tools that are not on record. It reads all but the mirror's layers.
    pub fn look_for_tools(&mut self, view: &View, image: &InImage, cache: &Cache) -> Result<()> {
        let mut unknown = JOB_TOOLS.to_vec();
        unknown.retain(|tool| self.has(*tool).is_none());
        if unknown.is_empty() {
            return Ok(());
        }
        let mut layers = image.variant.layers.clone();
        if let Some(inventory) = &view.contents.inventory {
            layers.retain(|(_, diff_id)| !inventory.layers.values().any(|own| own == diff_id));
        }
        let tree = FileTree::of(&*image.store, &layers, cache)?;
        for tool in unknown {
            let is_in = |folder: &Path| {
                // The launcher may have links for tools that are yet to be installed.
                !folder.starts_with(LINK_FOLDER)
                    && tree.has_program(&files::resolve(folder, tool.program()))
            };
            if self.search_path().any(is_in) {
                self.on_path.insert(tool);
            } else {
                self.tools.0.insert(tool, Installed::Absent);
            }
        }
        Ok(())
    }
}
