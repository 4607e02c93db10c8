//! What a job will find around a mirror: in an image that is there, or in one that is yet to be built.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::{Project, Services};
use crate::build::check::Question;
use crate::check::Runtime;
use crate::image::DEFAULT_PLUGIN_LINK;
use crate::image::read::InImage;
use crate::image::write::{Customisation, engine_for_terragrunt};
use crate::inspect::TargetContents;
use crate::lock::LockedBase;
use crate::provider::Layout;
use crate::scan::{ARGUMENT_VARIABLES, Unit};
use crate::support::environment::Environment;
use crate::support::platform::Platform;
use crate::tool::{Tools, terragrunt};

impl Project {
    /// Gives one for each of the question's linux platforms.
    pub fn runtimes(
        &self,
        question: &Question,
        services: &Services,
    ) -> Result<BTreeMap<Platform, Runtime>> {
        let Question { target, contents, units, platforms, base, .. } = *question;
        let environment = in_job(&services.environment, services);
        let inside = Runtime::inside(target, contents, units, &self.engines, &environment);
        let mut runtimes = BTreeMap::new();
        for platform in platforms.iter().filter(|platform| platform.is_linux()) {
            let mut images = contents.views.iter().filter_map(|view| Some((view, view.image()?)));
            let runtime = match images
                .find(|(_, image)| image.platform_image.platform.platform() == *platform)
            {
                Some((view, image)) => {
                    let tools = self.tools_of_image(image, contents, base, platform);
                    let variables = self.variables_of_image(image, units);
                    let mut runtime = Runtime::new(tools, in_job(&variables, services));
                    runtime
                        .look_into(view, image, units, &services.cache)
                        .with_context(|| format!("cannot read {}", target.name))?;
                    runtime
                }
                None => inside
                    .clone()
                    .unwrap_or_else(|| self.planned_runtime(base, platform, units, services)),
            };
            runtimes.insert(platform.clone(), runtime);
        }
        Ok(runtimes)
    }

    /// That of the image which `build` would make. The base's own variables are not known.
    fn planned_runtime(
        &self,
        base: Option<&LockedBase>,
        platform: &Platform,
        units: &[Unit],
        services: &Services,
    ) -> Runtime {
        let engine = engine_for_terragrunt(units, &self.engines);
        let variables =
            Environment::default().with(&self.customisation.variables_with(engine, None));
        Runtime {
            mirror_paths: vec![
                self.mirror_path_in_image.as_ref().to_owned(),
                DEFAULT_PLUGIN_LINK.into(),
            ],
            ..Runtime::new(self.planned_tools(base, platform), in_job(&variables, services))
        }
    }

    fn planned_tools(&self, base: Option<&LockedBase>, platform: &Platform) -> Tools {
        let is_current = |base: &&LockedBase| {
            let name = self.bases.of_run.as_ref();
            name.is_none_or(|name| name.reference() == Some(&base.pin.reference))
        };
        let recorded = base.filter(is_current).and_then(|base| base.tools.get(platform));
        self.customisation.tools_on(recorded.unwrap_or(&Tools::default()))
    }

    /// What it says of itself comes first. The project does not speak for one on another base.
    fn tools_of_image(
        &self,
        image: &InImage,
        contents: &TargetContents,
        base: Option<&LockedBase>,
        platform: &Platform,
    ) -> Tools {
        let mut tools = Tools::default();
        let is_on_other_base = contents
            .base
            .pin()
            .is_some_and(|pin| Some(pin.digest) != base.map(|base| base.pin.digest));
        if !is_on_other_base {
            let recorded = if image.is_as_built() { base } else { None };
            tools = self.planned_tools(recorded, platform);
        }
        tools.overlaid_with(contents.tools.get(platform).unwrap_or(&Tools::default()))
    }

    /// One on `scratch` stands for the runner that `build` would make on a base.
    fn variables_of_image(&self, image: &InImage, units: &[Unit]) -> Environment {
        let variables = image.platform_image.environment();
        if !image.is_mirror_alone() {
            return variables;
        }
        let engine = engine_for_terragrunt(units, &self.engines);
        variables
            .with(&Customisation::default().variables_with(engine, Some(&image.platform_image)))
    }

    /// A job may name more registries for the cache server than a check can know of.
    pub fn warn_of_cache_server(&self, services: &Services) {
        let variables =
            in_job(&Environment::default().with(&self.customisation.variables), services);
        if self.layout == Layout::Unpacked && terragrunt::has_cache_server(&variables) {
            services.progress.warn(
                "under TG_PROVIDER_CACHE, Terragrunt finds nothing in an unpacked mirror, and asks the \
                 registry; turn it off for the jobs, or use the packed layout",
            );
        }
    }
}

/// As in a scan, the variables that tfbake is run with stand for the job's own.
fn in_job(of_image: &Environment, services: &Services) -> Environment {
    let mut of_job = services.environment.only(terragrunt::ALL_VARIABLES.as_flattened());
    // These replace the image's too, and the scan has judged them already.
    for name in services.environment.only(&ARGUMENT_VARIABLES).into_keys() {
        of_job.insert(name, String::new());
    }
    of_image.with(&of_job)
}
