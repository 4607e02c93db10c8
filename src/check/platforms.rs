//! Which platforms a target is checked for.

use crate::inspect::{Target, TargetContents};
use crate::support::platform::Platform;

/// Tells whether the target is an image, or the mirror directory that a runner checks from inside
/// one.
pub fn is_of_an_image(target: &Target, contents: &TargetContents) -> bool {
    let mut inventories = contents.views.iter().filter_map(|view| view.contents.inventory.as_ref());
    target.image().is_some() || inventories.any(|inventory| !inventory.layers.is_empty())
}

/// An image has the linux platforms of `tfbake.toml` and any other that it carries, or all of them
/// where it is meant to. The mirror inside it has only its own.
pub fn image_platforms(
    configured: &[Platform],
    all_platforms: bool,
    target: &Target,
    contents: &TargetContents,
) -> Vec<Platform> {
    let mut linux = configured.to_vec();
    linux.retain(Platform::is_linux);
    if linux.is_empty() {
        return configured.to_vec();
    }
    if target.image().is_some() {
        let is_carried = |platform: &Platform| {
            contents.catalogs.iter().any(|catalog| catalog.platform.as_ref() == Some(platform))
        };
        let mut judged = configured.to_vec();
        judged.retain(|platform| all_platforms || platform.is_linux() || is_carried(platform));
        return judged;
    }
    let records = contents.records();
    let mut own = linux.clone();
    own.retain(|platform| records.keys().any(|id| id.platform == *platform));
    if own.is_empty() { linux } else { own }
}
