//! The runtime of an image. Its layers are read only where its config and labels leave a question open.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::cli_config::CliSetup;
use super::runtime::Launcher;
use super::{Runtime, engine};
use crate::cache::Cache;
use crate::fetch::hosts::IMAGE_CONFIG_VARIABLE;
use crate::image::read::{InImage, NotDownloaded};
use crate::image::write::Runner;
use crate::image::{LayerRole, SHARED_CLI_CONFIG, files_of, files_on_base};
use crate::inspect::View;
use crate::launcher::LINK_FOLDER;
use crate::oci::FileTree;
use crate::provider::PackageId;
use crate::scan::Unit;
use crate::support::error::find;
use crate::support::files;
use crate::tool::{Installed, Tool};

impl Runtime {
    /// Adds what the image's files show.
    pub fn look_into(
        &mut self,
        view: &View,
        image: &InImage,
        runner: Option<&Runner>,
        units: &[Unit],
        cache: &Cache,
    ) -> Result<()> {
        self.mirror_paths = [&image.roots[..], &image.implied_paths].concat();
        if image.commands_fault.is_none() && image.labels.is_some() {
            view.contents.artifacts.tools().for_each(|pin| self.add_baked(pin));
        }
        // Terragrunt chooses its engine by what it finds.
        let has_terragrunt = units.iter().any(|unit| unit.toolchain.has_terragrunt);
        let own_programs = engine::own_programs(units, self);
        let is_open =
            !own_programs.is_empty() || Tool::OF_JOB.iter().any(|tool| self.has(*tool).is_none());
        if has_terragrunt && !image.is_mirror_alone() && is_open {
            if let Some(runner) = runner.filter(|runner| runner.site.knows_base()) {
                self.look_for_programs(|path| runner.has_program(path), own_programs)?;
            } else {
                match files_with_programs(view, image, cache) {
                    Ok(tree) => {
                        self.look_for_programs(|it| Ok(tree.has_program(it)), own_programs)?
                    }
                    Err(error) if find::<NotDownloaded>(&error).is_some() => {
                        self.has_unread_base = true
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        self.launcher = launcher_of(image);
        self.cli_setup = cli_setup(view, image, cache)?;
        Ok(())
    }

    fn look_for_programs(
        &mut self,
        has_program: impl Fn(&Path) -> Result<bool>,
        own_programs: BTreeSet<String>,
    ) -> Result<()> {
        // The launcher may have links for tools that are yet to be installed.
        let folders: Vec<PathBuf> = self
            .search_path()
            .filter(|folder| !folder.starts_with(LINK_FOLDER))
            .map(Path::to_owned)
            .collect();
        let has = |program: &str| {
            for folder in &folders {
                if has_program(&files::resolve(folder, program))? {
                    return anyhow::Ok(true);
                }
            }
            Ok(false)
        };
        for tool in Tool::OF_JOB {
            if has(tool.program())? {
                self.on_path.insert(tool);
            } else {
                self.tools.0.entry(tool).or_insert(Installed::Absent);
            }
        }
        for program in own_programs {
            let is_there = has(&program)?;
            self.own_programs.insert(program, is_there);
        }
        Ok(())
    }
}

fn launcher_of(image: &InImage) -> Launcher {
    if image.is_mirror_alone() {
        // It stands for the runner that `build` would make.
        Launcher::InForce
    } else if !image.labels.as_ref().is_some_and(|labels| labels.has_launcher) {
        Launcher::Absent
    } else if image.launcher_fault.is_some() {
        Launcher::OffPath
    } else if image.platform_image.variable(IMAGE_CONFIG_VARIABLE).is_none() {
        Launcher::Outdated
    } else {
        Launcher::InForce
    }
}

/// Leaves out the artifacts' layers and the index layer, which change with each release.
fn files_with_programs(view: &View, image: &InImage, cache: &Cache) -> Result<FileTree> {
    let (Some(roles), Some(labels)) = (&image.roles, &image.labels) else {
        return files_of(&*image.store, &view.layers_around_mirror(0), cache);
    };
    let base_height = roles.start_of(LayerRole::Whiteout);
    let mut upper = view.layers_around_mirror(base_height);
    upper.retain(|(_, diff_id)| *diff_id != labels.index_layer);
    files_on_base(&*image.store, &image.platform_image.layers[..base_height], &upper, cache)
}

fn cli_setup(view: &View, image: &InImage, cache: &Cache) -> Result<Option<CliSetup>> {
    let Some(found) = &image.cli_config else { return Ok(None) };
    let mut setup = CliSetup::of("the image's CLI config".to_owned(), &found.config);
    setup.is_for_tofu_alone = found.is_for_tofu_alone;
    let artifacts = &view.contents.artifacts;
    match &setup.mirror_paths()[..] {
        [] => {}
        [only] => {
            setup.mirrors = [(only.clone(), artifacts.package_ids().cloned().collect())].into()
        }
        several => {
            let tree = files_of(&*image.store, &image.platform_image.layers, cache)?;
            for (written, root) in several.iter().zip(&image.roots) {
                let mut held = BTreeSet::<PackageId>::new();
                for found in artifacts.packages() {
                    let id = found.package.id();
                    if tree.get(&root.join(id.path(found.layout))).is_some() {
                        held.insert(id.clone());
                    }
                }
                if tree.is_folder(root) {
                    setup.mirrors.insert(written.clone(), held);
                }
            }
        }
    }
    let Some(user) = image.platform_image.user() else { return Ok(Some(setup)) };
    if found.is_for_root_alone {
        // The engines go on without a config that they cannot read.
        setup = CliSetup::default();
        if image.implied_paths.is_empty() {
            setup.fault = Some((
                format!(
                    "the image's user, {user}, cannot read its CLI config, {}",
                    found.path.display()
                ),
                format!(
                    "let all users read it, or build with --cli-config-path {SHARED_CLI_CONFIG}"
                ),
            ));
        }
    }
    if let Some(closed) = &image.for_root_alone {
        setup.fault = Some((
            format!("the image's user, {user}, cannot read {}", closed.display()),
            "let all users read it".to_owned(),
        ));
    }
    Ok(Some(setup))
}
