//! A table of providers, tools and modules, which names each signer's key once.

use std::collections::BTreeMap;

use crate::artifact::{ArtifactKind, ArtifactPin};
use crate::provider::{KeyFingerprint, Trust};
use crate::support::layout;
use crate::support::phrase::on_one_line;

/// A pin table has its rows under one heading for each trust. Modules have none, and come last.
#[derive(Default)]
pub struct PinTable {
    with_trust: BTreeMap<Trust, Vec<Vec<String>>>,
    modules: Vec<Vec<String>>,
}

impl PinTable {
    /// Rows with a trust have the same number of columns, and so have those without.
    pub fn add(&mut self, trust: Option<&Trust>, row: Vec<String>) {
        match trust {
            Some(trust) => self.with_trust.entry(trust.clone()).or_default().push(row),
            None => self.modules.push(row),
        }
    }

    /// The `whole_keys` are not shortened.
    pub fn text(&self, whole_keys: &[&KeyFingerprint]) -> String {
        let rows = Vec::from_iter(self.with_trust.values().flatten());
        let mut lines = layout::table(2, &rows).into_iter();
        let mut out = String::new();
        for (trust, rows) in &self.with_trust {
            let heading = match trust {
                Trust::FirstUse => "Not signed, and trusted on first use".to_owned(),
                Trust::KnownHash => "Not signed, and matched to a known hash".to_owned(),
                Trust::Signed { key } if whole_keys.contains(&key) => {
                    format!("Signed by key {}", key.0)
                }
                Trust::Signed { key } => format!("Signed by key {}", key.short()),
            };
            out += &format!("{}:\n", on_one_line(&heading));
            out.extend(lines.by_ref().take(rows.len()));
        }
        if !self.modules.is_empty() {
            out += &format!("Modules:\n{}", layout::table(2, &self.modules).concat());
        }
        out
    }
}

/// Returns the cells that name a pin.
pub fn cells(pin: &ArtifactPin) -> Vec<String> {
    match pin {
        ArtifactPin::Package(pin) => {
            vec![
                pin.id.address.to_string(),
                pin.id.version.to_string(),
                pin.id.platform.to_string(),
            ]
        }
        ArtifactPin::Tool(pin) => vec![
            ArtifactKind::Tool.label(&pin.id.name),
            pin.id.version.to_string(),
            pin.id.platform.to_string(),
        ],
        ArtifactPin::Module(pin) => vec![
            pin.id.source.clone(),
            pin.id.revision.clone(),
            pin.short_content(),
            pin.commit.map(|_| pin.folders.to_string()).unwrap_or_default(),
        ],
    }
}
