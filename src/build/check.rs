//! Checks what a run has made: `build` the image that it has assembled, and `mirror` the lock.

use std::fmt;

use anyhow::Result;

use super::{Project, Services};
use crate::check::{self, CheckReport, Gap, Question, RebuildHint};
use crate::image::read::assembled;
use crate::inspect::{Target, TargetKind};
use crate::lock::{self, Lock, LockedBase};
use crate::oci::Bundle;
use crate::scan::Scan;
use crate::support::platform::Platform;

/// This error says that the assembled image has failed its check.
#[derive(thiserror::Error)]
#[error("the image fails its check")]
pub struct CheckFailed(pub CheckReport);

impl fmt::Debug for CheckFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Fails with `CheckFailed` unless the image has what the units need. It downloads nothing.
pub fn require_sound_image(
    project: &Project,
    bundle: &Bundle,
    base: Option<&LockedBase>,
    scan: &Scan,
    services: &Services,
) -> Result<()> {
    let kind = TargetKind::Image(Box::new(assembled::open(bundle)), None);
    let target = Target { name: "the image".to_owned(), kind };
    let contents = target.read()?;
    let platforms: Vec<Platform> =
        contents.catalogs.iter().filter_map(|catalog| catalog.platform.clone()).collect();
    let question = Question {
        target: &target,
        contents: &contents,
        scan,
        states: &[],
        platforms: &platforms,
        base,
        rebuild: &RebuildHint::Command("tfbake build".to_owned()),
    };
    let report = check::check(
        &project.check_settings(scan),
        &question,
        &services.environment,
        &services.cache,
    )?;
    for unchecked in &report.unchecked {
        services.progress.warn(&unchecked.to_string());
    }
    if report.ok { Ok(()) } else { Err(CheckFailed(report).into()) }
}

/// Warns of what will stop a build from this lock. No mirror can fix that, so one is still made.
pub fn warn_of_gaps(
    project: &Project,
    lock: &Lock,
    scan: &Scan,
    services: &Services,
) -> Result<()> {
    let target = Target { name: lock::FILE_NAME.to_owned(), kind: TargetKind::Lock(lock.clone()) };
    let mut platforms = project.platforms.clone();
    platforms.retain(Platform::is_linux);
    let question = Question {
        target: &target,
        contents: &target.read()?,
        scan,
        states: &[],
        platforms: &platforms,
        base: lock.base.as_ref(),
        rebuild: &RebuildHint::Command("tfbake mirror".to_owned()),
    };
    for Gap { finding, sharers, .. } in Gap::joined(
        &check::check(
            &project.check_settings(scan),
            &question,
            &services.environment,
            &services.cache,
        )?
        .gaps,
    ) {
        services.progress.warn(&format!(
            "{}\ninit will fail for {sharers}: {}\n{}",
            finding.message, finding.detail, finding.fix
        ));
    }
    Ok(())
}
