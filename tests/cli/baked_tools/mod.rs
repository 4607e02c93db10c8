//! Programs that `[[tool]]` bakes.

mod carrying;
mod gate;
mod packages;
mod runner;
mod signatures;
mod versions;

use crate::support::Lab;
use crate::upstream::identity::PUBLISHER;
use crate::upstream::releases::stand_in;

const IMAGE: &str = "[image]\nbase = 'scratch'\ntag = 'registry.example/runner:v1'\n";

fn requiring_version(constraint: &str) -> String {
    format!("terraform {{\n  required_version = \"{constraint}\"\n}}\n")
}

impl Lab {
    /// It has one unit, and these releases of terraform.
    pub fn with_terraforms(versions: &[&str]) -> Self {
        let lab = Self::with_widget();
        lab.write("publisher.asc", &PUBLISHER.keys[0]);
        versions.iter().for_each(|version| lab.release("terraform", version));
        lab
    }

    pub fn release(&self, name: &str, version: &str) {
        self.upstream.publish_tool(name, version, &stand_in(name, version), &PUBLISHER);
    }

    /// Returns a `[[tool]]` that leads to the upstream. `version` is TOML, or empty.
    pub fn tool(&self, name: &str, version: &str) -> String {
        let version =
            if version.is_empty() { String::new() } else { format!("version = {version}\n") };
        let mirror = self.url(&format!("files/{name}/"));
        format!("[[tool]]\nname = '{name}'\n{version}mirror = '{mirror}'\nkey = 'publisher.asc'\n")
    }

    fn ask_for(&self, name: &str, version: &str) {
        self.write("tfbake.toml", format!("{IMAGE}{}", self.tool(name, version)));
    }

    /// Returns the versions that the lock pins, with a star on the one that has the plain name.
    fn pinned_tools(&self) -> String {
        let lock: toml::Table = self.read("tfbake.lock").parse().unwrap();
        let tools = lock.get("tool").and_then(toml::Value::as_array).cloned().unwrap_or_default();
        let version = |tool: &toml::Value| {
            let star = if tool["default"].as_bool().unwrap() { "*" } else { "" };
            format!("{}{star}", tool["version"].as_str().unwrap())
        };
        Vec::from_iter(tools.iter().map(version)).join(" ")
    }

    fn mirrored_tools(&self) -> Vec<String> {
        self.files("provider-mirror/.tfbake/tools")
    }
}
