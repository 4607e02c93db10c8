//! The first stage: all that a run decides before it fetches a package.

mod base;
mod base_tools;
mod image;
mod launchers;
mod modules;
mod next_lock;
mod survey;
mod tools;
mod versions;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use self::base::BaseFinder;
pub use self::base::pinned_image;
use self::base_tools::{ToolRecorder, constrained_tools};
pub use self::image::ImagePlan;
use self::launchers::{launcher_pins, launcher_supply};
pub use self::next_lock::NextLock;
use self::survey::Surveyor;
pub use self::tools::{ToolPlan, WantedTool};
pub use self::versions::choose_versions;
use super::Goal;
use crate::fetch::provider::Sources;
use crate::fetch::tool::ToolFetcher;
use crate::image::write::{ImageInputs, LayerOptions, MOST_MODULE_LAYERS};
use crate::lock::{LauncherPin, Lock, LockMode, LockedBase, locked};
use crate::mirror::Mirror;
use crate::project::{LockOptions, Project, Services, open_sources};
use crate::scan::{Scan, Unit, engine_for_terragrunt, pins_of};
use crate::support::platform::Platform;
use crate::support::{error, parallel};
use crate::tool::Tool;

/// A plan is a run with its versions chosen, and with its base and its tags looked up.
pub struct Plan<'a> {
    pub sources: Sources,
    pub tool_fetcher: ToolFetcher,
    pub next: NextLock<'a>,
    /// These two are what the lock is to say.
    pub base: Option<LockedBase>,
    pub launchers: Vec<LauncherPin>,
    /// It is `None` for a run that makes no image.
    pub image: Option<ImagePlan<'a>>,
    /// It has the platforms whose layers are made, or pinned for a later build.
    pub layer_options: BTreeMap<Platform, LayerOptions>,
}

pub fn plan<'a>(
    project: &'a Project,
    options: &LockOptions,
    goal: &Goal<'a>,
    scan: &'a Scan,
    previous: &'a Lock,
    mirror: Option<&Mirror>,
    services: &Services,
) -> Result<Plan<'a>> {
    let mut sources = open_sources(project, scan, services);
    if let Some(existing) = &options.pin_from {
        sources.last_resort = Some(existing.clone());
    }
    let tool_fetcher = project.tool_fetcher(services);
    let tools = ToolPlan::new(project, options, &scan.units, previous, mirror, &tool_fetcher)?;
    let baked = Vec::from_iter(tools.wanted.iter().map(|it| (it.id.clone(), it.is_default)));
    let choose = || {
        let next = NextLock::new(project, options, scan, previous, mirror, &sources, services)?;
        anyhow::Ok(next.with_tools(tools))
    };

    let bases = &project.runner.bases;
    let recorder = ToolRecorder {
        platforms: &project.platforms,
        declared: &project.runner.image.customisation.tools,
        wanted: tools_to_record(project, options, goal, &scan.units),
        options,
        services,
    };
    let finder =
        BaseFinder { bases, lock: previous, options, offline: project.offline, recorder, services };
    let inputs = ImageInputs {
        units: &scan.units,
        job_variables: &services.environment,
        modules: pins_of(&scan.units),
        tools: &baked,
        engine_for_terragrunt: engine_for_terragrunt(&scan.units, &project.scope.engines),
    };
    let look_up = || {
        let pinned = launcher_pins(project, options, goal, previous, services);
        let launchers = &launcher_supply(project, goal, &pinned, services);
        let (mut base, image) = match goal {
            Goal::Image(release) => {
                let image = ImagePlan::new(
                    release,
                    &inputs,
                    &project.platforms,
                    &finder,
                    launchers,
                    services,
                )?;
                let pin = if bases.is_trial() { &previous.base } else { &image.base };
                (pin.clone(), Some(image))
            }
            Goal::Lock | Goal::Mirror => (finder.pin_without_building()?, None),
        };
        let mut pins = pinned.clone();
        if let Some(base) = &mut base {
            let (inputs, image) = (&inputs, image.as_ref());
            Surveyor { project, options, previous, inputs, image, launchers, services }
                .complete(base, &mut pins);
        }
        anyhow::Ok((base, pins, image))
    };

    let (next, (base, launchers, image)) = match options.lock_mode {
        LockMode::Update => {
            let (next, looked_up) = parallel::join(choose, look_up);
            error::both(next, looked_up)?
        }
        LockMode::Locked => {
            let next = choose()?;
            // A mirror is whole without the base's pin.
            let base = bases.to_pin().filter(|_| matches!(goal, Goal::Image(_)));
            locked::require_unchanged(&next.staleness(base, project.providers.require_signature))?;
            (next, look_up()?)
        }
    };
    let mut layer_options = BTreeMap::new();
    if options.lock_mode == LockMode::Update {
        layer_options = expected_layer_options(project, previous);
    }
    for runner in image.iter().flat_map(|image| &image.runners) {
        layer_options.insert(runner.platform.clone(), runner.layer_options());
    }
    Ok(Plan { sources, tool_fetcher, next, base, launchers, image, layer_options })
}

/// Returns the options that a later build will most likely give the layers of each platform.
fn expected_layer_options(project: &Project, lock: &Lock) -> BTreeMap<Platform, LayerOptions> {
    let runner = &project.runner;
    let mut expected = BTreeMap::new();
    for platform in project.platforms.iter().filter(|it| it.is_linux() || runner.all_platforms) {
        // These depend on the base, so only a build can tell them.
        let mut layers = lock.layers.iter().filter(|(id, _)| id.platform == *platform);
        let max_layers = layers.find_map(|(_, layer)| layer.max_layers);
        let max_module_layers = lock.file_layers.values().find_map(|layer| layer.max_layers);
        let options = LayerOptions {
            mirror_path: runner.image.mirror_path.clone(),
            layout: project.mirror.layout,
            single_member_gzip: runner.image.single_member_gzip,
            max_layers: max_layers.unwrap_or(usize::MAX),
            max_module_layers: max_module_layers.unwrap_or(MOST_MODULE_LAYERS),
        };
        expected.insert(platform.clone(), options);
    }
    expected
}

/// A plain build downloads no base, and a record that the lock will not keep is not worth one.
fn tools_to_record(
    project: &Project,
    options: &LockOptions,
    goal: &Goal,
    units: &[Unit],
) -> BTreeSet<Tool> {
    let is_plain_build = matches!(goal, Goal::Image(release) if release.prover.is_none());
    if is_plain_build || options.lock_mode == LockMode::Locked || project.runner.bases.is_trial() {
        return BTreeSet::new();
    }
    let mut tools = constrained_tools(units);
    tools.retain(|tool| !project.tools.iter().any(|entry| entry.name.known() == Some(*tool)));
    tools
}
