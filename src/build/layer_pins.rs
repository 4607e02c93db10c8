//! What the lock is to say of the packages' layers.

use std::collections::BTreeMap;

use super::obtain::Obtained;
use super::plan::Plan;
use crate::image::write::LayerOptions;
use crate::lock::{self, LayerPin, Lock, LockMode};
use crate::oci::layer::LayerDigests;
use crate::provider::{Evidence, PackageId, Pin};
use crate::support::hash::Sha256;
use crate::support::phrase::listing;
use crate::support::platform::Platform;

/// These are the pins of some packages' layers.
pub type LayerPins = BTreeMap<PackageId, LayerPin>;

impl Plan<'_> {
    /// For a run that makes no image: the form that a build will most likely give the layers.
    /// `None` where it has none to pin.
    pub fn expected_layer_options(&self, platform: &Platform) -> Option<LayerOptions> {
        let project = self.project;
        let is_in_image = platform.is_linux() || project.runner.all_platforms;
        if self.lock_options.lock_mode == LockMode::Locked || !is_in_image {
            return None;
        }
        // It depends on the base, so only a build can tell it.
        let mut of_platform =
            self.next.previous.layers.iter().filter(|(id, _)| id.platform == *platform);
        let max_layers = of_platform.find_map(|(_, layer)| layer.max_layers);
        Some(LayerOptions {
            mirror_path: project.runner.mirror_path.clone(),
            layout: project.mirror.layout,
            single_member_gzip: project.runner.single_member_gzip,
            max_layers: max_layers.unwrap_or(usize::MAX),
        })
    }

    /// For the packages of one layer, which this run has made from their bytes.
    pub fn pin_layer(
        &self,
        layer_options: &LayerOptions,
        packages: &[Obtained],
        digests: LayerDigests,
    ) -> LayerPins {
        let recipe = layer_options.recipe(packages.iter().map(|obtained| &obtained.package));
        let max_layers = (packages.len() > 1).then_some(layer_options.max_layers);
        let mut pins = LayerPins::new();
        for obtained in packages {
            let Obtained { package, pin, .. } = obtained;
            if let Some(earlier) = self.next.previous.layers.get(&pin.id)
                && earlier.holds_for(recipe, pin)
                && earlier.digests != digests
            {
                self.warn_of_wrong_layer(packages, earlier.digests, digests);
            }
            let evidence = self.evidence_to_pin(obtained);
            pins.insert(
                pin.id.clone(),
                LayerPin::new(recipe, pin, package, digests, evidence, max_layers),
            );
        }
        pins
    }

    /// Another source of the same bytes, or a key in other armor, leaves the lock as it is.
    fn evidence_to_pin(&self, Obtained { package, pin, .. }: &Obtained) -> Option<Sha256> {
        let own = package.evidence.as_ref().map(Evidence::hash);
        let earlier = self.next.previous.layer_of(pin).and_then(|layer| layer.evidence);
        if self.lock_options.upgrades(&pin.id.address) { own.or(earlier) } else { earlier.or(own) }
    }

    fn warn_of_wrong_layer(
        &self,
        packages: &[Obtained],
        pinned: LayerDigests,
        found: LayerDigests,
    ) {
        self.services.progress.warn(&format!(
            "{} pins the layer {} for {}, whose bytes give {}; find out how it got there. \
             `tfbake mirror` pins the right one",
            lock::FILE_NAME,
            pinned.digest,
            listing(packages.iter().map(|obtained| &obtained.pin.id)),
            found.digest
        ));
    }

    /// `made` are those of this run. `--locked` changes none, and a trial on another base only adds.
    pub fn add_layer_pins(&self, next: &mut Lock, made: &LayerPins) {
        if self.lock_options.lock_mode == LockMode::Locked {
            next.layers = self.next.previous.layers.clone();
            return;
        }
        let kept = |pin: &Pin| Some((pin.id.clone(), self.next.previous.layer_of(pin)?.clone()));
        next.layers = next.packages().filter_map(kept).collect();
        for (id, layer) in made {
            if !self.project.runner.bases.is_trial() || !next.layers.contains_key(id) {
                next.layers.insert(id.clone(), layer.clone());
            }
        }
    }
}
