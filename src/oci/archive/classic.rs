//! An archive as `docker save` wrote it before Docker 25, with a `manifest.json` and no index.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::choice::{Candidate, ImageChoice};
use super::entries::{Entries, Entry};
use super::read::{Archive, docker_entries};
use super::{DockerEntry, blob_named, blob_path};
use crate::oci::{Descriptor, Digest, Manifest, MediaTypes, StoredImage};
use crate::support::files;

/// Makes a manifest for the image, as such an archive has none.
pub fn image(mut entries: Entries, choice: ImageChoice) -> Result<StoredImage> {
    let images = docker_entries(&entries)?;
    let candidate = |image: &DockerEntry| Candidate {
        image: image.config.clone(),
        names: image.repo_tags.clone().unwrap_or_default(),
        ref_name: None,
    };
    let image = &images[choice.among(&Vec::from_iter(images.iter().map(candidate)))?];
    let config = Descriptor {
        media_type: MediaTypes::Oci.config().to_owned(),
        ..add_blob(&mut entries, &image.config)?
    };
    let layers = image.layers.iter().map(|name| add_blob(&mut entries, name));
    let root = Manifest::image(MediaTypes::Oci, config, layers.collect::<Result<_>>()?).seal()?;
    // They go by their hashes from here on.
    for name in image.layers.iter().chain([&image.config]) {
        if blob_named(name).is_none() {
            entries.by_name.remove(name);
        }
    }
    let archive = Archive { entries, other_images: Vec::new() };
    Ok(StoredImage::new(root, Arc::new(archive), image.repo_tags.clone().unwrap_or_default()))
}

/// Describes the file as a layer, and gives it the name that it would have in an OCI layout.
fn add_blob(entries: &mut Entries, name: &str) -> Result<Descriptor> {
    // `docker save` stores a repeated layer as a link.
    let name = match entries.by_name.get(name) {
        Some(Entry::Link(target)) => target.clone(),
        _ => name.to_owned(),
    };
    let is_gzip = files::first_bytes(entries.open(&name)?)?.starts_with(&[0x1f, 0x8b]);
    let content = entries.open(&name)?;
    let (size, digest) = (content.limit(), Digest(files::hash(content)?));
    let file = entries.by_name.get(&name).context("it was just read")?.clone();
    entries.by_name.insert(blob_path(digest), file);
    let media_type =
        if is_gzip { MediaTypes::Oci.gzip_layer() } else { MediaTypes::Oci.plain_layer() };
    Ok(Descriptor::new(media_type, digest, size))
}
