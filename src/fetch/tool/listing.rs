//! Which versions a publisher or a mirror has.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use regex::Regex;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Origin, ToolFetcher, ToolSource};
use crate::provider::Version;
use crate::tool::ToolVersion;

/// This is HashiCorp's `index.json`.
#[derive(Deserialize)]
struct Index {
    versions: BTreeMap<String, IgnoredAny>,
}

/// This is OpenTofu's `api.json`.
#[derive(Deserialize)]
struct Api {
    versions: Vec<ApiVersion>,
}

#[derive(Deserialize)]
struct ApiVersion {
    id: String,
}

impl ToolFetcher {
    /// Returns none where the source has no list.
    pub fn versions(&self, source: &ToolSource) -> Result<BTreeSet<Version>> {
        let Origin::Publisher { publisher, mirror, .. } = &source.origin else {
            return Ok(BTreeSet::new());
        };
        for url in publisher.listings(mirror.as_ref()) {
            let page = match self.page(&url) {
                // A web server that lists no folders answers 403.
                Err(_) if url.path().ends_with('/') => None,
                page => page?,
            };
            let versions = versions_in(&page.unwrap_or_default());
            if !versions.is_empty() {
                return Ok(versions);
            }
        }
        Ok(BTreeSet::new())
    }
}

fn versions_in(page: &[u8]) -> BTreeSet<Version> {
    let names: Vec<String> = if let Ok(Index { versions }) = serde_json::from_slice(page) {
        versions.into_keys().collect()
    } else if let Ok(Api { versions }) = serde_json::from_slice(page) {
        versions.into_iter().map(|version| version.id).collect()
    } else {
        // These are the links of a folder's page, or the tags that git announces.
        let name = Regex::new(r#"(?:href="(?:[^"]*/)?|refs/tags/)(v?\d[\w.-]*)(?:/?"|\s)"#);
        let (name, text) = (name.expect("it is valid"), String::from_utf8_lossy(page));
        name.captures_iter(&text).map(|found| found[1].to_owned()).collect()
    };
    names.iter().filter_map(|name| name.parse::<ToolVersion>().ok()?.numbered()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_list_gives_its_versions() {
        for page in [
            r#"{"name": "terraform", "versions": {"1.9.8": {"builds": []}, "1.10.0-rc1": {}}}"#,
            r#"{"versions": [{"id": "1.10.0-rc1", "files": []}, {"id": "1.9.8"}]}"#,
            r#"<a href="../">..</a><a href="/terraform/1.9.8/">x</a><a href="v1.10.0-rc1">y</a><a href="9/">"#,
            "003fab refs/heads/2.0.0\n003fab refs/tags/v1.9.8\n003fab refs/tags/v1.10.0-rc1\n\
             003fab refs/tags/v1.10.0-rc1^{}\n003fab refs/tags/alpha-2025\n0000",
        ] {
            let versions =
                Vec::from_iter(versions_in(page.as_bytes()).iter().map(Version::to_string));
            assert_eq!(versions, ["1.9.8", "1.10.0-rc1"], "{page}");
        }
    }
}
