//! The pin of an image that the launcher is taken from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ImagePin;
use crate::oci::layer::LayerDigests;
use crate::support::hash::Sha256;
use crate::support::platform::Platform;

/// A launcher pin is that of an image that `[image] launcher` names, with the layers made from it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LauncherPin {
    #[serde(flatten)]
    pub image: ImagePin,
    #[serde(default, rename = "layer", skip_serializing_if = "BTreeMap::is_empty")]
    pub layers: BTreeMap<Platform, LauncherLayerPin>,
}

impl LauncherPin {
    pub fn new(image: ImagePin) -> Self {
        Self { image, layers: BTreeMap::new() }
    }
}

/// A launcher layer pin is all that a runner says of its launcher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LauncherLayerPin {
    #[serde(flatten)]
    pub digests: LayerDigests,
    /// This is the hash of the program, as the layer has it.
    pub program: Sha256,
    /// This is the hash of all that the layer's bytes depend on.
    pub recipe: Sha256,
}
