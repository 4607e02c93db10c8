//! Where tfbake's own files go in an image, so that the base is left as it was.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Base, ImageSettings};
use crate::cache::Cache;
use crate::image::path::ROOT_CLI_CONFIG;
use crate::image::{DEFAULT_MIRROR_PATH, ImagePath, SHARED_CLI_CONFIG, files_of};
use crate::mirror::inventory;
use crate::oci::file_tree::{Entry, FileTree};
use crate::provider::PackageId;
use crate::support::error::problem;
use crate::support::files;
use crate::support::phrase::listing;

/// A placement is the real paths of the mirror and the CLI config, and what lies around them.
pub struct Placement {
    pub mirror_path: ImagePath,
    pub cli_config_path: ImagePath,
    /// It is empty where only the default paths are written, for which the base is not read.
    pub base_files: FileTree,
}

impl Placement {
    pub fn new(
        settings: &ImageSettings,
        base: Option<&Base>,
        has_launcher: bool,
        cache: &Cache,
    ) -> Result<Self> {
        let is_root = base.is_none_or(|base| base.platform_image.user().is_none());
        let default_config = if is_root { ROOT_CLI_CONFIG } else { SHARED_CLI_CONFIG };
        let mut cli_config_path =
            settings.cli_config_path.clone().map_or_else(|| default_config.parse(), Ok)?;
        let mut mirror_path = settings.mirror_path.clone();

        let moves_mirror = mirror_path.as_str() != DEFAULT_MIRROR_PATH;
        let moves_config =
            ![ROOT_CLI_CONFIG, SHARED_CLI_CONFIG].contains(&cli_config_path.as_str());
        let writes_elsewhere = moves_mirror
            || moves_config
            || has_launcher
            || !settings.customisation.additions.is_empty();
        let base_files = match base {
            Some(base) if writes_elsewhere => {
                files_of(&*base.image.store, &base.platform_image.layers, cache)
                    .with_context(|| format!("cannot read the files of the base {}", base.pin))?
            }
            _ => FileTree::default(),
        };
        // The launcher joins the two, so the base's logins and settings must stay.
        let hides_the_bases = base_files.get(ROOT_CLI_CONFIG.as_ref()).is_some()
            && base.is_some_and(|base| base.has_own_config_at(ROOT_CLI_CONFIG));
        if has_launcher && hides_the_bases && settings.cli_config_path.is_none() {
            cli_config_path = SHARED_CLI_CONFIG.parse()?;
        }
        if moves_config {
            cli_config_path = place_for_file(cli_config_path.as_ref(), &base_files)
                .context("cannot write the CLI config")?;
        }
        if moves_mirror {
            mirror_path = place_for_folder(mirror_path.as_ref(), &base_files)
                .context("cannot write the mirror")?;
            require_nothing_hidden(&mirror_path, &cli_config_path, &base_files)?;
        }
        Ok(Self { mirror_path, cli_config_path, base_files })
    }
}

/// A folder that is written over a link, as `/bin` often is, would break the image.
pub fn place_for_folder(path: &Path, base_files: &FileTree) -> Result<ImagePath> {
    let real = base_files.real_path(path);
    for above in real.ancestors() {
        ensure!(
            base_files.get(above).is_none() || base_files.is_folder(above),
            problem!("{} is no folder in the base", above.display()).hint("choose another path")
        );
    }
    Ok(real.to_string_lossy().parse()?)
}

/// A file takes the place of the base's file or link, and never that of a folder.
pub fn place_for_file(path: &Path, base_files: &FileTree) -> Result<ImagePath> {
    let folder = base_files.real_path(files::parent(path));
    if folder != Path::new("/") {
        place_for_folder(&folder, base_files)?;
    }
    let real = folder.join(path.file_name().unwrap_or_default());
    ensure!(
        !base_files.is_folder(&base_files.real_path(&real)),
        problem!("{} is a folder in the base", path.display()).hint("add the file's name to it")
    );
    Ok(real.to_string_lossy().parse()?)
}

/// The mirror's folder is emptied first, which an earlier mirror is meant to suffer.
fn require_nothing_hidden(
    mirror_path: &ImagePath,
    cli_config_path: &ImagePath,
    base_files: &FileTree,
) -> Result<()> {
    let is_replaced = |path: &Path| {
        path == cli_config_path.as_ref()
            || is_part_of_a_mirror(&files::relative(path, mirror_path.as_ref()))
    };
    let hidden: Vec<&PathBuf> = base_files
        .within(mirror_path.as_ref())
        .filter(|(path, entry)| !matches!(entry, Entry::Folder(_)) && !is_replaced(path))
        .map(|(path, _)| path)
        .collect();
    ensure!(
        hidden.is_empty(),
        problem!(
            "a mirror at {mirror_path} would hide these files of the base: {}",
            listing(hidden.iter().map(|path| path.display()))
        )
        .hint(format!("give it a folder of its own, as in --mirror-path {mirror_path}/mirror"))
    );
    Ok(())
}

fn is_part_of_a_mirror(path: &str) -> bool {
    let is_index = match path.split('/').collect::<Vec<_>>()[..] {
        [host, _, _, name] => host.contains('.') && name.ends_with(".json"),
        _ => false,
    };
    is_index
        || PackageId::from_path(path).is_some()
        || Path::new(path).starts_with(inventory::FOLDER)
}
