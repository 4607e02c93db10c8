//! What a job will find around a mirror: in an image that is there, or in one that is yet to be built.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::{Project, Services};
use crate::artifact::Platform;
use crate::audit::check::{self, Gap, Runtime, Tally};
use crate::environment::Environment;
use crate::image::{self, Customisation};
use crate::lock::{Lock, LockedBase};
use crate::provider::Layout;
use crate::scan::{ARGUMENT_VARIABLES, Unit};
use crate::tools::{Tools, terragrunt};
use crate::transport::{Holdings, InImage, Target, TargetKind};

impl Project {
    /// For `check`: one for each of its linux platforms.
    pub fn runtimes(
        &self,
        target: &Target,
        holdings: &Holdings,
        own_lock: &Lock,
        units: &[Unit],
        services: &Services,
    ) -> Result<BTreeMap<Platform, Runtime>> {
        let base = match &target.kind {
            TargetKind::Lock(lock) => lock.base.clone(),
            _ => own_lock.base.clone(),
        };
        let environment = in_job(&services.environment, services);
        let inside = Runtime::inside(target, holdings, units, &self.engines, &environment);
        let mut runtimes = BTreeMap::new();
        for platform in self.platforms.iter().filter(|platform| platform.is_linux()) {
            let mut images = holdings.views.iter().filter_map(|view| Some((view, view.image()?)));
            let runtime =
                match images.find(|(_, image)| image.variant.platform.platform() == *platform) {
                    Some((view, image)) => {
                        let tools = self.tools_of_image(image, holdings, base.as_ref(), platform);
                        let variables = self.variables_of_image(image, units);
                        let mut runtime = Runtime::new(tools, in_job(&variables, services));
                        runtime
                            .look_into(view, image, units, &services.cache)
                            .with_context(|| format!("cannot read {}", target.name))?;
                        runtime
                    }
                    None => inside.clone().unwrap_or_else(|| {
                        self.planned_runtime(base.as_ref(), platform, units, services)
                    }),
                };
            runtimes.insert(platform.clone(), runtime);
        }
        Ok(runtimes)
    }

    /// That of the image which `build` would make. The base's own variables are not known.
    pub(super) fn planned_runtime(
        &self,
        base: Option<&LockedBase>,
        platform: &Platform,
        units: &[Unit],
        services: &Services,
    ) -> Runtime {
        let engine = image::engine_for_terragrunt(units, &self.engines);
        let variables =
            Environment::default().with(&self.customisation.variables_with(engine, None));
        Runtime {
            mirror_paths: vec![self.mirror_path_in_image.as_ref().to_owned()],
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
        holdings: &Holdings,
        base: Option<&LockedBase>,
        platform: &Platform,
    ) -> Tools {
        let mut tools = Tools::default();
        let is_on_other_base = holdings
            .base
            .pin()
            .is_some_and(|pin| Some(pin.digest) != base.map(|base| base.pin.digest));
        if !is_on_other_base {
            let recorded = if image.is_as_built() { base } else { None };
            tools = self.planned_tools(recorded, platform);
        }
        tools.overlaid_with(holdings.tools.get(platform).unwrap_or(&Tools::default()))
    }

    /// One on `scratch` stands for the runner that `build` would make on a base.
    fn variables_of_image(&self, image: &InImage, units: &[Unit]) -> Environment {
        let variables = image.variant.environment();
        if !image.is_mirror_alone() {
            return variables;
        }
        let engine = image::engine_for_terragrunt(units, &self.engines);
        variables.with(&Customisation::default().variables_with(engine, Some(&image.variant)))
    }

    /// No mirror can mend these, so they do not stop one from being made.
    pub(super) fn warn_of_runtime(&self, runtime: &Runtime, units: &[Unit], services: &Services) {
        if self.layout == Layout::Unpacked && terragrunt::has_cache_server(&runtime.variables) {
            services.progress.warn(
                "under TG_PROVIDER_CACHE, Terragrunt finds nothing in an unpacked mirror, and asks the \
                 registry; turn it off for the jobs, or use the packed layout",
            );
        }
        let mut tally = Tally::default();
        check::judge_runtime(runtime, units, &self.engines, &mut tally);
        let (gaps, _) = tally.finish();
        for Gap { finding, sharers, .. } in gaps {
            services.progress.warn(&format!(
                "{}\ninit will fail for {sharers}: {}\n{}",
                finding.message, finding.detail, finding.fix
            ));
        }
    }
}

/// As in a scan, the variables that tfbake is run with stand for the job's own.
pub(super) fn in_job(of_image: &Environment, services: &Services) -> Environment {
    let mut of_job = services.environment.only(terragrunt::ALL_VARIABLES.as_flattened());
    // These replace the image's too, and the scan has judged them already.
    for name in services.environment.only(&ARGUMENT_VARIABLES).into_keys() {
        of_job.insert(name, String::new());
    }
    of_image.with(&of_job)
}
