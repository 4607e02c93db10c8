//! The `[[tool]]` entries that a repository's version files call for.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::hcl::Place;
use crate::scan::{Unit, VersionFiles};
use crate::tool::{Tool, VersionRule};

#[derive(Serialize)]
pub struct ProposedTool {
    pub name: Tool,
    /// These are the lines that name its version.
    pub places: Vec<Place>,
    /// It is empty unless those disagree. The first is that of the highest file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<String>,
}

/// A file that names no release, as one that says `ref:main`, calls for none.
pub fn propose(units: &[Unit], files: &VersionFiles) -> Result<Vec<ProposedTool>> {
    let mut proposed = Vec::new();
    for tool in Tool::OF_JOB {
        let mut rules = BTreeMap::<(usize, Place), VersionRule>::new();
        for unit in units.iter().filter(|unit| unit.runs(tool)) {
            if let Some(line) = files.nearest(&unit.folder, tool)?
                && let Ok(rule) = line.rule()
            {
                rules.insert((line.place.file.matches('/').count(), line.place), rule);
            }
        }
        let mut versions = Vec::new();
        let mut exact = rules.values().filter_map(VersionRule::only_version);
        if exact.any(|version| rules.values().any(|rule| !rule.allows(version))) {
            for text in rules.values().map(VersionRule::to_string) {
                if VersionRule::of_setting(&text).is_ok() && !versions.contains(&text) {
                    versions.push(text);
                }
            }
        }
        if !rules.is_empty() {
            let places = rules.into_keys().map(|(_, place)| place).collect();
            proposed.push(ProposedTool { name: tool, places, versions });
        }
    }
    Ok(proposed)
}
