//! A vendor's zip or bare program, by path or URL.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Absent, Offer, Source, directory};
use crate::artifact::Platform;
use crate::error::problem;
use crate::hosts::Hosts;
use crate::net::{self, Url};
use crate::provider::{Address, Hash, PackageId, Trust, Version};

/// What `tfbake.toml` says about the files.
#[derive(Clone)]
pub struct VendorFiles {
    /// A path or URL with `{version}`, `{os}`, `{arch}` and `{type}`.
    pub template: String,
    /// What a relative path starts from.
    pub folder: PathBuf,
    pub versions: Vec<Version>,
    /// `None` for any.
    pub platforms: Option<Vec<Platform>>,
    /// By `VERSION_OS_ARCH`.
    pub checksums: BTreeMap<String, Hash>,
}

pub struct Vendor {
    pub files: VendorFiles,
    pub hosts: Arc<Hosts>,
}

impl Source for Vendor {
    fn name(&self, _: &Address) -> String {
        format!("the package {}", net::redact(&self.files.template))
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
        let place = fields
            .iter()
            .fold(files.template.clone(), |text, (field, value)| text.replace(field, value));
        let (trust, label) =
            (if known.is_some() { Trust::KnownHash } else { Trust::FirstUse }, id.to_string());
        let retrieve = move |path: &std::path::Path| {
            if self.is_local() {
                return directory::copy_file(&files.folder.join(&place), path);
            }
            let url: Url =
                place.parse().ok().filter(net::is_http).context("it is not an HTTP URL")?;
            self.hosts.download(&url, path, &label)
        };
        Ok(Offer { trust, ..Offer::unsigned(known.into_iter().collect(), retrieve) })
    }

    fn is_local(&self) -> bool {
        !self.files.template.contains("://")
    }
}
