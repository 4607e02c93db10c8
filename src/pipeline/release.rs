//! The image's side of a build: its base and its tags before the packages, and its assembly after them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::choose::would_change;
use super::{Project, Services};
use crate::artifact::Platform;
use crate::error::{self, problem};
use crate::image::prove::ContainerEngine;
use crate::image::{self, ArtifactLayer, Base, Runner};
use crate::lock::BasePin;
use crate::mirror::inventory::Inventory;
use crate::oci::{Blob, Digest, Reference, StoredImage, archive};
use crate::parallel;
use crate::phrase::listing;
use crate::provider::{Address, Package, Version};
use crate::resolve::Selection;
use crate::scan::Unit;
use crate::transport::publish::{Publisher, TagMove};
use crate::transport::{Form, Target};

pub struct Release {
    /// `None` for `scratch`.
    pub base: Option<Reference>,
    pub tags: Vec<Reference>,
    pub image: image::Settings,
    pub push: bool,
    pub output: Option<PathBuf>,
    pub prover: Option<ContainerEngine>,
}

/// A release whose base and tags have been looked up.
pub struct Started<'a> {
    release: &'a Release,
    pub base: Option<BasePin>,
    pub runners: Vec<Runner<'a>>,
    publisher: Option<Publisher>,
}

pub struct Published {
    pub digest: Digest,
    pub tags: Vec<TagMove>,
    /// What an image that a tag has left had, and this one lacks.
    pub dropped: BTreeSet<(Address, Version)>,
}

/// The base follows its tag, unless the lock must stay as it is.
pub fn look_up_base(
    reference: &Reference,
    pinned: Option<&BasePin>,
    locked: bool,
    services: &Services,
) -> Result<(StoredImage, BasePin)> {
    let pinned = pinned.filter(|pin| pin.reference == *reference);
    let no_pin = || {
        would_change(format!("it has no pin for the base {reference}")).hint(
            "run `tfbake mirror --upgrade-base`, or build without --locked, and commit the lock",
        )
    };
    ensure!(!locked || pinned.is_some(), no_pin());
    let current = services
        .registries
        .image(reference)
        .with_context(|| format!("cannot read the base {reference}"));
    let pin_of =
        |image: &StoredImage| BasePin { reference: reference.clone(), digest: image.root.digest };
    let now = current.as_ref().map(|image| pin_of(image).digest);
    let image = match pinned.filter(|pin| !now.as_ref().is_ok_and(|now| *now == pin.digest)) {
        Some(pin) if locked => {
            let image = services
                .registries
                .image(&reference.at(pin.digest))
                .with_context(|| format!("cannot read the pinned base {pin}"))?;
            let change = now
                .map_or_else(|_| "cannot be read".to_owned(), |now| format!("has moved to {now}"));
            services.progress.warn(&format!(
                "the tag {reference} {change}; building on the pinned {}",
                pin.digest
            ));
            image
        }
        Some(pin) => current.inspect(|image| {
            services.progress.note(&format!(
                "The base {reference} has moved from {} to {}",
                pin.digest, image.root.digest
            ))
        })?,
        None => current?,
    };
    let pin = pin_of(&image);
    Ok((image, pin))
}

impl Release {
    pub fn start(
        &self,
        project: &Project,
        pinned: Option<&BasePin>,
        locked: bool,
        services: &Services,
    ) -> Result<Started<'_>> {
        let runners = || {
            let base = self
                .base
                .as_ref()
                .map(|reference| look_up_base(reference, pinned, locked, services))
                .transpose()?;
            let runner = |platform: &&Platform| {
                let for_platform = |(image, pin): (StoredImage, BasePin)| {
                    let variant = image
                        .variant(platform)
                        .with_context(|| format!("cannot use the base {}", pin.reference))?;
                    anyhow::Ok(Base { image, variant, pin })
                };
                Runner::new(
                    &self.image,
                    platform,
                    base.clone().map(for_platform).transpose()?,
                    &services.progress,
                )
            };
            let platforms: Vec<&Platform> =
                project.platforms.iter().filter(|platform| platform.is_linux()).collect();
            ensure!(
                !platforms.is_empty(),
                problem!("an image needs a linux platform").hint("add --platform linux_amd64")
            );
            anyhow::Ok((
                error::all(parallel::map(&platforms, runner))?,
                base.as_ref().map(|(_, pin)| pin.clone()),
            ))
        };
        let (runners, publisher) = parallel::join(runners, || {
            self.push.then(|| Publisher::new(&self.tags, &services.registries)).transpose()
        });
        let ((runners, base), publisher) = error::both(runners, publisher)?;
        Ok(Started { release: self, base, runners, publisher })
    }
}

impl Started<'_> {
    /// Uploads while other packages still download. An image that is to be proved waits for its proof.
    pub fn push_early(&self, blobs: &[Blob]) -> Result<()> {
        self.publisher
            .iter()
            .filter(|_| self.release.prover.is_none())
            .try_for_each(|publisher| publisher.push_blobs(blobs))
    }

    /// `layers` has those of each runner.
    pub fn finish(
        &self,
        layers: &[Vec<ArtifactLayer>],
        packages: &[&Package],
        units: &[Unit],
        selection: &Selection,
        services: &Services,
    ) -> Result<Published> {
        let (release, progress) = (self.release, &services.progress);
        let mut images = Vec::new();
        for (runner, layers) in self.runners.iter().zip(layers) {
            let own = packages.iter().filter(|package| package.id().platform == runner.platform);
            let inventory = Inventory::new(release.image.layout, own.copied().cloned());
            images.push((runner.image_platform(), runner.assemble(layers, inventory)?));
        }
        if let Some(prover) = &release.prover {
            for (platform, image) in &images {
                prover.prove(image, platform, units, progress)?;
            }
        }
        let bundle = image::combine(&images)?;
        let digest = bundle.root.digest;
        if let Some(path) = &release.output {
            archive::save(path, &bundle, &release.tags, archive::Annotations::new(), progress)?;
        }
        let Some(publisher) = &self.publisher else {
            return Ok(Published { digest, tags: Vec::new(), dropped: BTreeSet::new() });
        };
        // Before the tags move, after which a registry may clean the old image up.
        let replaced =
            publisher.previous_images().into_iter().filter(|old| old.root.digest != digest);
        let dropped = replaced.flat_map(|old| dropped_from(old, selection, services)).collect();
        let tags = publisher.publish(&bundle, |moved| progress.note(&moved.describe(digest)))?;
        Ok(Published { digest, tags, dropped })
    }
}

fn dropped_from(
    old: StoredImage,
    selection: &Selection,
    services: &Services,
) -> BTreeSet<(Address, Version)> {
    let old = Target { name: listing(&old.names), form: Form::Image(Box::new(old), None) };
    let holdings = match old.read() {
        Ok(holdings) => holdings,
        Err(error) => {
            services
                .progress
                .warn(&format!("cannot tell which versions the previous image had: {error:#}"));
            return BTreeSet::new();
        }
    };
    let dropped: BTreeSet<_> = holdings
        .records()
        .into_keys()
        .filter(|id| !selection.has(id))
        .map(|id| (id.address.clone(), id.version.clone()))
        .collect();
    if !dropped.is_empty() {
        let lines: String =
            dropped.iter().map(|(address, version)| format!("\n{address} {version}")).collect();
        services.progress.warn(&format!("the image that {} leaves has versions that the new one lacks, and a site on an older commit may need them:{lines}", old.name));
    }
    dropped
}
