//! What the user and the repository ask of an image.

use anyhow::Result;

use super::{Base, Customisation, LauncherNeed, Timestamp};
use crate::image::path::ROOT_CLI_CONFIG;
use crate::image::{DEFAULT_MIRROR_PATH, ImagePath, SHARED_CLI_CONFIG};
use crate::module::ModulePins;
use crate::oci::MediaTypes;
use crate::provider::{Engine, Layout};
use crate::scan::Unit;
use crate::support::environment::Environment;
use crate::tool::{COMMAND_FOLDER, ToolId, terragrunt};

/// The settings are all that the user chooses about the image's contents.
#[derive(Clone)]
pub struct ImageSettings {
    pub layout: Layout,
    pub mirror_path: ImagePath,
    pub cli_config_path: Option<ImagePath>,
    pub customisation: Customisation,
    pub media_types: Option<MediaTypes>,
    pub single_member_gzip: bool,
    pub created: Option<Timestamp>,
}

/// The inputs are what the repository asks of an image, beside its packages.
pub struct ImageInputs<'a> {
    pub units: &'a [Unit],
    /// As in a scan, the variables that tfbake is run with stand for the job's own.
    pub job_variables: &'a Environment,
    pub modules: ModulePins,
    /// These are the baked ones of all platforms, each with whether it has the plain name.
    pub tools: &'a [(ToolId, bool)],
    pub engine_for_terragrunt: Option<Engine>,
}

impl ImageSettings {
    pub(super) fn moves_mirror(&self) -> bool {
        self.mirror_path.as_str() != DEFAULT_MIRROR_PATH
    }

    pub(super) fn moves_cli_config(&self) -> bool {
        let is_usual =
            |path: &ImagePath| [ROOT_CLI_CONFIG, SHARED_CLI_CONFIG].contains(&path.as_str());
        !self.cli_config_path.as_ref().is_none_or(is_usual)
    }

    pub(super) fn launcher_need(
        &self,
        base: Option<&Base>,
        inputs: &ImageInputs,
    ) -> Result<Option<LauncherNeed>> {
        let of_base = base.map(|base| base.platform_image.environment()).unwrap_or_default();
        let of_job = terragrunt::variables_in(inputs.job_variables);
        let variables = of_base.with(&self.customisation.variables).with(&of_job);
        self.customisation.launcher.need(inputs.units, &variables)
    }

    /// Tells whether the image depends on what files the base has. One that has only the default
    /// paths does not. Without the base, it tells what the project alone shows.
    pub fn needs_base_files(&self, base: Option<&Base>, inputs: &ImageInputs) -> bool {
        let mut folders = base.into_iter().flat_map(Base::search_path);
        let has_baked_tools = folders.any(|folder| folder.ends_with(COMMAND_FOLDER));
        self.moves_mirror()
            || self.moves_cli_config()
            || !self.customisation.additions.is_empty()
            || matches!(self.launcher_need(base, inputs), Ok(Some(_)))
            || has_baked_tools
    }
}
