//! What a run is asked to make.

use std::path::PathBuf;
use std::sync::Arc;

use crate::image::write::ImageSettings;
use crate::image::{BaseName, ContainerEngine};
use crate::inspect::EarlierImages;
use crate::oci::Reference;

pub enum Goal<'a> {
    Lock,
    Mirror,
    Image(&'a Release),
}

/// A release is the image that a build is to make, and where it is to go.
pub struct Release {
    pub base: BaseName,
    pub tags: Vec<Reference>,
    /// This is what the tags name.
    pub earlier: Arc<EarlierImages>,
    pub image: ImageSettings,
    /// It tells whether the packages of other systems go into the index too.
    pub all_platforms: bool,
    /// It tells whether the build fills the mirror directory too.
    pub has_mirror: bool,
    pub is_checked: bool,
    pub push: bool,
    pub output: Option<PathBuf>,
    pub prover: Option<ContainerEngine>,
}

impl Goal<'_> {
    pub fn has_mirror(&self) -> bool {
        match self {
            Self::Lock => false,
            Self::Mirror => true,
            Self::Image(release) => release.has_mirror,
        }
    }
}
