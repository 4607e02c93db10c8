//! A host's token: from the environment, then the CLI config, then its credentials helper.
//!
//! <https://developer.hashicorp.com/terraform/cli/config/config-file#credentials>

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::CliConfig;
use super::cli_config::Helper;
use crate::net::Secret;
use crate::provider::Host;
use crate::support::environment::Environment;
use crate::support::files;
use crate::support::platform::Platform;

const VARIABLE_PREFIX: &str = "TF_TOKEN_";

/// Returns the host's token as an `Authorization` value.
pub fn token(host: &Host, config: &CliConfig, environment: &Environment) -> Result<Option<Secret>> {
    let names_host = |variable: &str| {
        let name = variable
            .strip_prefix(VARIABLE_PREFIX)
            .map(|name| name.replace("__", "-").replace('_', "."));
        name.is_some_and(|name| Host::from_any_form(&name).is_ok_and(|named| named == *host))
    };
    let from_variable =
        environment.iter().find(|(name, _)| names_host(name)).map(|(_, value)| Secret::new(value));
    let token = match (from_variable.or_else(|| config.tokens.get(host).cloned()), &config.helper) {
        (None, Some(helper)) => ask_helper(helper, host, config)?,
        (token, _) => token,
    };
    Ok(token
        .filter(|token| !token.expose().is_empty())
        .map(|token| Secret::bearer(token.expose().trim())))
}

/// Terragrunt goes by a host's name without its port, and has one token for all other registries.
pub fn terragrunt_token(
    host: &Host,
    config: &CliConfig,
    environment: &Environment,
) -> Result<Option<Secret>> {
    if let Some(token) = token(host, config, environment)? {
        return Ok(Some(token));
    }
    if let Some((name, _)) = host.as_str().split_once(':')
        && let Some(token) = token(&name.parse()?, config, environment)?
    {
        return Ok(Some(token));
    }
    Ok(environment.get("TG_TF_REGISTRY_TOKEN").map(|token| Secret::bearer(token.trim())))
}

pub fn how_to_set(host: &Host) -> String {
    let block = format!("put credentials \"{host}\" {{ token = \"…\" }} in your CLI config");
    match host.to_ascii() {
        name if name.contains(':') => block,
        name => format!(
            "set {VARIABLE_PREFIX}{}, or {block}",
            name.replace('-', "__").replace('.', "_")
        ),
    }
}

fn ask_helper(helper: &Helper, host: &Host, config: &CliConfig) -> Result<Option<Secret>> {
    let Some(program) = find_helper(helper, config) else { return Ok(None) };
    let name = &helper.name;
    let output = Command::new(&program)
        .args(&helper.args)
        .args(["get", &host.to_ascii()])
        .stdin(Stdio::null())
        .output();
    let output = output
        .with_context(|| format!("cannot run the credentials helper {}", program.display()))?;
    // Its output is not shown, as it may hold the token.
    ensure!(
        output.status.success(),
        "the credentials helper {name} failed for {host} ({}); run it by hand to see why",
        output.status
    );
    let reply: serde_json::Value = serde_json::from_slice(&output.stdout)
        .ok()
        .with_context(|| format!("the credentials helper {name} did not print JSON"))?;
    Ok(reply["token"].as_str().map(Secret::new))
}

/// The program may carry a version in its name, and may be in a folder named for this machine.
fn find_helper(helper: &Helper, config: &CliConfig) -> Option<PathBuf> {
    let platform = Platform::of_this_machine().to_string();
    let name = format!("terraform-credentials-{}", helper.name);
    let folders =
        config.plugin_folders.iter().flat_map(|folder| [folder.clone(), folder.join(&platform)]);
    let programs = folders.flat_map(|folder| files::entries(&folder));
    let is_helper = |file: &str| {
        file.strip_prefix(&name).is_some_and(|rest| rest.is_empty() || rest.starts_with("_v"))
    };
    programs
        .filter(|entry| is_helper(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .max()
}
