//! What a run with no mirror directory can do without an artifact's bytes.
//!
//! All that it puts into the image for such a package is in the lock, or has a hash that is. Anyone
//! can write a layer's pin, so a layer stays unread only where the build's tags have released it.

use std::io;

use anyhow::Result;

use super::Wanted;
use super::mode::LayerTarget;
use super::obtain::{Known, Obtained};
use super::packages::PackageFetcher;
use crate::artifact::Artifact;
use crate::fetch::provider::signature;
use crate::image::LayerClaim;
use crate::image::write::{ArtifactLayer, LayerOptions, reused_layer};
use crate::inspect::EarlierImages;
use crate::lock::{FileLayerPin, Lock};
use crate::oci::layer::LayerDigests;
use crate::oci::registry::Presence;
use crate::provider::{Layout, Package, PackageId, Trust};
use crate::support::error;
use crate::support::hash::Sha256;
use crate::support::progress::Progress;

/// A pinned layer is one that the lock has for a job's packages, with the options that the job has.
pub struct PinnedLayer {
    digests: LayerDigests,
    /// Each comes with the hash of its evidence.
    packages: Vec<(Package, Option<Sha256>)>,
}

impl PinnedLayer {
    pub fn find(lock: &Lock, ids: &[PackageId], options: &LayerOptions) -> Option<Self> {
        let mut entries = Vec::new();
        for id in ids {
            entries.push((lock.package(id)?, lock.layers.get(id)?));
        }
        let packages: Vec<_> =
            entries.iter().map(|(pin, layer)| (layer.package(pin), layer.evidence)).collect();
        let recipe = options.recipe(packages.iter().map(|(package, _)| package));
        let digests = entries.first()?.1.digests;
        let holds = entries
            .iter()
            .all(|(pin, layer)| layer.holds_for(recipe, pin) && layer.digests == digests);
        holds.then_some(Self { digests, packages })
    }

    /// Returns the registry's copy of the layer, if that is released already or passes a check.
    fn in_registry(
        &self,
        target: LayerTarget,
        options: &LayerOptions,
        progress: &Progress,
    ) -> Option<ArtifactLayer> {
        let earlier = &target.image.release.earlier;
        let descriptor = target.runner.descriptor_of(self.digests);
        let packages = || self.packages.iter().map(|(package, _)| package);
        let artifacts =
            packages().map(|package| Artifact::package(package, options.layout)).collect();
        let claim = LayerClaim::new(self.digests.diff_id, options.mirror_path.as_str(), artifacts);
        let (repository, presence) = earlier.repository_with(&descriptor)?;
        let is_released =
            presence == Presence::RightSize && earlier.have_released(&claim, &descriptor);
        let reused = reused_layer(claim, descriptor, repository);
        if is_released {
            return Some(reused);
        }
        if packages().any(|package| lacks_signed_zip(package, options.layout)) {
            return None;
        }
        if let Err(error) = reused.layer.blob.write_to(&mut io::sink()) {
            progress.warn(&format!("{error:#}; it is not reused"));
            return None;
        }
        Some(reused)
    }
}

/// Takes the packages from the lock and their layer from the registry. Returns `None` where their
/// bytes are needed, or are in the cache anyway.
pub fn layer(
    fetcher: &PackageFetcher,
    ids: &[PackageId],
    target: LayerTarget,
) -> Result<Option<(Vec<Obtained>, ArtifactLayer)>> {
    let options = target.runner.layer_options();
    let Some(pinned) = PinnedLayer::find(fetcher.finder.lock, ids, &options) else {
        return Ok(None);
    };
    let is_cached = |(package, _): &(Package, _)| {
        fetcher.finder.cached(fetcher.policy_for(package.id()), &package.pin).is_some()
    };
    if pinned.packages.iter().all(is_cached) {
        return Ok(None);
    }
    let Some(layer) = pinned.in_registry(target, &options, fetcher.progress) else {
        return Ok(None);
    };
    let packages = error::all(pinned.packages.into_iter().map(|(mut package, evidence)| {
        let lacks_evidence = !complete(&mut package, evidence, &target.image.release.earlier);
        fetcher.obtain(package.id(), Wanted::Record(Known { package: &package, lacks_evidence }))
    }))?;
    // A source that names no hash has had to give the bytes after all.
    if packages.iter().any(|obtained| obtained.zip.is_some()) {
        return Ok(None);
    }
    target.push_early(&layer.layer.blob)?;
    Ok(Some((packages, layer)))
}

/// Returns the layer of a tool or of modules, unread, if the pin is for these artifacts and the
/// build's tags have released it.
pub fn file_layer(
    artifacts: Vec<Artifact>,
    pin: &FileLayerPin,
    target: LayerTarget,
) -> Option<ArtifactLayer> {
    let earlier = &target.image.release.earlier;
    let options = target.runner.layer_options();
    if options.recipe_of_own_files(&artifacts) != pin.recipe {
        return None;
    }
    let descriptor = target.runner.descriptor_of(pin.digests);
    let claim = LayerClaim::new(pin.digests.diff_id, options.mirror_path.as_str(), artifacts);
    if !earlier.have_released(&claim, &descriptor) {
        return None;
    }
    let repository = earlier.repository_with_right_size(&descriptor)?;
    Some(reused_layer(claim, descriptor, repository))
}

/// Takes the packages and their layer's digests from the lock. Returns `None` where a pin is still
/// to be made: a package's or, with `options`, the layer's.
pub fn pins(
    fetcher: &PackageFetcher,
    ids: &[PackageId],
    options: Option<&LayerOptions>,
) -> Result<Option<(Vec<Obtained>, Option<LayerDigests>)>> {
    let lock = fetcher.finder.lock;
    let layer = options.and_then(|options| PinnedLayer::find(lock, ids, options));
    if options.is_some() && layer.is_none() {
        return Ok(None);
    }
    let mut packages = Vec::new();
    for id in ids {
        let Some(pin) = lock.package(id) else { return Ok(None) };
        let package = match lock.layers.get(id) {
            Some(layer) => layer.package(pin),
            None => Package { pin: pin.clone(), size: 0, evidence: None },
        };
        packages.push(
            fetcher
                .obtain(id, Wanted::Record(Known { package: &package, lacks_evidence: false }))?,
        );
    }
    Ok(Some((packages, layer.map(|layer| layer.digests))))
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
