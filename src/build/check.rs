//! The fourth stage: `build` checks the image that it has assembled, and `mirror` the lock.

use std::fmt;

use anyhow::Result;

use super::Services;
use super::assemble::AssembledImage;
use crate::check::{self, CheckReport, CheckSettings, Gap, Question, RebuildHint};
use crate::image::read::assembled;
use crate::inspect::{ReadLevel, Target, TargetKind};
use crate::lock::{self, Lock};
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
    image: &AssembledImage,
    settings: &CheckSettings,
    scan: &Scan,
    services: &Services,
) -> Result<()> {
    let kind = TargetKind::Image(Box::new(assembled::open(&image.bundle)), None);
    let target = Target { name: "the image".to_owned(), kind };
    let contents = target.read(ReadLevel::Listed)?;
    let platforms: Vec<Platform> =
        contents.catalogs.iter().filter_map(|catalog| catalog.platform.clone()).collect();
    let question = Question {
        target: &target,
        contents: &contents,
        scan,
        states: &[],
        platforms: &platforms,
        base: image.plan.base.as_ref(),
        rebuild: &RebuildHint::Command("tfbake build".to_owned()),
        runners: &image.plan.runners,
    };
    let report = check::check(settings, &question, &services.environment, &services.cache)?;
    report.warn(&services.progress);
    if report.ok { Ok(()) } else { Err(CheckFailed(report).into()) }
}

/// Warns of what will stop a build from this lock. No mirror can fix that, so one is still made.
pub fn warn_of_gaps(
    lock: &Lock,
    platforms: &[Platform],
    settings: &CheckSettings,
    scan: &Scan,
    services: &Services,
) -> Result<()> {
    let target = Target { name: lock::FILE_NAME.to_owned(), kind: TargetKind::Lock(lock.clone()) };
    let mut platforms = platforms.to_vec();
    platforms.retain(Platform::is_linux);
    let question = Question {
        target: &target,
        contents: &target.read(ReadLevel::Listed)?,
        scan,
        states: &[],
        platforms: &platforms,
        base: lock.base.as_ref(),
        rebuild: &RebuildHint::Command("tfbake mirror".to_owned()),
        runners: &[],
    };
    for Gap { finding, sharers, .. } in Gap::joined(
        &check::check(settings, &question, &services.environment, &services.cache)?.gaps,
    ) {
        services.progress.warn(&format!(
            "{}\n`terraform init` will fail for {sharers}: {}\n{}",
            finding.message, finding.detail, finding.fix
        ));
    }
    Ok(())
}
