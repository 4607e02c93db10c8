//! The pin of the base image.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::FileFacts;
use crate::oci::{Digest, Reference};
use crate::support::platform::Platform;
use crate::tool::PlatformTools;

/// An image pin ties the name of an image to the digest that the name once had.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImagePin {
    pub reference: Reference,
    /// For an image of several platforms, this is the digest of its index.
    pub digest: Digest,
}

/// A locked base is a pin, with what is known of the image that it names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockedBase {
    #[serde(flatten)]
    pub pin: ImagePin,
    #[serde(default, skip_serializing_if = "PlatformTools::is_empty")]
    pub tools: PlatformTools,
    /// Only the lock's own text has them, and no report.
    #[serde(skip)]
    pub files: BTreeMap<Platform, FileFacts>,
}

impl LockedBase {
    pub fn new(pin: ImagePin) -> Self {
        Self { pin, tools: PlatformTools::new(), files: BTreeMap::new() }
    }
}

impl fmt::Display for ImagePin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Reference { digest: Some(self.digest), ..self.reference.clone() }.fmt(f)
    }
}
