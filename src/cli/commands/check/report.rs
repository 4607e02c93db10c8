//! What `check` prints.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::artifact::Platform;
use crate::audit::check::{Gap, Unchecked};
use crate::lock::{self, LockDiff};
use crate::phrase::{count, listing};
use crate::provider::Address;
use crate::scan::{Cause, Unit};

#[derive(Serialize)]
pub struct Report<'a> {
    pub ok: bool,
    pub target: &'a str,
    pub units: usize,
    pub platforms: &'a [Platform],
    pub gaps: &'a [Gap],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub unchecked: &'a [Unchecked],
    pub unresolved: Vec<Unresolved<'a>>,
    /// Under `--locked`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<&'a LockDiff>,
    /// Under `--state`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_only: Option<&'a BTreeSet<Address>>,
}

#[derive(Serialize)]
pub struct Unresolved<'a> {
    unit: &'a str,
    #[serde(flatten)]
    cause: &'a Cause,
}

pub fn unresolved(units: &[Unit]) -> Vec<Unresolved<'_>> {
    let mut all = Vec::new();
    for unit in units {
        all.extend(unit.unresolved.iter().map(|cause| Unresolved { unit: &unit.path, cause }));
    }
    all
}

impl Report<'_> {
    /// `mirror` is the command that writes the lock.
    pub fn text(&self, mirror: &str) -> String {
        let mut out = String::new();
        let gaps = Gap::joined(self.gaps);
        for Gap { finding, sharers, .. } in &gaps {
            out += &format!(
                "{}\n  needed by {sharers}\n  {}\n  fix: {}\n\n",
                finding.message, finding.detail, finding.fix
            );
        }
        if let Some(drift) = self.lock.filter(|drift| !drift.is_empty()) {
            out += &format!("{} is out of date, so `build --locked` would fail\n", lock::FILE_NAME);
            out.extend(drift.lines().iter().map(|line| format!("  {line}\n")));
            out += &format!("  fix: run `{mirror}`, and commit the lock\n");
            if !self.gaps.is_empty() {
                out += "\n";
            }
        }
        for address in self.state_only.into_iter().flatten() {
            out += &format!(
                "Only the state needs {address}; a [[provider]] entry keeps it in the mirror.\n"
            );
        }
        let units = count(self.units, "unit");
        let target = self.target;
        if !self.gaps.is_empty() {
            out += &format!("{} between {units} and {target}\n", count(gaps.len(), "gap"));
        } else if self.ok {
            let reserve =
                if self.unchecked.is_empty() { "" } else { ", but for what was not checked" };
            out += &format!(
                "{units} will initialise from {target} on {}{reserve}\n",
                listing(self.platforms)
            );
        }
        out
    }
}
