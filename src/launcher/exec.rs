//! `tfbake exec`: what the image would give a program, from a mirror directory.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::baked_modules::{MIRROR_VARIABLE, artifacts_in};
use super::session::Session;
use super::variables::Variables;
use super::{DEFAULT_PATH, OWN_NAME, baked_tools, program, search};
use crate::fetch::hosts::data_folders;
use crate::lock;
use crate::provider::Engine;
use crate::resolve::ToolEntry;
use crate::scan::{Unit, engine_for_terragrunt};
use crate::support::environment::Environment;
use crate::support::error::problem;
use crate::support::files;
use crate::tool::ToolPin;
use crate::tool::terragrunt::{self, ENGINE_VARIABLES};

/// This is the one engine that the mirror was made for.
pub(super) const ENGINE_VARIABLE: &str = "TFBAKE_LAUNCHER_ENGINE";

/// This is what `exec` stands in for an image with.
pub struct Setup<'a> {
    /// It is absolute.
    pub mirror: &'a Path,
    /// These are the project's. Where it names none, the mirror's registries tell.
    pub engines: &'a [Engine],
    /// These are the variables that the project gives its image.
    pub image_variables: &'a BTreeMap<String, String>,
    pub lock_path: &'a Path,
    pub tools: &'a [ToolEntry],
}

pub fn exec(setup: &Setup, program: &OsStr, arguments: &[OsString]) -> Result<ExitCode> {
    let mut session = Session::new();
    let variables = &mut session.variables;
    variables.set(MIRROR_VARIABLE, setup.mirror);
    variables.set("CHECKPOINT_DISABLE", "1");
    let of_image = Environment::default().with(setup.image_variables);
    for (name, value) in terragrunt::engine_in_both_spellings([&variables.environment(), &of_image])
    {
        variables.set(&name, value);
    }
    variables.remove(ENGINE_VARIABLE);
    if let [engine] = engines_of(setup)[..] {
        variables.set(ENGINE_VARIABLE, engine.program());
    }

    baked_tools::put_on_path(&tools_of(setup)?, setup.mirror, &mut session)?;
    // Terragrunt chooses its engine by which it finds, so no link may stand for a missing one.
    let mut names = Vec::from_iter(search::names_of_tools(&session.variables));
    names.push(OWN_NAME.into());
    let links = session.link("bin", &names)?;
    session.variables.set("PATH", session.variables.list_with("PATH", &links, DEFAULT_PATH));
    link_as_plugin_folder(setup.mirror, &mut session)?;
    program::launch(program, arguments, session)
}

/// A directory may serve several projects, so the project's own lock comes first.
fn tools_of(setup: &Setup) -> Result<Vec<ToolPin>> {
    let in_mirror = Vec::from_iter(artifacts_in(setup.mirror)?.tools().cloned());
    if in_mirror.is_empty() && setup.tools.is_empty() {
        return Ok(Vec::new());
    }
    let locked = lock::read(setup.lock_path)?.map(|lock| lock.pins().tools().cloned().collect());
    let pins = locked.unwrap_or(in_mirror);
    for entry in setup.tools {
        let ToolEntry { name, place, .. } = entry;
        for (position, rule) in entry.rules().iter().enumerate() {
            let mut own =
                pins.iter().filter(|pin| pin.id.name == *name && (position > 0 || pin.is_default));
            ensure!(
                own.any(|pin| rule.allows(&pin.id.version)),
                problem!("{place} asks for {name} {rule}, which is not pinned")
                    .hint("run `tfbake mirror`")
            );
        }
    }
    Ok(pins)
}

fn engines_of(setup: &Setup) -> Vec<Engine> {
    if !setup.engines.is_empty() {
        return setup.engines.to_vec();
    }
    let artifacts = artifacts_in(setup.mirror).unwrap_or_default();
    let modules = artifacts.modules();
    let has_registry_of = |engine: &Engine| {
        let host = engine.default_host();
        artifacts.package_ids().any(|id| id.address.host == host)
            || modules.iter().any(|pin| pin.id.host() == host.as_str())
    };
    Engine::ALL.into_iter().filter(has_registry_of).collect()
}

/// An engine that is run by its path, with a CLI config of the job's, still finds the providers there.
fn link_as_plugin_folder(mirror: &Path, session: &mut Session) -> Result<()> {
    let folder = session.folder()?;
    let link = folder.join(data_folders::PLUGINS);
    files::create_folder(files::parent(&link))?;
    std::os::unix::fs::symlink(mirror, link)?;
    let folders =
        session.variables.list_with(data_folders::VARIABLE, &folder, data_folders::DEFAULT);
    session.variables.set(data_folders::VARIABLE, folders);
    Ok(())
}

/// Returns the engine that Terragrunt may have to be told of. An image has settled that when it was
/// built, while `exec` learns of the units only when Terragrunt starts.
pub(super) fn engine_to_choose(variables: &Variables) -> Option<Engine> {
    let engine = Engine::of_program(variables.get(ENGINE_VARIABLE)?.to_str()?)?;
    let is_chosen = ENGINE_VARIABLES.iter().any(|name| variables.get(name).is_some());
    let has_both =
        Engine::ALL.iter().all(|it| search::real_program(it.program().as_ref(), variables).is_ok());
    (has_both && !is_chosen).then_some(engine)
}

pub(super) fn choose_engine(engine: Engine, units: &[Unit], variables: &mut Variables) {
    if units.is_empty() || engine_for_terragrunt(units, &[engine]).is_some() {
        ENGINE_VARIABLES.iter().for_each(|name| variables.set(name, engine.program()));
    }
}
