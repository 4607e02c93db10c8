//! Where tfbake's own files go in an image, so that the base is left as it was.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::base_files::BaseFiles;
use super::{Base, ImageSettings};
use crate::image::layer::Files;
use crate::image::path::ROOT_CLI_CONFIG;
use crate::image::{ImagePath, SHARED_CLI_CONFIG};
use crate::lock::Search;
use crate::support::error::problem;
use crate::support::files;
use crate::support::phrase::listing;

/// A placement is the real paths of the mirror and the CLI config, and what lies around them.
pub struct Placement {
    pub mirror_path: ImagePath,
    pub cli_config_path: ImagePath,
    /// It is empty where only the default paths are written, for which the base is not read.
    pub base_files: BaseFiles,
}

impl Placement {
    pub fn new(
        settings: &ImageSettings,
        base: Option<&Base>,
        has_launcher: bool,
        base_files: BaseFiles,
    ) -> Result<Self> {
        let is_root = base.is_none_or(|base| base.platform_image.user().is_none());
        let default_config = if is_root { ROOT_CLI_CONFIG } else { SHARED_CLI_CONFIG };
        let mut cli_config_path =
            settings.cli_config_path.clone().map_or_else(|| default_config.parse(), Ok)?;
        let mut mirror_path = settings.mirror_path.clone();

        // The launcher joins the two, so the base's logins and settings must stay.
        let hides_the_bases = base_files.has(ROOT_CLI_CONFIG.as_ref())?
            && base.is_some_and(|base| base.has_own_config_at(ROOT_CLI_CONFIG));
        if has_launcher && hides_the_bases && settings.cli_config_path.is_none() {
            cli_config_path = SHARED_CLI_CONFIG.parse()?;
        }
        if settings.moves_cli_config() {
            cli_config_path = place_for_file(cli_config_path.as_ref(), &base_files)
                .context("cannot write the CLI config")?;
        }
        if settings.moves_mirror() {
            mirror_path = place_for_folder(mirror_path.as_ref(), &base_files)
                .context("cannot write the mirror")?;
            require_nothing_hidden(&mirror_path, &cli_config_path, &base_files)?;
        }
        Ok(Self { mirror_path, cli_config_path, base_files })
    }

    /// Gives the layer's folders the owner and mode that they have in the base. What the base has in
    /// the mirror's folder is hidden, and so has no say. Nothing is added to the layer after this.
    pub fn keep_folders(&self, layer: &mut Files) -> Result<()> {
        layer.keep_folders(|folder| {
            if files::parent(folder).starts_with(&self.mirror_path) {
                return Ok(None);
            }
            self.base_files.access(folder)
        })
    }
}

/// A folder that is written over a link, as `/bin` often is, would break the image.
pub fn place_for_folder(path: &Path, base_files: &BaseFiles) -> Result<ImagePath> {
    let real = base_files.real_path(path)?;
    if let Some(obstacle) = base_files.obstacle_to_folder(&real)? {
        bail!(
            problem!("{} is not a folder in the base", obstacle.display())
                .hint("choose another path")
        );
    }
    Ok(real.to_string_lossy().parse()?)
}

/// A file takes the place of the base's file or link, and never that of a folder.
pub fn place_for_file(path: &Path, base_files: &BaseFiles) -> Result<ImagePath> {
    let folder = base_files.real_path(files::parent(path))?;
    if folder != Path::new("/") {
        place_for_folder(&folder, base_files)?;
    }
    let real = folder.join(path.file_name().unwrap_or_default());
    ensure!(
        !base_files.kind(&base_files.real_path(&real)?)?.is_folder(),
        problem!("{} is a folder in the base", path.display()).hint("add the file's name to it")
    );
    Ok(real.to_string_lossy().parse()?)
}

/// The mirror's folder is emptied first, which an earlier mirror is meant to suffer.
fn require_nothing_hidden(
    mirror_path: &ImagePath,
    cli_config_path: &ImagePath,
    base_files: &BaseFiles,
) -> Result<()> {
    let mut hidden = base_files.search(Search::ForeignFiles, mirror_path.as_ref())?;
    hidden.retain(|path| path != cli_config_path.as_ref());
    ensure!(
        hidden.is_empty(),
        problem!(
            "a mirror at {mirror_path} would hide these files of the base: {}",
            listing(hidden.iter().map(|path| path.display()))
        )
        .hint(format!("give the mirror its own folder, as in --mirror-path {mirror_path}/mirror"))
    );
    Ok(())
}
