//! Reads the CLI config of terraform or tofu.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::config_files::{ConfigFiles, OWN_CONFIG_MARK};
use super::hcl1::{self, Node};
use super::oci_credentials::OciCredentials;
use crate::module::DISCOVERY_PATH;
use crate::net::{Secret, Url, WrittenUrl};
use crate::provider::{Engine, Filter, Host};
use crate::support::environment::Environment;
use crate::support::error::Problem;
use crate::support::files;
use crate::support::progress::Progress;

pub const PLUGIN_CACHE_VARIABLE: &str = "TF_PLUGIN_CACHE_DIR";

/// The CLI config is the engines' own settings, from `.terraformrc` and its kin.
///
/// <https://developer.hashicorp.com/terraform/cli/config/config-file>
#[derive(Default)]
pub struct CliConfig {
    /// It is `None` where there is no `provider_installation` block.
    pub installation: Option<Vec<Installation>>,
    pub has_dev_overrides: bool,
    /// This is the value as it is written, perhaps with variables.
    pub plugin_cache_dir: Option<String>,
    pub(super) services: BTreeMap<Host, BTreeMap<String, Url>>,
    pub(super) tokens: BTreeMap<Host, Secret>,
    pub(super) helper: Option<Helper>,
    pub(super) oci_credentials: OciCredentials,
    /// These are the user's own, for credentials helpers and for providers.
    pub plugin_folders: Vec<PathBuf>,
}

/// A credentials helper is a program that gives a host's token.
///
/// <https://developer.hashicorp.com/terraform/internals/credentials-helpers>
pub(super) struct Helper {
    pub name: String,
    pub args: Vec<String>,
}

/// An installation is one block of `provider_installation`: a method, and the providers that it
/// serves.
#[derive(Clone)]
pub struct Installation {
    pub method: InstallationMethod,
    pub filter: Filter,
}

/// An installation method is a place where the engines look for providers.
#[derive(Clone)]
pub enum InstallationMethod {
    Direct,
    FilesystemMirror(PathBuf),
    NetworkMirror(Url),
    /// This is any other method, by its block's name, such as `oci_mirror`.
    Unsupported(String),
}

impl CliConfig {
    /// Reads the user's sources and tokens from these `paths` among the files.
    pub(super) fn load(
        config_files: ConfigFiles,
        paths: &[PathBuf],
        progress: &Progress,
    ) -> Result<Self> {
        let mut config = Self { plugin_folders: config_files.plugin_folders, ..Self::default() };
        for path in paths {
            let Some(text) = files::read_text_if_present(path)? else {
                progress.warn(&format!("the CLI config {} does not exist", path.display()));
                continue;
            };
            let installation = config.installation.clone();
            // The engines go on after an error here, but to other sources than the user chose.
            config
                .add(&text)
                .with_context(|| format!("cannot use the CLI config {}", path.display()))
                .map_err(|error| {
                    Problem::wrap(error)
                        .hint("fix the file, or name another one in TF_CLI_CONFIG_FILE")
                })?;
            // That of tfbake's own file is for `init`.
            if text.starts_with(OWN_CONFIG_MARK) {
                config.installation = installation;
            }
        }
        Ok(config)
    }

    /// Reads it as the engines would here: they skip a file that they cannot read. Also gives the
    /// path of each file, with the reason where it was skipped.
    pub fn in_force(environment: &Environment, engines: &[Engine]) -> Result<(Self, Vec<String>)> {
        let mut config = Self::default();
        let mut names = Vec::new();
        for path in ConfigFiles::of(environment, engines).of_engine() {
            let name = path.display();
            match files::read_text(&path) {
                Ok(text) => {
                    config
                        .add(&text)
                        .with_context(|| format!("the CLI config {name} is not valid"))?;
                    names.push(name.to_string());
                }
                Err(error) => names.push(format!("{name}, which this job cannot read: {error}")),
            }
        }
        Ok((config, names))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let mut config = Self::default();
        config.add(text)?;
        Ok(config)
    }

    fn add(&mut self, text: &str) -> Result<()> {
        let root = hcl1::parse(text)?;
        let labelled = |kind| root.all(kind).flat_map(Node::entries);
        for (host, block) in labelled("host") {
            let mut services = BTreeMap::new();
            for (name, url) in block.all("services").flat_map(Node::entries) {
                // Other services, such as login.v1, are objects.
                if let Some(url) = url.as_text() {
                    WrittenUrl::new(url).require_clear_login()?;
                    let base: Url = format!("https://{host}{DISCOVERY_PATH}").parse()?;
                    services.insert(
                        name.to_owned(),
                        base.join(url).with_context(|| format!("{name} of {host} is not a URL"))?,
                    );
                }
            }
            self.services.insert(Host::from_any_form(host)?, services);
        }
        for (host, block) in labelled("credentials") {
            if let Some(token) = block.text("token") {
                self.tokens.insert(Host::from_any_form(host)?, Secret::new(token));
            }
        }
        for (label, block) in labelled("oci_credentials") {
            self.oci_credentials.add(label, block);
        }
        for (name, block) in labelled("credentials_helper") {
            self.helper = Some(Helper {
                name: name.to_owned(),
                args: block.texts("args").into_iter().map(str::to_owned).collect(),
            });
        }
        if let Some(folder) = root.text("plugin_cache_dir") {
            self.plugin_cache_dir = Some(folder.to_owned());
        }
        for block in root.all("provider_installation") {
            self.has_dev_overrides |= block.all("dev_overrides").next().is_some();
            let methods = self.installation.get_or_insert_default();
            for (kind, blocks) in
                block.entries().into_iter().filter(|(kind, _)| *kind != "dev_overrides")
            {
                for block in blocks.items() {
                    methods.push(
                        Installation::parse(kind, block).with_context(|| format!("in {kind}"))?,
                    );
                }
            }
        }
        Ok(())
    }
}

impl Installation {
    fn parse(kind: &str, block: &Node) -> Result<Self> {
        let method = match kind {
            "direct" => InstallationMethod::Direct,
            "filesystem_mirror" => InstallationMethod::FilesystemMirror(
                block.text("path").context("there is no path")?.into(),
            ),
            "network_mirror" => {
                let url = block.text("url").context("there is no url")?;
                let url = url.parse().context("the url is not valid")?;
                InstallationMethod::NetworkMirror(url)
            }
            other => InstallationMethod::Unsupported(other.to_owned()),
        };
        let patterns =
            |key| block.texts(key).into_iter().map(str::parse).collect::<Result<Vec<_>, _>>();
        Ok(Self {
            method,
            filter: Filter { include: patterns("include")?, exclude: patterns("exclude")? },
        })
    }
}
