//! Opens a location, and reads what it holds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::view::Storage;
use super::{Location, PathKind, TargetContents, View};
use crate::image::Delta;
use crate::image::read::LayerReader;
use crate::lock::{self, Lock};
use crate::mirror::contents::{Contents, Depth};
use crate::oci::archive::{self, VolumeSet};
use crate::oci::registry::Registries;
use crate::oci::{Descriptor, Digest, PlatformImage, StoredImage};
use crate::support::error::{self, Problem, problem};
use crate::support::parallel;

/// A target is an open directory, archive, registry image or lock.
pub struct Target {
    /// This is the name as the user wrote it.
    pub name: String,
    pub kind: TargetKind,
}

pub enum TargetKind {
    Folder(PathBuf),
    Image(Box<StoredImage>, Option<Delta>),
    Lock(Lock),
}

/// The read level says how much a command must know of a target before it relies on it.
#[derive(Clone, Copy, PartialEq)]
pub enum ReadLevel {
    /// What the inventory lists is enough.
    Listed,
    /// The registry must also serve every layer. `check` reads few, and yet says that a job starts.
    Pullable,
    /// Every layer must be there and no artifact damaged, or a report would leave one out silently.
    Usable,
}

/// Finds the first part where the path is that of the joined archive, which is not there, or of the
/// parts' list.
fn first_part_beside(path: &Path) -> Option<PathBuf> {
    let is_list = path.extension().is_some_and(|ending| ending == "sha256");
    let whole = if is_list { &path.with_extension("") } else { path };
    let first = VolumeSet::of_archive(whole).part(1);
    ((is_list || !path.exists()) && first.exists()).then_some(first)
}

fn require_present(path: &Path) -> Result<(), Problem> {
    let name = path.display();
    if let Some(first) = first_part_beside(path) {
        let problem =
            problem!("{name} is not an archive, but there is an archive in parts with that name");
        return Err(problem.hint(format!("name the first, {}", first.display())));
    }
    let has_other_parts =
        || VolumeSet::of_part(path).is_some_and(|(set, _)| !set.present().is_empty());
    if path.exists() || has_other_parts() {
        return Ok(());
    }
    let hint = match PathKind::of(path) {
        PathKind::Lock => "run `tfbake mirror`, and commit the lock",
        _ => "give a mirror directory, a .tar archive, or docker://REGISTRY/NAME:TAG",
    };
    Err(problem!("{name} does not exist").hint(hint))
}

fn open_archive(path: &Path, choice: Option<&str>) -> Result<TargetKind> {
    let (image, annotations) = archive::open(path, choice)?;
    let delta = Delta::from_annotations(&annotations)?;
    let image = image
        .find_left_out(delta.is_some())
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(TargetKind::Image(Box::new(image), delta))
}

impl Target {
    pub fn open(location: &Location, registries: &Registries) -> Result<Self> {
        let kind = match location {
            Location::Registry(reference) => {
                registries.prefer(reference);
                TargetKind::Image(Box::new(registries.image(reference)?), None)
            }
            Location::OciMirror(_) => {
                return Err(problem!("{location} can only be the destination of a copy")
                    .hint("name the directory or image that it was made from")
                    .into());
            }
            Location::Archive { path, image, .. } => {
                require_present(path)?;
                open_archive(path, image.as_deref())?
            }
            Location::Path(path) => {
                require_present(path)?;
                match PathKind::of_input(path) {
                    PathKind::Folder => TargetKind::Folder(path.clone()),
                    PathKind::Lock => TargetKind::Lock(lock::read_stream(path)?),
                    PathKind::Archive | PathKind::OciLayout => open_archive(path, None)?,
                }
            }
        };
        Ok(Self { name: location.to_string(), kind })
    }

    pub fn image(&self) -> Option<&StoredImage> {
        if let TargetKind::Image(image, _) = &self.kind { Some(image) } else { None }
    }

    pub fn digest(&self) -> Option<Digest> {
        Some(self.image()?.root.digest)
    }

    pub fn delta(&self) -> Option<&Delta> {
        if let TargetKind::Image(_, delta) = &self.kind { delta.as_ref() } else { None }
    }

    /// Fails for a delta, which does not have all the bytes.
    pub fn require_whole(&self) -> Result<()> {
        let Some(delta) = self.delta() else { return Ok(()) };
        Err(problem!("{} is a delta on top of {delta}", self.name)
            .hint("import it with `tfbake copy`, and use the result")
            .into())
    }

    /// Tells whether it is a delta, and the layer is the other side's.
    pub fn leaves_out(&self, layer: &Descriptor) -> bool {
        self.delta().zip(self.image()).is_some_and(|(delta, image)| delta.leaves_out(layer, image))
    }

    /// Returns none for a target that is no image.
    fn platform_images(&self) -> Result<Vec<PlatformImage>> {
        let Some(image) = self.image() else { return Ok(Vec::new()) };
        image.platform_images().with_context(|| format!("cannot read {}", self.name))
    }

    /// A runtime cannot start an image that lacks a layer, whatever its inventory says.
    pub fn require_layers(
        &self,
        platform_images: &[PlatformImage],
        level: ReadLevel,
    ) -> Result<()> {
        let Some(image) = self.image().filter(|_| level != ReadLevel::Listed) else {
            return Ok(());
        };
        // A pull-through cache may know a blob only once it is asked for the bytes.
        let is_there = |layer| {
            anyhow::Ok(
                (level == ReadLevel::Usable && image.store.has(layer)?)
                    || image.store.serves(layer)?,
            )
        };
        let layers = platform_images
            .iter()
            .flat_map(|platform_image| &platform_image.manifest.parsed.layers);
        let due = layers.filter(|layer| !self.leaves_out(layer));
        let due = BTreeMap::from_iter(due.map(|layer| (layer.digest, layer)));
        error::all(parallel::map(&Vec::from_iter(due), |(digest, layer)| {
            let unreadable = || format!("cannot read the layer {digest} of {}", self.name);
            ensure!(
                is_there(layer).with_context(unreadable)?,
                problem!("{} is missing its layer {digest}", self.name)
                    .hint("get a new copy of it; `tfbake verify` shows what was in the layer")
                    .verdict()
            );
            Ok(())
        }))?;
        Ok(())
    }

    pub fn read(&self, level: ReadLevel) -> Result<TargetContents> {
        let platform_images = self.platform_images()?;
        self.require_layers(&platform_images, level)?;
        let depth = if level == ReadLevel::Usable { Depth::OwnLayers } else { Depth::Inventory };
        let contents = self.contents(&platform_images, depth);
        let contents = contents.with_context(|| format!("cannot read {}", self.name))?;
        if level == ReadLevel::Usable {
            let hint = "`tfbake verify` shows all that is wrong with it";
            let damage = contents.views.iter().flat_map(|view| &view.contents.damage);
            error::none(
                damage.map(|(id, damage)| damage.problem(id).hint(hint).verdict()).collect(),
            )?;
        }
        Ok(contents)
    }

    fn contents(&self, platform_images: &[PlatformImage], depth: Depth) -> Result<TargetContents> {
        match &self.kind {
            TargetKind::Lock(lock) => Ok(TargetContents::of_lock(lock)),
            TargetKind::Folder(folder) => {
                let contents = Contents::of_folder(folder, depth)?;
                let view = View { contents, storage: Storage::Folder(folder.clone()) };
                Ok(TargetContents::of_views(vec![view]))
            }
            TargetKind::Image(image, delta) => {
                let mut views = Vec::new();
                for platform_image in platform_images {
                    let reader = LayerReader::new(image, platform_image, delta.as_ref(), depth)?;
                    views.push(View::of_image(reader.read()?)?);
                }
                Ok(TargetContents::of_views(views))
            }
        }
    }
}
