//! The work for the packages of one layer, which runs on a thread of its own.

use anyhow::{Context, Result, ensure};

use super::layer_pins::{self, LayerPins};
use super::mode::{JobMode, LayerTarget};
use super::obtain::Obtained;
use super::packages::PackageFetcher;
use super::sink::{PackageSink, SinkTargets};
use super::{Wanted, reuse};
use crate::artifact::Artifact;
use crate::cache::{Damaged, VerifiedFile};
use crate::image::write::{ArtifactLayer, LayerOptions, Zips};
use crate::mirror::Mirror;
use crate::oci::layer::LayerDigests;
use crate::provider::PackageId;
use crate::support::error::find;
use crate::support::phrase::listing;
use crate::support::{error, parallel};

/// A job has the packages of one layer, or one package that gets no layer.
pub struct Job<'a> {
    pub ids: Vec<PackageId>,
    pub mode: JobMode<'a>,
    /// It is set where the layer is made or pinned.
    pub layer_options: Option<&'a LayerOptions>,
    pub fetcher: &'a PackageFetcher<'a>,
}

pub struct JobOutput {
    pub packages: Vec<Obtained>,
    pub layer: Option<ArtifactLayer>,
    pub layer_pins: LayerPins,
}

impl Job<'_> {
    /// A file that proves damaged while it is copied is fetched again.
    pub fn run(&self) -> Result<JobOutput> {
        if let Some(output) = self.without_bytes()? {
            return Ok(output);
        }
        match self.with_bytes() {
            Err(error) if find::<Damaged>(&error).is_some() => self.with_bytes(),
            outcome => outcome,
        }
    }

    /// Returns `None` where the job must get the bytes.
    fn without_bytes(&self) -> Result<Option<JobOutput>> {
        let (packages, layer, digests) = match self.mode {
            JobMode::Mirror(_) | JobMode::MirrorAndLayer(..) => return Ok(None),
            JobMode::Layer(target) => match reuse::layer(self.fetcher, &self.ids, target)? {
                Some((packages, layer)) => {
                    let digests = layer.layer.digests();
                    (packages, Some(layer), Some(digests))
                }
                None => return Ok(None),
            },
            JobMode::PinOnly => match reuse::pins(self.fetcher, &self.ids, self.layer_options)? {
                Some((packages, digests)) => (packages, None, digests),
                None => return Ok(None),
            },
        };
        let layer_pins = self.pin_layer(&packages, digests);
        Ok(Some(JobOutput { packages, layer, layer_pins }))
    }

    fn with_bytes(&self) -> Result<JobOutput> {
        let packages = error::all(self.ids.iter().map(|id| self.obtain(id)))?;
        let zips = zips_of(&packages);
        let layer = match self.mode {
            JobMode::Mirror(mirror) => {
                stage(mirror, &self.lacking(mirror, &packages)?)?;
                None
            }
            JobMode::MirrorAndLayer(mirror, target) => {
                let lacking = self.lacking(mirror, &packages)?;
                if lacking.is_empty() {
                    Some(self.push_layer(target, &zips)?)
                } else {
                    let (layer, staged) = parallel::join(
                        || self.push_layer(target, &zips),
                        || stage(mirror, &lacking),
                    );
                    Some(staged.and(layer)?)
                }
            }
            JobMode::Layer(target) => Some(self.push_layer(target, &zips)?),
            JobMode::PinOnly => None,
        };
        let digests = match &layer {
            Some(made) => Some(made.layer.digests()),
            None => self.digests_for_a_later_build(&zips)?,
        };
        let layer_pins = self.pin_layer(&packages, digests);
        Ok(JobOutput { packages, layer, layer_pins })
    }

    fn obtain(&self, id: &PackageId) -> Result<Obtained> {
        let sink = PackageSink::new(SinkTargets {
            id,
            layout: self.fetcher.layout,
            cache: self.fetcher.finder.cache,
            mirror: self.fetcher.finder.mirror,
            layer_options: self.layer_options.filter(|_| self.ids.len() == 1),
        });
        match self.mode.layer_target() {
            Some(_) => self.fetcher.obtain(id, Wanted::Zip(&sink)),
            None => self.fetcher.obtain(id, Wanted::AnyCopy(Some(&sink))),
        }
    }

    /// Returns the packages that the mirror directory lacks, each with its zip.
    fn lacking<'o>(
        &self,
        mirror: &Mirror,
        packages: &'o [Obtained],
    ) -> Result<Vec<(Artifact, &'o VerifiedFile)>> {
        let mut lacking = Vec::new();
        for Obtained { package, zip, .. } in packages {
            let artifact = Artifact::package(package, self.fetcher.layout);
            if let Some(zip) = zip
                && !mirror.holds(&artifact)?
            {
                lacking.push((artifact, zip));
            }
        }
        Ok(lacking)
    }

    /// Makes the job's layer, and uploads it.
    fn push_layer(&self, target: LayerTarget, zips: &Zips) -> Result<ArtifactLayer> {
        ensure!(zips.len() == self.ids.len(), "a layer needs every zip");
        let made = target.runner.package_layer(zips, self.fetcher.finder.cache);
        let made = made.with_context(|| listing(&self.ids))?;
        target.push_early(&made.layer.blob)?;
        Ok(made)
    }

    /// A run without an image neither downloads a zip for the sake of its layer, nor fails for it.
    fn digests_for_a_later_build(&self, zips: &Zips) -> Result<Option<LayerDigests>> {
        let Some(options) = self.layer_options.filter(|_| zips.len() == self.ids.len()) else {
            return Ok(None);
        };
        match options.digests(zips, self.fetcher.finder.cache) {
            Err(error) if find::<Damaged>(&error).is_some() => Err(error),
            digests => Ok(digests.ok()),
        }
    }

    fn pin_layer(&self, packages: &[Obtained], digests: Option<LayerDigests>) -> LayerPins {
        match self.layer_options.zip(digests) {
            Some((options, digests)) => {
                layer_pins::pin_layer(self.fetcher, options, packages, digests)
            }
            None => LayerPins::new(),
        }
    }
}

fn zips_of(packages: &[Obtained]) -> Vec<(&PackageId, &VerifiedFile)> {
    packages.iter().filter_map(|it| Some((it.package.id(), it.zip.as_ref()?))).collect()
}

fn stage(mirror: &Mirror, artifacts: &[(Artifact, &VerifiedFile)]) -> Result<()> {
    artifacts.iter().try_for_each(|(artifact, zip)| mirror.stage(artifact, zip))
}
