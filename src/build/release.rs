//! The image's side of a build: its base and its tags before the packages, and its assembly after them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::base::{self, FoundBase};
use super::base_tools::ToolRecorder;
use super::packages::StagedPackages;
use super::{BaseName, Project, Services, check};
use crate::artifact::Artifact;
use crate::image::write::{ImageInputs, ImageSettings, Runner, combine};
use crate::image::{self, ContainerEngine};
use crate::inspect::EarlierImages;
use crate::lock::{Lock, LockedBase};
use crate::mirror::inventory::Inventory;
use crate::module::ModulePins;
use crate::oci::{
    Blob, Bundle, Digest, ImagePlatform, Publisher, Reference, StoredImage, TagMove, archive,
};
use crate::provider::{Address, Version};
use crate::resolve::Selection;
use crate::scan::{Scan, Unit};
use crate::support::error::{self, problem};
use crate::support::parallel;
use crate::support::phrase::listing;
use crate::support::platform::Platform;

/// A release is the image that a build is to make, and where it is to go.
pub struct Release {
    pub base: BaseName,
    pub tags: Vec<Reference>,
    /// What the tags name.
    pub earlier: Arc<EarlierImages>,
    pub image: ImageSettings,
    /// Whether the packages of other systems go into the index too.
    pub all_platforms: bool,
    /// Whether the build fills the mirror directory too.
    pub has_mirror: bool,
    pub is_checked: bool,
    pub push: bool,
    pub output: Option<PathBuf>,
    pub prover: Option<ContainerEngine>,
}

/// A started release is one whose base and tags have been looked up.
pub struct StartedRelease<'a> {
    release: &'a Release,
    modules: ModulePins,
    pub base: Option<LockedBase>,
    pub runners: Vec<Runner<'a>>,
    pub earlier: &'a EarlierImages,
    publisher: Option<Publisher>,
}

/// An assembled release is one whose image is complete, and is neither saved nor tagged.
pub struct AssembledRelease<'a> {
    started: &'a StartedRelease<'a>,
    /// The image of each runner.
    images: Vec<(ImagePlatform, Bundle)>,
    /// All of them as one.
    bundle: Bundle,
}

/// This is what became of a release's image.
pub struct Published {
    pub digest: Digest,
    pub tags: Vec<TagMove>,
    /// What an image that a tag has left had, and this one lacks.
    pub dropped: BTreeSet<(Address, Version)>,
}

impl Release {
    pub fn start(
        &self,
        inputs: &ImageInputs,
        lock: &Lock,
        recorder: &ToolRecorder,
    ) -> Result<StartedRelease<'_>> {
        let ToolRecorder { project, services, .. } = recorder;
        let runners = || {
            let base = base::find(&self.base, lock, recorder)?;
            let runners = self.runners(project, inputs, base.as_ref(), services)?;
            anyhow::Ok((runners, base.map(|base| base.locked)))
        };
        let publisher = || {
            if !self.push {
                return Ok(None);
            }
            let publisher = Publisher::new(&self.tags, &services.registries)?;
            publisher.warn_of_unreadable_tags(&services.progress);
            Ok(Some(publisher))
        };
        let (runners, publisher) = parallel::join(runners, publisher);
        let ((runners, base), publisher) = error::both(runners, publisher)?;
        Ok(StartedRelease {
            release: self,
            modules: inputs.modules.clone(),
            base,
            runners,
            earlier: &self.earlier,
            publisher,
        })
    }

    /// One for each linux platform, and then one for each other that travels with them.
    fn runners(
        &self,
        project: &Project,
        inputs: &ImageInputs,
        base: Option<&FoundBase>,
        services: &Services,
    ) -> Result<Vec<Runner<'_>>> {
        let (platforms, others): (Vec<Platform>, Vec<Platform>) =
            project.platforms.iter().cloned().partition(Platform::is_linux);
        ensure!(
            !platforms.is_empty(),
            problem!("an image needs a linux platform").hint("add --platform linux_amd64")
        );
        let mut runners = error::all(parallel::map(&platforms, |platform| {
            let base = match base {
                Some(base) => Some(base.for_platform(platform)?),
                None => None,
            };
            Runner::new(&self.image, platform, base, inputs, &services.cache, &services.progress)
        }))?;
        if self.all_platforms {
            for platform in &others {
                runners.push(runners[0].carrier_for(platform, &services.cache)?);
            }
        }
        Ok(runners)
    }
}

impl StartedRelease<'_> {
    /// Uploads while other packages still download. An image that is to be proved waits for its proof.
    pub fn push_early(&self, blobs: &[Blob]) -> Result<()> {
        match &self.publisher {
            Some(publisher) if self.release.prover.is_none() => publisher.push_blobs(blobs),
            _ => Ok(()),
        }
    }

    pub fn assemble(&self, staged: &StagedPackages) -> Result<AssembledRelease<'_>> {
        let mut images = Vec::new();
        for (runner, layers) in self.runners.iter().zip(&staged.layers) {
            let mut inventory = Inventory::new(self.release.image.layout);
            inventory.artifacts.extend(self.modules.iter().map(Artifact::module));
            for obtained in &staged.packages {
                if obtained.pin.id.platform == runner.platform {
                    inventory
                        .artifacts
                        .insert(Artifact::package(&obtained.package, inventory.layout));
                }
            }
            images.push((runner.image_platform(), runner.assemble(layers, inventory)?));
        }
        Ok(AssembledRelease { started: self, bundle: combine(&images)?, images })
    }
}

impl AssembledRelease<'_> {
    pub fn check(&self, project: &Project, scan: &Scan, services: &Services) -> Result<()> {
        let StartedRelease { release, base, .. } = self.started;
        if !release.is_checked {
            return Ok(());
        }
        check::require_sound_image(project, &self.bundle, base.as_ref(), scan, services)
    }

    pub fn upload(&self) -> Result<()> {
        self.started.push_early(&self.bundle.blobs)
    }

    pub fn finish(
        self,
        units: &[Unit],
        selection: &Selection,
        services: &Services,
    ) -> Result<Published> {
        let Self { started, images, bundle } = self;
        let release = started.release;
        let progress = &services.progress;
        if let Some(prover) = &release.prover {
            for (runner, (platform, image)) in started.runners.iter().zip(&images) {
                if runner.platform.is_linux() {
                    image::prove::prove(prover, image, platform, &runner.tools, units, progress)?;
                }
            }
        }
        let digest = bundle.root.digest;
        if let Some(path) = &release.output {
            archive::save(path, &bundle, &release.tags, archive::Annotations::new(), progress)?;
        }
        let Some(publisher) = &started.publisher else {
            return Ok(Published { digest, tags: Vec::new(), dropped: BTreeSet::new() });
        };
        // Before the tags move, after which a registry may clean the old image up.
        let replaced =
            publisher.previous_images().into_iter().filter(|old| old.root.digest != digest);
        let dropped = replaced
            .flat_map(|old| {
                dropped_from(&old, started.earlier, selection, &started.modules, services)
            })
            .collect();
        let tags = publisher.publish(&bundle, |moved| progress.note(&moved.describe(digest)))?;
        Ok(Published { digest, tags, dropped })
    }
}

fn dropped_from(
    old: &StoredImage,
    earlier: &EarlierImages,
    selection: &Selection,
    modules: &ModulePins,
    services: &Services,
) -> BTreeSet<(Address, Version)> {
    let contents = match earlier.read(old) {
        Ok(contents) => contents,
        Err(error) => {
            services
                .progress
                .warn(&format!("cannot tell which versions the previous image had: {error:#}"));
            return BTreeSet::new();
        }
    };
    let dropped: BTreeSet<_> = contents
        .records()
        .into_keys()
        .filter(|id| !selection.has(id))
        .map(|id| (id.address.clone(), id.version.clone()))
        .collect();
    let mut lines: String =
        dropped.iter().map(|(address, version)| format!("\n{address} {version}")).collect();
    for pin in contents.modules().iter().filter(|pin| modules.get(&pin.id).is_none()) {
        lines += &format!("\nmodule {}", pin.id);
    }
    if !lines.is_empty() {
        services.progress.warn(&format!(
            "the image that {} leaves has versions that the new one lacks, and a site on an \
             older commit may need them:{lines}",
            listing(&old.names)
        ));
    }
    dropped
}
