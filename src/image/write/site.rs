//! All decisions about an image that depend on the base's files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::base_files::BaseFiles;
use super::commands::Commands;
use super::elf::LIBRARY_FOLDER;
use super::placement::Placement;
use super::plugin_link::PluginLink;
use super::{Base, ImageInputs, ImageSettings, additions};
use crate::cache::Cache;
use crate::image::SHARED_CLI_CONFIG;
use crate::image::layer::Files;
use crate::launcher::{LINK_FOLDER, PROFILE};
use crate::lock::{FileFacts, Search};
use crate::oci::PathKind;
use crate::support::files;
use crate::support::platform::Platform;
use crate::tool::Tool;
use crate::tool::terragrunt::ENGINE_VARIABLES;

/// A site is one platform's image as it would be with no artifact and no launcher in it.
pub struct Site {
    pub(super) placement: Placement,
    pub(super) commands: Commands,
    pub(super) plugin_link: PluginLink,
    pub(super) added: Files,
    /// These are the folders of PATH, without the launcher's.
    pub(super) search_path: Vec<String>,
}

impl Site {
    /// `base` is `None` for `scratch`.
    pub(super) fn new(
        settings: &ImageSettings,
        platform: &Platform,
        base: Option<&Base>,
        inputs: &ImageInputs,
        has_launcher: bool,
        cache: &Cache,
    ) -> Result<Self> {
        let base_files = match base {
            Some(base) if has_launcher || settings.needs_base_files(Some(base), inputs) => {
                BaseFiles::of(base, cache)
            }
            _ => BaseFiles::default(),
        };
        let placement = Placement::new(settings, base, has_launcher, base_files)?;
        let commands = Commands::new(inputs.tools, platform, &placement.mirror_path)?;
        if let Some(base) = base {
            commands.require_none_lost(base, &placement.base_files)?;
        }
        let customisation = &settings.customisation;
        let added = additions::files(&customisation.additions, &placement)?;
        let mut folders =
            commands.before(customisation.search_path(base.map(|it| &it.platform_image)));
        folders.retain(|folder| *folder != LINK_FOLDER);
        Ok(Self {
            plugin_link: PluginLink::new(&placement, &added)?,
            search_path: folders.into_iter().map(str::to_owned).collect(),
            placement,
            commands,
            added,
        })
    }

    /// Makes the site that a later build will have, and asks all that such a build and its check
    /// will ask of the base. It counts on a launcher, as a flag may add one. `earlier` has further
    /// questions, such as those of a build's flags.
    pub fn survey(
        settings: &ImageSettings,
        platform: &Platform,
        base: &Base,
        inputs: &ImageInputs,
        earlier: Option<&FileFacts>,
        cache: &Cache,
    ) -> Result<Self> {
        // The release job may make a file before it adds it.
        let mut settings = settings.clone();
        let additions = &mut settings.customisation.additions;
        let absent = Vec::from_iter(additions.extract_if(.., |addition| !addition.source.exists()));
        let site = Self::new(&settings, platform, Some(base), inputs, true, cache)?;
        let base_files = &site.placement.base_files;
        for addition in absent {
            base_files.real_path(&addition.root())?;
        }

        // The layers that are made later keep the modes of these paths' folders.
        let own_paths = [
            settings.mirror_path.as_str(),
            SHARED_CLI_CONFIG,
            LINK_FOLDER,
            LIBRARY_FOLDER,
            PROFILE,
        ];
        for path in own_paths {
            base_files.kind(path.as_ref())?;
        }

        site.names_of_tools()?;
        // This machine's own variables and paths must not get into the lock.
        let variables = base.platform_image.environment().with(&settings.customisation.variables);
        let mut programs = BTreeSet::new();
        for unit in inputs.units {
            let binary = unit.toolchain.binary.as_ref().and_then(|it| it.text.as_deref());
            programs.extend(binary.filter(|program| !unit.brings_program(program)));
        }
        programs.extend(ENGINE_VARIABLES.iter().filter_map(|name| variables.get(name)));
        programs.extend(Tool::ALL.map(Tool::program));
        for program in programs {
            for folder in &site.search_path {
                site.program_at(&files::resolve(folder.as_ref(), program))?;
            }
        }
        earlier.map(|facts| base_files.ask_as(facts)).transpose()?;
        Ok(site)
    }

    /// Returns what it has learnt of the base's files.
    pub fn facts(&self) -> FileFacts {
        self.placement.base_files.answers_given()
    }

    /// Tells whether the base's files are known, without which no program is found in it.
    pub fn knows_base(&self) -> bool {
        self.placement.base_files.is_known()
    }

    /// Tells whether the lock has lacked an answer, so that the base's layers had to give it.
    pub fn has_read_base(&self) -> bool {
        self.placement.base_files.has_read_layers()
    }

    /// Returns the real path of the base's or the user's program that this path leads to.
    pub fn program_at(&self, path: &Path) -> Result<Option<PathBuf>> {
        let base_files = &self.placement.base_files;
        let name = path.file_name().unwrap_or_default();
        let in_real_folder = base_files.real_path(files::parent(path))?.join(name);
        let real = base_files.real_path(path)?;
        if let Some(added) = [&in_real_folder, &real].into_iter().find(|it| self.added.has(it)) {
            return Ok(self.added.has_program(added).then(|| added.clone()));
        }
        Ok((base_files.kind(&real)? == PathKind::Program).then_some(real))
    }

    /// Returns the real path of the program that PATH has under this name.
    pub(super) fn find(&self, name: &str) -> Result<Option<PathBuf>> {
        if self.commands.names.contains(name) {
            return Ok(Some(Path::new(&self.commands.folder).join(name)));
        }
        for folder in &self.search_path {
            if let Some(real) = self.program_at(&files::resolve(folder.as_ref(), name))? {
                return Ok(Some(real));
            }
        }
        Ok(None)
    }

    /// Returns every name under which PATH has terraform, tofu or terragrunt.
    pub(super) fn names_of_tools(&self) -> Result<BTreeSet<String>> {
        let base_files = &self.placement.base_files;
        let mut candidates = self.commands.names.clone();
        for folder in &self.search_path {
            let folder = base_files.real_path(folder.as_ref())?;
            let mut paths = base_files.search(Search::Tools, &folder)?;
            let added = self.added.paths().filter(|path| Tool::of_name(path).is_some());
            paths.extend(added.filter(|path| files::parent(path) == folder));
            candidates
                .extend(paths.iter().filter_map(|it| Some(it.file_name()?.to_str()?.to_owned())));
        }
        let mut names = BTreeSet::new();
        for name in candidates {
            if self
                .find(&name)?
                .is_some_and(|real| Tool::of_program(name.as_ref(), &real).is_some())
            {
                names.insert(name);
            }
        }
        Ok(names)
    }
}
