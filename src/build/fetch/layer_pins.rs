//! What the lock is to say of the packages' layers.

use std::collections::BTreeMap;

use super::obtain::Obtained;
use super::packages::PackageFetcher;
use crate::image::write::LayerOptions;
use crate::lock::{self, LayerPin};
use crate::oci::layer::LayerDigests;
use crate::provider::{Evidence, PackageId};
use crate::support::phrase::listing;
use crate::support::progress::Progress;

pub type LayerPins = BTreeMap<PackageId, LayerPin>;

/// Pins the layer that holds these packages.
pub fn pin_layer(
    fetcher: &PackageFetcher,
    options: &LayerOptions,
    packages: &[Obtained],
    digests: LayerDigests,
) -> LayerPins {
    let lock = fetcher.finder.lock;
    let recipe = options.recipe(packages.iter().map(|obtained| &obtained.package));
    let max_layers = (packages.len() > 1).then_some(options.max_layers);
    let mut pins = LayerPins::new();
    for Obtained { package, pin, .. } in packages {
        let earlier = lock.layer_of(pin);
        if let Some(earlier) = earlier
            && earlier.holds_for(recipe, pin)
            && earlier.digests != digests
        {
            warn_of_wrong_layer(packages, earlier.digests, digests, fetcher.progress);
        }
        // Another source of the same bytes, or a key in other armor, leaves the lock as it is.
        let own = package.evidence.as_ref().map(Evidence::hash);
        let pinned = earlier.and_then(|layer| layer.evidence);
        let is_upgrade = fetcher.options.upgrades(&pin.id.address);
        let evidence = if is_upgrade { own.or(pinned) } else { pinned.or(own) };
        pins.insert(
            pin.id.clone(),
            LayerPin::new(recipe, pin, package, digests, evidence, max_layers),
        );
    }
    pins
}

fn warn_of_wrong_layer(
    packages: &[Obtained],
    pinned: LayerDigests,
    found: LayerDigests,
    progress: &Progress,
) {
    progress.warn(&format!(
        "{} pins the layer {} for {}, but the package gives {}\n\
         find out who changed the lock; `tfbake mirror` pins the right layer",
        lock::FILE_NAME,
        pinned.digest,
        listing(packages.iter().map(|obtained| &obtained.pin.id)),
        found.digest
    ));
}
