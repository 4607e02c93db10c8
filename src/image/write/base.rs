//! The image that a runner is built on.

use crate::image::labels::Labels;
use crate::lock::{FileFacts, ImagePin};
use crate::oci::{PlatformImage, StoredImage};
use crate::tool::Tools;

/// A base is the image of one platform, with what the lock knows of it.
#[derive(Clone)]
pub struct Base {
    pub image: StoredImage,
    pub platform_image: PlatformImage,
    pub pin: ImagePin,
    pub tools: Tools,
    pub files: FileFacts,
}

impl Base {
    /// Tells whether a CLI config there would be the base's own, and not that of an earlier tfbake.
    pub fn has_own_config_at(&self, path: &str) -> bool {
        let labels = Labels::of(&self.platform_image).ok().flatten();
        !path.is_empty() && labels.is_none_or(|labels| labels.cli_config_path != path)
    }

    /// Returns the folders of its own PATH.
    pub fn search_path(&self) -> impl Iterator<Item = &str> {
        self.platform_image.variable("PATH").unwrap_or_default().split(':')
    }
}
