//! The pin of an image that the launcher is taken from.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::oci::layer::LayerDigests;
use crate::oci::{Digest, Reference};
use crate::support::hash::Sha256;
use crate::support::platform::Platform;

/// A launcher pin ties an image that `[image] launcher` names to the digest that the name once had.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LauncherPin {
    pub reference: Reference,
    pub digest: Digest,
    #[serde(default, rename = "layer", skip_serializing_if = "BTreeMap::is_empty")]
    pub layers: BTreeMap<Platform, LauncherLayerPin>,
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

impl fmt::Display for LauncherPin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Reference { digest: Some(self.digest), ..self.reference.clone() }.fmt(f)
    }
}
