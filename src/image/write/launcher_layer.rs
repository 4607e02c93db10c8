//! Puts the launcher in front of the image's terraform, tofu and terragrunt.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::commands::Commands;
use super::launcher_binary::LauncherBinary;
use super::placement::Placement;
use super::{Base, ImageSettings};
use crate::cache::Cache;
use crate::fetch::hosts::{CONFIG_VARIABLE, IMAGE_CONFIG_VARIABLE, OLD_CONFIG_VARIABLE};
use crate::image::layer::{Files, Layer, LayerContent};
use crate::launcher::{BINARY, LAUNCH_LINK, LINK_FOLDER, MIRROR_LINK, OWN_NAME, PROFILE};
use crate::mirror::inventory::LauncherRecord;
use crate::module::{ModuleKind, ModulePins};
use crate::oci::MediaTypes;
use crate::support::error::problem;
use crate::support::files;
use crate::support::phrase::listing;
use crate::support::progress::Progress;
use crate::tool::Tool;

/// A launcher layer comes with the variables that it needs.
pub struct LauncherLayer {
    pub layer: Layer,
    pub record: LauncherRecord,
    pub variables: Vec<(&'static str, String)>,
}

/// The site of a launcher is the image as it would be without one.
pub struct LauncherSite<'a> {
    pub settings: &'a ImageSettings,
    pub base: &'a Base,
    pub placement: &'a Placement,
    pub added: &'a Files,
    pub commands: &'a Commands,
    pub media_types: MediaTypes,
}

impl LauncherSite<'_> {
    pub fn layer(
        &self,
        binary: &LauncherBinary,
        modules: &ModulePins,
        cache: &Cache,
        progress: &Progress,
    ) -> Result<LauncherLayer> {
        let mirror_path = self.placement.mirror_path.as_str();
        let home = files::parent(Path::new(BINARY));
        ensure!(
            !files::overlap(home, mirror_path.as_ref()),
            problem!("the launcher is in {}, and the mirror cannot share that", home.display())
                .hint("choose another --mirror-path")
        );
        let mut files = Files::default();
        files.compresses = true;
        binary.add_to(&mut files)?;

        let folders = self.search_path();
        require_git(modules, self.find(Tool::Git.program(), &folders).is_some())?;
        // Terragrunt chooses its engine by which it finds, so no link may stand for a missing one.
        let mut linked = self.names_of_tools(&folders);
        if linked.is_empty() {
            progress.warn(&format!(
                "the base has no terraform, tofu or terragrunt on its PATH; one that is installed \
                 later gets the launcher only if it comes after {LINK_FOLDER} there"
            ));
            linked = Tool::OF_JOB.map(|tool| tool.program().to_owned()).into();
        }
        for name in linked.iter().map(String::as_str).chain([OWN_NAME]) {
            files.add(
                &format!("{LINK_FOLDER}/{name}"),
                LayerContent::Link("../tfbake".to_owned()),
            )?;
        }
        files.add(LAUNCH_LINK, LayerContent::Link("tfbake".to_owned()))?;
        let to_mirror = files::relative(mirror_path.as_ref(), home);
        files.add(MIRROR_LINK, LayerContent::Link(to_mirror))?;
        files.add(
            PROFILE,
            LayerContent::Bytes(format!("export PATH=\"{LINK_FOLDER}:$PATH\"\n").into()),
        )?;

        files.keep_folders_of(&self.placement.base_files);
        let digests = cache.remembered(&files.cache_key(), || files.digests())?;
        let key = format!("launcher in {}", digests.diff_id);
        let sha256 = cache.remembered(&key, || files.program_hash(BINARY))?;
        Ok(LauncherLayer {
            record: LauncherRecord { sha256, layer: digests.diff_id.0 },
            layer: files.into_layer(digests, self.media_types, "launcher".to_owned()),
            variables: self.variables(&folders),
        })
    }

    fn variables(&self, folders: &[&str]) -> Vec<(&'static str, String)> {
        let mut variables = vec![
            ("PATH", [&[LINK_FOLDER], folders].concat().join(":")),
            (IMAGE_CONFIG_VARIABLE, self.placement.cli_config_path.to_string()),
        ];
        // The image's own config takes that variable, and the launcher joins the two.
        let of_base = self.base.platform_image.variable(CONFIG_VARIABLE);
        if let Some(path) = of_base.filter(|path| self.base.has_own_config_at(path)) {
            variables.push((OLD_CONFIG_VARIABLE, path.to_owned()));
        }
        variables
    }

    fn search_path(&self) -> Vec<&str> {
        let path = self.settings.customisation.search_path(Some(&self.base.platform_image));
        let mut folders = self.commands.before(path);
        folders.retain(|folder| *folder != LINK_FOLDER);
        folders
    }

    /// Returns the real path of the program that these folders have under this name.
    fn find(&self, name: &str, folders: &[&str]) -> Option<PathBuf> {
        if self.commands.names.contains(name) {
            return Some(Path::new(&self.commands.folder).join(name));
        }
        let base_files = &self.placement.base_files;
        folders.iter().find_map(|folder| {
            let place = files::resolve(folder.as_ref(), name);
            let in_real_folder = base_files.real_path(folder.as_ref()).join(name);
            let real = base_files.real_path(&place);
            let added =
                [in_real_folder, real.clone()].into_iter().find(|it| self.added.has_program(it));
            added.or_else(|| base_files.has_program(&place).then_some(real))
        })
    }

    /// Returns every name under which these folders have terraform, tofu or terragrunt.
    fn names_of_tools(&self, folders: &[&str]) -> BTreeSet<String> {
        let base_files = &self.placement.base_files;
        let mut names = self.commands.names.clone();
        for folder in folders.iter().map(|folder| base_files.real_path(folder.as_ref())) {
            let in_base = base_files.within(&folder).map(|(path, _)| path.clone());
            let paths = in_base.chain(self.added.paths()).filter(|it| files::parent(it) == folder);
            names.extend(paths.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())));
        }
        names.retain(|name| {
            let real = self.find(name, folders);
            real.is_some_and(|real| Tool::of_program(name.as_ref(), &real).is_some())
        });
        names
    }
}

fn require_git(modules: &ModulePins, has_git: bool) -> Result<()> {
    let from_git: Vec<_> =
        modules.iter().map(|pin| &pin.id).filter(|id| id.kind == ModuleKind::Git).collect();
    ensure!(
        from_git.is_empty() || has_git,
        problem!("the base has no git on its PATH, and init runs git for {}", listing(from_git))
            .hint("build on a base that has git, or take those modules from a registry")
    );
    Ok(())
}
