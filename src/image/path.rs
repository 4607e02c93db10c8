//! Paths in an image.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::Result;
use serde_with::DeserializeFromStr;

use crate::support::error::{Problem, problem};
use crate::support::files;

pub const DEFAULT_MIRROR_PATH: &str = "/opt/terraform/provider-mirror";
pub const ROOT_CLI_CONFIG: &str = "/root/.terraformrc";
/// Another user cannot enter `/root`.
pub const SHARED_CLI_CONFIG: &str = "/opt/terraform/terraformrc";
pub const DEFAULT_PLUGIN_LINK: &str = "/opt/terraform/plugins";

/// An image path is an absolute path in the image, in normal form.
#[derive(Clone, PartialEq, DeserializeFromStr)]
pub struct ImagePath(String);

impl ImagePath {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl AsRef<Path> for ImagePath {
    fn as_ref(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl FromStr for ImagePath {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let path = text.trim_end_matches('/');
        let is_usable =
            path.strip_prefix('/').is_some_and(files::is_contained) && !path.contains("/.wh.");
        is_usable.then(|| Self(path.to_owned())).ok_or_else(|| {
            problem!(
                "{text:?} is not a usable path in the image: it must be absolute, below /, and \
                 without .."
            )
        })
    }
}

impl fmt::Display for ImagePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
