//! Artifacts as a report lists them.

use serde::Serialize;

use super::{ArtifactKind, ArtifactPin, ByKind};
use crate::provider::Pin;
use crate::support::phrase::count;

/// An artifact list has the packages in the report's own form `P`, and each other kind as its pins.
/// In JSON a kind other than packages appears only where there is one.
#[derive(Serialize)]
pub struct ArtifactList<P> {
    pub packages: Vec<P>,
    #[serde(flatten)]
    pub others: ByKind<ArtifactPin>,
}

impl<P> Default for ArtifactList<P> {
    fn default() -> Self {
        Self { packages: Vec::new(), others: ByKind::new() }
    }
}

impl<P> ArtifactList<P> {
    /// Adds a pin. One that serves every platform is listed once, however many images have it.
    pub fn add(&mut self, pin: ArtifactPin, describe_package: impl FnOnce(Pin) -> P) {
        if let ArtifactPin::Package(pin) = pin {
            return self.packages.push(describe_package(pin));
        }
        let of_kind = self.others.entry(pin.kind()).or_default();
        let key = |pin: &ArtifactPin| (pin.id(), pin.name());
        if let Err(position) = of_kind.binary_search_by_key(&key(&pin), key) {
            of_kind.insert(position, pin);
        }
    }

    pub fn has(&self, kind: ArtifactKind) -> bool {
        self.others.contains_key(&kind)
    }

    /// Counts each kind, as in "2 packages and 1 module".
    pub fn counts(&self) -> String {
        let mut counts = vec![count(self.packages.len(), ArtifactKind::Package.noun())];
        counts.extend(self.others.iter().map(|(kind, pins)| count(pins.len(), kind.noun())));
        let last = counts.pop().unwrap_or_default();
        if counts.is_empty() { last } else { format!("{} and {last}", counts.join(", ")) }
    }
}
