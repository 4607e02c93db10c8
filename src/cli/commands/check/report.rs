//! What `check` prints, and `build` too where its image fails the check.

use crate::check::{CheckReport, Gap};
use crate::lock;
use crate::support::phrase::{count, listing};

/// `relock_command` is the one that writes the lock.
pub fn text(report: &CheckReport, relock_command: &str) -> String {
    let mut out = String::new();
    let gaps = Gap::joined(&report.gaps);
    for Gap { finding, sharers, .. } in &gaps {
        out += &format!(
            "{}\n  needed by {sharers}\n  {}\n  fix: {}\n\n",
            finding.message,
            finding.detail,
            finding.fix.replace('\n', "\n    ")
        );
    }
    if let Some(stale) = report.lock.as_ref().filter(|stale| !stale.is_empty()) {
        out += &format!("{} is out of date, so `build --locked` would fail\n", lock::FILE_NAME);
        out.extend(stale.lines().iter().map(|line| format!("  {line}\n")));
        out += &format!("  fix: run `{relock_command}`, and commit the lock\n");
        if !gaps.is_empty() {
            out += "\n";
        }
    }
    for address in report.state_only.iter().flatten() {
        out += &format!(
            "Only the state needs {address}; a [[provider]] entry keeps it in the mirror.\n"
        );
    }
    let units = count(report.units, "unit");
    let target = &report.target;
    if !gaps.is_empty() {
        out += &format!("{} between {units} and {target}\n", count(gaps.len(), "gap"));
    } else if !report.warnings.is_empty() {
        out += &format!("--strict fails for {}\n", count(report.warnings.len(), "warning"));
    } else if report.ok {
        let need = if report.units == 1 { "needs" } else { "need" };
        let is_complete = report.unchecked.is_empty() && report.unresolved.is_empty();
        let reserve = if is_complete { "" } else { ", except for what was not checked" };
        let platforms = listing(&report.platforms);
        out += &format!("{target} has what {units} {need} on {platforms}{reserve}\n");
    }
    out
}
