//! The forms in which a mirror travels: a directory, an archive, a registry image or a lock, each
//! opened as a `Target`; and copying between them.

pub mod copy;
mod delta;
mod extract;
mod folder;
mod image_config;
pub mod layers;
mod location;
pub mod oci_mirror;
pub mod publish;
mod snapshot;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};

pub use self::delta::Delta;
use self::layers::LayerReader;
pub use self::location::{Location, PathKind};
pub use self::snapshot::Snapshot;
use crate::error::problem;
use crate::hosts::Installation;
use crate::lock::{self, BasePin, Lock};
use crate::mirror::contents::{Contents, Depth, FoundPackage};
use crate::oci::registry::Registries;
use crate::oci::{StoredImage, Variant, archive};
use crate::provider::{Layout, Package, PackageId, Pin};

pub struct Target {
    /// As the user wrote it.
    pub name: String,
    pub form: Form,
}

pub enum Form {
    Folder(PathBuf),
    Image(Box<StoredImage>, Option<Delta>),
    Lock(Lock),
}

/// One mirror as one `init` would see it. An image has one for each of its platforms.
#[derive(Default)]
pub struct View {
    pub contents: Contents,
    pub base: Option<BasePin>,
    /// Of an image's CLI config.
    pub installation: Option<Vec<Installation>>,
    pub variant: Option<Variant>,
    /// Where the mirror lies in an image.
    roots: Vec<String>,
}

impl Target {
    pub fn open(location: &Location, registries: &Registries) -> Result<Self> {
        let form = match location {
            Location::Registry(reference) => {
                registries.prefer(reference);
                Form::Image(Box::new(registries.image(reference)?), None)
            }
            Location::OciMirror(_) => {
                return Err(problem!("{location} can only be copied to")
                    .hint("name the directory or image that it was made from")
                    .into());
            }
            Location::Path(path) if !path.exists() => {
                let hint = match PathKind::of(path) {
                    PathKind::Lock => "run `tfbake mirror`, and commit the lock",
                    _ => "give a mirror directory, a .tar archive, or docker://REGISTRY/NAME:TAG",
                };
                return Err(problem!("{location} does not exist").hint(hint).into());
            }
            Location::Path(path) => match PathKind::of(path) {
                PathKind::Folder => Form::Folder(path.clone()),
                PathKind::Lock => Form::Lock(lock::read(path)?.unwrap_or_default()),
                PathKind::Archive => {
                    let (image, annotations) = archive::open(path)?;
                    Form::Image(Box::new(image), Delta::from_annotations(&annotations)?)
                }
            },
        };
        Ok(Self { name: location.to_string(), form })
    }

    pub fn image(&self) -> Option<&StoredImage> {
        if let Form::Image(image, _) = &self.form { Some(image) } else { None }
    }

    pub fn delta(&self) -> Option<&Delta> {
        if let Form::Image(_, delta) = &self.form { delta.as_ref() } else { None }
    }

    /// For uses that need all of the packages' bytes to be there.
    pub fn require_whole(&self) -> Result<()> {
        self.delta().map_or(Ok(()), |delta| {
            Err(problem!("{} is a delta on top of {delta}", self.name)
                .hint("import it with `tfbake copy`, and use the result")
                .into())
        })
    }

    pub fn views(&self) -> Result<Vec<View>> {
        let read = || match &self.form {
            Form::Folder(folder) => Ok(vec![View {
                contents: Contents::of_folder(folder, Depth::Inventory)?,
                ..View::default()
            }]),
            Form::Image(image, _) => image
                .variants()?
                .iter()
                .map(|variant| LayerReader::new(image, variant, Depth::Inventory).view())
                .collect(),
            Form::Lock(lock) => {
                let held = |pin: &Pin| {
                    let package = Package { pin: pin.clone(), size: 0, evidence: None };
                    (
                        pin.id.clone(),
                        FoundPackage { package, layout: Layout::Packed, is_recorded: true },
                    )
                };
                let mut contents = Contents::default();
                contents.packages = lock.pins().map(held).collect();
                anyhow::Ok(vec![View { contents, base: lock.base.clone(), ..View::default() }])
            }
        };
        read().with_context(|| format!("cannot read {}", self.name))
    }
}

/// The packages of all the views.
pub fn packages(views: &[View]) -> BTreeMap<&PackageId, &FoundPackage> {
    views.iter().flat_map(|view| &view.contents.packages).collect()
}

/// For uses that would otherwise pass over a broken package without a word.
pub fn require_usable(views: &[View]) -> Result<()> {
    let broken = views.iter().flat_map(|view| {
        view.contents.unusable.iter().map(|(id, why)| problem!("{id} is unusable: {why}"))
    });
    let astray = views.iter().flat_map(|view| {
        let listed = view.contents.inventory.iter().flat_map(|inventory| inventory.packages.keys());
        listed.filter(|id| {
            !view.contents.unusable.contains_key(id)
                && !view.contents.packages.get(id).is_some_and(|held| held.is_recorded)
        })
    });
    let problems = broken.chain(
        astray.map(|id| problem!("{id} is in the inventory, but is missing or has other bytes")),
    );
    crate::error::none(
        problems
            .map(|problem| {
                problem.hint("`tfbake verify` shows all that is wrong with it").verdict()
            })
            .collect(),
    )
}
