//! "Does this target have what the units need?", judged as `init` would judge it.

mod baked_tools;
mod cli_config;
mod downloads;
mod engine;
mod findings;
mod in_image;
mod init_flags;
mod inside;
mod launcher;
mod module;
mod platforms;
mod provider;
mod rebuild_hint;
mod report;
mod runtime;
mod runtimes;
mod state;
mod toolchain;
mod unit_lock;
mod version_files;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use self::findings::Findings;
pub use self::findings::{Gap, UncheckedEntry};
use self::init_flags::InitFlags;
pub use self::inside::{as_runners_mirror, mirror_of_this_runner};
pub use self::platforms::{image_platforms, is_of_an_image};
pub use self::rebuild_hint::RebuildHint;
pub use self::report::CheckReport;
use self::report::Unresolved;
pub use self::runtime::Runtime;
pub use self::runtimes::warn_of_cache_server;
use self::toolchain::ToolCheck;
use crate::cache::Cache;
use crate::fetch::module::ReachableHosts;
use crate::image::write::Customisation;
use crate::image::write::Runner;
use crate::image::{BaseName, ImagePath};
use crate::inspect::{Target, TargetContents};
use crate::lock::LockedBase;
use crate::provider::{Engine, Layout};
use crate::resolve::{self, Need, ToolEntry};
use crate::scan::{PulledState, Scan, Unit, VersionFiles};
use crate::support::environment::Environment;
use crate::support::platform::Platform;

/// A question is a target, with all that it is compared with.
pub struct Question<'a> {
    pub target: &'a Target,
    pub contents: &'a TargetContents,
    pub scan: &'a Scan,
    pub states: &'a [PulledState],
    pub platforms: &'a [Platform],
    /// This is the base whose tools the project has on record.
    pub base: Option<&'a LockedBase>,
    pub rebuild: &'a RebuildHint,
    /// These have made the target, if this run has. They know of its programs with no download.
    pub runners: &'a [Runner<'a>],
}

/// The check settings are what a check needs to know of the project.
pub struct CheckSettings<'a> {
    /// It tells whether a run may go on although this unit is unresolved.
    pub waives: Box<dyn Fn(&Unit) -> bool + 'a>,
    pub engines: &'a [Engine],
    /// A lock stands for a mirror of this layout.
    pub layout: Layout,
    pub reachable_hosts: &'a ReachableHosts,
    /// Runners fetch modules from these hosts, which may be all.
    pub module_hosts: ReachableHosts,
    /// This and the next two describe the image that `build` would make.
    pub base: Option<&'a BaseName>,
    pub customisation: &'a Customisation,
    pub mirror_path: &'a ImagePath,
    pub tools: &'a [ToolEntry],
    pub version_files: VersionFiles,
    /// This ends the fix for a conflict of constraints.
    pub exclusion_of_conflicts: String,
}

struct Check<'a> {
    settings: &'a CheckSettings<'a>,
    scan: &'a Scan,
    states: &'a [PulledState],
    contents: &'a TargetContents,
    platforms: &'a [Platform],
    rebuild: &'a RebuildHint,
    is_of_an_image: bool,
    /// Each linux platform has one.
    runtimes: &'a BTreeMap<Platform, Runtime>,
}

/// Answers the question for any target. `environment` stands for the job's own variables.
pub fn check(
    settings: &CheckSettings,
    question: &Question,
    environment: &Environment,
    cache: &Cache,
) -> Result<CheckReport> {
    let Question { target, contents, scan, states, platforms, rebuild, .. } = *question;
    let runtimes = &runtimes::of_question(settings, question, environment, cache)?;
    let is_of_an_image = is_of_an_image(target, contents);
    let check =
        Check { settings, scan, states, contents, platforms, rebuild, is_of_an_image, runtimes };
    let mut findings = Findings::default();
    check.judge_units(&mut findings);
    baked_tools::judge(&check, &mut findings);
    let state_only = state::judge(&check, &mut findings);
    let (gaps, unchecked) = findings.finish();

    let mut unresolved = Vec::new();
    for unit in &scan.units {
        for cause in unit.unresolved.iter().cloned() {
            let is_waived = cause.unbaked.is_none() && (settings.waives)(unit);
            unresolved.push(Unresolved { unit: unit.path.clone(), cause, is_waived });
        }
    }
    Ok(CheckReport {
        ok: gaps.is_empty(),
        target: target.name.clone(),
        units: scan.unit_count(),
        platforms: platforms.to_vec(),
        gaps,
        unchecked,
        downloads: downloads::of_units(&scan.units),
        version_files: version_files::unmet(&check),
        unresolved,
        lock: None,
        state_only: (!states.is_empty()).then_some(state_only),
        warnings: BTreeSet::new(),
        needs_exec: false,
    })
}

/// Judges all that does not depend on what the mirror holds.
fn judge_runtime(runtime: &Runtime, scan: &Scan, engines: &[Engine], findings: &mut Findings) {
    for unit in &scan.units {
        ToolCheck { runtime, engines }.judge(unit, findings);
    }
    for fault in cli_config::judge(runtime).into_iter().chain(InitFlags::of(runtime).judge(runtime))
    {
        for need in resolve::needs(scan) {
            findings.gap(fault.clone(), need.asker, []);
        }
    }
}

impl Check<'_> {
    fn judge_units(&self, findings: &mut Findings) {
        let has_readonly_locks =
            self.runtimes.values().any(|runtime| InitFlags::of(runtime).has_readonly_lock());
        for need in resolve::needs(self.scan) {
            self.judge_provider(need, findings);
        }
        for unit in &self.scan.units {
            for module in &unit.modules {
                if let Some(finding) = module::judge(self, module) {
                    findings.gap(finding, &unit.path, [module.place.clone()]);
                }
            }
            for runtime in self.runtimes.values() {
                launcher::judge(self, unit, runtime, findings);
            }
            unit_lock::judge(self, unit, has_readonly_locks, findings);
        }
        for runtime in self.runtimes.values() {
            judge_runtime(runtime, self.scan, self.settings.engines, findings);
        }
    }

    fn judge_provider(&self, need: Need, findings: &mut Findings) {
        for platform in self.platforms {
            if let Some(finding) = provider::judge(self, need, platform) {
                let places = need.requirement.origins.iter().map(|origin| origin.place.clone());
                findings.gap(finding, need.asker, places);
            }
        }
    }
}
