//! The answer of a check, as `check --json` prints it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::downloads::{self, SharedDownload};
use super::{Gap, UncheckedEntry};
use crate::hcl::Cause;
use crate::lock::locked::Staleness;
use crate::provider::Address;
use crate::support::platform::Platform;
use crate::support::progress::Progress;

#[derive(Serialize)]
pub struct CheckReport {
    pub ok: bool,
    pub target: String,
    pub units: usize,
    pub platforms: Vec<Platform>,
    pub gaps: Vec<Gap>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<UncheckedEntry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub downloads: Vec<SharedDownload>,
    /// These are the warnings for the version files that the runner does not meet.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub version_files: BTreeSet<String>,
    pub unresolved: Vec<Unresolved>,
    /// It is set under `--locked`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<Staleness>,
    /// It is set under `--state`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_only: Option<BTreeSet<Address>>,
    /// These are the warnings for which `--strict` fails.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub warnings: BTreeSet<String>,
    /// It tells whether the target is a directory whose modules a job gets only by `tfbake exec`.
    #[serde(skip)]
    pub needs_exec: bool,
}

impl CheckReport {
    /// Warns of all that it has found and that is no gap.
    pub fn warn(&self, progress: &Progress) {
        let unchecked = self.unchecked.iter().map(ToString::to_string);
        let downloads = downloads::warnings(&self.downloads);
        for warning in unchecked.chain(self.version_files.iter().cloned()).chain(downloads) {
            progress.warn(&warning);
        }
    }
}

#[derive(Serialize)]
pub struct Unresolved {
    pub unit: String,
    #[serde(flatten)]
    pub cause: Cause,
    /// It tells whether the settings let a run go on all the same.
    #[serde(skip)]
    pub is_waived: bool,
}
