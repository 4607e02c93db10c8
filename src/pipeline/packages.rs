//! The part of the pipeline that each package goes through on its own thread.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::intake::{PackageIntake, Uses};
use super::layer_pins::LayerPins;
use super::module_files;
use super::obtain::{Demand, Obtained, PackageFinder};
use super::plan::Plan;
use crate::cache::{Damaged, VerifiedFile};
use crate::error::{self, Problem, find, problem};
use crate::image::{ArtifactLayer, LayerForm, Runner, Zips};
use crate::mirror::Mirror;
use crate::parallel;
use crate::phrase::listing;
use crate::policy::Policy;
use crate::provider::{Layout, PackageId};
use crate::resolve::{Choice, Need, blame};

/// The staged packages have all passed, and wait for the mirror's commit and the image's assembly.
pub struct StagedPackages {
    /// In order.
    pub packages: Vec<Obtained>,
    /// Those of each of the release's runners.
    pub layers: Vec<Vec<ArtifactLayer>>,
    pub layer_pins: LayerPins,
}

/// The packages of one layer, or one package that goes to the mirror directory alone.
struct Job<'a> {
    plan: &'a Plan<'a>,
    mirror: Option<&'a Mirror>,
    ids: Vec<PackageId>,
    /// Among the release's runners, the one whose layer this is.
    runner: Option<usize>,
    /// Set where the layer is made or pinned.
    form: Option<LayerForm>,
}

/// What a job has made.
struct JobOutput {
    packages: Vec<Obtained>,
    layer: Option<ArtifactLayer>,
    layer_pins: LayerPins,
}

/// All failures are reported together.
pub fn stage_all(plan: &Plan, mirror: Option<&Mirror>) -> Result<StagedPackages> {
    let runners = match &plan.release {
        Some(release) => release.runners.as_slice(),
        None => &[],
    };
    let jobs = jobs(plan, mirror, runners);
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

    let mut packages = Vec::new();
    let mut layer_pins = LayerPins::new();
    let mut layers: Vec<Vec<ArtifactLayer>> = runners.iter().map(|_| Vec::new()).collect();
    for (job, output) in jobs.iter().zip(outputs) {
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
    require_unit_locks_hold(plan, &packages)?;
    Ok(StagedPackages { packages, layers, layer_pins })
}

fn jobs<'a>(plan: &'a Plan, mirror: Option<&'a Mirror>, runners: &[Runner]) -> Vec<Job<'a>> {
    let mut jobs = Vec::new();
    for platform in &plan.project.platforms {
        let own: Vec<PackageId> =
            plan.ids.iter().filter(|id| id.platform == *platform).cloned().collect();
        let runner = runners.iter().position(|runner| runner.platform == *platform);
        let form = match runner {
            Some(index) => Some(runners[index].form()),
            None => plan.expected_form(platform),
        };
        let groups = match &form {
            Some(form) => form.group(own),
            None => own.into_iter().map(|id| vec![id]).collect(),
        };
        for ids in groups {
            jobs.push(Job { plan, mirror, ids, runner, form: form.clone() });
        }
    }
    jobs
}

fn zips_of(packages: &[Obtained]) -> Vec<(&PackageId, &VerifiedFile)> {
    packages.iter().filter_map(|it| Some((it.package.id(), it.zip.as_ref()?))).collect()
}

impl Job<'_> {
    /// A file that proves damaged while it is copied is fetched again.
    fn run(&self) -> Result<JobOutput> {
        match self.attempt() {
            Err(error) if find::<Damaged>(&error).is_some() => self.attempt(),
            outcome => outcome,
        }
    }

    fn attempt(&self) -> Result<JobOutput> {
        let packages = error::all(self.ids.iter().map(|id| self.obtain(id)))?;
        let (layer, staged) =
            parallel::join(|| self.push_layer(&zips_of(&packages)), || self.stage(&packages));
        staged?;
        let layer = layer?;
        let layer_pins = self.layer_pins(&packages, layer.as_ref())?;
        Ok(JobOutput { packages, layer, layer_pins })
    }

    /// A run without an image neither downloads a zip for the sake of its layer, nor fails for it.
    fn layer_pins(&self, packages: &[Obtained], made: Option<&ArtifactLayer>) -> Result<LayerPins> {
        let zips = zips_of(packages);
        let Some(form) = self.form.as_ref().filter(|_| zips.len() == packages.len()) else {
            return Ok(LayerPins::new());
        };
        let measure = match made {
            Some(made) => Ok(made.layer.measure()),
            None => form.measure(&zips, &self.plan.services.cache),
        };
        match measure {
            Ok(measure) => Ok(self.plan.pin_layer(form, packages, measure)),
            Err(error) if find::<Damaged>(&error).is_some() => Err(error),
            Err(_) => Ok(LayerPins::new()),
        }
    }

    fn stage(&self, packages: &[Obtained]) -> Result<()> {
        let Some(mirror) = self.mirror else { return Ok(()) };
        for Obtained { package, zip, .. } in packages {
            if let Some(zip) = zip
                && !mirror.holds(package)?
            {
                mirror.stage(&package.artifact(self.plan.project.layout), zip)?;
            }
        }
        Ok(())
    }

    /// Makes the job's layer, if it has one, and uploads it. A second time, this finds both done.
    fn push_layer(&self, zips: &Zips) -> Result<Option<ArtifactLayer>> {
        let (Some(release), Some(runner)) = (&self.plan.release, self.runner) else {
            return Ok(None);
        };
        ensure!(zips.len() == self.ids.len(), "a layer needs every zip");
        let made = release.runners[runner]
            .package_layer(zips, &self.plan.services.cache)
            .with_context(|| listing(&self.ids))?;
        release.push_early(std::slice::from_ref(&made.layer.blob))?;
        Ok(Some(made))
    }

    fn obtain(&self, id: &PackageId) -> Result<Obtained> {
        let Plan { project, actions, services, sources, previous, selection, .. } = self.plan;
        let users = selection.users(id);
        if project.layout == Layout::Packed && !id.can_be_packed() {
            let problem = problem!(
                "the engines cannot find a version with capital letters in a packed mirror"
            )
            .hint("use --layout unpacked, or another version");
            return Err(blame(problem, &id.to_string(), &users).into());
        }

        let form = self.form.as_ref().filter(|_| self.ids.len() == 1);
        let upload = |zip: &VerifiedFile| self.push_layer(&[(id, zip)]).map(drop);
        let intake = PackageIntake::new(Uses {
            id,
            layout: project.layout,
            cache: &services.cache,
            mirror: self.mirror,
            form,
            upload: &upload,
        });
        let demand = Demand {
            id,
            users: &users,
            policy: Policy { is_upgrade: actions.upgrades(&id.address), ..project.policy() },
            needs_zip: self.runner.is_some(),
            intake: Some(&intake),
        };
        let finder =
            PackageFinder { lock: previous, mirror: self.mirror, cache: &services.cache, sources };
        let obtained =
            finder.obtain(demand).map_err(|error| blame(error, &id.to_string(), &users))?;
        intake.finish()?;
        Ok(obtained)
    }
}

/// A runner that would refuse a package is an error. So is a package that a unit's lock file knows
/// on no platform; otherwise a gap on a desktop platform is only a warning.
fn require_unit_locks_hold(plan: &Plan, packages: &[Obtained]) -> Result<()> {
    let mut releases = BTreeMap::<_, Vec<_>>::new();
    for Obtained { package, .. } in packages {
        releases.entry((&package.id().address, &package.id().version)).or_default().push(package);
    }
    let mut shared = BTreeMap::<_, (Problem, Vec<Need>)>::new();
    for Choice { need, version, .. } in &plan.selection.choices {
        let mut refusals = Vec::new();
        let mut is_known = false;
        for package in releases.get(&(&need.requirement.address, version)).into_iter().flatten() {
            let id = package.id();
            match need.refusal_of(package.hashes(), &id.platform, plan.project.layout) {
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
