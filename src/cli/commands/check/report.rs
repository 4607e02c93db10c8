//! What `check` prints, and `build` too where its image fails the check.

use crate::check::{CheckReport, Gap};
use crate::cli::page::{Colour, Page};
use crate::lock;
use crate::support::layout;
use crate::support::phrase::{count, listing};

/// `relock_command` is the one that writes the lock.
pub fn text(report: &CheckReport, relock_command: &str) -> Page {
    let mut page = Page::default();
    let gaps = Gap::joined(&report.gaps);
    for Gap { finding, sharers, .. } in &gaps {
        page.labelled(finding.kind.headline(), Colour::Red, finding.subject());
        page.push(layout::paragraph(2, &format!("needed by {sharers}\n{}", finding.detail)));
        page.labelled("  fix", Colour::Cyan, &finding.fix);
        page.push("\n");
    }
    if let Some(stale) = report.lock.as_ref().filter(|stale| !stale.is_empty()) {
        let headline = format!("{} is out of date", lock::FILE_NAME);
        page.labelled(&headline, Colour::Red, "`tfbake build --locked` would fail");
        page.push(layout::paragraph(2, &stale.lines().join("\n")));
        let fix = format!("run `{relock_command}`, and commit the lock");
        page.labelled("  fix", Colour::Cyan, &fix);
        if !gaps.is_empty() {
            page.push("\n");
        }
    }
    for address in report.state_only.iter().flatten() {
        let line =
            format!("Only the state needs {address}. A [[provider]] keeps it in the mirror.");
        page.push(layout::paragraph(0, &line));
    }
    page.push(layout::paragraph(0, &conclusion(report, gaps.len())));
    page
}

/// It is empty where the lock is out of date or a unit is unresolved, and nothing else is wrong.
fn conclusion(report: &CheckReport, problems: usize) -> String {
    let units = count(report.units, "unit");
    let target = &report.target;
    if problems > 0 {
        return format!(
            "Found {} with {target}, after checking {units}",
            count(problems, "problem")
        );
    }
    if !report.warnings.is_empty() {
        return format!("--strict fails for {}", count(report.warnings.len(), "warning"));
    }
    if !report.ok {
        return String::new();
    }
    let need = if report.units == 1 { "needs" } else { "need" };
    let mut text = format!("{target} has what {units} {need} on {}", listing(&report.platforms));
    if report.needs_exec {
        text += ", if the job runs under `tfbake exec`";
    }
    if !report.unchecked.is_empty() || !report.unresolved.is_empty() {
        text += ", except for what was not checked";
    }
    text
}
