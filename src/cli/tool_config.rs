//! The `[[tool]]` entries of `tfbake.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_with::{OneOrMany, serde_as};

use crate::fetch::tool::{FileOrUrl, Origin, Publisher, ToolSource};
use crate::hcl::Place;
use crate::net::WrittenUrl;
use crate::resolve::ToolEntry;
use crate::support::error::problem;
use crate::support::hash::Sha256;
use crate::support::platform::Platform;
use crate::tool::{ToolName, ToolVersion, VersionRule};

#[serde_as]
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolConfig {
    pub name: ToolName,
    #[serde_as(as = "OneOrMany<_>")]
    #[serde(default)]
    version: Vec<String>,
    mirror: Option<WrittenUrl>,
    key: Option<WrittenUrl>,
    package: Option<WrittenUrl>,
    #[serde(default)]
    checksums: BTreeMap<String, String>,
}

impl ToolConfig {
    /// `folder` is the one that relative paths start from.
    pub fn entry(&self, place: Place, folder: &Path) -> Result<ToolEntry> {
        let (origin, versions) = match &self.package {
            Some(template) => (self.package_origin(template, folder)?, self.exact_versions()?),
            None => {
                let rules = self.version.iter().map(|text| VersionRule::of_setting(text));
                (self.publisher_origin(folder)?, rules.collect::<Result<_, _>>()?)
            }
        };
        let source = ToolSource { origin, checksums: self.checksums()? };
        Ok(ToolEntry { name: self.name.clone(), versions, source, place })
    }

    fn publisher_origin(&self, folder: &Path) -> Result<Origin> {
        let Some(publisher) = self.name.known().and_then(Publisher::of) else {
            bail!(
                problem!(
                    "tfbake knows where terraform, tofu and terragrunt are published, but not {}",
                    self.name
                )
                .hint("give its file or URL as package, with version and checksums")
            );
        };
        let mirror = self.mirror.as_ref().map(|url| url.expose().parse()).transpose();
        let key = self.key.as_ref().map(|key| FileOrUrl::new(key, folder)).transpose();
        Ok(Origin::Publisher {
            publisher,
            mirror: mirror.context("mirror is not valid")?,
            key: key.context("key is not valid")?,
        })
    }

    fn package_origin(&self, template: &WrittenUrl, folder: &Path) -> Result<Origin> {
        ensure!(
            self.mirror.is_none() && self.key.is_none(),
            "mirror and key cannot be used with package"
        );
        ensure!(!self.version.is_empty(), "package needs version, such as version = \"3.9.0\"");
        ensure!(
            !self.checksums.is_empty(),
            "package needs checksums, such as checksums = {{ linux_amd64 = \"sha256:…\" }}"
        );
        let fields = ["{version}", "{os}", "{arch}"];
        let rest =
            fields.iter().fold(template.expose().to_owned(), |rest, it| rest.replace(it, "x"));
        ensure!(!rest.contains('{'), "package may use only {{version}}, {{os}} and {{arch}}");
        FileOrUrl::new(&WrittenUrl::new(rest), folder).context("package is not valid")?;
        Ok(Origin::Package { template: template.clone(), folder: folder.to_owned() })
    }

    /// A package has no list of versions to choose from.
    fn exact_versions(&self) -> Result<Vec<VersionRule>> {
        let mut rules = Vec::new();
        for text in &self.version {
            let version: ToolVersion = text.parse()?;
            let is_plain = version.numbered().is_some_and(|numbered| numbered.to_string() == *text);
            ensure!(
                is_plain || self.name.known().is_none(),
                "{text:?} is not a full version, such as 1.9.8"
            );
            rules.push(VersionRule::exact(version));
        }
        Ok(rules)
    }

    fn checksums(&self) -> Result<BTreeMap<String, Sha256>> {
        let mut checksums = BTreeMap::new();
        for (key, text) in &self.checksums {
            let platform_start = key.rmatch_indices('_').nth(1).map_or(0, |(at, _)| at + 1);
            let (version, platform) = key.split_at(platform_start);
            let platform: Platform = platform.parse().context("a key of checksums is not valid")?;
            ensure!(
                !version.is_empty() || self.version.len() <= 1,
                "with several versions, each key of checksums needs one, as in \"1.9.8_{platform}\""
            );
            let hash = text.trim_start_matches("sha256:").parse().ok();
            let hash = hash.with_context(|| format!("the checksum for {key} is not a SHA-256"))?;
            checksums.insert(format!("{version}{platform}"), hash);
        }
        Ok(checksums)
    }
}
