//! Takes every package of a run through its job, and gathers what the jobs have made.

use std::collections::BTreeMap;

use anyhow::Result;

use super::job::Job;
use super::layer_pins::LayerPins;
use super::module_files;
use super::obtain::Obtained;
use super::plan::Plan;
use super::reuse::warn_of_unpinned_layers;
use crate::image::write::{ArtifactLayer, Runner};
use crate::mirror::Mirror;
use crate::provider::PackageId;
use crate::resolve::{Choice, Need, blame};
use crate::support::error::{self, Problem};
use crate::support::{allocator, parallel};

/// The staged packages have all passed, and wait for the mirror's commit and the image's assembly.
pub struct StagedPackages {
    /// In order.
    pub packages: Vec<Obtained>,
    /// Those of each of the release's runners.
    pub layers: Vec<Vec<ArtifactLayer>>,
    pub layer_pins: LayerPins,
    /// Those whose layers are the registry's.
    pub reused: Vec<PackageId>,
}

/// All failures are reported together.
pub fn stage_all(plan: &Plan, mirror: Option<&Mirror>) -> Result<StagedPackages> {
    let runners = match &plan.release {
        Some(release) => release.runners.as_slice(),
        None => &[],
    };
    let jobs = jobs(plan, mirror, runners);
    if plan.next.ids.len() >= parallel::WORKERS {
        allocator::keep_no_spare_memory();
    }
    let push_base = || match &plan.release {
        Some(release) => {
            runners.iter().try_for_each(|runner| release.push_early(&runner.base_layers))
        }
        None => Ok(()),
    };
    let stage_packages = || error::all(parallel::map(&jobs, Job::run));
    let stage_rest = || {
        let (modules, base) = parallel::join(|| module_files::stage_all(plan, mirror), push_base);
        error::both(modules, base)
    };
    let (outputs, rest) = parallel::join(stage_packages, stage_rest);
    let (outputs, (module_layers, ())) = error::both(outputs, rest)?;

    warn_of_unpinned_layers(&jobs);

    let mut packages = Vec::new();
    let mut reused = Vec::new();
    let mut layer_pins = LayerPins::new();
    let mut layers: Vec<Vec<ArtifactLayer>> = runners.iter().map(|_| Vec::new()).collect();
    for (job, output) in jobs.iter().zip(outputs) {
        if job.runner.is_some() {
            let unread = output.packages.iter().filter(|obtained| obtained.zip.is_none());
            reused.extend(unread.map(|obtained| obtained.pin.id.clone()));
        }
        packages.extend(output.packages);
        layer_pins.extend(output.layer_pins);
        if let (Some(runner), Some(layer)) = (job.runner, output.layer) {
            layers[runner].push(layer);
        }
    }
    for (layers, of_modules) in layers.iter_mut().zip(module_layers) {
        layers.extend(of_modules);
    }
    packages.sort_by(|a, b| a.pin.id.cmp(&b.pin.id));
    reused.sort();
    require_unit_locks_hold(plan, &packages)?;
    Ok(StagedPackages { packages, layers, layer_pins, reused })
}

fn jobs<'a>(plan: &'a Plan, mirror: Option<&'a Mirror>, runners: &[Runner]) -> Vec<Job<'a>> {
    let mut jobs = Vec::new();
    for platform in &plan.project.platforms {
        let own: Vec<PackageId> =
            plan.next.ids.iter().filter(|id| id.platform == *platform).cloned().collect();
        let runner = runners.iter().position(|runner| runner.platform == *platform);
        let layer_options = match runner {
            Some(index) => Some(runners[index].layer_options()),
            None => plan.expected_layer_options(platform),
        };
        let groups = match &layer_options {
            Some(layer_options) => layer_options.group(own),
            None => own.into_iter().map(|id| vec![id]).collect(),
        };
        for ids in groups {
            jobs.push(Job { plan, mirror, ids, runner, layer_options: layer_options.clone() });
        }
    }
    jobs
}

/// A runner that would refuse a package is an error. So is a package that a unit's lock file knows
/// on no platform; otherwise a gap on a desktop platform is only a warning.
fn require_unit_locks_hold(plan: &Plan, packages: &[Obtained]) -> Result<()> {
    let mut releases = BTreeMap::<_, Vec<_>>::new();
    for Obtained { package, .. } in packages {
        releases.entry((&package.id().address, &package.id().version)).or_default().push(package);
    }
    let mut shared = BTreeMap::<_, (Problem, Vec<Need>)>::new();
    for Choice { need, version, .. } in &plan.next.selection.choices {
        let mut refusals = Vec::new();
        let mut is_known = false;
        for package in releases.get(&(&need.requirement.address, version)).into_iter().flatten() {
            let id = package.id();
            match need.refusal_of(package.hashes(), &id.platform, plan.project.mirror.layout) {
                Some(refusal) => refusals.push((id, refusal)),
                None => is_known = true,
            }
        }
        for (id, refusal) in refusals {
            let is_error = id.platform.is_linux() || !is_known;
            let key = (id, is_error, need.unit.in_general(&refusal.message));
            shared.entry(key).or_insert((refusal, Vec::new())).1.push(*need);
        }
    }
    let mut problems = Vec::new();
    for ((id, is_error, general), (mut refusal, needs)) in shared {
        if let [first, _, ..] = needs[..] {
            refusal.message = general;
            refusal.hint = refusal.hint.map(|hint| first.unit.in_general(&hint));
        }
        let problem = blame(refusal, &id.to_string(), &needs);
        if is_error {
            problems.push(problem);
        } else {
            let hint = problem.hint.as_deref().unwrap_or_default();
            plan.services.progress.warn(&format!("{problem}\n{hint}"));
        }
    }
    error::none(problems)
}
