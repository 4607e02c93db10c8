//! `copy`, in each direction that has a meaning.

mod folder;
mod oci_mirror;
mod vetting;

use std::num::NonZeroU64;
use std::path::Path;

use anyhow::{Result, ensure};
use indicatif::BinaryBytes;
use serde::Serialize;

use crate::artifact::ArtifactList;
use crate::image::Delta;
use crate::inspect::{
    Location, PathKind, Target, TargetKind, has_compressed_name, require_no_transport,
};
use crate::oci::archive::{self, VolumeSet};
use crate::oci::registry::Registries;
use crate::oci::{Blob, Bundle, Digest, Publisher, Reference, Store, StoredImage, TagMove};
use crate::provider::PackageId;
use crate::support::error::{Problem, problem};
use crate::support::progress::Progress;

/// A copy request is all that the user has asked of `tfbake copy`.
pub struct CopyRequest<'a> {
    pub source: &'a Location,
    pub destination: &'a Location,
    pub since: Option<&'a Location>,
    pub onto: Option<&'a Location>,
    /// For an archive, in place of the source's names.
    pub tags: &'a [Reference],
    /// For an archive, this is the size of its parts.
    pub split: Option<NonZeroU64>,
    pub registries: &'a Registries,
    pub progress: &'a Progress,
}

#[derive(Default, Serialize)]
pub struct Copied {
    /// This is `REPOSITORY@DIGEST`, for a copy to an image.
    pub image: Option<String>,
    pub digest: Option<Digest>,
    pub tags: Vec<TagMove>,
    /// These are the ones that a copy to a directory or an OCI mirror added.
    #[serde(flatten)]
    pub added: ArtifactList<PackageId>,
    /// These are the parts of an archive that was split, and then their list.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<String>,
    /// This is what points the engines at a directory or an OCI mirror.
    pub cli_config: Option<String>,
}

impl CopyRequest<'_> {
    /// Refuses a request that has no meaning, and opens its source.
    pub fn open_source(&self) -> Result<Target> {
        require_no_transport(&self.destination.to_string())?;
        self.refuse_nonsense()?;
        match self.destination {
            Location::Registry(reference) => self.registries.prefer(reference),
            Location::OciMirror(prefix) => {
                self.registries.prefer(&oci_mirror::repository(prefix, "provider")?)
            }
            Location::Path(_) | Location::Archive { .. } => {}
        }
        Target::open(self.source, self.registries)
    }

    fn destination_kind(&self) -> Option<PathKind> {
        self.destination.path().map(PathKind::of)
    }

    /// `source` is the one that `open_source` has given.
    pub fn run(&self, source: &Target) -> Result<Copied> {
        if let Some(absent) = source.image().and_then(StoredImage::what_is_left_out) {
            self.progress.warn(&format!(
                "{} does not have {absent}, which its index lists; the rest is copied",
                source.name
            ));
        }
        let name = &source.name;
        match (self.destination, &source.kind) {
            (_, TargetKind::Lock(_)) => {
                let hint = "run `tfbake mirror`, and copy the mirror";
                Err(problem!("{name} lists packages, but does not contain them").hint(hint).into())
            }
            (Location::OciMirror(prefix), _) => {
                oci_mirror::publish(source, prefix, self.registries, self.progress)
            }
            (Location::Path(folder), _) if self.destination_kind() == Some(PathKind::Folder) => {
                folder::add_to(folder, source, self.progress)
            }
            (_, TargetKind::Folder(_)) => {
                let hint = "copy it to a directory or to oci-mirror://\n\
                     to make an image of a mirror, run `tfbake build --base scratch`";
                Err(problem!("{name} is a mirror directory and not an image").hint(hint).into())
            }
            (
                Location::Path(path) | Location::Archive { path, .. },
                TargetKind::Image(image, delta),
            ) => {
                vetting::vet_image(source)?;
                self.to_archive(image, delta.as_ref(), path)
            }
            (Location::Registry(reference), TargetKind::Image(image, delta)) => {
                vetting::vet_image(source)?;
                self.to_registry(&self.pushable(image)?, delta.as_ref(), reference)
            }
        }
    }

    fn refuse_nonsense(&self) -> Result<()> {
        let kind = self.destination_kind();
        let is_archive = kind == Some(PathKind::Archive);
        ensure!(
            kind != Some(PathKind::Lock),
            "a lock cannot be a destination; `tfbake lock` writes it"
        );
        ensure!(
            kind != Some(PathKind::OciLayout),
            problem!("{} is an OCI layout, which tfbake only reads", self.destination)
                .hint("name a .tar file, or another directory")
        );
        ensure!(
            is_archive || self.since.is_none(),
            "--since writes a delta archive, so the destination must be a .tar file"
        );
        ensure!(
            is_archive || self.split.is_none(),
            "--split cuts an archive into parts, so the destination must be a .tar file"
        );
        ensure!(
            is_archive || self.tags.is_empty(),
            "--tag names the image inside an archive, so the destination must be a .tar file"
        );
        ensure!(
            is_archive || matches!(self.destination, Location::Registry(_)) || self.onto.is_none(),
            "--onto makes an image, so the destination must be a .tar file or docker://"
        );
        let Location::Path(destination) = self.destination else { return Ok(()) };
        let name = destination.to_string_lossy();
        ensure!(
            !is_archive || !has_compressed_name(destination),
            "an archive is a plain .tar file: its layers are compressed already"
        );
        ensure!(
            !is_archive || VolumeSet::of_part(destination).is_none(),
            problem!("{name} is the name of a part")
                .hint("name the .tar file, and give --split a size")
        );
        ensure!(
            self.split.is_none() || name.to_lowercase().ends_with(".tar"),
            "--split adds numbers to a name that ends in .tar"
        );
        let looks_like_image = !destination.exists()
            && name.rsplit_once('/').is_some_and(|(_, last)| last.contains(':'));
        ensure!(
            !looks_like_image,
            problem!("{name} looks like an image's name")
                .hint(format!("write docker://{name}, or create the directory first"))
        );
        let written = match self.split {
            Some(_) => &VolumeSet::of_archive(destination).part(1),
            None => destination,
        };
        let real = written.canonicalize().ok();
        let is_destination = |input: &Location| {
            real.is_some() && input.path().and_then(|path| path.canonicalize().ok()) == real
        };
        let is_read =
            [Some(self.source), self.since, self.onto].into_iter().flatten().any(is_destination);
        ensure!(
            !is_read,
            problem!("{name} is both the source and the destination")
                .hint("choose another destination")
        );
        Ok(())
    }

    /// Returns the image with a source for every blob. `at_destination` is where a delta's layers
    /// may be already.
    fn whole(
        &self,
        image: &StoredImage,
        delta: Option<&Delta>,
        at_destination: Option<&dyn Store>,
    ) -> Result<Bundle> {
        let mut bundle = image.bundle()?;
        let Some(delta) = delta else {
            ensure!(
                self.onto.is_none(),
                problem!("{} is a whole image, and not a delta", self.source).hint("remove --onto")
            );
            return Ok(bundle);
        };
        let old = match self.onto {
            Some(onto) => {
                let target = Target::open(onto, self.registries)?;
                target.require_whole()?;
                Some(image_of(&target, "--onto")?)
            }
            None => None,
        };
        let mut blobs = Vec::<Blob>::new();
        let mut missing = 0;
        for blob in std::mem::take(&mut bundle.blobs) {
            if image.store.has(&blob.descriptor)? {
                blobs.push(blob);
                continue;
            }
            if let Some(old) = &old
                && old.store.has(&blob.descriptor)?
            {
                blobs.push(old.blob(&blob.descriptor));
                continue;
            }
            let is_there = match at_destination {
                Some(store) => store.has(&blob.descriptor)?,
                None => false,
            };
            if !is_there {
                missing += 1;
            }
        }
        ensure!(
            missing == 0,
            delta.unmet(&self.onto.unwrap_or(self.destination).to_string(), missing)
        );
        Ok(Bundle { blobs, ..bundle })
    }

    fn to_archive(
        &self,
        image: &StoredImage,
        delta: Option<&Delta>,
        path: &Path,
    ) -> Result<Copied> {
        let mut bundle = self.whole(image, delta, None)?;
        let annotations = match self.since {
            // It may be a delta itself, which lists all of its image's layers.
            Some(old) => {
                let old = image_of(&Target::open(old, self.registries)?, "--since")?;
                let whole = bundle.size();
                let annotations = Delta::cut(&mut bundle, image, &old)?;
                let [carried, whole] = [bundle.size(), whole].map(BinaryBytes);
                self.progress.note(&format!("The delta carries {carried} of the image's {whole}"));
                annotations
            }
            None => archive::Annotations::new(),
        };
        let names = if self.tags.is_empty() { &image.names } else { self.tags };
        if !names.iter().any(|name| name.tag.is_some()) {
            self.progress.warn(
                "the image has no tag, so `docker load` will leave it unnamed; give it one with \
                 --tag",
            );
        }
        let mut volumes = Vec::new();
        match self.split {
            Some(size) => {
                volumes =
                    archive::save_in_parts(path, size, &bundle, names, annotations, self.progress)?
            }
            None => archive::save(path, &bundle, names, annotations, self.progress)?,
        }
        let repository =
            names.first().map_or_else(|| path.display().to_string(), Reference::repository);
        let digest = image.root.digest;
        Ok(Copied {
            image: Some(format!("{repository}@{digest}")),
            digest: Some(digest),
            volumes: volumes.iter().map(|path| path.display().to_string()).collect(),
            ..Copied::default()
        })
    }

    fn pushable(&self, image: &StoredImage) -> Result<StoredImage> {
        if image.what_is_left_out().is_none() {
            return Ok(image.clone());
        }
        let present = image.without_left_out()?;
        self.progress.warn(&format!(
            "a registry takes only a whole index, so the digest changes from {} to {}",
            image.root.digest, present.root.digest
        ));
        Ok(present)
    }

    fn to_registry(
        &self,
        image: &StoredImage,
        delta: Option<&Delta>,
        reference: &Reference,
    ) -> Result<Copied> {
        let digest = image.root.digest;
        ensure!(
            reference.digest.is_none_or(|named| named == digest),
            "the destination has a digest that is not the image's, {digest}"
        );
        let mut destination = reference.clone();
        if destination.tag.is_some() {
            destination.digest = None;
        }
        let publisher = Publisher::new(&[destination], self.registries)?;
        publisher.warn_of_unreadable_tags(self.progress);
        let bundle = self.whole(image, delta, Some(publisher.repository()))?;
        let tags =
            publisher.publish(&bundle, |moved| self.progress.note(&moved.describe(digest)))?;
        Ok(Copied {
            image: Some(reference.at(digest).to_string()),
            digest: Some(digest),
            tags,
            ..Copied::default()
        })
    }
}

/// `flag` is the one that named the target.
fn image_of(target: &Target, flag: &str) -> Result<StoredImage, Problem> {
    target.image().cloned().ok_or_else(|| {
        problem!("{flag} needs an image, and {} is not one", target.name)
            .hint("name a .tar archive or docker://…")
    })
}
