//! The CLI config that the engines would read in an image, and the mirrors that it leads them to.
//!
//! <https://developer.hashicorp.com/terraform/cli/config/config-file#locations>

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::fetch::hosts::{
    CONFIG_VARIABLE, CliConfig, InstallationMethod, OLD_CONFIG_VARIABLE, data_folders,
};
use crate::oci::{Access, FileTree, PlatformImage};
use crate::support::files;

/// This is the CLI config of an image, with the file that it is in.
pub struct ImageCliConfig {
    pub config: CliConfig,
    /// It has no link in it.
    pub path: PathBuf,
    /// It tells whether no other user can read it, or enter a folder above it.
    pub is_for_root_alone: bool,
    /// It tells whether it is the default `.tofurc`, which terraform does not read.
    pub is_for_tofu_alone: bool,
}

impl ImageCliConfig {
    pub fn parse(
        path: PathBuf,
        tree: &FileTree,
        bytes: &[u8],
        is_for_tofu_alone: bool,
    ) -> Result<Self> {
        let parse = || CliConfig::parse(&files::text(bytes)?);
        let config =
            parse().with_context(|| format!("the image's {} is not valid", path.display()))?;
        let mut accesses = path.ancestors().filter_map(|above| tree.get(above)?.access());
        let is_for_root_alone = accesses.any(Access::is_for_root_alone);
        Ok(Self { config, path, is_for_root_alone, is_for_tofu_alone })
    }
}

fn absolute(path: impl AsRef<Path>, platform_image: &PlatformImage) -> PathBuf {
    let working_folder = platform_image.config["config"]["WorkingDir"].as_str().unwrap_or_default();
    files::resolve(&Path::new("/").join(working_folder), path)
}

fn home(platform_image: &PlatformImage) -> PathBuf {
    match (platform_image.variable("HOME"), platform_image.user()) {
        (Some(home), _) => absolute(home, platform_image),
        (None, Some(user)) => Path::new("/home").join(user),
        (None, None) => "/root".into(),
    }
}

/// Both engines read the first, so it says more than a `.tofurc` after it.
pub fn paths(platform_image: &PlatformImage) -> Vec<PathBuf> {
    for name in [CONFIG_VARIABLE, OLD_CONFIG_VARIABLE] {
        if let Some(path) = platform_image.variable(name)
            && !path.is_empty()
        {
            return vec![absolute(path, platform_image)];
        }
    }
    let home = home(platform_image);
    vec![home.join(".terraformrc"), home.join(".tofurc")]
}

/// Returns the absolute paths of the folders in which `init` looks for providers.
pub fn mirror_roots(config: Option<&CliConfig>, platform_image: &PlatformImage) -> Vec<PathBuf> {
    let Some(CliConfig { installation: Some(methods), .. }) = config else {
        let mut roots = vec![home(platform_image).join(".terraform.d/plugins")];
        roots.extend(data_folders::on_linux(&platform_image.environment()));
        return roots;
    };
    let mut roots = Vec::new();
    for entry in methods {
        if let InstallationMethod::FilesystemMirror(path) = &entry.method {
            roots.push(absolute(path, platform_image));
        }
    }
    roots
}
