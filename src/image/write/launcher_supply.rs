//! Where an image's launcher comes from: a source in the settings, the last release, or this program.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::launcher_binary::LauncherBinary;
use super::launcher_layer::{LauncherContent, LauncherLayer, LauncherLinks};
use super::{LauncherNeed, LauncherSource, Remembering, Site};
use crate::cache::Cache;
use crate::image::layer::Layer;
use crate::lock::{LauncherLayerPin, LauncherPin};
use crate::mirror::inventory::LauncherRecord;
use crate::oci::registry::{Registries, Repository};
use crate::oci::{Blob, Descriptor, MediaTypes, Reference, StoredImage};
use crate::support::error::{Problem, problem};
use crate::support::platform::Platform;
use crate::support::progress::Progress;

/// These are the images that a release's tags name, whose launcher it may take unread.
pub trait ReleasedLaunchers: Sync {
    /// Returns a repository that has the blob, if one of the images has it as this very launcher.
    fn home_of(&self, record: LauncherRecord, blob: &Descriptor) -> Option<Repository>;
}

/// The supply takes the first of the sources that suits a platform, or else this very program.
pub struct LauncherSupply<'a> {
    pub sources: &'a [LauncherSource],
    pub pins: &'a [LauncherPin],
    pub released: Option<&'a dyn ReleasedLaunchers>,
    /// This is a registry that the user can push to, for the commands in a hint.
    pub registry: &'a str,
    /// These are the project's, for those commands too.
    pub platforms: &'a [Platform],
    pub progress: &'a Progress,
    pub registries: &'a Registries,
    pub cache: &'a Cache,
}

impl<'a> LauncherSupply<'a> {
    pub(super) fn layer(
        &self,
        links: &LauncherLinks,
        platform: &Platform,
        need: LauncherNeed,
        media_types: MediaTypes,
    ) -> Result<LauncherLayer> {
        let make = |binary: LauncherBinary| {
            let layer = links.with_binary(&binary, media_types, self.cache);
            Ok(layer.map_err(|error| Problem::wrap(error).or_hint(self.commands()))?)
        };
        for source in self.sources {
            if let Some(pinned) = self.pinned_layer(source, links, platform)?
                && let Some(reused) = self.reused(pinned, media_types)
            {
                return Ok(reused);
            }
            if let Some(binary) = self.binary_of(source, platform)? {
                return make(binary);
            }
        }
        let mut hint = self.commands();
        if need == LauncherNeed::Login {
            hint += "\nif every login is in TF_TOKEN_*, you can set launcher = false instead";
        }
        let problem = problem!(
            "the image needs a launcher for {platform}, because {need}, but this tfbake is built \
             for another system"
        );
        let own = LauncherBinary::own(platform, self.cache)?.ok_or(problem.hint(hint))?;
        if self.sources.iter().any(|source| matches!(source, LauncherSource::Image(_))) {
            self.progress.warn(&format!(
                "the launcher's image has no tfbake for {platform}, so this binary is used; \
                 another machine may build a different digest"
            ));
        }
        make(own)
    }

    /// Returns the pin of the layer that a build will make, with the image that it comes from. It is
    /// `None` where the binary does not come from a pinned image alone.
    pub fn pin_layer(
        &self,
        site: &Site,
        platform: &Platform,
    ) -> Result<Option<(&'a Reference, LauncherLayerPin)>> {
        let links = LauncherLinks::new(site)?;
        for (position, source) in self.sources.iter().enumerate() {
            // A file may be there only on the machine that builds.
            if self.sources[position..].iter().all(|it| self.pin_of(it).is_none()) {
                break;
            }
            let pin = self.pin_of(source);
            if let Some((pin, layer)) = pin.zip(self.pinned_layer(source, &links, platform)?) {
                return Ok(Some((&pin.image.reference, layer)));
            }
            let Some(binary) = self.binary_of(source, platform)? else { continue };
            let Some(pin) = pin.filter(|_| binary.is_self_contained()) else { break };
            let made = links.with_binary(&binary, MediaTypes::Oci, self.cache)?;
            let (digests, recipe) = (made.layer()?.digests(), links.recipe(pin.image.digest)?);
            let layer = LauncherLayerPin { digests, program: made.program, recipe };
            return Ok(Some((&pin.image.reference, layer)));
        }
        Ok(None)
    }

    fn pin_of(&self, source: &LauncherSource) -> Option<&'a LauncherPin> {
        let LauncherSource::Image(reference) = source else { return None };
        self.pins.iter().find(|pin| pin.image.reference == *reference)
    }

    /// Returns the lock's layer for this source, if that has these links.
    fn pinned_layer(
        &self,
        source: &LauncherSource,
        links: &LauncherLinks,
        platform: &Platform,
    ) -> Result<Option<LauncherLayerPin>> {
        let Some(pin) = self.pin_of(source) else { return Ok(None) };
        let recipe = links.recipe(pin.image.digest)?;
        Ok(pin.layers.get(platform).filter(|layer| layer.recipe == recipe).copied())
    }

    fn reused(&self, pinned: LauncherLayerPin, media_types: MediaTypes) -> Option<LauncherLayer> {
        let diff_id = pinned.digests.diff_id;
        let record = LauncherRecord { sha256: pinned.program, layer: diff_id.0 };
        let descriptor = pinned.digests.descriptor(media_types);
        let home = self.released?.home_of(record, &descriptor)?;
        let blob = Blob::stored(Arc::new(home), &descriptor, "launcher".to_owned());
        let content = LauncherContent::Reused(Layer { blob, diff_id }.into());
        Some(LauncherLayer { program: pinned.program, content })
    }

    /// Returns `None` where the source has no program for this platform.
    fn binary_of(
        &self,
        source: &LauncherSource,
        platform: &Platform,
    ) -> Result<Option<LauncherBinary<'a>>> {
        let binary = match source {
            LauncherSource::File(path) => LauncherBinary::of_file(path, platform, self.cache),
            LauncherSource::Image(reference) => self
                .open(reference, self.pin_of(source))
                .and_then(|image| LauncherBinary::of_image(image, platform, self.cache)),
        };
        let mut hint = self.commands();
        if self.pin_of(source).is_some() {
            hint += "\nif the tag has moved to a newer tfbake, run `tfbake lock --upgrade-base`";
        }
        let binary = binary.with_context(|| format!("cannot use the launcher {source}"));
        Ok(binary.map_err(|error| Problem::wrap(error).or_hint(hint))?)
    }

    fn open(&self, reference: &Reference, pin: Option<&LauncherPin>) -> Result<StoredImage> {
        match pin {
            Some(pin) => Remembering::image_at(&pin.image, self.registries, self.cache),
            None => self.registries.image(reference),
        }
    }

    /// Says how to get a launcher on any machine.
    fn commands(&self) -> String {
        let version = env!("CARGO_PKG_VERSION");
        let image = format!("{}/tools/tfbake:{version}", self.registry);
        let linux = self.platforms.iter().filter(|platform| platform.is_linux());
        let platforms = Vec::from_iter(linux.map(|it| format!("linux/{}", it.arch))).join(",");
        format!(
            "in a clone of tfbake {version}, build and push its image:\n  \
             docker build --platform {platforms} --file docker/Dockerfile --tag {image} .\n  \
             docker push {image}\n\
             then set launcher under [image] in tfbake.toml:\n  \
             launcher = \"docker://{image}\""
        )
    }
}

/// Hashes this very program ahead of its layer, which then finds the hash in the cache.
pub fn hash_own_launcher(cache: &Cache) -> Result<()> {
    let own = LauncherBinary::own(&Platform::of_this_machine(), cache)?;
    own.map(|binary| binary.program()).transpose().map(drop)
}
