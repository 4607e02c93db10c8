//! The layers of packages and modules. An inventory only claims what they hold, so each that the
//! two sides do not share is read.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::Serialize;

use super::layer_pins;
use crate::image::LayerClaim;
use crate::image::read::InImage;
use crate::inspect::TargetContents;
use crate::lock::Lock;
use crate::oci::{Descriptor, Digest};
use crate::support::{error, parallel};

/// A layer change is a layer that differs although the packages and modules do not explain it.
#[derive(Serialize)]
pub struct LayerChange {
    /// These are the packages or modules that it stands for.
    pub of: String,
    pub change: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Old,
    New,
}

struct Suspect<'a> {
    side: Side,
    image: &'a InImage,
    layer: &'a Descriptor,
    claim: LayerClaim,
}

pub fn compare(old: &TargetContents, new: &TargetContents) -> Result<Vec<LayerChange>> {
    let mut suspects = suspects_of(Side::Old, old, new);
    suspects.extend(suspects_of(Side::New, new, old));
    let findings = error::all(parallel::map(&suspects, Suspect::read))?;
    let mut changes = match (&old.lock, &new.lock) {
        (Some(old), Some(new)) => layer_pins::compare(old, new),
        _ => Vec::new(),
    };
    changes.extend(findings.into_iter().flatten());
    Ok(changes)
}

fn suspects_of<'a>(
    side: Side,
    own: &'a TargetContents,
    other: &TargetContents,
) -> Vec<Suspect<'a>> {
    let other_images = Vec::from_iter(other.views.iter().filter(|view| view.image().is_some()));
    let in_other_image =
        BTreeSet::from_iter(other_images.iter().flat_map(|view| view.contents.artifacts.names()));
    let in_other_lock = other.lock.as_ref().map(Lock::layer_digests).unwrap_or_default();
    let must_be_read = |claim: &LayerClaim, blob: Digest| {
        let mut artifacts = claim.artifacts.iter();
        if other_images.is_empty() {
            return artifacts
                .filter_map(|artifact| in_other_lock.get(&artifact.id()))
                .any(|pin| (pin.digest, pin.diff_id) != (blob, claim.diff_id));
        }
        // What has only gone is shown as removed, whatever its layer held.
        !other_images.iter().any(|view| view.makes_claim(claim, blob))
            && (side == Side::New || artifacts.any(|it| in_other_image.contains(&it.to_string())))
    };
    let mut suspects = Vec::<Suspect>::new();
    for view in &own.views {
        let Some(image) = view.image() else { continue };
        for (layer, diff_id) in &image.platform_image.layers {
            if let Some(claim) = view.claim_on(*diff_id)
                && must_be_read(&claim, layer.digest)
                && !suspects.iter().any(|it| it.layer.digest == layer.digest && it.claim == claim)
            {
                suspects.push(Suspect { side, image, layer, claim });
            }
        }
    }
    suspects
}

impl Suspect<'_> {
    fn read(&self) -> Result<Option<LayerChange>> {
        let Self { image, layer, claim, .. } = self;
        let is_left_out = image.store.archive().is_some() && !image.store.has(layer)?;
        let fault = if is_left_out {
            Some("is not in the delta, and so was not read".to_owned())
        } else {
            parallel::on_a_core(layer.size, || claim.fault(image.store.open(layer)?, layer))
                .with_context(|| format!("cannot read the layer of {}", claim.label()))?
        };
        let side = match self.side {
            Side::Old => "old",
            Side::New => "new",
        };
        Ok(fault.map(|fault| LayerChange {
            of: claim.label(),
            change: format!("its layer in the {side} image {fault}"),
        }))
    }
}
