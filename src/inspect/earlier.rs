//! What a release's tags name before it moves them. Anyone who can push may have written that, so
//! nothing is taken from here but by a hash that the caller has from elsewhere.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};

use super::{ReadLevel, Target, TargetContents, TargetKind, View};
use crate::fetch::module::ModuleStore;
use crate::image::LayerClaim;
use crate::image::write::ReleasedLaunchers;
use crate::mirror::inventory::LauncherRecord;
use crate::module::ModulePin;
use crate::oci::registry::{Permission, Presence, Registries, Repository};
use crate::oci::{Descriptor, Digest, Reference, StoredImage};
use crate::provider::{Evidence, PackageId};
use crate::support::error::Problem;
use crate::support::hash::Sha256;
use crate::support::parallel::{self, OnceMap};
use crate::support::phrase::listing;
use crate::support::progress::Progress;

/// The earlier images are looked up when they are first needed, and each is read once.
pub struct EarlierImages {
    tags: Vec<Reference>,
    /// This is the permission of the run's other requests, whose tokens then serve here too.
    permission: Permission,
    registries: Arc<Registries>,
    progress: Progress,
    readable: OnceLock<Vec<ReadableTag>>,
    contents: OnceMap<Digest, Result<Arc<TargetContents>, Problem>>,
}

struct ReadableTag {
    repository: Repository,
    /// It is `None` for a new tag.
    image: Option<StoredImage>,
}

impl EarlierImages {
    pub fn new(
        tags: &[Reference],
        permission: Permission,
        registries: Arc<Registries>,
        progress: Progress,
    ) -> Self {
        Self {
            tags: tags.to_vec(),
            permission,
            registries,
            progress,
            readable: OnceLock::new(),
            contents: OnceMap::default(),
        }
    }

    fn readable(&self) -> &[ReadableTag] {
        self.readable.get_or_init(|| {
            let mut readable = Vec::new();
            let outcomes = parallel::map(&self.tags, |tag| self.look_up(tag));
            for (tag, outcome) in self.tags.iter().zip(outcomes) {
                match outcome {
                    Ok(found) => readable.push(found),
                    Err(error) => {
                        self.progress.note(&format!("Nothing is reused from {tag}: {error:#}"))
                    }
                }
            }
            readable
        })
    }

    fn look_up(&self, tag: &Reference) -> Result<ReadableTag> {
        let repository = self.registries.repository(tag, self.permission)?;
        let root = repository.manifest(&tag.selector())?;
        let store = Arc::new(repository.clone());
        let image = root.map(|root| StoredImage::new(root, store, vec![tag.clone()]));
        Ok(ReadableTag { repository, image })
    }

    pub fn read(&self, image: &StoredImage) -> Result<Arc<TargetContents>> {
        self.contents.try_get(image.root.digest, || {
            let kind = TargetKind::Image(Box::new(image.clone()), None);
            Ok(Arc::new(Target { name: listing(&image.names), kind }.read(ReadLevel::Listed)?))
        })
    }

    /// Returns the contents of those that can be read.
    pub fn all_contents(&self) -> impl Iterator<Item = Arc<TargetContents>> {
        self.readable().iter().filter_map(|tag| self.read(tag.image.as_ref()?).ok())
    }

    /// Returns the first of the tags' repositories that has the blob, with what it said of its
    /// size.
    pub fn repository_with(&self, blob: &Descriptor) -> Option<(Repository, Presence)> {
        self.readable().iter().find_map(|tag| {
            let presence = tag.repository.presence(blob).ok()?;
            presence.is_usable().then(|| (tag.repository.clone(), presence))
        })
    }

    /// Does what `repository_with` does for a blob that will stay unread, whose size must be right.
    pub fn repository_with_right_size(&self, blob: &Descriptor) -> Option<Repository> {
        let (repository, presence) = self.repository_with(blob)?;
        (presence == Presence::RightSize).then_some(repository)
    }

    /// Tells whether a tag's image has this blob for the same packages, so that it is released
    /// already.
    pub fn have_released(&self, claim: &LayerClaim, blob: &Descriptor) -> bool {
        self.all_contents()
            .any(|contents| contents.views.iter().any(|view| view.makes_claim(claim, blob.digest)))
    }

    pub fn evidence(&self, id: &PackageId, hash: Sha256) -> Option<Evidence> {
        self.all_contents().find_map(|contents| {
            let (_, found) = contents.stored_package(id)?;
            found.package.evidence.clone().filter(|evidence| evidence.hash() == hash)
        })
    }
}

impl ReleasedLaunchers for EarlierImages {
    fn home_of(&self, record: LauncherRecord, blob: &Descriptor) -> Option<Repository> {
        let has_it = |view: &View| view.has_launcher(record, blob.digest);
        self.all_contents().find(|contents| contents.views.iter().any(has_it))?;
        self.repository_with_right_size(blob)
    }
}

impl ModuleStore for EarlierImages {
    fn take(&self, pin: &ModulePin, path: &Path) -> Result<()> {
        let name = "an earlier image";
        let taken = self.all_contents().find_map(|found| found.take_module(pin, path, name).ok());
        taken.with_context(|| format!("no earlier image has {}", pin.id))
    }

    /// `--offline` is about sources, and leaves the image's own registry within reach.
    fn serves_offline(&self) -> bool {
        true
    }
}
