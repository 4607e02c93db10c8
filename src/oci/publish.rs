//! Pushes an image under its tags. Tags move last, once every repository has every blob.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde::Serialize;

use super::registry::{Permission, Registries, Repository};
use super::{Blob, Bundle, Digest, RawManifest, Reference, StoredImage};
use crate::support::error::{self, Problem};
use crate::support::parallel;
use crate::support::progress::Progress;

/// A publisher pushes one image to all of its tags.
pub struct Publisher {
    tags: Vec<Tag>,
    /// The first one gets the bytes, and the others mount from it where they can.
    repositories: Vec<Repository>,
    pushed: Mutex<BTreeSet<Digest>>,
}

struct Tag {
    reference: Reference,
    repository: Repository,
    before: Option<RawManifest>,
    /// This is why `before` is not known.
    unreadable: Option<Problem>,
}

#[derive(Clone, Serialize)]
pub struct TagMove {
    pub tag: Reference,
    /// This is what to roll back to.
    pub previous: Option<Digest>,
    /// It is set where the registry would not say what the tag named.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub previous_is_unknown: bool,
}

impl Publisher {
    /// Asks each tag what it names now, which also shows a missing login before any work is done.
    pub fn new(tags: &[Reference], registries: &Registries) -> Result<Self> {
        let look_up = |reference: &Reference| {
            let repository = registries.repository(reference, Permission::Push)?;
            let (before, unreadable) = match repository.manifest(&reference.selector()) {
                Ok(before) => (before, None),
                // Harbor hides an image that fails its policy, Artifactory refuses a missing tag,
                // and a login for ECR may be allowed to push alone.
                Err(error) => {
                    repository.require_writable()?;
                    (None, Some(Problem::wrap(error)))
                }
            };
            anyhow::Ok(Tag { reference: reference.clone(), repository, before, unreadable })
        };
        let tags = error::all(parallel::map(tags, look_up))?;
        let mut seen = BTreeSet::new();
        let repositories = tags
            .iter()
            .filter(|tag| seen.insert(tag.reference.repository()))
            .map(|tag| tag.repository.clone())
            .collect();
        Ok(Self { tags, repositories, pushed: Mutex::default() })
    }

    /// Returns why the first tag that could not be read could not.
    pub fn unreadable(&self) -> Option<&Problem> {
        self.tags.iter().find_map(|tag| tag.unreadable.as_ref())
    }

    pub fn warn_of_unreadable_tags(&self, progress: &Progress) {
        for Tag { reference, unreadable, .. } in &self.tags {
            if let Some(problem) = unreadable {
                progress.warn(&format!(
                    "cannot read the current digest of {reference}, so tfbake cannot print a \
                     rollback command: {problem}"
                ));
            }
        }
    }

    pub fn repository(&self) -> &Repository {
        &self.repositories[0]
    }

    fn push_blob(&self, blob: &Blob) -> Result<()> {
        let mut blob = blob.clone();
        for repository in &self.repositories {
            repository.push_blob(&blob)?;
            blob.home.get_or_insert_with(|| repository.clone());
        }
        parallel::lock(&self.pushed).insert(blob.descriptor.digest);
        Ok(())
    }

    /// Skips those that this run has pushed already.
    pub fn push_blobs(&self, blobs: &[Blob]) -> Result<()> {
        let mut seen = parallel::lock(&self.pushed).clone();
        let rest: Vec<&Blob> =
            blobs.iter().filter(|blob| seen.insert(blob.descriptor.digest)).collect();
        error::all(parallel::map(&rest, |blob| self.push_blob(blob))).map(drop)
    }

    /// Returns the images that the tags named at the start, each once.
    pub fn previous_images(&self) -> Vec<StoredImage> {
        let mut seen = BTreeSet::new();
        let image = |tag: &Tag| {
            let store = Arc::new(tag.repository.clone());
            Some(StoredImage::new(tag.before.clone()?, store, vec![tag.reference.clone()]))
        };
        self.tags.iter().filter_map(image).filter(|image| seen.insert(image.root.digest)).collect()
    }

    /// `on_move` hears of each tag as it is set, so that a later failure does not hide an earlier
    /// move.
    pub fn publish(
        &self,
        bundle: &Bundle,
        mut on_move: impl FnMut(&TagMove),
    ) -> Result<Vec<TagMove>> {
        self.push_blobs(&bundle.blobs)?;
        for repository in &self.repositories {
            for child in &bundle.children {
                let digest = child.digest.to_string();
                // A write-once registry refuses a manifest that it has. A login that may only push
                // cannot ask.
                if !matches!(repository.manifest(&digest), Ok(Some(_))) {
                    repository.put_manifest(child, &digest)?;
                }
            }
        }
        let set = |tag: &Tag| {
            let moved = TagMove {
                tag: tag.reference.clone(),
                previous: tag.before.as_ref().map(|before| before.digest),
                previous_is_unknown: tag.unreadable.is_some(),
            };
            // A registry with immutable tags refuses even the same manifest again.
            if moved.previous != Some(bundle.root.digest) {
                tag.repository.put_manifest(&bundle.root, &tag.reference.selector())?;
            }
            on_move(&moved);
            Ok(moved)
        };
        self.tags.iter().map(set).collect()
    }
}

impl TagMove {
    pub fn describe(&self, digest: Digest) -> String {
        match self.previous {
            None if self.previous_is_unknown => format!("Tagged {}", self.tag),
            None => format!("Tagged {}, which is new", self.tag),
            Some(previous) if previous == digest => format!("{} is unchanged", self.tag),
            Some(previous) => format!(
                "Moved {} from {previous}\nTo roll back:\n  tfbake copy docker://{} docker://{}",
                self.tag,
                self.tag.at(previous),
                self.tag
            ),
        }
    }
}
