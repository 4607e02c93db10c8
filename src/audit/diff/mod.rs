//! What differs between two targets.

mod files;
mod layer_pins;
mod layers;
mod modules;
mod providers;
mod settings;
mod text;
mod tools;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde::Serialize;

use self::layers::LayerChange;
use self::modules::{ModuleChange, ModuleComparer};
use self::providers::ProviderChange;
pub use self::text::Style;
use self::tools::ToolChange;
use crate::artifact::ArtifactPin;
use crate::cache::Cache;
use crate::image::read::InImage;
use crate::inspect::{BaseRecord, TargetContents, View};
use crate::lock::{ImagePin, PinChange};
use crate::provider::Layout;

#[derive(Default, Serialize)]
pub struct Difference {
    pub added: Vec<ProviderChange>,
    pub removed: Vec<ProviderChange>,
    pub changed: Vec<ProviderChange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    modules: Vec<ModuleChange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    baked_tools: Vec<PinChange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    layers: Vec<LayerChange>,
    pub base: Option<Change<Option<ImagePin>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolChange>,
    pub layout: Option<Change<Layout>>,
    /// Only then is the rest compared.
    #[serde(skip)]
    is_of_images: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    platforms: Option<Change<BTreeSet<Slot>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<ImageChange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    variables: Vec<ImageChange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    settings: Vec<ImageChange>,
}

/// A change is one thing as the old target and the new one have it.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Change<T> {
    before: T,
    after: T,
}

/// A slot is an image's platform, with its rank where an index has several for one.
type Slot = String;

#[derive(Clone, Copy)]
struct ImageSide<'a> {
    view: &'a View,
    image: &'a InImage,
}

/// This is a file, a variable or a setting by its name, in words, with `None` for a side that lacks
/// it.
type Named = (String, Change<Option<String>>);

/// An image change is one file, variable or setting that differs alike on some platforms.
#[derive(Serialize)]
struct ImageChange {
    name: String,
    #[serde(flatten)]
    change: Change<Option<String>>,
    platforms: BTreeSet<Slot>,
    #[serde(skip)]
    is_on_every_platform: bool,
}

/// Returns `None` for a target that is no image.
fn image_sides(side: &TargetContents) -> Option<BTreeMap<Slot, ImageSide<'_>>> {
    let mut image_sides = BTreeMap::new();
    for view in &side.views {
        let image = view.image()?;
        let platform = image.platform_image.platform.platform();
        let mut slots = (1..).map(|rank| match rank {
            1 => platform.to_string(),
            _ => format!("{platform} ({rank})"),
        });
        image_sides
            .insert(slots.find(|slot| !image_sides.contains_key(slot))?, ImageSide { view, image });
    }
    (!image_sides.is_empty()).then_some(image_sides)
}

fn base_change(old: &TargetContents, new: &TargetContents) -> Option<Change<Option<ImagePin>>> {
    if matches!(old.base, BaseRecord::Unknown) || matches!(new.base, BaseRecord::Unknown) {
        return None;
    }
    Change::between(old.base.pin().cloned(), new.base.pin().cloned())
}

/// A side's layout is known where it holds packages, which a lock does not.
fn layout_change(old: &TargetContents, new: &TargetContents) -> Option<Change<Layout>> {
    let layout = |side: &TargetContents| side.records().values().next()?.layout;
    Change::between(layout(old)?, layout(new)?)
}

impl<T: PartialEq> Change<T> {
    fn between(before: T, after: T) -> Option<Self> {
        (before != after).then_some(Self { before, after })
    }
}

impl ImageChange {
    fn gather(by_platform: BTreeMap<&Slot, Vec<Named>>) -> Vec<Self> {
        let all = by_platform.len();
        let mut gathered = BTreeMap::<Named, BTreeSet<Slot>>::new();
        for (platform, changes) in by_platform {
            for named in changes {
                gathered.entry(named).or_default().insert(platform.clone());
            }
        }
        let mut changes = Vec::new();
        for ((name, change), platforms) in gathered {
            changes.push(Self {
                name,
                change,
                is_on_every_platform: platforms.len() == all,
                platforms,
            });
        }
        changes
    }
}

impl Difference {
    pub fn between(
        old: &TargetContents,
        new: &TargetContents,
        cache: &Cache,
        wants_patches: bool,
    ) -> Result<Self> {
        old.require_one_reading()?;
        new.require_one_reading()?;
        let mut difference = Self {
            layers: layers::compare(old, new)?,
            base: base_change(old, new),
            layout: layout_change(old, new),
            ..Self::default()
        };
        difference.tools = ToolChange::between(&old.tools, &new.tools, difference.base.is_some());
        let mut changed_providers = BTreeSet::new();
        let mut changed_modules = Vec::new();
        for change in PinChange::between(&old.pins, &new.pins) {
            match change.pin() {
                ArtifactPin::Package(pin) => drop(changed_providers.insert(pin.id.address.clone())),
                ArtifactPin::Module(_) => changed_modules.push(change),
                ArtifactPin::Tool(_) => difference.baked_tools.push(change),
            }
        }
        let comparer = ModuleComparer { targets: [old, new], cache, wants_patches };
        difference.modules = comparer.describe_all(changed_modules);
        providers::describe_all(changed_providers, old, new, &mut difference);
        if let (Some(old), Some(new)) = (image_sides(old), image_sides(new)) {
            difference.compare_images(&old, &new)?;
        }
        Ok(difference)
    }

    /// All of a new platform's image is new, and nothing enters with one that is dropped.
    fn compare_images(
        &mut self,
        old: &BTreeMap<Slot, ImageSide>,
        new: &BTreeMap<Slot, ImageSide>,
    ) -> Result<()> {
        self.is_of_images = true;
        self.platforms =
            Change::between(old.keys().cloned().collect(), new.keys().cloned().collect());
        let (mut files, mut variables, mut settings) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for (platform, &after) in new {
            let before = old.get(platform).copied();
            let changes = files::compare(before, after, self.base.is_some());
            files.insert(platform, changes.context("cannot compare the images' files")?);
            let (before, after) =
                (before.map(|old| &old.image.platform_image), &after.image.platform_image);
            variables.insert(platform, settings::compare(before, after, settings::variables));
            settings.insert(platform, settings::compare(before, after, settings::others));
        }
        self.files = ImageChange::gather(files);
        self.variables = ImageChange::gather(variables);
        self.settings = ImageChange::gather(settings);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty()
            && self.removed.is_empty()
            && self.changed.is_empty()
            && self.modules.is_empty()
            && self.baked_tools.is_empty()
            && self.layers.is_empty()
            && self.base.is_none()
            && self.tools.is_empty()
            && self.layout.is_none()
            && self.platforms.is_none()
            && self.files.is_empty()
            && self.variables.is_empty()
            && self.settings.is_empty()
    }
}
