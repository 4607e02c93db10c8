//! A layer of packages that is taken from a registry, and not made from their zips.

use std::io::Write;

use anyhow::Result;

use super::ArtifactLayer;
use crate::artifact::Artifact;
use crate::image::LayerClaim;
use crate::image::layer::Layer;
use crate::oci::registry::Repository;
use crate::oci::{Blob, Descriptor, Store};
use crate::support::error::{self, problem};
use crate::support::files::Tee;

/// Whenever its bytes are read, they are compared with the claim, and the reading fails if they
/// differ.
pub fn reused_layer(claim: LayerClaim, descriptor: Descriptor, home: Repository) -> ArtifactLayer {
    let artifacts = claim.artifacts.iter().map(Artifact::id).collect();
    let (label, diff_id) = (claim.label(), claim.diff_id);
    let (repository, wanted) = (home.clone(), descriptor.clone());
    let content = move |out: &mut dyn Write| copy_checked(&claim, &wanted, &repository, out);
    let mut blob = Blob::new(descriptor, label, content).self_checked();
    blob.home = Some(home);
    ArtifactLayer { layer: Layer { blob, diff_id }, artifacts }
}

fn copy_checked(
    claim: &LayerClaim,
    layer: &Descriptor,
    repository: &Repository,
    out: &mut dyn Write,
) -> Result<()> {
    let (label, digest) = (claim.label(), layer.digest);
    let problem = match claim.fault(Tee(repository.open(layer)?, out), layer) {
        Ok(None) => return Ok(()),
        Ok(Some(fault)) => problem!("the layer {digest}, which the lock pins for {label}, {fault}")
            .hint("find out who changed the lock; `tfbake mirror` pins the right layer"),
        Err(error) if error::is_verdict(&error) => {
            problem!("the layer of {label}, {digest}, is damaged in the registry")
                .hint("delete that blob in the registry, and build once without --no-mirror")
        }
        Err(error) => return Err(error),
    };
    Err(problem.verdict().into())
}
