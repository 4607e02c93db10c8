//! The part of the pipeline that each layer's packages go through, on a thread of their own.

use anyhow::{Context, Result, ensure};

use super::layer_pins::LayerPins;
use super::obtain::{Known, Obtained, PackageFinder, PackageRequest};
use super::plan::Plan;
use super::sink::{PackageSink, Uses};
use crate::artifact::Artifact;
use crate::cache::{Damaged, VerifiedFile};
use crate::fetch::provider::Policy;
use crate::image::FreshDigests;
use crate::image::write::{ArtifactLayer, LayerOptions, Zips};
use crate::mirror::Mirror;
use crate::provider::{Layout, PackageId};
use crate::resolve::blame;
use crate::support::error::{self, find, problem};
use crate::support::parallel;
use crate::support::phrase::listing;

/// The packages of one layer, or one package that goes to the mirror directory alone.
pub struct Job<'a> {
    pub plan: &'a Plan<'a>,
    pub mirror: Option<&'a Mirror>,
    pub ids: Vec<PackageId>,
    /// Among the release's runners, the one whose layer this is.
    pub runner: Option<usize>,
    /// Set where the layer is made or pinned.
    pub layer_options: Option<LayerOptions>,
}

/// What a job has made.
pub struct JobOutput {
    pub packages: Vec<Obtained>,
    pub layer: Option<ArtifactLayer>,
    pub layer_pins: LayerPins,
}

fn zips_of(packages: &[Obtained]) -> Vec<(&PackageId, &VerifiedFile)> {
    packages.iter().filter_map(|it| Some((it.package.id(), it.zip.as_ref()?))).collect()
}

impl Job<'_> {
    /// A file that proves damaged while it is copied is fetched again.
    pub fn run(&self) -> Result<JobOutput> {
        if let Some(output) = self.without_bytes()? {
            return Ok(output);
        }
        match self.attempt() {
            Err(error) if find::<Damaged>(&error).is_some() => self.attempt(),
            outcome => outcome,
        }
    }

    fn attempt(&self) -> Result<JobOutput> {
        let packages = error::all(self.ids.iter().map(|id| self.obtain(id, None)))?;
        let zips = zips_of(&packages);
        let lacking = self.lacking(&packages)?;
        let layer = if lacking.is_empty() {
            self.push_layer(&zips)?
        } else {
            let (layer, staged) =
                parallel::join(|| self.push_layer(&zips), || self.stage(&lacking));
            staged?;
            layer?
        };
        let layer_pins = self.layer_pins(&packages, layer.as_ref())?;
        Ok(JobOutput { packages, layer, layer_pins })
    }

    /// A run without an image neither downloads a zip for the sake of its layer, nor fails for it.
    fn layer_pins(&self, packages: &[Obtained], made: Option<&ArtifactLayer>) -> Result<LayerPins> {
        let zips = zips_of(packages);
        let Some(layer_options) =
            self.layer_options.as_ref().filter(|_| zips.len() == packages.len())
        else {
            return Ok(LayerPins::new());
        };
        let digests = match made {
            Some(made) => Ok(made.layer.digests()),
            None => layer_options.digests(&zips, &self.plan.services.cache),
        };
        match digests {
            Ok(digests) => Ok(self.plan.pin_layer(layer_options, packages, digests)),
            Err(error) if find::<Damaged>(&error).is_some() => Err(error),
            Err(_) => Ok(LayerPins::new()),
        }
    }

    /// Those that the mirror directory lacks.
    fn lacking<'o>(&self, packages: &'o [Obtained]) -> Result<Vec<(Artifact, &'o VerifiedFile)>> {
        let mut lacking = Vec::new();
        for Obtained { package, zip, .. } in packages {
            let artifact = Artifact::package(package, self.plan.project.mirror.layout);
            if let (Some(mirror), Some(zip)) = (self.mirror, zip)
                && !mirror.holds(&artifact)?
            {
                lacking.push((artifact, zip));
            }
        }
        Ok(lacking)
    }

    fn stage(&self, artifacts: &[(Artifact, &VerifiedFile)]) -> Result<()> {
        let Some(mirror) = self.mirror else { return Ok(()) };
        artifacts.iter().try_for_each(|(artifact, zip)| mirror.stage(artifact, zip))
    }

    /// Makes the job's layer, if it has one, and uploads it unless that is done.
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

    fn upload_early(&self, id: &PackageId, zip: &VerifiedFile, fresh: FreshDigests) -> Result<()> {
        let (Some(release), Some(runner)) = (&self.plan.release, self.runner) else {
            return Ok(());
        };
        release.push_early(&[release.runners[runner].upload_of(id, zip, fresh)?])
    }

    pub fn finder(&self) -> PackageFinder<'_> {
        let Plan { services, sources, next, .. } = self.plan;
        PackageFinder { lock: next.previous, mirror: self.mirror, cache: &services.cache, sources }
    }

    pub fn policy(&self, id: &PackageId) -> Policy {
        Policy {
            is_upgrade: self.plan.lock_options.upgrades(&id.address),
            ..self.plan.project.policy()
        }
    }

    pub fn obtain(&self, id: &PackageId, known: Option<Known>) -> Result<Obtained> {
        let Plan { project, services, next, .. } = self.plan;
        let users = next.selection.users(id);
        if project.mirror.layout == Layout::Packed && !id.can_be_packed() {
            let problem = problem!(
                "the engines cannot find a version with capital letters in a packed mirror"
            )
            .hint("use --layout unpacked, or another version");
            return Err(blame(problem, &id.to_string(), &users).into());
        }

        let layer_options = self.layer_options.as_ref().filter(|_| self.ids.len() == 1);
        let upload = |zip: &VerifiedFile, fresh| self.upload_early(id, zip, fresh);
        let sink = PackageSink::new(Uses {
            id,
            layout: project.mirror.layout,
            cache: &services.cache,
            mirror: self.mirror,
            layer_options,
            upload: &upload,
        });
        let request = PackageRequest {
            id,
            users: &users,
            policy: self.policy(id),
            needs_zip: self.runner.is_some(),
            sink: Some(&sink),
            known,
        };
        let obtained =
            self.finder().obtain(request).map_err(|error| blame(error, &id.to_string(), &users))?;
        sink.finish()?;
        Ok(obtained)
    }
}
