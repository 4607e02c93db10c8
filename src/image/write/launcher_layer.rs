//! Puts the launcher in front of the base's terraform, tofu and terragrunt.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::placement::Placement;
use super::{Base, ImageSettings, launcher_binary};
use crate::cache::Cache;
use crate::fetch::hosts::{CONFIG_VARIABLE, IMAGE_CONFIG_VARIABLE, OLD_CONFIG_VARIABLE};
use crate::image::layer::{Files, Layer, LayerContent};
use crate::launcher::{
    BINARY, DEFAULT_PATH, LAUNCH_LINK, LINK_FOLDER, MIRROR_LINK, PROFILE, PROGRAMS,
};
use crate::mirror::inventory::LauncherRecord;
use crate::module::{ModuleKind, ModulePins};
use crate::oci::MediaTypes;
use crate::support::error::problem;
use crate::support::files;
use crate::support::phrase::listing;
use crate::support::platform::Platform;
use crate::support::progress::Progress;

/// A launcher layer comes with the variables that it needs.
pub struct LauncherLayer {
    pub layer: Layer,
    pub record: LauncherRecord,
    pub variables: Vec<(&'static str, String)>,
}

/// The site of a launcher is the image as it would be without one.
pub struct LauncherSite<'a> {
    pub settings: &'a ImageSettings,
    pub platform: &'a Platform,
    pub base: &'a Base,
    pub placement: &'a Placement,
    pub added: &'a Files,
    pub media_types: MediaTypes,
}

impl LauncherSite<'_> {
    pub fn layer(
        &self,
        modules: &ModulePins,
        cache: &Cache,
        progress: &Progress,
    ) -> Result<LauncherLayer> {
        let mirror_path = self.placement.mirror_path.as_str();
        let home = files::parent(Path::new(BINARY));
        ensure!(
            !files::overlap(home, mirror_path.as_ref()),
            problem!("the launcher lies in {}, and the mirror cannot share that", home.display())
                .hint("choose another --mirror-path")
        );
        let mut files = Files::default();
        files.compresses = true;
        launcher_binary::add_to(&mut files, &self.settings.launchers, self.platform, cache)?;

        let folders = self.search_path();
        let installed = self.installed(&folders);
        require_git(modules, &installed)?;
        // Terragrunt chooses its engine by which it finds, so no link may stand for a missing one.
        let mut linked = PROGRAMS.to_vec();
        linked.retain(|name| installed.contains(name));
        if linked.is_empty() {
            progress.warn(&format!(
                "the base has no terraform, tofu or terragrunt on its PATH; one that is installed \
                 later gets the baked modules only if it comes after {LINK_FOLDER} there"
            ));
            linked = PROGRAMS.to_vec();
        }
        for name in linked {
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
        let chosen = self.settings.customisation.variables.get("PATH").map(String::as_str);
        let path = chosen.or(self.base.platform_image.variable("PATH")).unwrap_or(DEFAULT_PATH);
        path.split(':').filter(|folder| *folder != LINK_FOLDER).collect()
    }

    fn installed(&self, folders: &[&str]) -> Vec<&'static str> {
        let base_files = &self.placement.base_files;
        let is_there = |place: PathBuf| {
            base_files.has_program(&place)
                || self.added.has_program(&place)
                || self.added.has_program(&base_files.real_path(&place))
        };
        let mut names = [&PROGRAMS[..], &["git"]].concat();
        names.retain(|name| {
            folders.iter().any(|folder| is_there(files::resolve(folder.as_ref(), name)))
        });
        names
    }
}

fn require_git(modules: &ModulePins, installed: &[&str]) -> Result<()> {
    let from_git: Vec<_> =
        modules.iter().map(|pin| &pin.id).filter(|id| id.kind == ModuleKind::Git).collect();
    ensure!(
        from_git.is_empty() || installed.contains(&"git"),
        problem!("the base has no git on its PATH, and init runs git for {}", listing(from_git))
            .hint("build on a base that has git, or take those modules from a registry")
    );
    Ok(())
}
