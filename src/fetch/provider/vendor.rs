//! A vendor's zip or bare program, by path or URL.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{Absent, Offer, Source, directory};
use crate::fetch::hosts::Hosts;
use crate::net::{Url, WrittenUrl};
use crate::provider::{Address, Hash, PackageId, Pattern, Trust, Version};
use crate::support::error::problem;
use crate::support::phrase::listing;
use crate::support::platform::Platform;

#[derive(Clone)]
pub struct VendorFiles {
    /// This is a path or URL with `{version}`, `{os}`, `{arch}` and `{type}`.
    pub template: WrittenUrl,
    /// This is what a relative path starts from.
    pub folder: PathBuf,
    pub versions: Vec<Version>,
    /// It is `None` for any.
    pub platforms: Option<Vec<Platform>>,
    /// They are kept by `VERSION_OS_ARCH`.
    pub checksums: BTreeMap<String, Hash>,
}

pub struct Vendor {
    pub files: VendorFiles,
    pub hosts: Arc<Hosts>,
}

impl VendorFiles {
    /// One file must never be passed off as another provider, version or platform.
    pub fn new(
        written: &WrittenUrl,
        folder: &Path,
        include: &[Pattern],
        versions: Vec<Version>,
        mut platforms: Option<Vec<Platform>>,
    ) -> Result<Self> {
        let template = written.expose();
        ensure!(
            template.contains("://") || !(written.has_login() && template.contains(':')),
            "package has a login, and so must start with https://"
        );
        ensure!(!include.is_empty(), "package needs include, with the provider's address");
        ensure!(!versions.is_empty(), "package needs versions, such as versions = [\"1.3.0\"]");
        ensure!(
            template.contains("{version}") || versions.len() == 1,
            "with several versions, package needs {{version}}"
        );
        if !template.contains("{type}") {
            require_one_type(include)?;
        }
        let unknown = ["{version}", "{os}", "{arch}", "{type}"]
            .iter()
            .fold(template.to_owned(), |rest, field| rest.replace(field, ""));
        ensure!(
            !unknown.contains('{'),
            "package may use only {{version}}, {{os}}, {{arch}} and {{type}}"
        );
        if !template.contains("{os}") || !template.contains("{arch}") {
            let listed = platforms.get_or_insert_with(|| vec![Platform::default()]);
            require_a_file_each(listed, template)?;
        }
        Ok(Self {
            template: written.clone(),
            folder: folder.to_owned(),
            versions,
            platforms,
            checksums: BTreeMap::new(),
        })
    }
}

/// One type under several hosts or namespaces is one provider under several names.
fn require_one_type(include: &[Pattern]) -> Result<()> {
    let mut types = BTreeSet::new();
    for pattern in include {
        types.insert(pattern.provider_type().context("with a * in include, package needs {type}")?);
    }
    if types.len() > 1 {
        return Err(problem!("one file cannot be the providers {}", listing(types))
            .hint("put {type} in package, or give each provider a [[source]] of its own")
            .into());
    }
    Ok(())
}

fn require_a_file_each(platforms: &[Platform], template: &str) -> Result<()> {
    let file_of = |platform: &Platform| {
        template.replace("{os}", &platform.os).replace("{arch}", &platform.arch)
    };
    let platforms: BTreeSet<&Platform> = platforms.iter().collect();
    let files: BTreeSet<String> = platforms.iter().copied().map(file_of).collect();
    ensure!(
        files.len() == platforms.len(),
        "with several platforms, package needs {{os}} and {{arch}}"
    );
    Ok(())
}

impl Source for Vendor {
    fn name(&self, _: &Address) -> String {
        format!("the package {}", self.files.template)
    }

    fn versions(&self, _: &Address) -> Result<Vec<Version>> {
        Ok(self.files.versions.clone())
    }

    fn offer(&self, id: &PackageId) -> Result<Offer<'_>> {
        let files = &self.files;
        if !files.versions.contains(&id.version) {
            return Err(Absent::among(id, Vec::new()));
        }
        if let Some(platforms) =
            files.platforms.as_ref().filter(|platforms| !platforms.contains(&id.platform))
        {
            return Err(Absent::among(id, platforms.iter().map(Platform::to_string).collect()));
        }
        let key = format!("{}_{}", id.version, id.platform);
        let known = files.checksums.get(&key).cloned();
        if known.is_none() && !files.checksums.is_empty() {
            return Err(problem!("its checksums have no entry \"{key}\"")
                .hint("add that entry in tfbake.toml")
                .verdict()
                .into());
        }
        // None of these values can hold a character that means something in a path or a URL.
        let fields = [
            ("{version}", id.version.to_string()),
            ("{os}", id.platform.os.clone()),
            ("{arch}", id.platform.arch.clone()),
            ("{type}", id.address.name.to_string()),
        ];
        let place =
            fields.iter().fold(files.template.expose().to_owned(), |text, (field, value)| {
                text.replace(field, value)
            });
        let trust = if known.is_some() { Trust::KnownHash } else { Trust::FirstUse };
        let label = id.to_string();
        let retrieve = move |path: &std::path::Path| {
            if self.is_local() {
                return directory::copy_file(&files.folder.join(&place), path);
            }
            let url: Url = place.parse()?;
            self.hosts.download(&url, path, &label)
        };
        Ok(Offer { trust, ..Offer::unsigned(known.as_slice().to_vec(), retrieve) })
    }

    fn is_local(&self) -> bool {
        !self.files.template.expose().contains("://")
    }
}
