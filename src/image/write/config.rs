//! The image's config: the base's, edited as JSON so that nothing in it is lost.
//!
//! <https://github.com/opencontainers/image-spec/blob/main/config.md>

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Timestamp;
use crate::image::labels::Labels;
use crate::image::layer::Layer;
use crate::launcher::LAUNCH_LINK;
use crate::oci::PlatformImage;
use crate::support::platform::Platform;
use crate::tool::Tool;

pub struct ConfigEdits<'a> {
    pub layers: &'a [Layer],
    pub variables: Vec<(&'a str, &'a str)>,
    pub labels: Labels,
    /// Otherwise the base's date stays: the day of the build must not change the digest.
    pub created: Option<Timestamp>,
}

/// A program that is named by its path is not looked for on PATH.
fn misses_launcher(program: &str) -> bool {
    program.contains('/') && Tool::of_name(program.as_ref()).is_some()
}

pub fn render(
    base: Option<&PlatformImage>,
    platform: &Platform,
    edits: ConfigEdits,
) -> Result<Vec<u8>> {
    let mut config = base.map_or_else(
        || json!({ "architecture": platform.arch, "os": platform.os }),
        |base| base.config.clone(),
    );
    let is_object = |value: &Value| value.is_null() || value.is_object();
    ensure!(
        [&config["config"], &config["config"]["Labels"], &config["rootfs"]]
            .into_iter()
            .all(is_object),
        "the base's config is malformed"
    );
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();

    let mut variables = list(&config["config"]["Env"]);
    for (name, value) in edits.variables {
        let is_same = |entry: &Value| {
            entry.as_str().is_some_and(|entry| entry.split('=').next() == Some(name))
        };
        let position = variables.iter().position(is_same).unwrap_or(variables.len());
        variables.retain(|entry| !is_same(entry));
        variables.insert(position, format!("{name}={value}").into());
    }
    config["config"]["Env"] = variables.into();
    if edits.labels.has_launcher {
        let key =
            if list(&config["config"]["Entrypoint"]).is_empty() { "Cmd" } else { "Entrypoint" };
        let mut command = list(&config["config"][key]);
        if command.first().and_then(Value::as_str).is_some_and(misses_launcher) {
            command.insert(0, LAUNCH_LINK.into());
            config["config"][key] = command.into();
        }
    }
    for (name, value) in edits.labels.entries(base) {
        config["config"]["Labels"][name] = value.into();
    }
    if let Some(created) = edits.created {
        config["created"] = created.to_string().into();
    }

    // Docker wants one history entry for each layer, which a base need not have kept.
    let mut diff_ids = list(&config["rootfs"]["diff_ids"]);
    let mut history = list(&config["history"]);
    let described = history.iter().filter(|entry| entry["empty_layer"] != true).count();
    if described > diff_ids.len() {
        history = vec![json!({}); diff_ids.len()];
    }
    history.extend(std::iter::repeat_n(json!({}), diff_ids.len().saturating_sub(described)));
    for layer in edits.layers {
        diff_ids.push(json!(layer.diff_id));
        let mut entry = json!({ "created_by": format!("tfbake: {}", layer.blob.label) });
        if let Some(created) = config.get("created") {
            entry["created"] = created.clone();
        }
        history.push(entry);
    }
    config["rootfs"]["type"] = "layers".into();
    config["rootfs"]["diff_ids"] = diff_ids.into();
    config["history"] = history.into();
    Ok(serde_json::to_vec(&config)?)
}
