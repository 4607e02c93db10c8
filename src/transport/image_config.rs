//! The CLI config that the engines would read in an image, and the mirrors that it leads them to.
//!
//! <https://developer.hashicorp.com/terraform/cli/config/config-file#locations>

use std::path::Path;

use anyhow::{Context, Result};

use super::layers::{MOST_LINK_HOPS, is_at_or_below};
use crate::hosts::{CliConfig, InstallationMethod};
use crate::oci::Access;
use crate::oci::layer::{self, Change};
use crate::oci::{Descriptor, Store, Variant};
use crate::{files, limits};

/// Where the engines look when the CLI config does not say, after the home folder's.
const IMPLIED_MIRRORS: [&str; 2] =
    ["/usr/local/share/terraform/plugins", "/usr/share/terraform/plugins"];

/// This is the CLI config of an image, with the file that it lies in.
pub struct ImageCliConfig {
    pub config: CliConfig,
    pub path: String,
    pub access: Access,
    /// Whether it is the default `.tofurc`, which terraform does not read.
    pub is_for_tofu_alone: bool,
}

/// What one layer has at the paths where the CLI config may lie.
#[derive(Default)]
struct Sighting {
    /// With its path.
    file: Option<(String, Access, Vec<u8>)>,
    link_target: Option<String>,
    removals: Vec<String>,
}

fn home(variant: &Variant) -> String {
    match (variant.variable("HOME"), variant.user()) {
        (Some(home), _) => home.to_owned(),
        (None, Some(user)) => format!("/home/{user}"),
        (None, None) => "/root".to_owned(),
    }
}

fn config_paths(variant: &Variant) -> Vec<String> {
    for name in ["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"] {
        if let Some(path) = variant.variable(name)
            && !path.is_empty()
        {
            return vec![path.to_owned()];
        }
    }
    let home = home(variant);
    vec![format!("{home}/.terraformrc"), format!("{home}/.tofurc")]
}

/// Looks from the top layer down, as far as the first that has it.
pub fn cli_config(store: &dyn Store, variant: &Variant) -> Result<Option<ImageCliConfig>> {
    let mut paths = config_paths(variant);
    let mut layers = variant.layers.iter().rev();
    let mut hops = 0;
    while !paths.is_empty()
        && let Some((layer, _)) = layers.next()
    {
        let Sighting { file, link_target, removals } = look_in(store, layer, &paths)?;
        if let Some((path, access, bytes)) = file {
            let config = CliConfig::parse(&files::text(&bytes)?)
                .with_context(|| format!("the image's {path} is not valid"))?;
            let is_for_tofu_alone = config_paths(variant).get(1) == Some(&path);
            return Ok(Some(ImageCliConfig { config, path, access, is_for_tofu_alone }));
        }
        paths.retain(|path| !removals.iter().any(|folder| is_at_or_below(path, folder)));
        if let Some(target) = link_target
            && hops < MOST_LINK_HOPS
        {
            paths = vec![target];
            layers = variant.layers.iter().rev();
            hops += 1;
        }
    }
    Ok(None)
}

fn look_in(store: &dyn Store, layer: &Descriptor, paths: &[String]) -> Result<Sighting> {
    let mut sighting = Sighting::default();
    layer::read(store, layer, &mut |path, change| {
        match change {
            Change::Folder(_) => {}
            Change::Removal => sighting.removals.push(path.to_owned()),
            _ if !paths.iter().any(|wanted| wanted == path) => {}
            // Both engines read `.terraformrc`, so it says more than a `.tofurc` beside it.
            Change::File { .. }
                if sighting.file.as_ref().is_some_and(|(seen, ..)| *seen == paths[0]) => {}
            Change::File { content, access, .. } => {
                let bytes = files::read_limited(content, limits::CONFIG_FILE_BYTES)?;
                sighting.file = Some((path.to_owned(), access, bytes));
            }
            Change::Symlink(target) | Change::HardLink(target) => {
                sighting.link_target = Some(target)
            }
        }
        Ok(())
    })?;
    Ok(sighting)
}

/// The absolute paths of the folders in which `init` looks for providers.
pub fn mirror_roots(config: Option<&CliConfig>, variant: &Variant) -> Vec<String> {
    let Some(CliConfig { installation: Some(methods), .. }) = config else {
        let mut roots = vec![format!("{}/.terraform.d/plugins", home(variant))];
        roots.extend(IMPLIED_MIRRORS.map(str::to_owned));
        return roots;
    };
    let working_folder =
        Path::new("/").join(variant.config["config"]["WorkingDir"].as_str().unwrap_or_default());
    let mut roots = Vec::new();
    for entry in methods {
        if let InstallationMethod::FilesystemMirror(path) = &entry.method {
            roots.push(files::resolve(&working_folder, path).to_string_lossy().into_owned());
        }
    }
    roots
}
