//! The pin of an artifact's layer, by which a build can use the layer without having its bytes.

use serde::{Deserialize, Serialize};

use crate::oci::layer::LayerDigests;
use crate::provider::{Hashes, Package, Pin};
use crate::support::hash::Sha256;

/// A layer pin is all that an image says of a package and of its layer, beyond the package's pin.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LayerPin {
    #[serde(flatten)]
    pub digests: LayerDigests,
    zip_size: u64,
    /// It is set for a repacked zip, whose own hash the package's pin leaves out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    repacked: Option<Sha256>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Sha256>,
    /// It is set for a shared layer: how many layers the packages had between them.
    #[serde(default, rename = "room", skip_serializing_if = "Option::is_none")]
    pub max_layers: Option<usize>,
    /// This is the hash of all that the layer's bytes depend on.
    recipe: Sha256,
    /// It ties all this to the package's pin, so that an edit or a bad merge voids it.
    seal: Sha256,
}

/// A file layer pin is all that an image says of a tool or a module and of its layer, beyond that
/// artifact's own pin.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileLayerPin {
    #[serde(flatten)]
    pub digests: LayerDigests,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Sha256>,
    /// It is set for a shared layer: how many layers the modules had between them.
    #[serde(default, rename = "room", skip_serializing_if = "Option::is_none")]
    pub max_layers: Option<usize>,
    /// This is the hash of all that the layer's bytes depend on.
    pub recipe: Sha256,
}

impl LayerPin {
    /// `pin` is the lock's.
    pub fn new(
        recipe: Sha256,
        pin: &Pin,
        package: &Package,
        digests: LayerDigests,
        evidence: Option<Sha256>,
        max_layers: Option<usize>,
    ) -> Self {
        let Hashes { zh, original, .. } = *package.hashes();
        let repacked = if original.is_some() { zh } else { None };
        let unsealed = Sha256([0; 32]);
        let layer = Self {
            digests,
            zip_size: package.size,
            repacked,
            evidence,
            max_layers,
            recipe,
            seal: unsealed,
        };
        Self { seal: layer.seal_for(pin), ..layer }
    }

    /// Tells whether it and the package's pin are as tfbake wrote them.
    pub fn is_intact(&self, pin: &Pin) -> bool {
        self.seal == self.seal_for(pin)
    }

    pub fn holds_for(&self, recipe: Sha256, pin: &Pin) -> bool {
        self.recipe == recipe && self.is_intact(pin)
    }

    fn seal_for(&self, pin: &Pin) -> Sha256 {
        let Pin { id, hashes, trust } = pin;
        let LayerDigests { digest, diff_id, size } = self.digests;
        let sealed = serde_json::json!([
            self.recipe,
            id.to_string(),
            [hashes.published(), self.evidence],
            [Some(hashes.h1), hashes.h1_unpacked],
            trust,
            [digest.0, diff_id.0],
            [size, self.zip_size],
        ]);
        Sha256::of(sealed.to_string())
    }

    /// Returns the package as an image lists it, except for its evidence.
    pub fn package(&self, pin: &Pin) -> Package {
        let hashes = Hashes { zh: pin.hashes.zh.or(self.repacked), ..pin.hashes.clone() };
        Package { pin: Pin { hashes, ..pin.clone() }, size: self.zip_size, evidence: None }
    }
}
