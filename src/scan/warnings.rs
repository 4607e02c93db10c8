//! What a scan warns of, once for all the units that it concerns.

use std::collections::{BTreeMap, BTreeSet};

use super::reading::UnitFindings;
use crate::hcl::Place;
use crate::provider::Engine;
use crate::support::phrase::listing;
use crate::support::progress::Progress;

/// The warnings of a scan are collected until it has seen every unit.
#[derive(Default)]
pub struct Warnings {
    leaving_calls: BTreeSet<Place>,
    left_units: BTreeSet<String>,
    /// This is where `terraform_binary` names an engine that is not scanned for.
    other_engines: BTreeMap<Engine, BTreeSet<Place>>,
}

impl Warnings {
    pub fn note(&mut self, findings: &UnitFindings, path: &str, engines: &[Engine]) {
        if let Some(place) = &findings.leaves_unit {
            self.leaving_calls.insert(place.clone());
            self.left_units.insert(path.to_owned());
        }
        if let Some((named, place)) = findings.toolchain.named_engine()
            && !engines.contains(&named)
        {
            self.other_engines.entry(named).or_default().insert(place.clone());
        }
    }

    pub fn give(self, progress: &Progress) {
        if !self.left_units.is_empty() {
            progress.warn(&format!(
                "{} calls a module outside {}, which fails in Terragrunt 1.0 and later, because \
                 that runs in a copy of the unit\n\
                 give the unit a terraform.source with // in it",
                listing(self.leaving_calls),
                listing(self.left_units)
            ));
        }
        for (named, places) in self.other_engines {
            progress.warn(&format!(
                "{} runs {}, but this is a scan for {}: pass --engine {named}",
                listing(places),
                named.program(),
                named.other()
            ));
        }
    }
}
