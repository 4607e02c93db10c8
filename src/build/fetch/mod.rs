//! The second stage: each artifact is fetched, verified, staged for the mirror and put into a layer.
//! Nothing that a user sees changes yet.

mod job;
mod layer_pins;
mod mode;
mod modules;
mod obtain;
mod packages;
mod reuse;
mod sink;
mod tools;
mod unit_locks;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use self::job::Job;
use self::layer_pins::LayerPins;
use self::mode::{JobMode, LayerTarget};
use self::obtain::Obtained;
pub use self::obtain::{PackageFinder, PackageRequest, Wanted};
use self::packages::PackageFetcher;
use self::reuse::PinnedLayer;
use self::tools::{FetchedTool, ToolJobs};
use super::plan::{ImagePlan, Plan};
use crate::artifact::{Artifact, ArtifactId, ArtifactPin, ArtifactPins, Artifacts};
use crate::image::write::ArtifactLayer;
use crate::lock::{self, FileLayerPin, Lock, LockMode};
use crate::mirror::Mirror;
use crate::project::{LockOptions, Project, Services, pinning};
use crate::provider::PackageId;
use crate::support::phrase::listing;
use crate::support::platform::Platform;
use crate::support::progress::Progress;
use crate::support::{allocator, error, parallel};

/// The fetched artifacts have all passed, and wait for the image's assembly and the mirror's commit.
#[derive(Default)]
pub struct FetchedArtifacts {
    /// This is what the mirror and the image are to say.
    pub artifacts: Artifacts,
    /// This is what the lock is to say, which may differ in a package's trust.
    pub pins: ArtifactPins,
    pub layers: BTreeMap<Platform, Vec<ArtifactLayer>>,
    pub layer_pins: LayerPins,
    pub file_layer_pins: BTreeMap<ArtifactId, FileLayerPin>,
    /// The layers of these packages are the registry's.
    pub reused: BTreeSet<PackageId>,
}

/// Reports all failures together.
pub fn fetch(
    plan: &Plan,
    project: &Project,
    options: &LockOptions,
    mirror: Option<&Mirror>,
    services: &Services,
) -> Result<FetchedArtifacts> {
    let Plan { next, sources, image, .. } = plan;
    let Services { cache, progress, .. } = services;
    let layout = project.mirror.layout;
    let fetcher = PackageFetcher {
        finder: PackageFinder { lock: next.previous, mirror, cache, sources },
        selection: &next.selection,
        layout,
        policy: project.policy(),
        options,
        progress,
    };
    let jobs = jobs(plan, &project.platforms, &fetcher);
    if next.ids.len() >= parallel::WORKERS {
        allocator::keep_no_spare_memory();
    }

    let mut copies = pinning::copies(project, services);
    copies.extend(options.pin_from.clone());
    let tool_jobs = ToolJobs { plan, project, options, mirror, cache, copies };

    let packages = || error::all(parallel::map(&jobs, Job::run));
    let tools = || error::all(parallel::map(&next.tools.wanted, |wanted| tool_jobs.run(wanted)));
    let modules = || modules::stage(plan, mirror, cache);
    let base = || image.as_ref().map(push_base_and_launcher).transpose();
    let ((outputs, tools), (modules, pushed)) =
        parallel::join(|| parallel::join(packages, tools), || parallel::join(modules, base));
    let ((outputs, tools), (modules, _)) =
        error::both(error::both(outputs, tools), error::both(modules, pushed))?;
    if options.lock_mode == LockMode::Locked {
        warn_of_unpinned_layers(&jobs, next.previous, progress);
        if let Some(image) = image.as_ref().filter(|_| !project.runner.bases.is_trial()) {
            warn_of_downloaded_base(image, progress);
        }
    }

    let mut fetched = FetchedArtifacts::default();
    for FetchedTool { tool, layer, layer_pin } in tools {
        let id = &tool.pin.id;
        fetched.layers.entry(id.platform.clone()).or_default().extend(layer);
        fetched.file_layer_pins.extend(layer_pin.map(|pin| (ArtifactId::Tool(id.clone()), pin)));
        fetched.pins.insert(ArtifactPin::Tool(tool.pin.clone()));
        fetched.artifacts.insert(Artifact::Tool(tool));
    }
    let mut packages = Vec::new();
    for (job, output) in jobs.iter().zip(outputs) {
        if let Some((target, layer)) = job.mode.layer_target().zip(output.layer) {
            fetched.layers.entry(target.runner.platform.clone()).or_default().push(layer);
            let unread = output.packages.iter().filter(|obtained| obtained.zip.is_none());
            fetched.reused.extend(unread.map(|obtained| obtained.pin.id.clone()));
        }
        fetched.layer_pins.extend(output.layer_pins);
        packages.extend(output.packages);
    }
    for (platform, layer) in modules.layers {
        fetched.layers.entry(platform).or_default().push(layer);
    }
    fetched.file_layer_pins.extend(modules.layer_pins);
    unit_locks::require_accepted(&next.selection, &packages, layout, progress)?;

    for Obtained { package, pin, .. } in packages {
        fetched.artifacts.insert(Artifact::package(&package, layout));
        fetched.pins.insert(ArtifactPin::Package(pin));
    }
    for artifact in next.used_modules.iter().map(Artifact::module) {
        fetched.pins.insert(artifact.pin());
        fetched.artifacts.insert(artifact);
    }
    Ok(fetched)
}

/// Makes a job for the packages of each layer, and for each package that gets no layer.
fn jobs<'a>(plan: &'a Plan, platforms: &[Platform], fetcher: &'a PackageFetcher) -> Vec<Job<'a>> {
    let mut jobs = Vec::new();
    for platform in platforms {
        let mut ids = plan.next.ids.clone();
        ids.retain(|id| id.platform == *platform);
        let target = plan.image.as_ref().and_then(|image| LayerTarget::of(image, platform));
        let mode = JobMode::new(fetcher.finder.mirror, target);
        let layer_options = plan.layer_options.get(platform);
        let groups = match layer_options {
            Some(options) => options.group(ids),
            None => ids.into_iter().map(|id| vec![id]).collect(),
        };
        jobs.extend(groups.into_iter().map(|ids| Job { ids, mode, layer_options, fetcher }));
    }
    jobs
}

fn push_base_and_launcher(image: &ImagePlan) -> Result<()> {
    for runner in &image.runners {
        let launcher = || {
            let layer = runner.launcher_layer()?;
            image.push_early(layer.map(|layer| layer.blob).as_slice())
        };
        let (launcher, base) = parallel::join(launcher, || image.push_early(&runner.base_layers));
        error::both(launcher, base)?;
    }
    Ok(())
}

fn warn_of_downloaded_base(image: &ImagePlan, progress: &Progress) {
    if !image.release.has_mirror && image.runners.iter().any(|runner| runner.site.has_read_base()) {
        progress.warn(&format!(
            "{} does not record what this build needs of the base's files, so an empty runner \
             downloads the base\n\
             run this build once without --locked, and commit the lock",
            lock::FILE_NAME
        ));
    }
}

/// Otherwise each release would take the slow way, and nobody would know why.
fn warn_of_unpinned_layers(jobs: &[Job], lock: &Lock, progress: &Progress) {
    let mut unpinned = Vec::new();
    for job in jobs {
        if let JobMode::Layer(target) = job.mode
            && PinnedLayer::find(lock, &job.ids, &target.runner.layer_options()).is_none()
        {
            unpinned.extend(&job.ids);
        }
    }
    if !unpinned.is_empty() {
        progress.warn(&format!(
            "{} does not pin the layers that this build makes of {}, so they cannot be reused\n\
             run this build once without --locked, and commit the lock",
            lock::FILE_NAME,
            listing(unpinned)
        ));
    }
}
