//! `tfbake exec`: what the image would give a program, from a mirror directory.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::baked_modules::{BakedModules, MIRROR_VARIABLE};
use super::helper::{self, Helper};
use super::session::Session;
use super::{DEFAULT_PATH, PROGRAMS, program, search};
use crate::mirror::cli_config;
use crate::module::{MODULES_SERVICE, ModuleKind};
use crate::provider::hcl_string;

/// `mirror` is absolute.
pub fn exec(mirror: &Path, program: &OsStr, arguments: &[OsString]) -> Result<ExitCode> {
    let mut session = Session::new();
    session.variables.set(MIRROR_VARIABLE, mirror);
    let baked = BakedModules::load(&session.variables)?;

    let config = session.folder()?.join("terraformrc");
    let providers = cli_config::render(mirror.to_str().context("the mirror's path is not UTF-8")?);
    session.start_helper(&baked, &[])?;
    let hosts = session.helper.as_ref().map(|helper| host_blocks(&baked, helper));
    std::fs::write(&config, providers + &hosts.unwrap_or_default())?;
    session.variables.set("TF_CLI_CONFIG_FILE", config);
    session.variables.set("CHECKPOINT_DISABLE", "1");

    // Terragrunt chooses its engine by which it finds, so no link may stand for a missing one.
    let mut installed = PROGRAMS.to_vec();
    installed.retain(|name| search::real_program(name.as_ref(), &session.variables).is_ok());
    let links = session.link("bin", &installed)?;
    session.variables.set("PATH", session.variables.list_with("PATH", &links, DEFAULT_PATH));
    program::launch(program, arguments, session)
}

/// On macOS, Go takes no certificate from a variable. These lead the engines to the baked
/// registries without one.
fn host_blocks(baked: &BakedModules, helper: &Helper) -> String {
    let registries = baked.pins.iter().filter(|pin| pin.id.kind == ModuleKind::Registry);
    let hosts: BTreeSet<&str> = registries.map(|pin| pin.id.host()).collect();
    let block = |host: &str| {
        let origin = format!("https://{host}");
        let mut services = baked.pins.discovery_of(&origin).unwrap_or_default();
        services.set(MODULES_SERVICE, helper.door.direct_url() + &helper::modules_path(host));
        let lines: String = services
            .locations()
            .map(|(name, url)| format!("    {} = {}\n", hcl_string(name), hcl_string(url)))
            .collect();
        // The engines take a host in its Unicode form alone.
        let (name, _) = idna::domain_to_unicode(host);
        format!("host {} {{\n  services = {{\n{lines}  }}\n}}\n", hcl_string(&name))
    };
    hosts.into_iter().map(block).collect()
}
