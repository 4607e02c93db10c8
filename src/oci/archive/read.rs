//! Finds the image in an archive. Some programs go by `index.json` and others by `manifest.json`,
//! so the two must agree.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use oci_client::annotations::ORG_OPENCONTAINERS_IMAGE_REF_NAME;

use super::entries::Entries;
use super::volumes::Parts;
use super::{Annotations, CONTAINERD_NAME, DOCKER_MANIFEST, DockerEntry, INDEX, blob_path};
use crate::error::{Problem, problem};
use crate::files;
use crate::oci::stored::read_manifest;
use crate::oci::{Descriptor, Digest, Family, Manifest, RawManifest, Reference, StoredImage, json};
use crate::phrase::listing;

/// Also returns the annotations of the archive's own index.
pub fn open(path: &Path) -> Result<(StoredImage, Annotations)> {
    let parts = Parts::open(path)?;
    let read = || {
        let entries = Entries::index(path, parts)?;
        if entries.places.contains_key(INDEX) {
            let entries = Arc::new(entries);
            oci_image(entries.clone()).map_err(|error| entries.blame_indexes(error))
        } else {
            Ok((docker_image(entries)?, Annotations::new()))
        }
    };
    let hint = if path.extension().is_some_and(|ending| ending == "001") {
        "if it is in parts, they must be named FILE.tar.001 and on, and lie in one folder"
    } else {
        "if it was copied from elsewhere, compare its size with the original's and copy it again"
    };
    Ok(read()
        .with_context(|| format!("cannot read the archive {}", path.display()))
        .map_err(|error| Problem::wrap(error).or_hint(hint))?)
}

fn oci_image(entries: Arc<Entries>) -> Result<(StoredImage, Annotations)> {
    let index = RawManifest::parse(entries.small_entry(INDEX)?).context("in index.json")?.parsed;
    let first = index.manifests.first().context("its index lists no image")?;
    let name = |entry: &Descriptor| {
        let full = entry
            .annotations
            .get(ORG_OPENCONTAINERS_IMAGE_REF_NAME)
            .filter(|name| name.contains('/'));
        entry.annotations.get(CONTAINERD_NAME).or(full)?.parse().ok()
    };
    let mut names: Vec<Reference> = index.manifests.iter().filter_map(name).collect();
    ensure!(
        index.manifests.iter().all(|entry| entry.digest == first.digest),
        "it holds several images ({}); save each alone",
        listing(&names)
    );
    let root = read_manifest(&*entries, first)?;
    let has_docker_manifest = entries.places.contains_key(DOCKER_MANIFEST);
    let for_docker = if has_docker_manifest { docker_entries(&entries)? } else { Vec::new() };
    for tag in for_docker.iter().flat_map(|entry| entry.repo_tags.iter().flatten()) {
        if !names.contains(tag) {
            names.push(tag.clone());
        }
    }
    let image = StoredImage::new(root, entries, names);
    require_listed(&for_docker, &image)?;
    Ok((image, index.annotations))
}

/// `docker load` goes by these entries alone, so they must not name other blobs than are verified.
fn require_listed(for_docker: &[DockerEntry], image: &StoredImage) -> Result<()> {
    let mut listed = image.image_entries()?;
    listed.retain(|entry| !entry.is_attestation());
    // The providers of other systems are nothing to load.
    if !listed.iter().all(Descriptor::is_for_other_system) {
        listed.retain(|entry| !entry.is_for_other_system());
    }
    let children = listed.iter().filter_map(|entry| read_manifest(&*image.store, entry).ok());
    let images: Vec<Vec<String>> = children
        .chain([image.root.clone()])
        .map(|image| image.parsed.blobs().map(|blob| blob_path(blob.digest)).collect())
        .collect();
    let is_listed = |entry: &DockerEntry| {
        images.iter().any(|blobs| blobs.split_first() == Some((&entry.config, &entry.layers)))
    };
    ensure!(
        for_docker.iter().all(is_listed),
        problem!("its manifest.json and index.json describe different images").verdict()
    );
    Ok(())
}

fn docker_entries(entries: &Entries) -> Result<Vec<DockerEntry>> {
    let bytes = entries.small_entry(DOCKER_MANIFEST).context("it is not an image archive")?;
    json::parse(&bytes, &["Config", "RepoTags", "Layers"]).context("its manifest.json is malformed")
}

/// A classic `docker save` archive has no manifest, so one is made for it.
fn docker_image(mut entries: Entries) -> Result<StoredImage> {
    let images = docker_entries(&entries)?;
    let [image] = &images[..] else { bail!("it holds {} images; save each alone", images.len()) };
    let mut describe = |name: &String, media_type: Option<&str>| {
        let is_gzip = files::first_bytes(entries.entry(name)?)?.starts_with(&[0x1f, 0x8b]);
        let content = entries.entry(name)?;
        let (size, digest) = (content.limit(), Digest(files::hash(content)?));
        entries.places.insert(blob_path(digest), entries.places[name].clone());
        let layer_type = if is_gzip { Family::Oci.gzip_layer() } else { Family::Oci.plain_layer() };
        anyhow::Ok(Descriptor::new(media_type.unwrap_or(layer_type), digest, size))
    };
    let config = describe(&image.config, Some(Family::Oci.config()))?;
    let layers = image.layers.iter().map(|name| describe(name, None)).collect::<Result<_>>()?;
    let root = Manifest::image(Family::Oci, config, layers).seal()?;
    Ok(StoredImage::new(root, Arc::new(entries), image.repo_tags.clone().unwrap_or_default()))
}
