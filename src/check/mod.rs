//! "Does this target have what the units need?", judged as `init` would judge it.

mod cli_config;
mod engine;
mod findings;
mod in_image;
mod init_flags;
mod inside;
mod module;
mod provider;
mod rebuild_hint;
mod runtime;
mod state;
mod toolchain;
mod unit_lock;

use std::collections::{BTreeMap, BTreeSet};

pub use self::cli_config::PLUGIN_CACHE_VARIABLE;
use self::findings::Findings;
pub use self::findings::{Gap, UncheckedEntry};
use self::init_flags::InitFlags;
pub use self::inside::{as_runners_mirror, mirror_of_this_runner};
pub use self::rebuild_hint::RebuildHint;
pub use self::runtime::Runtime;
use self::toolchain::ToolCheck;
use crate::fetch::module::ReachableHosts;
use crate::inspect::{Target, TargetContents};
use crate::provider::{Address, Engine, Layout};
use crate::resolve::{self, Need};
use crate::scan::{PulledState, Unit};
use crate::support::platform::Platform;

/// A check holds the units of a repository against the holdings of a target.
pub struct Check<'a> {
    pub units: &'a [Unit],
    pub states: &'a [PulledState],
    pub contents: &'a TargetContents,
    pub platforms: &'a [Platform],
    pub engines: &'a [Engine],
    /// Of those platforms that have a runner.
    pub runtimes: &'a BTreeMap<Platform, Runtime>,
    /// For a lock, which stands for a mirror that is yet to be made.
    pub layout: Layout,
    pub reachable_hosts: &'a ReachableHosts,
    /// Those from which runners fetch modules, which may be all.
    pub module_hosts: &'a ReachableHosts,
    pub rebuild: &'a RebuildHint,
    /// This ends the fix for a conflict of constraints.
    pub exclusion_of_conflicts: &'a str,
}

/// A judgement is all that a check has found.
pub struct Judgement {
    pub gaps: Vec<Gap>,
    pub unchecked: Vec<UncheckedEntry>,
    /// The providers that only a state needs, whether the target has them or not.
    pub state_only: BTreeSet<Address>,
}

/// Whether the target is an image, or the mirror directory that a runner checks from inside one.
pub fn is_of_an_image(target: &Target, contents: &TargetContents) -> bool {
    let mut inventories = contents.views.iter().filter_map(|view| view.contents.inventory.as_ref());
    target.image().is_some() || inventories.any(|inventory| !inventory.layers.is_empty())
}

/// An image has the linux platforms of `tfbake.toml` and any other that it carries, or all of them
/// where it is meant to. The mirror inside it has only its own.
pub fn image_platforms(
    configured: &[Platform],
    all_platforms: bool,
    target: &Target,
    contents: &TargetContents,
) -> Vec<Platform> {
    let mut linux = configured.to_vec();
    linux.retain(Platform::is_linux);
    if linux.is_empty() {
        return configured.to_vec();
    }
    if target.image().is_some() {
        let is_carried = |platform: &Platform| {
            contents.catalogs.iter().any(|catalog| catalog.platform.as_ref() == Some(platform))
        };
        let mut judged = configured.to_vec();
        judged.retain(|platform| all_platforms || platform.is_linux() || is_carried(platform));
        return judged;
    }
    let records = contents.records();
    let mut own = linux.clone();
    own.retain(|platform| records.keys().any(|id| id.platform == *platform));
    if own.is_empty() { linux } else { own }
}

/// Judges all that does not depend on what the mirror holds.
fn judge_runtime(runtime: &Runtime, units: &[Unit], engines: &[Engine], findings: &mut Findings) {
    let mut faults = cli_config::judge(runtime);
    faults.extend(InitFlags::of(runtime).judge(runtime));
    for unit in units {
        ToolCheck { runtime, engines }.judge(unit, findings);
        if !unit.providers.is_empty() {
            for finding in &faults {
                findings.gap(finding.clone(), unit, []);
            }
        }
    }
}

impl Check<'_> {
    pub fn run(&self) -> Judgement {
        let mut findings = Findings::default();
        let has_readonly_locks =
            self.runtimes.values().any(|runtime| InitFlags::of(runtime).has_readonly_lock());
        for unit in self.units {
            self.judge_installs(unit, &mut findings);
            unit_lock::judge(self, unit, has_readonly_locks, &mut findings);
        }
        for runtime in self.runtimes.values() {
            judge_runtime(runtime, self.units, self.engines, &mut findings);
        }
        let mut state_only = BTreeSet::new();
        for need in resolve::needs(&state::only_in_states(self)) {
            state::judge(self, need, &mut findings);
            state_only.insert(need.requirement.address.clone());
        }
        let (gaps, unchecked) = findings.finish();
        Judgement { gaps, unchecked, state_only }
    }

    fn judge_installs(&self, unit: &Unit, findings: &mut Findings) {
        for requirement in &unit.providers {
            for platform in self.platforms {
                if let Some(finding) = provider::judge(self, Need { unit, requirement }, platform) {
                    let places = requirement.origins.iter().map(|origin| origin.place.clone());
                    findings.gap(finding, unit, places);
                }
            }
        }
        for module in &unit.modules {
            if let Some(finding) = module::judge(self, module) {
                findings.gap(finding, unit, [module.place.clone()]);
            }
        }
    }
}
