//! The runtime of the job that tfbake itself runs in.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;

use super::cli_config::CliSetup;
use super::runtime::Launcher;
use super::{CheckSettings, Runtime, engine};
use crate::fetch::hosts::{CliConfig, ConfigFiles, data_folders};
use crate::image::DEFAULT_MIRROR_PATH;
use crate::inspect::{Target, TargetContents, TargetKind, View};
use crate::launcher::{self, LINK_FOLDER};
use crate::mirror::inventory::Inventory;
use crate::provider::Engine;
use crate::scan::Unit;
use crate::support::environment::Environment;
use crate::support::files::{self, is_same_folder};
use crate::support::phrase::listing;
use crate::tool::{Installed, Tool};

impl Runtime {
    /// Returns `None` unless the target is an image's mirror, in the very place where the image has
    /// it.
    pub fn inside(
        target: &Target,
        contents: &TargetContents,
        units: &[Unit],
        settings: &CheckSettings,
        environment: &Environment,
    ) -> Option<Self> {
        let engines = settings.engines;
        let (TargetKind::Folder(folder), [view]) = (&target.kind, &contents.views[..]) else {
            return None;
        };
        let inventory = view.contents.inventory.as_ref()?;
        let mirror = place_in_image(inventory);
        if inventory.layers.is_empty() || !is_same_folder(folder, mirror) {
            return None;
        }
        let mut implied_paths = data_folders::on_this_system(environment);
        implied_paths.retain(|path| is_same_folder(path, mirror));
        let is_implied = !implied_paths.is_empty();
        let mut runtime = Self {
            variables: environment.clone(),
            cli_setup: Some(cli_setup(mirror, is_implied, view, engines, environment)),
            mirror_paths: [vec![mirror.to_owned()], implied_paths].concat(),
            launcher: launcher_of_job(environment),
            ..Self::default()
        };
        for pin in view.contents.artifacts.tools() {
            let program = files::through_link(&mirror.join(pin.program_path()));
            let leads_there = |command: &String| {
                launcher::find_program(command)
                    .is_some_and(|it| files::through_link(&it) == program)
            };
            if pin.commands().iter().all(leads_there) {
                runtime.add_baked(pin);
            }
        }
        let needs_version = |tool: Tool| {
            units.iter().any(|unit| {
                !unit.toolchain.constrained_tools(unit.engine).is_empty()
                    || settings
                        .version_files
                        .nearest(&unit.folder, tool)
                        .is_ok_and(|it| it.is_some())
            })
        };
        for tool in Tool::OF_JOB {
            if runtime.baked.contains_key(tool.program()) {
                continue;
            }
            let Some(program) = launcher::find_program(tool.program()) else {
                runtime.tools.0.insert(tool, Installed::Absent);
                continue;
            };
            runtime.on_path.insert(tool);
            if needs_version(tool)
                && let Some(installed) = ask(tool, &program)
            {
                runtime.tools.0.insert(tool, installed);
            }
        }
        for program in engine::own_programs(units, &runtime) {
            let is_there = launcher::find_program(&program).is_some_and(|path| path.is_file());
            runtime.own_programs.insert(program, is_there);
        }
        Some(runtime)
    }
}

fn launcher_of_job(environment: &Environment) -> Launcher {
    if launcher::is_in_force(environment) {
        Launcher::InForce
    } else if Path::new(LINK_FOLDER).exists() {
        Launcher::OffPath
    } else {
        Launcher::Absent
    }
}

/// Returns the mirror of the runner image that tfbake runs in, if it runs in one.
pub fn mirror_of_this_runner(
    engines: &[Engine],
    environment: &Environment,
) -> Result<Option<PathBuf>> {
    let mut candidates = Vec::new();
    if let Ok((config, _)) = CliConfig::in_force(environment, engines) {
        candidates.extend(CliSetup::of(String::new(), &config).mirror_paths());
    }
    candidates.extend(data_folders::on_this_system(environment));
    candidates.push(DEFAULT_MIRROR_PATH.into());
    candidates.iter().find_map(|folder| as_runners_mirror(folder).transpose()).transpose()
}

/// Returns the mirror's own path, if this folder leads to a mirror that is where its image has it.
pub fn as_runners_mirror(folder: &Path) -> Result<Option<PathBuf>> {
    if !folder.is_dir() {
        return Ok(None);
    }
    let place = Inventory::of_folder(folder)?.map(|it| place_in_image(&it).to_owned());
    Ok(place.filter(|place| is_same_folder(folder, place)))
}

fn place_in_image(inventory: &Inventory) -> &Path {
    Path::new(inventory.image_path.as_deref().unwrap_or(DEFAULT_MIRROR_PATH))
}

/// The job is about to run this very program, whatever the image has on record.
fn ask(tool: Tool, program: &Path) -> Option<Installed> {
    let mut command = Command::new(program);
    command.arg("--version").env("CHECKPOINT_DISABLE", "1").stdin(Stdio::null());
    tool.read_version(&String::from_utf8_lossy(&command.output().ok()?.stdout))
}

/// Returns the CLI config that the launcher gives an engine, with the paths of its files.
fn joined_config(
    mirror: &Path,
    engines: &[Engine],
    environment: &Environment,
) -> Result<(CliConfig, Vec<String>)> {
    let files = ConfigFiles::of(environment, engines);
    let config = CliConfig::parse(&launcher::join_config(&files, mirror)?.render())?;
    Ok((config, files.with_hidden().iter().map(|path| path.display().to_string()).collect()))
}

/// `is_implied` tells whether the mirror is also an implied plugin folder.
fn cli_setup(
    mirror: &Path,
    is_implied: bool,
    view: &View,
    engines: &[Engine],
    environment: &Environment,
) -> CliSetup {
    let fix = "do not change TF_CLI_CONFIG_FILE or XDG_DATA_DIRS in the job".to_owned();
    let in_force = if launcher::is_in_force(environment) {
        joined_config(mirror, engines, environment)
    } else {
        CliConfig::in_force(environment, engines)
    };
    let (config, paths) = match in_force {
        Ok(found) => found,
        Err(error) => {
            return CliSetup { fault: Some((format!("{error:#}"), fix)), ..CliSetup::default() };
        }
    };
    let name = format!("the CLI config in use ({})", listing(paths));
    let mut setup = CliSetup::of(name, &config);
    let mut has_mirror = is_implied && config.installation.is_none();
    for path in setup.mirror_paths().into_iter().filter(|path| path.is_dir()) {
        let is_mirror = is_same_folder(&path, mirror);
        let packages = setup.mirrors.entry(path).or_default();
        if is_mirror {
            packages.extend(view.contents.artifacts.package_ids().cloned());
            has_mirror = true;
        }
    }
    if !has_mirror {
        let detail = format!("{} has no filesystem_mirror at {}", setup.name, mirror.display());
        setup.fault = Some((detail, fix));
    }
    setup
}
