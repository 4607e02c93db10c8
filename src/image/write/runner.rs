//! Assembles the image of one platform from its layers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};

use super::launcher_layer::{self, LauncherLayer, LauncherLinks};
use super::layer_options::MOST_MODULE_LAYERS;
use super::{
    Base, ImageInputs, ImageSettings, LauncherSupply, LayerOptions, Site, Zips, config,
    layer_options,
};
use crate::artifact::{Artifact, ArtifactId};
use crate::cache::Cache;
use crate::fetch::hosts::{CONFIG_VARIABLE, data_folders};
use crate::image::labels::Labels;
use crate::image::layer::{Files, Layer, LayerContent, whiteout_layer};
use crate::image::{DEFAULT_MIRROR_PATH, LayerRole};
use crate::launcher::LINK_FOLDER;
use crate::mirror::inventory::{Inventory, LauncherRecord};
use crate::mirror::{cli_config, indexes};
use crate::oci::layer::LayerDigests;
use crate::oci::{Blob, Bundle, Descriptor, ImagePlatform, Manifest, MediaTypes};
use crate::support::phrase::listing;
use crate::support::platform::Platform;
use crate::support::progress::Progress;
use crate::tool::{Tool, Tools};

/// Docker's classic store stops at 125, and users build on the image.
const MOST_LAYERS: usize = 100;

/// A runner is the image for one platform, before its artifacts are at hand.
pub struct Runner<'a> {
    settings: &'a ImageSettings,
    pub platform: Platform,
    base: Option<Base>,
    media_types: MediaTypes,
    pub site: Site,
    /// These are those of the base.
    pub tools: Tools,
    /// These are set beside those of the CLI config and the launcher.
    variables: BTreeMap<String, String>,
    pub base_layers: Vec<Blob>,
    added: Option<Layer>,
    has_modules: bool,
    /// It is `None` where nothing needs one, and on `scratch`, which has nothing to launch.
    launcher: Option<LauncherLayer>,
    /// These are the names that the launcher stands in front of.
    launched: BTreeSet<String>,
}

/// An artifact layer is a layer of the mirror, with the names of the artifacts in it.
pub struct ArtifactLayer {
    pub layer: Layer,
    pub artifacts: Vec<ArtifactId>,
}

impl<'a> Runner<'a> {
    /// `base` is `None` for `scratch`, which gets Docker's media types: not every registry takes OCI's.
    pub fn new(
        settings: &'a ImageSettings,
        platform: &Platform,
        base: Option<Base>,
        inputs: &ImageInputs,
        launchers: &LauncherSupply,
        cache: &Cache,
        progress: &Progress,
    ) -> Result<Self> {
        let modules = &inputs.modules;
        let platform_image = base.as_ref().map(|base| &base.platform_image);
        let media_types = settings
            .media_types
            .or(platform_image.map(|platform_image| platform_image.manifest.parsed.media_types()))
            .unwrap_or(MediaTypes::Docker);
        let customisation = &settings.customisation;
        let mut need = None;
        let mut base_layers = Vec::new();
        if let Some(base) = &base {
            need = settings.launcher_need(Some(base), inputs)?;
            for (layer, _) in &base.platform_image.layers {
                let descriptor = media_types.relabel(layer).context("cannot use the base")?;
                base_layers.push(base.image.blob(&descriptor));
            }
        }
        let site = Site::new(settings, platform, base.as_ref(), inputs, need.is_some(), cache)?;
        let mut launcher = None;
        let mut launched = BTreeSet::new();
        if let Some(need) = need {
            let links = LauncherLinks::new(&site)?;
            launcher = Some(launchers.layer(&links, platform, need, media_types)?);
            links.require_sound(modules, progress)?;
            launched = links.names;
        }
        let added = if customisation.additions.is_empty() {
            None
        } else {
            Some(site.added.clone().seal(media_types, "added files")?)
        };
        let commands = &site.commands;
        let tools = base.as_ref().map(|base| settings.customisation.tools_on(&base.tools));
        let may_have_terragrunt =
            base.is_some() || commands.names.contains(Tool::Terragrunt.program());
        let engine = inputs.engine_for_terragrunt.filter(|_| may_have_terragrunt);
        let mut variables = customisation.variables_with(engine, platform_image);
        if !commands.names.is_empty() {
            let folders = commands.before(customisation.search_path(platform_image));
            variables.insert("PATH".to_owned(), folders.join(":"));
        }
        Ok(Self {
            settings,
            variables,
            tools: tools.unwrap_or_default(),
            platform: platform.clone(),
            base,
            media_types,
            site,
            base_layers,
            added,
            has_modules: !modules.is_empty(),
            launcher,
            launched,
        })
    }

    /// Makes an image of the mirror alone for another system, to travel in one index with this one.
    /// Nothing runs it.
    pub fn carrier_for(
        &self,
        platform: &Platform,
        inputs: &ImageInputs,
        cache: &Cache,
    ) -> Result<Self> {
        let mut settings = self.settings.clone();
        settings.customisation.additions.clear();
        Ok(Self {
            settings: self.settings,
            platform: platform.clone(),
            base: None,
            media_types: self.media_types,
            site: Site::new(&settings, platform, None, inputs, false, cache)?,
            tools: Tools::default(),
            variables: BTreeMap::new(),
            base_layers: Vec::new(),
            added: None,
            has_modules: self.has_modules,
            launcher: None,
            launched: BTreeSet::new(),
        })
    }

    /// Returns how many layers the packages may have, and how many the modules.
    fn max_layers(&self) -> (usize, usize) {
        let own = 2 + usize::from(self.added.is_some()) + usize::from(self.launcher.is_some());
        let all =
            MOST_LAYERS.saturating_sub(self.base_layers.len() + own + self.site.commands.layers);
        let for_modules = if self.has_modules { MOST_MODULE_LAYERS.min(all / 2) } else { 0 };
        ((all - for_modules).max(1), for_modules.max(1))
    }

    pub fn layer_options(&self) -> LayerOptions {
        let (max_layers, max_module_layers) = self.max_layers();
        LayerOptions {
            mirror_path: self.site.placement.mirror_path.clone(),
            layout: self.settings.layout,
            single_member_gzip: self.settings.single_member_gzip,
            max_layers,
            max_module_layers,
        }
    }

    pub fn launcher_layer(&self) -> Result<Option<Layer>> {
        self.launcher.as_ref().map(LauncherLayer::layer).transpose()
    }

    pub fn package_layer(&self, zips: &Zips, cache: &Cache) -> Result<ArtifactLayer> {
        let ids = zips.iter().map(|(id, _)| *id);
        let files = self.layer_options().files(zips)?;
        self.artifact_layer(files, ids.clone().map(ArtifactId::from).collect(), listing(ids), cache)
    }

    pub fn descriptor_of(&self, digests: LayerDigests) -> Descriptor {
        digests.descriptor(self.media_types)
    }

    /// Makes a layer of artifacts that are no packages.
    pub fn file_layer(&self, artifacts: &[Artifact], cache: &Cache) -> Result<ArtifactLayer> {
        let files = self.layer_options().own_files(artifacts, cache)?;
        let ids = artifacts.iter().map(Artifact::id).collect();
        self.artifact_layer(files, ids, listing(artifacts), cache)
    }

    fn artifact_layer(
        &self,
        files: Files,
        artifacts: Vec<ArtifactId>,
        label: String,
        cache: &Cache,
    ) -> Result<ArtifactLayer> {
        let digests = layer_options::remembered_digests(&files, cache)?;
        let layer = files.into_layer(digests, self.media_types, label);
        Ok(ArtifactLayer { layer, artifacts })
    }

    fn index_layer(&self, layers: &[ArtifactLayer], mut inventory: Inventory) -> Result<Layer> {
        for ArtifactLayer { layer, artifacts } in layers {
            for id in artifacts {
                inventory.layers.insert(id.clone(), layer.diff_id);
            }
        }
        let mirror_path = &self.site.placement.mirror_path;
        if mirror_path.as_str() != DEFAULT_MIRROR_PATH {
            inventory.image_path = Some(mirror_path.to_string());
        }
        let mut files = Files::default();
        for (path, bytes) in indexes::files(&inventory.indexed()).chain(inventory.files()?) {
            files.add(&format!("{mirror_path}/{path}"), LayerContent::Bytes(bytes))?;
        }
        files.add(
            self.site.placement.cli_config_path.as_str(),
            LayerContent::Bytes(cli_config::render(mirror_path.as_str()).into_bytes()),
        )?;
        self.site.plugin_link.add_to(&mut files, mirror_path)?;
        self.site.commands.add_links(&mut files, &inventory.artifacts)?;
        if self.base.is_some() && !self.site.commands.names.is_empty() {
            self.site.commands.add_profile(&mut files)?;
        }
        // This layer comes last, so the packages' layers can be the same on every base.
        self.site.placement.keep_folders(&mut files)?;
        files.seal(self.media_types, "indexes and CLI config")
    }

    /// `inventory` lists the artifacts of these layers, and no others.
    pub fn assemble(
        &self,
        artifacts: &[ArtifactLayer],
        mut inventory: Inventory,
    ) -> Result<Bundle> {
        let settings = self.settings;
        let whiteout = whiteout_layer(self.site.placement.mirror_path.as_str(), self.media_types)?;
        let launcher = self.launcher_layer()?;
        if let Some((own, layer)) = self.launcher.as_ref().zip(launcher.as_ref()) {
            inventory.launcher =
                Some(LauncherRecord { sha256: own.program, layer: layer.diff_id.0 });
        }
        let index = self.index_layer(artifacts, inventory)?;
        let labels = Labels {
            mirror_path: self.site.placement.mirror_path.to_string(),
            cli_config_path: self.site.placement.cli_config_path.to_string(),
            index_layer: index.diff_id,
            has_launcher: self.launcher.is_some(),
            tools: self.tools.clone(),
            base: self.base.as_ref().map(|base| base.pin.clone()),
        };
        let mut layers = vec![(LayerRole::Whiteout, whiteout), (LayerRole::Index, index)];
        layers.extend(launcher.map(|layer| (LayerRole::Launcher, layer)));
        layers.extend(artifacts.iter().map(|it| (LayerRole::Artifacts, it.layer.clone())));
        layers.extend(self.added.iter().map(|layer| (LayerRole::AddedFiles, layer.clone())));
        layers.sort_by_key(|(role, _)| *role);
        let layers: Vec<Layer> = layers.into_iter().map(|(_, layer)| layer).collect();

        let own_variables = [
            (CONFIG_VARIABLE, self.site.placement.cli_config_path.as_str()),
            ("CHECKPOINT_DISABLE", "1"),
        ];
        let of_user = self.variables.get(data_folders::VARIABLE).map(String::as_str);
        let of_base = || self.base.as_ref()?.platform_image.variable(data_folders::VARIABLE);
        let data_variable = self.site.plugin_link.variable(of_user.or_else(of_base));
        let of_launcher = match (&self.launcher, &self.base) {
            (Some(_), Some(base)) => launcher_layer::variables(&self.site, base),
            _ => Vec::new(),
        };
        let variables = own_variables
            .into_iter()
            .chain(self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str())))
            .chain([(data_folders::VARIABLE, data_variable.as_str())])
            .chain(of_launcher.iter().map(|(name, value)| (*name, value.as_str())))
            .collect();
        let edits =
            config::ConfigEdits { layers: &layers, variables, labels, created: settings.created };
        let config = Blob::of_bytes(
            self.media_types.config(),
            "config",
            config::render(
                self.base.as_ref().map(|base| &base.platform_image),
                &self.platform,
                edits,
            )?,
        );

        let mut blobs = self.base_layers.clone();
        for blob in &mut blobs {
            // A base that is a runner may have the very same layer, and ours needs no download.
            let descriptor = blob.descriptor.clone();
            if let Some(own) = layers.iter().find(|it| it.digests().digest == descriptor.digest) {
                *blob = own.blob.clone();
                blob.descriptor = descriptor;
            }
        }
        blobs.extend(layers.into_iter().map(|layer| layer.blob));
        let manifest = Manifest::image(
            self.media_types,
            config.descriptor.clone(),
            blobs.iter().map(|blob| blob.descriptor.clone()).collect(),
        );
        blobs.insert(0, config);
        Ok(Bundle::new(manifest.seal()?, Vec::new(), blobs))
    }

    /// Tells whether the image has a program at this path, apart from the baked tools.
    pub fn has_program(&self, path: &Path) -> Result<bool> {
        Ok(self.launched.iter().any(|name| path == Path::new(LINK_FOLDER).join(name))
            || self.site.program_at(path)?.is_some())
    }

    pub fn image_platform(&self) -> ImagePlatform {
        self.base
            .as_ref()
            .map_or_else(|| (&self.platform).into(), |base| base.platform_image.platform.clone())
    }
}

/// Returns one platform's image as it is, or an index of several.
pub fn combine(images: &[(ImagePlatform, Bundle)]) -> Result<Bundle> {
    if let [(_, only)] = images {
        return Ok(only.clone());
    }
    let entries = images.iter().map(|(platform, image)| Descriptor {
        platform: Some(platform.clone()),
        ..image.root.descriptor()
    });
    let index = Manifest::index(
        images.first().context("there is no image")?.1.root.parsed.media_types(),
        entries.collect(),
    )
    .seal()?;
    Ok(Bundle::new(
        index,
        images.iter().map(|(_, image)| image.root.clone()).collect(),
        images.iter().flat_map(|(_, image)| image.blobs.clone()).collect(),
    ))
}
