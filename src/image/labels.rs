//! The labels by which a runner image describes itself.

use anyhow::{Context, Result};

use crate::lock::ImagePin;
use crate::oci::{DiffId, PlatformImage};
use crate::support::format::require_format;
use crate::tool::Tools;

/// The second added modules, and the third the launcher's label.
const FORMAT: u64 = 3;
const FORMAT_LABEL: &str = "tfbake.format";
const MIRROR: &str = "tfbake.mirror-path";
const CLI_CONFIG: &str = "tfbake.cli-config-path";
const INDEX_LAYER: &str = "tfbake.index-layer";
const LAUNCHER: &str = "tfbake.launcher";
const BASE_REFERENCE: &str = "tfbake.base.reference";
const BASE_DIGEST: &str = "tfbake.base.digest";
const TOOLS: &str = "tfbake.tools";
/// These follow from the modules, the packages and the base.
pub const DERIVED: [&str; 6] =
    [FORMAT_LABEL, INDEX_LAYER, LAUNCHER, BASE_REFERENCE, BASE_DIGEST, TOOLS];

/// The labels say where an image that tfbake made has its mirror, and what it was built on.
pub struct Labels {
    pub mirror_path: String,
    pub cli_config_path: String,
    /// This layer has the indexes, `.tfbake/` and the CLI config.
    pub index_layer: DiffId,
    pub has_launcher: bool,
    pub base: Option<ImagePin>,
    pub tools: Tools,
}

impl Labels {
    /// Returns `None` for an image that tfbake did not make.
    pub fn of(platform_image: &PlatformImage) -> Result<Option<Self>> {
        let Some(format) = platform_image.label(FORMAT_LABEL) else { return Ok(None) };
        let format =
            format.parse().with_context(|| format!("the label {FORMAT_LABEL} is not a number"))?;
        require_format("the image", format, FORMAT)?;
        let required = |name: &str| {
            platform_image
                .label(name)
                .map(str::to_owned)
                .with_context(|| format!("the image does not have the label {name}"))
        };
        let base = match (platform_image.label(BASE_REFERENCE), platform_image.label(BASE_DIGEST)) {
            (Some(reference), Some(digest)) => {
                Some(ImagePin { reference: reference.parse()?, digest: digest.parse()? })
            }
            _ => None,
        };
        let has_launcher = match format {
            1 => false,
            // Only an image with modules had this format.
            2 => base.is_some(),
            _ => required(LAUNCHER)?
                .parse()
                .with_context(|| format!("the label {LAUNCHER} is neither true nor false"))?,
        };
        let tools = serde_json::from_str(platform_image.label(TOOLS).unwrap_or("{}"))
            .with_context(|| format!("the label {TOOLS} is not valid"))?;
        Ok(Some(Self {
            mirror_path: required(MIRROR)?,
            cli_config_path: required(CLI_CONFIG)?,
            index_layer: required(INDEX_LAYER)?.parse()?,
            has_launcher,
            base,
            tools,
        }))
    }

    /// `base` may have labels of ours, which must not pass for those of the new image.
    pub fn entries(self, base: Option<&PlatformImage>) -> Vec<(&'static str, String)> {
        let mut entries = vec![
            (FORMAT_LABEL, FORMAT.to_string()),
            (MIRROR, self.mirror_path),
            (CLI_CONFIG, self.cli_config_path),
            (INDEX_LAYER, self.index_layer.to_string()),
            (LAUNCHER, self.has_launcher.to_string()),
        ];
        if let Some(pin) = self.base {
            entries.push((BASE_REFERENCE, pin.reference.to_string()));
            entries.push((BASE_DIGEST, pin.digest.to_string()));
        }
        if !self.tools.is_empty() || base.is_some_and(|base| base.label(TOOLS).is_some()) {
            entries.push((TOOLS, serde_json::json!(self.tools).to_string()));
        }
        entries
    }
}
