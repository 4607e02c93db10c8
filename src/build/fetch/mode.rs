//! Where the packages of a job go.

use anyhow::Result;

use crate::build::plan::ImagePlan;
use crate::image::write::Runner;
use crate::mirror::Mirror;
use crate::oci::Blob;
use crate::support::platform::Platform;

/// The mode of a job follows from the run's goal and the job's platform.
#[derive(Clone, Copy)]
pub enum JobMode<'a> {
    /// The run makes no image, or the image leaves this platform behind.
    Mirror(&'a Mirror),
    MirrorAndLayer(&'a Mirror, LayerTarget<'a>),
    /// Under `--no-mirror`, the registry's layer may do in place of a download.
    Layer(LayerTarget<'a>),
    /// Only pins are needed by `lock`, and under `--no-mirror` for a platform that the image leaves
    /// behind.
    PinOnly,
}

#[derive(Clone, Copy)]
pub struct LayerTarget<'a> {
    pub image: &'a ImagePlan<'a>,
    pub runner: &'a Runner<'a>,
}

impl<'a> JobMode<'a> {
    pub fn new(mirror: Option<&'a Mirror>, target: Option<LayerTarget<'a>>) -> Self {
        match (mirror, target) {
            (Some(mirror), None) => Self::Mirror(mirror),
            (Some(mirror), Some(target)) => Self::MirrorAndLayer(mirror, target),
            (None, Some(target)) => Self::Layer(target),
            (None, None) => Self::PinOnly,
        }
    }

    pub fn layer_target(self) -> Option<LayerTarget<'a>> {
        match self {
            Self::MirrorAndLayer(_, target) | Self::Layer(target) => Some(target),
            Self::Mirror(_) | Self::PinOnly => None,
        }
    }
}

impl<'a> LayerTarget<'a> {
    /// Returns `None` for a platform that the image leaves behind.
    pub fn of(image: &'a ImagePlan<'a>, platform: &Platform) -> Option<Self> {
        let runner = image.runners.iter().find(|runner| runner.platform == *platform)?;
        Some(Self { image, runner })
    }

    pub fn push_early(self, blob: &Blob) -> Result<()> {
        self.image.push_early(std::slice::from_ref(blob))
    }
}
