//! Finds the image in an archive. Some programs go by `index.json` and others by `manifest.json`,
//! so the two must agree.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::choice::{Candidate, ImageChoice};
use super::entries::{Entries, Entry};
use super::volumes::Parts;
use super::{
    Annotations, CONTAINERD_NAME, DOCKER_MANIFEST, DockerEntry, INDEX, LAYOUT_FILE, REF_NAME,
    blob_path, classic,
};
use crate::oci::stored::read_manifest;
use crate::oci::{Descriptor, Digest, RawManifest, Store, StoredImage, json};
use crate::support::error::{Problem, problem};

/// An archive is a tar file or an OCI layout directory, open for reading one of its images.
pub struct Archive {
    pub(super) entries: Entries,
    /// These are the digests of the images that its index lists beside the one that is read.
    pub other_images: Vec<Digest>,
}

pub fn is_layout_directory(path: &Path) -> bool {
    path.join(LAYOUT_FILE).exists()
}

/// Opens the archive at `path`, and gives its image with the annotations of its own index. `image`
/// chooses one of several.
pub fn open(path: &Path, image: Option<&str>) -> Result<(StoredImage, Annotations)> {
    let parts = if path.is_dir() { None } else { Some(Parts::open(path)?) };
    let read = || {
        let entries = match parts {
            Some(parts) => Entries::of_tar(path, parts)?,
            None => Entries::of_directory(path)?,
        };
        let choice = |transport| ImageChoice { transport, path, image };
        if entries.is_directory() {
            oci_image(entries, choice("oci"))
        } else if entries.has_file(INDEX) {
            oci_image(entries, choice("oci-archive"))
        } else {
            Ok((classic::image(entries, choice("docker-archive"))?, Annotations::new()))
        }
    };
    let hint = if path.extension().is_some_and(|ending| ending == "001") {
        "if it is in parts, they must be named FILE.tar.001 and on, and be in one folder"
    } else {
        "if it was copied from elsewhere, compare its size with the original's and copy it again"
    };
    Ok(read()
        .with_context(|| format!("cannot read the archive {}", path.display()))
        .map_err(|error| Problem::wrap(error).or_hint(hint))?)
}

fn candidate(entry: &Descriptor) -> Candidate {
    let ref_name = entry.annotations.get(REF_NAME);
    let full_name = entry.annotations.get(CONTAINERD_NAME);
    let name = full_name.or(ref_name.filter(|name| name.contains('/')));
    Candidate {
        image: entry.digest.to_string(),
        names: Vec::from_iter(name.and_then(|name| name.parse().ok())),
        ref_name: ref_name.cloned(),
    }
}

fn oci_image(entries: Entries, choice: ImageChoice) -> Result<(StoredImage, Annotations)> {
    let parse = || RawManifest::parse(entries.read_small(INDEX)?).context("in index.json");
    let index = parse().map_err(|error| entries.blame_indexes(error))?.parsed;
    let candidates = Vec::from_iter(index.manifests.iter().map(candidate));
    let chosen = &index.manifests[choice.among(&candidates)?];
    let digests = BTreeSet::from_iter(index.manifests.iter().map(|entry| entry.digest));
    let other_images = digests.into_iter().filter(|other| *other != chosen.digest).collect();
    let archive = Arc::new(Archive { entries, other_images });

    let image = chosen_image(&archive, &index.manifests, chosen)
        .map_err(|error| archive.entries.blame_indexes(error))?;
    Ok((image, index.annotations))
}

/// Reads the image with all its names, and fails unless `manifest.json` agrees with `listed`, which
/// are the entries of `index.json`.
fn chosen_image(
    archive: &Arc<Archive>,
    listed: &[Descriptor],
    chosen: &Descriptor,
) -> Result<StoredImage> {
    let image_of = |entry: &Descriptor| {
        anyhow::Ok(StoredImage::new(read_manifest(&**archive, entry)?, archive.clone(), vec![]))
    };
    let (own, others): (Vec<_>, Vec<_>) =
        listed.iter().partition(|entry| entry.digest == chosen.digest);
    let mut image = image_of(chosen)?;
    image.names = own.into_iter().flat_map(|entry| candidate(entry).names).collect();
    if !archive.entries.has_file(DOCKER_MANIFEST) {
        return Ok(image);
    }

    let mut for_docker = docker_entries(&archive.entries)?;
    for entry in take_entries_of(&image, &mut for_docker)? {
        let mut tags = entry.repo_tags.unwrap_or_default();
        tags.retain(|tag| !image.names.contains(tag));
        image.names.extend(tags);
    }
    let others = BTreeMap::from_iter(others.into_iter().map(|entry| (entry.digest, entry)));
    for other in others.into_values() {
        take_entries_of(&image_of(other)?, &mut for_docker)?;
    }
    ensure!(
        for_docker.is_empty(),
        problem!("its manifest.json and index.json describe different images").verdict()
    );
    Ok(image)
}

/// Takes those entries out of `for_docker` that have the very blobs of the image, on one of its
/// platforms. `docker load` goes by these entries alone.
fn take_entries_of(
    image: &StoredImage,
    for_docker: &mut Vec<DockerEntry>,
) -> Result<Vec<DockerEntry>> {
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
    let is_listed = |entry: &mut DockerEntry| {
        images.iter().any(|blobs| blobs.split_first() == Some((&entry.config, &entry.layers)))
    };
    Ok(for_docker.extract_if(.., is_listed).collect())
}

pub(super) fn docker_entries(entries: &Entries) -> Result<Vec<DockerEntry>> {
    let bytes = entries.read_small(DOCKER_MANIFEST).context("it is not an image archive")?;
    json::parse(&bytes, &["Config", "RepoTags", "Layers"]).context("its manifest.json is malformed")
}

impl Archive {
    /// Names the entries that are neither an index, nor one of these blobs, nor a folder.
    pub fn unused_entries(&self, blobs: &BTreeSet<Digest>) -> Vec<&str> {
        let indexes = [LAYOUT_FILE, INDEX, DOCKER_MANIFEST].map(String::from);
        let mut used = BTreeSet::from_iter(blobs.iter().copied().map(blob_path).chain(indexes));
        used.retain(|name| self.entries.has_file(name));
        let entries = self.entries.by_name.iter();
        let others =
            entries.filter(|(name, entry)| !used.contains(*name) && **entry != Entry::Folder);
        others.map(|(name, _)| name.as_str()).collect()
    }
}

impl Store for Archive {
    fn open(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>> {
        let entry = self.entries.open(&blob_path(blob.digest))?;
        let (digest, size) = (blob.digest, blob.size);
        ensure!(
            entry.limit() == size,
            problem!("a blob is damaged: {digest} has {} bytes, not {size}", entry.limit())
                .verdict()
        );
        Ok(Box::new(entry))
    }

    fn has(&self, blob: &Descriptor) -> Result<bool> {
        Ok(self.entries.has_file(&blob_path(blob.digest)))
    }

    fn archive(&self) -> Option<&Archive> {
        Some(self)
    }
}
