//! `tfbake sbom`: lists what a target is made of.

use anyhow::Result;

use crate::audit::sbom::Sbom;
use crate::inspect::{Location, ReadLevel, Target};
use crate::oci::registry::Registries;
use crate::support::progress::Progress;

/// Returns the CycloneDX document, and notes what it leaves out.
pub fn sbom(
    location: &Location,
    registries: &Registries,
    progress: &Progress,
) -> Result<serde_json::Value> {
    let target = Target::open(location, registries)?;
    let sbom = Sbom::of(&target, &target.read(ReadLevel::Usable)?)?;
    for omission in &sbom.omissions {
        progress.note(&format!("Note: {omission}"));
    }
    Ok(sbom.document(&target))
}
