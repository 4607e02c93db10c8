//! What a build with no mirror directory can do without a package's bytes.
//!
//! All that it puts into the image for such a package is in the lock, or has a hash that is. Anyone
//! can write a layer's pin, so a layer stays unread only where the build's tags have released it.

use std::io;

use anyhow::Result;

use super::job::{Job, JobOutput};
use super::layer_pins::LayerPins;
use super::obtain::Known;
use crate::artifact::Artifact;
use crate::fetch::provider::signature;
use crate::image::LayerClaim;
use crate::image::write::{ArtifactLayer, LayerOptions, reused_layer};
use crate::inspect::EarlierImages;
use crate::lock::{self, LockMode};
use crate::oci::Descriptor;
use crate::oci::layer::LayerDigests;
use crate::oci::registry::Presence;
use crate::provider::{Layout, Package, Trust};
use crate::support::error;
use crate::support::hash::Sha256;
use crate::support::phrase::listing;

/// A pinned layer is one that the lock has for a job's packages, in the form that the job wants.
struct PinnedLayer {
    digests: LayerDigests,
    /// Each with the hash of its evidence.
    packages: Vec<(Package, Option<Sha256>)>,
}

impl Job<'_> {
    /// `None` where the job must get the bytes.
    pub fn without_bytes(&self) -> Result<Option<JobOutput>> {
        let (Some(release), None) = (&self.plan.release, self.mirror) else { return Ok(None) };
        let Some(runner) = self.runner else { return self.for_the_lock_alone() };
        let (Some(layer_options), Some(pinned)) = (&self.layer_options, self.pinned_layer()) else {
            return Ok(None);
        };
        let is_cached = |(package, _): &(Package, _)| {
            self.finder().cached(self.policy(package.id()), &package.pin).is_some()
        };
        if pinned.packages.iter().all(is_cached) {
            return Ok(None);
        }
        let earlier = release.earlier;
        let descriptor = release.runners[runner].descriptor_of(pinned.digests);
        let Some(layer) = self.reusable_layer(&pinned, layer_options, descriptor, earlier) else {
            return Ok(None);
        };
        let packages = error::all(pinned.packages.into_iter().map(|(mut package, evidence)| {
            let lacks_evidence = !complete(&mut package, evidence, earlier);
            self.obtain(package.id(), Some(Known { package: &package, lacks_evidence }))
        }))?;
        // A source that names no hash has had to give the bytes after all.
        if packages.iter().any(|obtained| obtained.zip.is_some()) {
            return Ok(None);
        }
        release.push_early(std::slice::from_ref(&layer.layer.blob))?;
        let layer_pins = self.plan.pin_layer(layer_options, &packages, pinned.digests);
        Ok(Some(JobOutput { packages, layer: Some(layer), layer_pins }))
    }

    /// Gives the registry's copy of the pinned layer, if that is released already or passes a check.
    fn reusable_layer(
        &self,
        pinned: &PinnedLayer,
        layer_options: &LayerOptions,
        descriptor: Descriptor,
        earlier: &EarlierImages,
    ) -> Option<ArtifactLayer> {
        let packages = || pinned.packages.iter().map(|(package, _)| package);
        let artifacts =
            packages().map(|package| Artifact::package(package, layer_options.layout)).collect();
        let claim =
            LayerClaim::new(pinned.digests.diff_id, layer_options.mirror_path.as_str(), artifacts);
        let (repository, presence) = earlier.repository_with(&descriptor)?;
        let is_released =
            presence == Presence::RightSize && earlier.have_released(&claim, &descriptor);
        let reused = reused_layer(claim, descriptor, repository);
        if is_released {
            return Some(reused);
        }
        if packages().any(|package| lacks_signed_zip(package, layer_options.layout)) {
            return None;
        }
        if let Err(error) = reused.layer.blob.write_to(&mut io::sink()) {
            self.plan.services.progress.warn(&format!("{error:#}; it is not reused"));
            return None;
        }
        Some(reused)
    }

    /// For a platform that the image leaves behind, of whose packages only the pins are wanted.
    fn for_the_lock_alone(&self) -> Result<Option<JobOutput>> {
        let lock = self.plan.next.previous;
        let mut packages = Vec::new();
        for id in &self.ids {
            let Some(pin) = lock.package(id) else { return Ok(None) };
            let package = match lock.layers.get(id) {
                Some(layer) => layer.package(pin),
                None => Package { pin: pin.clone(), size: 0, evidence: None },
            };
            packages
                .push(self.obtain(id, Some(Known { package: &package, lacks_evidence: false }))?);
        }
        Ok(Some(JobOutput { packages, layer: None, layer_pins: LayerPins::new() }))
    }

    fn pinned_layer(&self) -> Option<PinnedLayer> {
        let lock = self.plan.next.previous;
        let mut entries = Vec::new();
        for id in &self.ids {
            entries.push((lock.package(id)?, lock.layers.get(id)?));
        }
        let packages: Vec<_> =
            entries.iter().map(|(pin, layer)| (layer.package(pin), layer.evidence)).collect();
        let recipe =
            self.layer_options.as_ref()?.recipe(packages.iter().map(|(package, _)| package));
        let digests = entries.first()?.1.digests;
        let holds = entries
            .iter()
            .all(|(pin, layer)| layer.holds_for(recipe, pin) && layer.digests == digests);
        holds.then_some(PinnedLayer { digests, packages })
    }
}

/// Tells whether the package's layer holds other bytes than its publisher has signed. Only a
/// download can then tie the layer to the signature.
fn lacks_signed_zip(package: &Package, layout: Layout) -> bool {
    let is_as_published = layout == Layout::Packed && package.hashes().original.is_none();
    package.pin.trust.is_signed() && !is_as_published
}

/// Gives the package the evidence that has this hash. Tells whether it then has all that it should.
fn complete(package: &mut Package, evidence: Option<Sha256>, earlier: &EarlierImages) -> bool {
    let Some(hash) = evidence else { return !package.pin.trust.is_signed() };
    package.evidence = earlier.evidence(package.id(), hash);
    match &package.pin.trust {
        // The lock may have been given another hash than the publisher has signed.
        Trust::Signed { key } => signature::recheck(package).is_ok_and(|by| by.fingerprint == *key),
        _ => package.evidence.is_some(),
    }
}

/// Otherwise each release would take the slow way, and nobody would know why.
pub fn warn_of_unpinned_layers(jobs: &[Job]) {
    let could_reuse = |job: &&Job| {
        job.mirror.is_none()
            && job.runner.is_some()
            && job.plan.lock_options.lock_mode == LockMode::Locked
    };
    let unpinned: Vec<&Job> =
        jobs.iter().filter(could_reuse).filter(|job| job.pinned_layer().is_none()).collect();
    let Some(first) = unpinned.first() else { return };
    first.plan.services.progress.warn(&format!(
        "{} does not pin the layers that this build makes of {}, so they cannot be reused; run it \
         once without --locked, and commit the lock",
        lock::FILE_NAME,
        listing(unpinned.iter().flat_map(|job| &job.ids))
    ));
}
