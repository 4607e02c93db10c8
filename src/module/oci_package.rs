//! A module in an image registry, which is a manifest with one zip among its layers.
//!
//! <https://opentofu.org/docs/cli/oci_registries/module-package/>

use anyhow::{Result, bail, ensure};

use crate::oci::{Descriptor, MediaTypes, RawManifest};
use crate::support::{files, limits};

const ARTIFACT_TYPE: &str = "application/vnd.opentofu.modulepkg";
const LAYER_TYPE: &str = "archive/zip";

/// Returns the layer that has the module's files.
pub fn zip_layer(manifest: &RawManifest) -> Result<&Descriptor> {
    let RawManifest { bytes, parsed, .. } = manifest;
    ensure!(
        bytes.len() as u64 <= limits::MODULE_MANIFEST_BYTES,
        "its manifest: {}",
        files::too_large(limits::MODULE_MANIFEST_BYTES)
    );
    let how_to_push = format!("`oras push --artifact-type {ARTIFACT_TYPE} NAME FILE:{LAYER_TYPE}`");
    ensure!(
        parsed.media_type == MediaTypes::Oci.manifest()
            && parsed.artifact_type.as_deref() == Some(ARTIFACT_TYPE),
        "it is not a module package; make one with {how_to_push}"
    );
    match Vec::from_iter(parsed.layers.iter().filter(|it| it.media_type == LAYER_TYPE))[..] {
        [layer] => Ok(layer),
        _ => bail!("it must have one layer of the type {LAYER_TYPE}, as after {how_to_push}"),
    }
}
