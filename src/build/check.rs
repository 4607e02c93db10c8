//! Whether a target has what the units need. `tfbake check` asks that of any target, `build` of the
//! image that it has assembled, and `mirror` of the lock that it writes.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;
use serde::Serialize;

use super::{Project, Services};
use crate::check::{Check, Gap, Judgement, RebuildHint, UncheckedEntry};
use crate::hcl::Cause;
use crate::image::read::assembled;
use crate::inspect::{Target, TargetContents, TargetKind};
use crate::lock::locked::Staleness;
use crate::lock::{self, Lock, LockedBase};
use crate::oci::Bundle;
use crate::provider::Address;
use crate::scan::{PulledState, Unit};
use crate::support::platform::Platform;

/// A question is a target, with all that it is compared with.
pub struct Question<'a> {
    pub target: &'a Target,
    pub contents: &'a TargetContents,
    pub units: &'a [Unit],
    pub states: &'a [PulledState],
    pub platforms: &'a [Platform],
    /// The base whose tools the project has on record.
    pub base: Option<&'a LockedBase>,
    pub rebuild: &'a RebuildHint,
}

/// A check report is the answer to a question, as `check --json` prints it.
#[derive(Serialize)]
pub struct CheckReport {
    pub ok: bool,
    pub target: String,
    pub units: usize,
    pub platforms: Vec<Platform>,
    pub gaps: Vec<Gap>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<UncheckedEntry>,
    pub unresolved: Vec<Unresolved>,
    /// Set under `--locked`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<Staleness>,
    /// Set under `--state`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_only: Option<BTreeSet<Address>>,
    /// The warnings for which `--strict` fails.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub warnings: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct Unresolved {
    unit: String,
    #[serde(flatten)]
    cause: Cause,
}

/// This error says that the assembled image has failed its check.
#[derive(thiserror::Error)]
#[error("the image fails its check")]
pub struct CheckFailed(pub CheckReport);

impl fmt::Debug for CheckFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub fn check(project: &Project, question: &Question, services: &Services) -> Result<CheckReport> {
    let Question { target, contents, units, states, platforms, rebuild, .. } = *question;
    let Judgement { gaps, unchecked, state_only } = Check {
        units,
        states,
        contents,
        platforms,
        engines: &project.engines,
        runtimes: &project.runtimes(question, services)?,
        layout: project.layout,
        reachable_hosts: &project.reachable_hosts,
        module_hosts: &project.module_hosts(),
        rebuild,
        exclusion_of_conflicts: &project.exclusion_of_conflicts(units),
    }
    .run();
    let mut unresolved = Vec::new();
    for unit in units {
        let causes = unit.unresolved.iter().cloned();
        unresolved.extend(causes.map(|cause| Unresolved { unit: unit.path.clone(), cause }));
    }
    Ok(CheckReport {
        ok: gaps.is_empty(),
        target: target.name.clone(),
        units: units.len(),
        platforms: platforms.to_vec(),
        gaps,
        unchecked,
        unresolved,
        lock: None,
        state_only: (!states.is_empty()).then_some(state_only),
        warnings: BTreeSet::new(),
    })
}

/// Fails with `CheckFailed` unless the image has what the units need. It downloads nothing.
pub fn require_sound_image(
    project: &Project,
    bundle: &Bundle,
    base: Option<&LockedBase>,
    units: &[Unit],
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
        units,
        states: &[],
        platforms: &platforms,
        base,
        rebuild: &RebuildHint::Command("tfbake build".to_owned()),
    };
    let report = check(project, &question, services)?;
    for unchecked in &report.unchecked {
        services.progress.warn(&unchecked.to_string());
    }
    if report.ok { Ok(()) } else { Err(CheckFailed(report).into()) }
}

/// Warns of what will stop a build from this lock. No mirror can fix that, so one is still made.
pub fn warn_of_gaps(
    project: &Project,
    lock: &Lock,
    units: &[Unit],
    services: &Services,
) -> Result<()> {
    let target = Target { name: lock::FILE_NAME.to_owned(), kind: TargetKind::Lock(lock.clone()) };
    let mut platforms = project.platforms.clone();
    platforms.retain(Platform::is_linux);
    let question = Question {
        target: &target,
        contents: &target.read()?,
        units,
        states: &[],
        platforms: &platforms,
        base: lock.base.as_ref(),
        rebuild: &RebuildHint::Command("tfbake mirror".to_owned()),
    };
    for Gap { finding, sharers, .. } in Gap::joined(&check(project, &question, services)?.gaps) {
        services.progress.warn(&format!(
            "{}\ninit will fail for {sharers}: {}\n{}",
            finding.message, finding.detail, finding.fix
        ));
    }
    Ok(())
}
