//! Puts the launcher in front of the image's terraform, tofu and terragrunt.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};

use super::elf::LIBRARY_FOLDER;
use super::launcher_binary::LauncherBinary;
use super::{Base, Site};
use crate::cache::Cache;
use crate::fetch::hosts::{CONFIG_VARIABLE, IMAGE_CONFIG_VARIABLE, OLD_CONFIG_VARIABLE};
use crate::image::layer::{Files, Layer, LayerContent};
use crate::launcher::{BINARY, LAUNCH_LINK, LINK_FOLDER, MIRROR_LINK, OWN_NAME, PROFILE};
use crate::module::{ModuleKind, ModulePins};
use crate::oci::{Digest, MediaTypes};
use crate::support::error::problem;
use crate::support::files;
use crate::support::hash::Sha256;
use crate::support::phrase::listing;
use crate::support::progress::Progress;
use crate::tool::Tool;

pub struct LauncherLayer {
    /// This is the hash of the program, as the layer has it.
    pub program: Sha256,
    pub(super) content: LauncherContent,
}

pub(super) enum LauncherContent {
    /// These are hashed only when the layer is asked for, so that other work can go on meanwhile.
    Files(Files, MediaTypes, Cache),
    Reused(Box<Layer>),
}

impl LauncherLayer {
    /// The layer is not compressed. Its digest then costs only a hashing, so every build can work it
    /// out, and finds the last release's copy in the registry.
    pub fn layer(&self) -> Result<Layer> {
        match &self.content {
            LauncherContent::Files(files, media_types, cache) => {
                let digests =
                    cache.remembered(&files.cache_key(), || files.digests_on_two_cores())?;
                Ok(files.clone().into_layer(digests, *media_types, "launcher".to_owned()))
            }
            LauncherContent::Reused(layer) => Ok(Layer::clone(layer)),
        }
    }
}

/// The launcher's links are all of its layer except the binary and its libraries.
pub struct LauncherLinks<'a> {
    site: &'a Site,
    /// These are the names that it stands in front of.
    pub names: BTreeSet<String>,
    has_found_tools: bool,
}

impl<'a> LauncherLinks<'a> {
    pub fn new(site: &'a Site) -> Result<Self> {
        // Terragrunt chooses its engine by which it finds, so no link may stand for a missing one.
        let mut names = site.names_of_tools()?;
        let has_found_tools = !names.is_empty();
        if !has_found_tools {
            names = Tool::OF_JOB.map(|tool| tool.program().to_owned()).into();
        }
        Ok(Self { site, names, has_found_tools })
    }

    /// Fails where a launcher could not serve these modules.
    pub fn require_sound(&self, modules: &ModulePins, progress: &Progress) -> Result<()> {
        let home = files::parent(Path::new(BINARY));
        ensure!(
            !files::overlap(home, self.site.placement.mirror_path.as_ref()),
            problem!("the launcher is in {}, and the mirror cannot share that", home.display())
                .hint("choose another --mirror-path")
        );
        require_git(modules, self.site.find(Tool::Git.program())?.is_some())?;
        if !self.has_found_tools {
            progress.warn(&format!(
                "the base has no terraform, tofu or terragrunt on its PATH\n\
                 if you install one later, it must come after {LINK_FOLDER} on PATH"
            ));
        }
        Ok(())
    }

    /// Stands for the bytes of the layer whose binary comes from this image.
    pub fn recipe(&self, image: Digest) -> Result<Sha256> {
        let mut files = self.files()?;
        files.add(LIBRARY_FOLDER, LayerContent::Folder)?;
        self.site.placement.keep_folders(&mut files)?;
        Ok(Sha256::of(format!("{image} {}", files.cache_key())))
    }

    fn files(&self) -> Result<Files> {
        let mut files = Files::default();
        for name in self.names.iter().map(String::as_str).chain([OWN_NAME]) {
            files.add(
                &format!("{LINK_FOLDER}/{name}"),
                LayerContent::Link("../tfbake".to_owned()),
            )?;
        }
        files.add(LAUNCH_LINK, LayerContent::Link("tfbake".to_owned()))?;
        let home = files::parent(Path::new(BINARY));
        let to_mirror = files::relative(self.site.placement.mirror_path.as_ref(), home);
        files.add(MIRROR_LINK, LayerContent::Link(to_mirror))?;
        files.add(
            PROFILE,
            LayerContent::Bytes(format!("export PATH=\"{LINK_FOLDER}:$PATH\"\n").into()),
        )?;
        Ok(files)
    }

    pub fn with_binary(
        &self,
        binary: &LauncherBinary,
        media_types: MediaTypes,
        cache: &Cache,
    ) -> Result<LauncherLayer> {
        let mut files = self.files()?;
        let program = binary.program()?;
        files.add(BINARY, LayerContent::Patched(program.clone()))?;
        binary.add_libraries_to(&mut files)?;
        self.site.placement.keep_folders(&mut files)?;
        let content = LauncherContent::Files(files, media_types, cache.clone());
        Ok(LauncherLayer { program: program.hash, content })
    }
}

/// Returns the variables that an image sets for its launcher.
pub fn variables(site: &Site, base: &Base) -> Vec<(&'static str, String)> {
    let mut variables = vec![
        ("PATH", [&[LINK_FOLDER.to_owned()], &site.search_path[..]].concat().join(":")),
        (IMAGE_CONFIG_VARIABLE, site.placement.cli_config_path.to_string()),
    ];
    // The image's own config takes that variable, and the launcher joins the two.
    let of_base = base.platform_image.variable(CONFIG_VARIABLE);
    if let Some(path) = of_base.filter(|path| base.has_own_config_at(path)) {
        variables.push((OLD_CONFIG_VARIABLE, path.to_owned()));
    }
    variables
}

fn require_git(modules: &ModulePins, has_git: bool) -> Result<()> {
    let from_git: Vec<_> =
        modules.iter().map(|pin| &pin.id).filter(|id| id.kind == ModuleKind::Git).collect();
    ensure!(
        from_git.is_empty() || has_git,
        problem!(
            "the base has no git on its PATH, and `terraform init` runs git for {}",
            listing(from_git)
        )
        .hint("build on a base that has git, or take those modules from a registry")
    );
    Ok(())
}
