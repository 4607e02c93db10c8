//! What a job will find around a mirror: in an image that is there, or in one that is yet to be built.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::runtime::Launcher;
use super::{CheckSettings, Question, Runtime};
use crate::cache::Cache;
use crate::image::DEFAULT_PLUGIN_LINK;
use crate::image::read::InImage;
use crate::image::write::Customisation;
use crate::inspect::TargetContents;
use crate::lock::LockedBase;
use crate::provider::Layout;
use crate::scan::{ARGUMENT_VARIABLES, Unit, engine_for_terragrunt};
use crate::support::environment::Environment;
use crate::support::platform::Platform;
use crate::support::progress::Progress;
use crate::tool::{Tools, terragrunt};

/// Returns one for each of the question's linux platforms.
pub fn of_question(
    settings: &CheckSettings,
    question: &Question,
    environment: &Environment,
    cache: &Cache,
) -> Result<BTreeMap<Platform, Runtime>> {
    let Question { target, contents, scan, platforms, base, .. } = *question;
    let units = &scan.units;
    let own_variables = in_job(environment, environment);
    let inside = Runtime::inside(target, contents, units, settings, &own_variables);
    let mut runtimes = BTreeMap::new();
    for platform in platforms.iter().filter(|platform| platform.is_linux()) {
        let mut images = contents.views.iter().filter_map(|view| Some((view, view.image()?)));
        let runtime =
            match images.find(|(_, image)| image.platform_image.platform.platform() == *platform) {
                Some((view, image)) => {
                    let tools = tools_of_image(settings, image, contents, base, platform);
                    let variables = variables_of_image(settings, image, units);
                    let mut runtime = Runtime::new(tools, in_job(&variables, environment));
                    let runner = question.runners.iter().find(|it| it.platform == *platform);
                    runtime
                        .look_into(view, image, runner, units, cache)
                        .with_context(|| format!("cannot read {}", target.name))?;
                    runtime
                }
                None => inside
                    .clone()
                    .unwrap_or_else(|| planned_runtime(settings, question, platform, environment)),
            };
        runtimes.insert(platform.clone(), runtime);
    }
    Ok(runtimes)
}

/// Returns the runtime of the image that `build` would make. The base's own variables are not
/// known.
fn planned_runtime(
    settings: &CheckSettings,
    question: &Question,
    platform: &Platform,
    environment: &Environment,
) -> Runtime {
    let Question { contents, scan, base, .. } = *question;
    let engine = engine_for_terragrunt(&scan.units, settings.engines);
    let variables =
        Environment::default().with(&settings.customisation.variables_with(engine, None));
    let is_turned_off = settings.customisation.launcher.is_wanted == Some(false);
    let mut runtime = Runtime {
        launcher: if is_turned_off { Launcher::Absent } else { Launcher::InForce },
        mirror_paths: vec![settings.mirror_path.as_ref().to_owned(), DEFAULT_PLUGIN_LINK.into()],
        ..Runtime::new(planned_tools(settings, base, platform), in_job(&variables, environment))
    };
    for pin in contents.pins.tools().filter(|pin| pin.id.platform == *platform) {
        if settings.tools.iter().any(|entry| entry.name == pin.id.name) {
            runtime.add_baked(pin);
        }
    }
    runtime
}

fn planned_tools(
    settings: &CheckSettings,
    base: Option<&LockedBase>,
    platform: &Platform,
) -> Tools {
    let is_current = |base: &&LockedBase| {
        let name = settings.base;
        name.is_none_or(|name| name.reference() == Some(&base.pin.reference))
    };
    let recorded = base.filter(is_current).and_then(|base| base.tools.get(platform));
    settings.customisation.tools_on(recorded.unwrap_or(&Tools::default()))
}

/// What it says of itself comes first. The project does not speak for one on another base.
fn tools_of_image(
    settings: &CheckSettings,
    image: &InImage,
    contents: &TargetContents,
    base: Option<&LockedBase>,
    platform: &Platform,
) -> Tools {
    let mut tools = Tools::default();
    let is_on_other_base =
        contents.base.pin().is_some_and(|pin| Some(pin.digest) != base.map(|base| base.pin.digest));
    if !is_on_other_base {
        let recorded = if image.is_as_built() { base } else { None };
        tools = planned_tools(settings, recorded, platform);
    }
    tools.overlaid_with(contents.tools.get(platform).unwrap_or(&Tools::default()))
}

/// One on `scratch` stands for the runner that `build` would make on a base.
fn variables_of_image(settings: &CheckSettings, image: &InImage, units: &[Unit]) -> Environment {
    let variables = image.platform_image.environment();
    if !image.is_mirror_alone() {
        return variables;
    }
    let engine = engine_for_terragrunt(units, settings.engines);
    variables.with(&Customisation::default().variables_with(engine, Some(&image.platform_image)))
}

/// Warns where the image's variables turn the cache server on. A job may name more registries for
/// it than a check can know of.
pub fn warn_of_cache_server(
    settings: &CheckSettings,
    environment: &Environment,
    progress: &Progress,
) {
    let variables =
        in_job(&Environment::default().with(&settings.customisation.variables), environment);
    if settings.layout == Layout::Unpacked && terragrunt::has_cache_server(&variables) {
        progress.warn(
            "under TG_PROVIDER_CACHE, Terragrunt finds nothing in an unpacked mirror, and asks \
             the registry\n\
             turn it off for the jobs, or use the packed layout",
        );
    }
}

/// As in a scan, the variables that tfbake is run with stand for the job's own.
fn in_job(of_image: &Environment, environment: &Environment) -> Environment {
    let mut of_job = terragrunt::variables_in(environment);
    // These replace the image's too, and the scan has judged them already.
    for name in environment.only(&ARGUMENT_VARIABLES).into_keys() {
        of_job.insert(name, String::new());
    }
    of_image.with(&of_job)
}
