//! How the configs of two images differ.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Change, Named};
use crate::image::labels;
use crate::net;
use crate::oci::PlatformImage;
use crate::support::secrecy::Secrecy;

/// These say how and when an image was made, or are compared in other ways.
const NO_SETTINGS: [&str; 9] = [
    "config",
    "rootfs",
    "history",
    "created",
    "container",
    "container_config",
    "docker_version",
    "os",
    "architecture",
];

type Values = BTreeMap<String, String>;

pub fn compare(
    old: Option<&PlatformImage>,
    new: &PlatformImage,
    values: fn(&PlatformImage) -> Values,
) -> Vec<Named> {
    let (old, new) = (old.map(values).unwrap_or_default(), values(new));
    let mut changes = Vec::new();
    for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        if old.get(name) != new.get(name) {
            let [before, after] = [&old, &new].map(|side| Some(shown(name, side.get(name)?)));
            changes.push((name.clone(), Change { before, after }));
        }
    }
    changes
}

/// The text ends up in a change request, so this errs towards hiding.
fn shown(name: &str, value: &str) -> String {
    let redacted = net::redact(value);
    if Secrecy::of(name, &redacted) >= Secrecy::ByShape {
        "(hidden)".to_owned()
    } else if redacted == value {
        redacted
    } else {
        format!("{redacted} (with a hidden login or query)")
    }
}

pub fn variables(platform_image: &PlatformImage) -> Values {
    let entries = platform_image.config["config"]["Env"].as_array().into_iter().flatten();
    let pairs =
        entries.filter_map(Value::as_str).map(|entry| entry.split_once('=').unwrap_or((entry, "")));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// Returns the other settings, such as the entrypoint, the user and each label.
pub fn others(platform_image: &PlatformImage) -> Values {
    let config = &platform_image.config;
    let mut values = members(config, "", &NO_SETTINGS);
    // `Image` is the parent's id on the machine that ran `docker build`.
    values.extend(members(&config["config"], "", &["Env", "Labels", "Image"]));
    values.extend(members(&config["config"]["Labels"], "label ", &labels::DERIVED));
    values
}

fn members(object: &Value, prefix: &str, except: &[&str]) -> Values {
    let mut values = Values::new();
    for (key, value) in object.as_object().into_iter().flatten() {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        // Programs that rewrite a config spell out what it leaves unset.
        let is_unset =
            ["", "null", "false", "[]", "{}"].contains(&text.as_str()) && prefix.is_empty();
        if !is_unset && !except.contains(&key.as_str()) {
            values.insert(format!("{prefix}{key}"), text);
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_shown_unless_it_may_be_a_secret() {
        for (name, value, expected) in [
            ("SITE", "east", "east"),
            ("Entrypoint", r#"["sh","-c","exec \"$@\""]"#, r#"["sh","-c","exec \"$@\""]"#),
            ("PROXY", "http://me:a@proxy", "http://proxy (with a hidden login or query)"),
            ("PROXY", "me:a@proxy:3128", "(hidden)"),
            ("GPG_PASSPHRASE", "a", "(hidden)"),
            ("MYSQL_PWD", "a", "(hidden)"),
            ("HEADER", "Bearer a", "(hidden)"),
            ("GH", "ghp_0123456789abcdefghijKLMNOP", "(hidden)"),
            ("TF_CLI_ARGS", "-var password=a", "(hidden)"),
        ] {
            assert_eq!(shown(name, value), expected);
        }
    }
}
