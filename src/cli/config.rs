//! `tfbake.toml`: what describes the project, and never an action.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Deserializer};
use serde_with::{DeserializeAs, OneOrMany, serde_as};
use toml::Spanned;

use super::tool_config::ToolConfig;
use crate::fetch::provider::VendorFiles;
use crate::hcl::Place;
use crate::image::write::{Addition, LauncherSetting, LauncherSource};
use crate::image::{BaseName, ImagePath};
use crate::inspect::Location;
use crate::net::{self, WrittenUrl};
use crate::oci::{MediaTypes, Reference};
use crate::project::{ModuleMode, SourceKind, SourceSetting};
use crate::provider::{Constraint, Engine, Filter, Hash, Layout, Pattern, Version};
use crate::resolve::ToolEntry;
use crate::scan::Site;
use crate::support::error::problem;
use crate::support::files;
use crate::support::format::require_format;
use crate::support::phrase::listing;
use crate::support::platform::Platform;
use crate::tool::Tools;

pub const FILE_NAME: &str = "tfbake.toml";
/// Every format up to this one is read alike. A new key needs no new format, as an unknown key is
/// refused by its name.
const FORMAT: u64 = 4;

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    /// It is read before the rest, whose keys a newer format may have changed.
    #[serde(rename = "format")]
    _format: Option<u64>,
    pub paths: Vec<PathBuf>,
    pub exclude: Vec<String>,
    #[serde_as(as = "Vec<AsFlag>")]
    pub engines: Vec<Engine>,
    pub platforms: Vec<Platform>,
    #[serde_as(as = "Option<AsFlag>")]
    pub layout: Option<Layout>,
    pub mirror: Option<PathBuf>,
    pub require_signature: bool,
    pub allow_unresolved: Vec<String>,
    pub allow_unknown_downloads: Vec<String>,
    #[serde_as(as = "Option<AsFlag>")]
    pub modules: Option<ModuleMode>,
    pub reachable_hosts: Vec<String>,
    pub image: Image,
    pub network: Network,
    #[serde(rename = "source")]
    sources: Vec<Spanned<SourceEntry>>,
    #[serde(rename = "module")]
    pub includes: Vec<Module>,
    #[serde(rename = "provider")]
    pub providers: Vec<Spanned<Provider>>,
    #[serde(rename = "tool")]
    pub tools: Vec<Spanned<ToolConfig>>,
    #[serde(rename = "site")]
    pub sites: Vec<Site>,
    #[serde(skip)]
    text: String,
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Image {
    pub base: Option<BaseName>,
    #[serde_as(as = "OneOrMany<_>")]
    pub tag: Vec<Reference>,
    pub all_platforms: bool,
    pub add: Vec<Addition>,
    pub env: BTreeMap<String, String>,
    pub launcher: Launcher,
    pub mirror_path: Option<ImagePath>,
    pub cli_config_path: Option<ImagePath>,
    #[serde_as(as = "Option<AsFlag>")]
    pub media_types: Option<MediaTypes>,
    pub single_member_gzip: bool,
    pub tools: Tools,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Launcher(pub LauncherSetting);

impl TryFrom<toml::Value> for Launcher {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let source = |value: &toml::Value| {
            let text =
                value.as_str().ok_or("launcher takes true, false, a path or docker://IMAGE")?;
            Ok(match text.strip_prefix("docker://").map(str::parse::<Reference>) {
                Some(reference) => LauncherSource::Image(reference.map_err(|it| it.to_string())?),
                None => LauncherSource::File(text.into()),
            })
        };
        let sources: Result<_, String> = match &value {
            toml::Value::Boolean(_) => Ok(Vec::new()),
            toml::Value::Array(items) => items.iter().map(source).collect(),
            one => source(one).map(|source| vec![source]),
        };
        Ok(Self(LauncherSetting { is_wanted: value.as_bool(), sources: sources? }))
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Network {
    pub ca_files: Vec<PathBuf>,
    pub plain_http: Vec<String>,
    pub connections: Option<NonZeroUsize>,
    pub stall_timeout: Option<NonZeroU64>,
    pub chunk_size: Option<NonZeroUsize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    pub source: String,
    #[serde(default)]
    pub version: Constraint,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Module {
    pub source: String,
    pub include: Vec<IncludedPath>,
}

/// This is a path from the top of a repository, in its plain spelling.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct IncludedPath(pub String);

impl TryFrom<String> for IncludedPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = text.trim_start_matches("./").trim_matches('/');
        if !files::is_contained(path) || path.contains(['?', '[', '{', '!']) {
            return Err(format!(
                "{text:?} is not a path from the top of the repository; write a path such as \
                 \"rules\" or \"scripts/*.sh\", with * and ** as the only wildcards"
            ));
        }
        Ok(Self(path.to_owned()))
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct SourceEntry {
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    fallback: Option<bool>,
    network_mirror: Option<WrittenUrl>,
    target: Option<Location>,
    package: Option<WrittenUrl>,
    versions: Vec<Version>,
    platforms: Option<Vec<Platform>>,
    checksums: BTreeMap<String, String>,
}

/// This reads a choice as its flag does, in any letter case.
struct AsFlag;

impl<'de, T: ValueEnum> DeserializeAs<'de, T> for AsFlag {
    fn deserialize_as<D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        let text = String::deserialize(deserializer)?;
        T::from_str(&text, true).map_err(|_| {
            let choices = T::value_variants().iter().filter_map(T::to_possible_value);
            let names = listing(choices.map(|choice| choice.get_name().to_owned()));
            serde::de::Error::custom(format!("{text:?} is not one of {names}"))
        })
    }
}

/// Looks in the folder itself and, inside a git repository, upward to its root.
pub fn find(folder: &Path) -> Option<PathBuf> {
    let top = files::repository_root(folder).unwrap_or(folder);
    folder
        .ancestors()
        .take_while(|above| above.starts_with(top))
        .map(|above| above.join(FILE_NAME))
        .find(|path| path.exists())
}

impl Config {
    pub fn read(path: &Path, name: &str) -> Result<Self> {
        let text = files::read_text(path).with_context(|| format!("cannot read {name}"))?;
        // The parser's own display quotes the line, which may hold a URL with a login.
        let located = |error: toml::de::Error| {
            let line = files::line_at(&text, error.span().map_or(0, |span| span.start));
            problem!("{name}:{line}: {}", without_value(error.message().trim())).hint(
                "docs/reference/settings.md lists the keys; actions such as push and upgrade are \
                 flags",
            )
        };
        if let Some(format) = toml::from_str::<toml::Table>(&text)
            .map_err(located)?
            .get("format")
            .and_then(toml::Value::as_integer)
        {
            require_format(name, format.unsigned_abs(), FORMAT)?;
        }
        let config: Self = toml::from_str(&text).map_err(located)?;
        Ok(Self { text, ..config })
    }

    pub fn line<T>(&self, entry: &Spanned<T>) -> u32 {
        files::line_at(&self.text, entry.span().start)
    }

    /// `folder` is the one that relative paths start from.
    pub fn sources(&self, name: &str, folder: &Path) -> Result<Vec<SourceSetting>> {
        let setting = |entry: &Spanned<SourceEntry>| {
            entry
                .get_ref()
                .setting(folder)
                .with_context(|| format!("{name}:{}: in [[source]]", self.line(entry)))
        };
        self.sources.iter().map(setting).collect()
    }

    /// `folder` is the one that relative paths start from.
    pub fn tool_entries(&self, name: &str, folder: &Path) -> Result<Vec<ToolEntry>> {
        let mut entries = Vec::<ToolEntry>::new();
        for written in &self.tools {
            let place = Place { file: name.into(), line: self.line(written) };
            let entry = written.get_ref().entry(place.clone(), folder);
            let entry = entry.with_context(|| format!("{place}: in [[tool]]"))?;
            ensure!(
                entries.iter().all(|earlier| earlier.name != entry.name),
                problem!("{place}: there is a [[tool]] for {} already", entry.name).hint(
                    "give that [[tool]] a list of versions, as in version = [\"1.10.5\", \
                         \"1.5.7\"]"
                )
            );
            entries.push(entry);
        }
        Ok(entries)
    }
}

/// serde quotes a string of the wrong type, as in `invalid type: string "…", expected a map`.
fn without_value(message: &str) -> String {
    if let Some((before, rest)) = message.split_once("string \"")
        && let Some((_, expected)) = rest.rsplit_once("\", expected")
    {
        return format!("{before}a string, expected{expected}");
    }
    net::redact(message)
}

impl SourceEntry {
    fn setting(&self, folder: &Path) -> Result<SourceSetting> {
        let has_vendor_keys =
            !self.versions.is_empty() || self.platforms.is_some() || !self.checksums.is_empty();
        let kind = match (&self.network_mirror, &self.target, &self.package) {
            (None, None, Some(template)) => {
                SourceKind::Vendor(self.vendor_files(template, folder)?)
            }
            _ if has_vendor_keys => {
                bail!("versions, platforms and checksums can be used only with package")
            }
            (Some(url), None, None) => SourceKind::NetworkMirror(
                url.expose().parse().context("network_mirror is not valid")?,
            ),
            (None, Some(location), None) => {
                SourceKind::Target(location.clone().relative_to(folder))
            }
            _ => bail!("give exactly one of network_mirror, target and package"),
        };
        let filter = Filter { include: self.include.clone(), exclude: self.exclude.clone() };
        Ok(SourceSetting {
            filter,
            fallback: self.fallback.unwrap_or(self.package.is_none()),
            kind,
        })
    }

    fn vendor_files(&self, template: &WrittenUrl, folder: &Path) -> Result<VendorFiles> {
        let mut files = VendorFiles::new(
            template,
            folder,
            &self.include,
            self.versions.clone(),
            self.platforms.clone(),
        )?;
        for (key, text) in &self.checksums {
            let hash = parse_checksum(text).with_context(|| {
                format!("the checksum for {key} is neither a SHA-256 nor an h1: hash")
            })?;
            files.checksums.insert(key.clone(), hash);
        }
        Ok(files)
    }
}

fn parse_checksum(text: &str) -> Option<Hash> {
    let hex = text.trim_start_matches("sha256:").trim_start_matches("zh:");
    match hex.parse() {
        Ok(sha256) => Some(Hash::Zh(sha256)),
        Err(_) => text.parse().ok().map(Hash::H1),
    }
}
