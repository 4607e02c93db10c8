//! The one form of an archive in which every program finds the same image. A digest covers only
//! blobs, so any other entry or key could lead some program to another image.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::entries::Entry;
use super::{Archive, DOCKER_MANIFEST, INDEX, LAYOUT_FILE, LAYOUT_VERSION, blob_named};
use crate::oci::{Digest, MediaTypes, RawManifest};
use crate::support::phrase::listing;

const FOLDERS: [&str; 3] = [".", "blobs", "blobs/sha256"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct LayoutFile {
    image_layout_version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Index {
    #[serde(rename = "schemaVersion")]
    _schema_version: IgnoredAny,
    media_type: Option<String>,
    manifests: Vec<IndexEntry>,
    #[serde(rename = "annotations")]
    _annotations: Option<IgnoredAny>,
}

/// It has no `data` or `urls`, from which a program might take the manifest.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct IndexEntry {
    media_type: String,
    digest: Digest,
    size: u64,
    #[serde(rename = "artifactType")]
    _artifact_type: Option<IgnoredAny>,
    #[serde(rename = "platform")]
    _platform: Option<IgnoredAny>,
    #[serde(rename = "annotations")]
    _annotations: Option<IgnoredAny>,
}

/// It has no `LayerSources`, by which Docker would push a layer as a link to another host.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DockerEntry {
    #[serde(rename = "Config")]
    _config: IgnoredAny,
    #[serde(rename = "RepoTags")]
    _repo_tags: Option<IgnoredAny>,
    #[serde(rename = "Layers")]
    _layers: IgnoredAny,
}

fn belongs(name: &str, entry: &Entry) -> bool {
    match entry {
        Entry::File(_) => {
            [LAYOUT_FILE, INDEX, DOCKER_MANIFEST].contains(&name) || blob_named(name).is_some()
        }
        Entry::Folder => FOLDERS.contains(&name),
        Entry::Link(_) | Entry::Other => false,
    }
}

impl Archive {
    /// Says in which ways its entries and its indexes leave that form. `root` is its image's. That
    /// `manifest.json` agrees with `index.json` is checked when any archive is opened.
    pub fn faults_of_form(&self, root: &RawManifest) -> Vec<String> {
        if !self.entries.has_file(INDEX) {
            return vec![format!("the archive has no plain file {INDEX}, and so keeps no digest")];
        }
        let mut faults = Vec::new();
        let mut foreign = Vec::from_iter(&self.entries.by_name);
        foreign.retain(|(name, entry)| !belongs(name, entry));
        if !foreign.is_empty() {
            let names = listing(foreign.into_iter().map(|(name, entry)| match entry {
                Entry::Link(_) => format!("the link {name}"),
                _ => name.clone(),
            }));
            faults.push(format!("the archive contains more than the image: {names}"));
        }
        let is_ours = |entry: &&IndexEntry| entry.digest == root.digest;
        let describes_root = |entry: &IndexEntry| {
            entry.media_type == root.parsed.media_type && entry.size == root.bytes.len() as u64
        };
        faults.extend(self.fault_in(INDEX, |index: Index| {
            index.media_type.is_none_or(|media_type| media_type == MediaTypes::Oci.index())
                && index.manifests.iter().filter(is_ours).all(describes_root)
        }));
        faults.extend(self.fault_in(LAYOUT_FILE, |layout: LayoutFile| {
            layout.image_layout_version == LAYOUT_VERSION
        }));
        if self.entries.has_file(DOCKER_MANIFEST) {
            faults
                .extend(self.fault_in(DOCKER_MANIFEST, |list: Vec<DockerEntry>| !list.is_empty()));
        }
        faults
    }

    fn fault_in<T: DeserializeOwned>(
        &self,
        name: &str,
        is_right: impl FnOnce(T) -> bool,
    ) -> Option<String> {
        let parse = || anyhow::Ok(serde_json::from_slice(&self.entries.read_small(name)?)?);
        let why = match parse().map(is_right) {
            Ok(true) => return None,
            Ok(false) => "it has a wrong value".to_owned(),
            Err(error) => format!("{error:#}"),
        };
        Some(format!("the archive's {name} is not as tfbake or skopeo writes it: {why}"))
    }

    /// Reads its blobs, except those of `checked`, and names each that has other bytes than its
    /// name says.
    pub fn faults_of_blobs(&self, checked: &BTreeSet<Digest>) -> Result<Vec<String>> {
        let misnamed = self.entries.misnamed_blobs(checked)?.into_iter();
        Ok(misnamed.map(|name| format!("the archive's {name} does not have that hash")).collect())
    }
}
