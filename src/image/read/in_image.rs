//! What reading an image has shown, beside the contents of its mirror.

use std::path::PathBuf;
use std::sync::Arc;

use super::{ImageCliConfig, LaterLayer};
use crate::image::LayerRole;
use crate::image::labels::Labels;
use crate::image::roles::LayerRoles;
use crate::oci::{PlatformImage, Store};
use crate::support::error::Problem;

/// This is a mirror's place in an image, with what the image says about it.
pub struct InImage {
    pub store: Arc<dyn Store>,
    pub platform_image: PlatformImage,
    /// These are the absolute paths of the folders that make up the mirror, in the order of the CLI
    /// config.
    pub roots: Vec<PathBuf>,
    /// These are the implied plugin folders that lead to the mirror, so that it is found with no
    /// CLI config.
    pub implied_paths: Vec<PathBuf>,
    pub cli_config: Option<ImageCliConfig>,
    /// It is `None` where tfbake did not make the image.
    pub labels: Option<Labels>,
    /// It is set where the layers are as tfbake made them.
    pub roles: Option<LayerRoles>,
    pub later_layers: Vec<LaterLayer>,
    /// These are the ones above the base that do not bear on the mirror.
    pub other_ambiguities: Vec<Problem>,
    /// This is why the engines would not get baked modules, if there are any.
    pub launcher_fault: Option<String>,
    /// This is why a job would not get the baked tools.
    pub commands_fault: Option<String>,
    /// This is a path of the mirror or the launcher that no other user can read.
    pub for_root_alone: Option<PathBuf>,
}

impl InImage {
    /// Tells whether it was built on `scratch`, and so runs no job itself.
    pub fn is_mirror_alone(&self) -> bool {
        self.is_as_built() && self.labels.as_ref().is_some_and(|labels| labels.base.is_none())
    }

    /// Tells whether tfbake made it, and no layer was added since.
    pub fn is_as_built(&self) -> bool {
        self.roles.as_ref().is_some_and(|roles| roles.positions(LayerRole::Later).is_empty())
    }
}
