//! A check's findings as annotations, which a pull request shows beside the lines that cause them.

use std::collections::BTreeSet;
use std::path::Path;

use crate::check::{CheckReport, Gap, UncheckedEntry};
use crate::cli::actions::{self, Annotation, Level};
use crate::cli::{Settings, terminal};
use crate::hcl::Place;
use crate::lock;
use crate::support::files;

/// GitHub shows no more than this for a job. The report has all findings.
const MOST_ANNOTATIONS: usize = 50;

/// A remark is one finding, with all of its places.
struct Remark<'a> {
    level: Level,
    title: String,
    message: String,
    places: Vec<&'a Place>,
}

/// Does nothing outside Actions. `relock_command` is the one that writes the lock.
pub fn annotate(report: &CheckReport, relock_command: &str, settings: &Settings) {
    if !actions::is_job(&settings.environment) {
        return;
    }
    let lock = Place { file: settings.shown(&settings.lock_path()).into(), line: 1 };
    let gaps = Gap::joined(&report.gaps);
    let mut remarks = Vec::from_iter(gaps.iter().map(of_gap));
    if let Some(stale) = report.lock.as_ref().filter(|stale| !stale.is_empty()) {
        remarks.push(Remark {
            level: Level::Error,
            title: format!("{} is out of date", lock::FILE_NAME),
            message: format!(
                "{}\nfix: run `{relock_command}`, and commit the lock",
                stale.lines().join("\n")
            ),
            places: vec![&lock],
        });
    }
    remarks.extend(doubts(report));

    // Each finding gets its first place before any gets a second.
    let mut ranked = Vec::new();
    for Remark { level, title, message, places } in remarks {
        let in_repository = places.iter().filter_map(|place| in_repository(place, settings));
        let mut places = Vec::from_iter(in_repository.take(MOST_ANNOTATIONS).map(Some));
        if places.is_empty() {
            places.push(None);
        }
        for (rank, place) in places.into_iter().enumerate() {
            let (title, message) = (title.clone(), message.clone());
            ranked.push((rank, Annotation { level, place, title, message }));
        }
    }
    ranked.sort_by_key(|(rank, annotation)| (annotation.level, *rank));
    for (_, annotation) in ranked.iter().take(MOST_ANNOTATIONS) {
        terminal::annotate(annotation);
    }
}

fn of_gap(Gap { finding, sharers, .. }: &Gap) -> Remark<'_> {
    Remark {
        level: Level::Error,
        title: finding.kind.headline().to_owned(),
        message: format!(
            "{}\nneeded by {sharers}\n{}\nfix: {}",
            finding.message, finding.detail, finding.fix
        ),
        places: sharers.origins.iter().collect(),
    }
}

/// Returns the findings that fail a check only under `--strict`, or unless they are waived.
fn doubts(report: &CheckReport) -> Vec<Remark<'_>> {
    let level = if report.warnings.is_empty() { Level::Warning } else { Level::Error };
    let mut remarks = Vec::new();
    let unresolved = report.unresolved.iter().map(|it| (&it.cause, it.is_waived));
    for (cause, is_waived) in BTreeSet::from_iter(unresolved) {
        remarks.push(Remark {
            level: if is_waived { level } else { Level::Error },
            title: "unresolved unit".to_owned(),
            message: cause.reason.clone(),
            places: vec![&cause.place],
        });
    }
    for entry @ UncheckedEntry { sharers, .. } in &report.unchecked {
        let (title, places) = ("not checked".to_owned(), sharers.origins.iter().collect());
        remarks.push(Remark { level, title, message: entry.to_string(), places });
    }
    for download in report.downloads.iter().map(|shared| &shared.download) {
        remarks.push(Remark {
            level,
            title: "download after `terraform init`".to_owned(),
            message: format!("a job downloads {} from {}", download.subject(), download.origin()),
            places: vec![&download.place],
        });
    }
    for message in report.version_files.iter().cloned() {
        remarks.push(Remark {
            level,
            title: "version file".to_owned(),
            message,
            places: Vec::new(),
        });
    }
    remarks
}

/// Returns `None` for a place that is not in the repository, such as one in a remote module.
fn in_repository(place: &Place, settings: &Settings) -> Option<(String, u32)> {
    let path = files::resolve(&settings.working_folder, &*place.file);
    let workspace = settings.environment.path("GITHUB_WORKSPACE");
    let top = workspace.as_deref().map(Path::canonicalize).and_then(Result::ok);
    let inner = path.strip_prefix(top.as_deref().unwrap_or(&settings.working_folder)).ok()?;
    path.is_file().then(|| (inner.to_string_lossy().into_owned(), place.line))
}
