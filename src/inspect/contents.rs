//! What a target holds: records, which every target has, and bytes, which a lock has not.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};

use super::view::View;
use crate::artifact::{Artifact, ArtifactId, ArtifactPins, Artifacts, StoredPackage};
use crate::image::read::InImage;
use crate::lock::{ImagePin, Lock};
use crate::mirror::Damage;
use crate::module::{ModuleId, ModulePin, ModulePins};
use crate::provider::{Hashes, Layout, PackageId, Pin, Trust};
use crate::support::error;
use crate::support::platform::Platform;
use crate::tool::{PlatformTools, ToolPin};

/// A target's contents are all that was read from it.
pub struct TargetContents {
    /// An image has one for each of its platforms, and any other target has one.
    pub catalogs: Vec<Catalog>,
    /// These are of all platforms.
    pub pins: ArtifactPins,
    /// It is set where the target is a lock, which also pins layers and facts about the base.
    pub lock: Option<Lock>,
    pub base: BaseRecord,
    pub tools: PlatformTools,
    /// These are the mirrors that have the bytes. A lock has none.
    pub views: Vec<View>,
}

/// A catalog is what one `init` would find to choose from.
#[derive(Default)]
pub struct Catalog {
    pub packages: BTreeMap<PackageId, Record>,
    /// These are the ones that `init` would choose and then fail on, with why.
    pub unusable: BTreeMap<PackageId, String>,
    /// It is set for an image, which serves only that platform.
    pub platform: Option<Platform>,
}

/// A record is what a target says of one package.
pub struct Record {
    pub hashes: Hashes,
    /// It is `None` where no lock or inventory speaks for these bytes.
    pub trust: Option<Trust>,
    /// It is `None` in a lock, from which a mirror of either layout can be made.
    pub layout: Option<Layout>,
}

/// A base record is what a target says of its base image.
pub enum BaseRecord {
    /// A directory does not say, nor does an image that tfbake did not make.
    Unknown,
    NoBase,
    Pinned(ImagePin),
}

impl BaseRecord {
    fn of(pin: Option<&ImagePin>) -> Self {
        match pin {
            Some(pin) => Self::Pinned(pin.clone()),
            None => Self::NoBase,
        }
    }

    pub fn pin(&self) -> Option<&ImagePin> {
        match self {
            Self::Pinned(pin) => Some(pin),
            Self::Unknown | Self::NoBase => None,
        }
    }
}

impl Catalog {
    /// Returns the ids of the usable packages and the unusable, between which `init` cannot tell as
    /// it chooses.
    pub fn all_ids(&self) -> impl Iterator<Item = &PackageId> {
        self.packages.keys().chain(self.unusable.keys())
    }
    fn of(view: &View) -> Self {
        let mut catalog = Self::default();
        for (id, damage) in &view.contents.damage {
            if let (ArtifactId::Package(id), Damage::Unusable(why)) = (id, damage) {
                catalog.unusable.insert(id.clone(), why.clone());
            }
        }
        for found in view.contents.artifacts.packages() {
            let Pin { id, hashes, trust } = found.package.pin.clone();
            let trust = view.contents.is_as_listed(&ArtifactId::from(&id)).then_some(trust);
            catalog.packages.insert(id, Record { hashes, trust, layout: Some(found.layout) });
        }
        if let Some(image) = view.image() {
            catalog.platform = Some(image.platform_image.platform.platform());
        }
        catalog
    }
}

impl TargetContents {
    pub fn of_lock(lock: &Lock) -> Self {
        let mut catalog = Catalog::default();
        for Pin { id, hashes, trust } in lock.packages().cloned() {
            catalog.packages.insert(id, Record { hashes, trust: Some(trust), layout: None });
        }
        Self {
            catalogs: vec![catalog],
            pins: lock.pins().clone(),
            lock: Some(lock.clone()),
            base: BaseRecord::of(lock.base_pin()),
            tools: lock.base.as_ref().map(|base| base.tools.clone()).unwrap_or_default(),
            views: Vec::new(),
        }
    }

    pub fn of_views(views: Vec<View>) -> Self {
        let labels = views.first().and_then(|view| view.image()?.labels.as_ref());
        let base = match labels {
            Some(labels) => BaseRecord::of(labels.base.as_ref()),
            None => BaseRecord::Unknown,
        };
        let mut pins = ArtifactPins::default();
        for View { contents, .. } in &views {
            // The engines go by the packages that they find, and the launcher by the inventory.
            let listed = contents.listed().filter(|artifact| artifact.as_package().is_none());
            for artifact in contents.artifacts.iter().chain(listed) {
                pins.insert(artifact.pin());
            }
        }
        let mut tools = PlatformTools::new();
        for image in views.iter().filter_map(View::image) {
            // A layer above ours may have brought other tools.
            if let Some(labels) = &image.labels
                && image.is_as_built()
            {
                tools.insert(image.platform_image.platform.platform(), labels.tools.clone());
            }
        }
        let catalogs = views.iter().map(Catalog::of).collect();
        Self { catalogs, pins, lock: None, base, tools, views }
    }

    pub fn modules(&self) -> ModulePins {
        self.pins.modules()
    }

    pub fn record(&self, id: &PackageId) -> Option<&Record> {
        self.catalogs.iter().find_map(|catalog| catalog.packages.get(id))
    }

    /// Returns the records of all platforms.
    pub fn records(&self) -> BTreeMap<&PackageId, &Record> {
        self.catalogs.iter().flat_map(|catalog| &catalog.packages).collect()
    }

    /// Returns the launcher's fault in any runner image among the views.
    pub fn launcher_fault(&self) -> Option<String> {
        let is_runner =
            |image: &&InImage| image.labels.as_ref().is_none_or(|labels| labels.base.is_some());
        self.views
            .iter()
            .filter_map(View::image)
            .filter(is_runner)
            .find_map(|image| image.launcher_fault.clone())
    }

    /// Returns why a report on it would be empty, although it is not meant to be.
    pub fn why_empty(&self) -> Option<String> {
        let is_empty = |view: &&View| {
            view.contents.inventory.is_none() && view.contents.artifacts.iter().next().is_none()
        };
        let view = self.views.iter().find(is_empty)?;
        match view.image().map(|image| &image.labels) {
            None => Some("the directory is not a mirror".to_owned()),
            Some(None) => None,
            Some(Some(labels)) => Some(format!(
                "the image's CLI config does not lead to its mirror, {}, so `terraform init` \
                 finds no provider",
                labels.mirror_path
            )),
        }
    }

    /// Fails for an ambiguity anywhere above the base, as a report on all of an image's files must.
    pub fn require_one_reading(&self) -> Result<()> {
        let images = self.views.iter().filter_map(View::image);
        error::none(images.flat_map(|image| image.other_ambiguities.clone()).collect())
    }

    pub fn damaged_modules(&self) -> BTreeMap<&ModuleId, &Damage> {
        let mut damaged = BTreeMap::new();
        for (id, damage) in self.views.iter().flat_map(|view| &view.contents.damage) {
            if let ArtifactId::Module(id) = id {
                damaged.insert(id, damage);
            }
        }
        damaged
    }

    pub fn stored_package(&self, id: &PackageId) -> Option<(&View, &StoredPackage)> {
        self.views.iter().find_map(|view| Some((view, view.contents.artifacts.package(id)?)))
    }

    /// Writes the module's file at `path`. `name` is the target's.
    pub fn take_module(&self, pin: &ModulePin, path: &Path, name: &str) -> Result<()> {
        let artifact = Artifact::module(pin);
        // Its own pin may differ in all that is not the file, such as the host's services.
        let own = self.pins.get(&artifact.id()).and_then(|own| own.as_module());
        match self.views.first() {
            Some(view) if own.is_some_and(|own| own.sha256 == pin.sha256) => {
                view.extract_to(&artifact, path, name)
            }
            _ => bail!("{name} does not contain {}", pin.id),
        }
    }

    /// Returns the tool as one of its mirrors has it whole, with that mirror.
    pub fn stored_tool(&self, pin: &ToolPin) -> Option<(&View, &Artifact)> {
        self.views.iter().find_map(|view| {
            let found = view.contents.artifacts.get(&ArtifactId::Tool(pin.id.clone()))?;
            found.as_tool()?.pin.has_bytes_of(pin).then_some((view, found))
        })
    }

    /// Returns the artifacts whose bytes are here, of all platforms.
    pub fn stored(&self) -> Artifacts {
        let mut stored = Artifacts::default();
        stored.extend(self.views.iter().flat_map(|view| view.contents.artifacts.iter().cloned()));
        stored
    }
}
