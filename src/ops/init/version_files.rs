//! The engines that a folder's version files name: those of tenv and its kin, asdf and mise.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

use crate::provider::Engine;
use crate::support::files;

const OF_ONE_ENGINE: [(&str, Engine); 3] = [
    (".terraform-version", Engine::Terraform),
    (".opentofu-version", Engine::OpenTofu),
    (".tofu-version", Engine::OpenTofu),
];
/// <https://mise.jdx.dev/configuration.html>
const MISE_FILES: [&str; 6] = [
    "mise.toml",
    ".mise.toml",
    "mise/config.toml",
    ".mise/config.toml",
    ".config/mise.toml",
    ".config/mise/config.toml",
];
const MISE_FOLDERS: [&str; 2] = [".mise/conf.d", ".config/mise/conf.d"];

#[derive(Deserialize)]
struct MiseConfig {
    #[serde(default)]
    tools: toml::Table,
}

/// Returns the engines that the files of this very folder name.
pub fn engines_in(folder: &Path) -> Result<BTreeSet<Engine>> {
    let mut engines = BTreeSet::new();
    for (name, engine) in OF_ONE_ENGINE {
        if folder.join(name).is_file() {
            engines.insert(engine);
        }
    }
    if let Some(text) = files::read_text_if_present(&folder.join(".tool-versions"))? {
        let names = text.lines().filter_map(|line| line.split_whitespace().next());
        engines.extend(names.filter(|name| !name.starts_with('#')).filter_map(engine_named));
    }
    for path in mise_files(folder) {
        let config = read_mise(&path)
            .with_context(|| format!("cannot read {}; fix it, or pass --engine", path.display()))?;
        engines.extend(config.tools.keys().filter_map(|name| engine_named(name)));
    }
    Ok(engines)
}

/// An error does not quote its line, as the file's `[env]` may hold a secret.
fn read_mise(path: &Path) -> Result<MiseConfig> {
    let text = files::read_text(path)?;
    toml::from_str(&text).map_err(|error| {
        let line = files::line_at(&text, error.span().map_or(0, |span| span.start));
        anyhow!("line {line}: {}", error.message())
    })
}

fn mise_files(folder: &Path) -> Vec<PathBuf> {
    let mut paths = MISE_FILES.map(|name| folder.join(name)).to_vec();
    for name in MISE_FOLDERS {
        paths.extend(files::entries(&folder.join(name)).iter().map(|entry| entry.path()));
    }
    paths.retain(|path| path.is_file() && path.extension().is_some_and(|ending| ending == "toml"));
    paths
}

/// mise may put a backend and an owner before the name, and options after it, as in
/// `ubi:opentofu/opentofu[exe=tofu]`.
fn engine_named(tool: &str) -> Option<Engine> {
    match tool.split('[').next()?.rsplit([':', '/']).next()? {
        "terraform" => Some(Engine::Terraform),
        "opentofu" | "tofu" => Some(Engine::OpenTofu),
        _ => None,
    }
}
