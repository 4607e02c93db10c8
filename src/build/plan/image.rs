//! Looks up the base and the tags of a release, before any package is fetched.

use anyhow::{Result, ensure};

use super::base::{BaseFinder, FoundBase};
use crate::build::Release;
use crate::image::write::{ImageInputs, LauncherSupply, Runner};
use crate::lock::LockedBase;
use crate::oci::{Blob, Publisher};
use crate::project::Services;
use crate::support::error::{self, problem};
use crate::support::parallel;
use crate::support::platform::Platform;

/// An image plan is a release whose base and tags have been looked up.
pub struct ImagePlan<'a> {
    pub release: &'a Release,
    pub base: Option<LockedBase>,
    /// There is one for each linux platform, and then one for each other that travels with them.
    pub runners: Vec<Runner<'a>>,
    /// It is `None` unless the image is to be pushed.
    pub publisher: Option<Publisher>,
}

impl<'a> ImagePlan<'a> {
    pub fn new(
        release: &'a Release,
        inputs: &ImageInputs,
        platforms: &[Platform],
        finder: &BaseFinder,
        launchers: &LauncherSupply,
        services: &Services,
    ) -> Result<Self> {
        let runners = || {
            let base = finder.find(&release.base)?;
            let runners = runners(release, inputs, platforms, base.as_ref(), launchers, services)?;
            anyhow::Ok((runners, base.map(|base| base.locked)))
        };
        let publisher = || {
            if !release.push {
                return Ok(None);
            }
            let publisher = Publisher::new(&release.tags, &services.registries)?;
            publisher.warn_of_unreadable_tags(&services.progress);
            Ok(Some(publisher))
        };
        let (runners, publisher) = parallel::join(runners, publisher);
        let ((runners, base), publisher) = error::both(runners, publisher)?;
        Ok(Self { release, base, runners, publisher })
    }

    /// Uploads while other packages still download. An image that is to be proved waits for its proof.
    pub fn push_early(&self, blobs: &[Blob]) -> Result<()> {
        match &self.publisher {
            Some(publisher) if self.release.prover.is_none() => publisher.push_blobs(blobs),
            _ => Ok(()),
        }
    }
}

fn runners<'a>(
    release: &'a Release,
    inputs: &ImageInputs,
    platforms: &[Platform],
    base: Option<&FoundBase>,
    launchers: &LauncherSupply,
    services: &Services,
) -> Result<Vec<Runner<'a>>> {
    let (linux, others): (Vec<Platform>, Vec<Platform>) =
        platforms.iter().cloned().partition(Platform::is_linux);
    ensure!(
        !linux.is_empty(),
        problem!("an image needs a linux platform").hint("add --platform linux_amd64")
    );
    let mut runners = error::all(parallel::map(&linux, |platform| {
        let base = base.map(|base| base.for_platform(platform)).transpose()?;
        let Services { cache, progress, .. } = services;
        Runner::new(&release.image, platform, base, inputs, launchers, cache, progress)
    }))?;
    if release.all_platforms {
        for platform in &others {
            runners.push(runners[0].carrier_for(platform, inputs, &services.cache)?);
        }
    }
    Ok(runners)
}
