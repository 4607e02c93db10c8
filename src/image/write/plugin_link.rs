//! Makes the mirror an implied plugin folder too. The engines then find it where they cannot read
//! the image's CLI config, or where a platform names its own.

use std::path::Path;

use anyhow::{Result, bail};

use super::placement::Placement;
use crate::fetch::hosts::data_folders::{self, PLUGINS};
use crate::image::layer::{Files, LayerContent};
use crate::image::{DEFAULT_PLUGIN_LINK, ImagePath};
use crate::support::files;

/// The second is for an image that has something else at the default link's place.
const DATA_FOLDERS: [&str; 2] = ["/opt", "/usr/local/share/tfbake"];

/// A plugin link leads to the mirror from the plugin folder of a data folder.
pub struct PluginLink {
    data_folder: &'static str,
    /// It has no link on the way to it.
    path: ImagePath,
}

impl PluginLink {
    pub fn new(placement: &Placement, added: &Files) -> Result<Self> {
        for data_folder in DATA_FOLDERS {
            if let Some(path) = free_place_in(data_folder, placement, added)? {
                return Ok(Self { data_folder, path });
            }
        }
        bail!("the image has no room for a link to the mirror at {DEFAULT_PLUGIN_LINK}")
    }

    pub fn add_to(&self, layer: &mut Files, mirror_path: &ImagePath) -> Result<()> {
        if self.path == *mirror_path {
            return Ok(());
        }
        let target = files::relative(mirror_path.as_ref(), files::parent(self.path.as_ref()));
        layer.add(self.path.as_str(), LayerContent::Link(target))
    }

    /// Returns `XDG_DATA_DIRS` with the link's folder first. `earlier` is its value without tfbake.
    pub fn variable(&self, earlier: Option<&str>) -> String {
        let earlier = earlier.filter(|value| !value.is_empty()).unwrap_or(data_folders::DEFAULT);
        let others = earlier.split(':').filter(|folder| *folder != self.data_folder);
        Vec::from_iter([self.data_folder].into_iter().chain(others)).join(":")
    }
}

/// Returns the real path for the link in this data folder, unless something else is there.
fn free_place_in(
    data_folder: &str,
    placement: &Placement,
    added: &Files,
) -> Result<Option<ImagePath>> {
    let Placement { mirror_path, cli_config_path, base_files } = placement;
    let named = Path::new(data_folder).join(PLUGINS);
    let parent = base_files.real_path(files::parent(&named))?;
    if base_files.obstacle_to_folder(&parent)?.is_some() {
        return Ok(None);
    }
    let path = parent.join(named.file_name().unwrap_or_default());
    let hides_the_bases =
        base_files.has(&path)? && base_files.real_path(&path)? != mirror_path.as_ref();
    let is_taken = files::overlap(&path, mirror_path.as_ref())
        || files::overlap(&path, cli_config_path.as_ref())
        || added.has(&path)
        || hides_the_bases;
    let is_usable = path == mirror_path.as_ref() || !is_taken;
    Ok(path.to_str().filter(|_| is_usable).and_then(|path| path.parse().ok()))
}
