//! Image archives. Ours is an OCI layout and a `docker save` archive in one tar.
//!
//! <https://github.com/opencontainers/image-spec/blob/main/image-layout.md>

mod choice;
mod classic;
mod entries;
mod form;
mod read;
mod tar_file;
mod volumes;

use std::collections::BTreeMap;
use std::io::{BufWriter, Read, Write};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::read::{Archive, is_layout_directory, open};
pub use self::volumes::VolumeSet;
use super::{Bundle, Descriptor, Digest, Manifest, MediaTypes, Reference, layer};
use crate::support::error::problem;
use crate::support::files::{self, Staging};
use crate::support::platform::Platform;
use crate::support::progress::{Progress, Transfer, Watched};

const REF_NAME: &str = "org.opencontainers.image.ref.name";
const LAYOUT_FILE: &str = "oci-layout";
const LAYOUT_VERSION: &str = "1.0.0";
const BLOB_FOLDER: &str = "blobs/sha256/";
const INDEX: &str = "index.json";
const DOCKER_MANIFEST: &str = "manifest.json";
const CONTAINERD_NAME: &str = "io.containerd.image.name";

/// Annotations are the free keys and values of an archive's index.
pub type Annotations = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerEntry {
    config: String,
    repo_tags: Option<Vec<Reference>>,
    layers: Vec<String>,
}

fn blob_path(digest: Digest) -> String {
    format!("{BLOB_FOLDER}{}", digest.0)
}

/// Returns the digest that an entry of this name must have, if the name is a blob's.
fn blob_named(name: &str) -> Option<Digest> {
    let digest = Digest(name.strip_prefix(BLOB_FOLDER)?.parse().ok()?);
    (blob_path(digest) == name).then_some(digest)
}

/// Refuses to replace a file that is not an archive of ours.
pub fn require_replaceable(path: &Path) -> Result<()> {
    let mut start = Vec::new();
    if path.exists()
        && !(files::open(path)?.take(LAYOUT_FILE.len() as u64).read_to_end(&mut start).is_ok()
            && LAYOUT_FILE.as_bytes().starts_with(&start))
    {
        return Err(problem!("{} exists, and is not an archive that tfbake wrote", path.display())
            .hint("choose another name, or remove it")
            .into());
    }
    Ok(())
}

pub fn save(
    path: &Path,
    bundle: &Bundle,
    names: &[Reference],
    annotations: Annotations,
    progress: &Progress,
) -> Result<()> {
    require_replaceable(path)?;
    let transfer = start_writing(path, bundle, progress);
    Staging::new(files::parent(path))?
        .write_with(path, |file| write(&mut Watched(file, &*transfer), bundle, names, annotations))
}

/// Does what `save` does, in parts of this size. Returns the files that it has written.
pub fn save_in_parts(
    path: &Path,
    part_size: NonZeroU64,
    bundle: &Bundle,
    names: &[Reference],
    annotations: Annotations,
    progress: &Progress,
) -> Result<Vec<PathBuf>> {
    volumes::save(&VolumeSet::of_archive(path), part_size, bundle.size(), |out| {
        let transfer = start_writing(path, bundle, progress);
        write(&mut Watched(out, &*transfer), bundle, names, annotations)
    })
}

fn start_writing(path: &Path, bundle: &Bundle, progress: &Progress) -> Box<dyn Transfer> {
    let name = path.file_name().unwrap_or_default().display();
    progress.transfer(&format!("Writing {name}"), Some(bundle.size()))
}

pub fn write(
    out: &mut dyn Write,
    bundle: &Bundle,
    names: &[Reference],
    annotations: Annotations,
) -> Result<()> {
    let mut out = BufWriter::new(out);
    let mut add = |name: &str, bytes: &[u8]| {
        layer::append(&mut out, name, 0o644, bytes.len() as u64, |out| Ok(out.write_all(bytes)?))
    };
    add(LAYOUT_FILE, json!({ "imageLayoutVersion": LAYOUT_VERSION }).to_string().as_bytes())?;

    let names: Vec<Reference> = names
        .iter()
        .filter(|name| name.tag.is_some())
        .map(|name| Reference { digest: None, ..name.clone() })
        .collect();
    let named = |name: &Reference| {
        let annotations = [(CONTAINERD_NAME, name.to_string()), (REF_NAME, name.selector())];
        Descriptor {
            annotations: annotations.map(|(key, value)| (key.to_owned(), value)).into(),
            ..bundle.root.descriptor()
        }
    };
    let entries = if names.is_empty() {
        vec![bundle.root.descriptor()]
    } else {
        names.iter().map(named).collect()
    };
    add(
        INDEX,
        &Manifest { annotations, ..Manifest::index(MediaTypes::Oci, entries) }.seal()?.bytes,
    )?;
    if let Some(entry) = docker_entry(bundle, names) {
        add(DOCKER_MANIFEST, &serde_json::to_vec(&[entry])?)?;
    }
    for manifest in bundle.manifests() {
        add(&blob_path(manifest.digest), &manifest.bytes)?;
    }
    for blob in &bundle.blobs {
        layer::append(
            &mut out,
            &blob_path(blob.descriptor.digest),
            0o644,
            blob.descriptor.size,
            |out| blob.write_to(out),
        )?;
    }
    out.write_all(&layer::TAR_END)?;
    Ok(out.flush()?)
}

/// Docker's classic store holds one platform for a tag, so of an index it gets linux/amd64.
/// An image that lacks blobs gets no entry, and `docker load` refuses it.
fn docker_entry(bundle: &Bundle, names: Vec<Reference>) -> Option<DockerEntry> {
    let entries = bundle.manifests().flat_map(|manifest| &manifest.parsed.manifests);
    let preferred = entries
        .filter(|entry| {
            entry.platform.as_ref().is_some_and(|image| image.platform() == Platform::default())
        })
        .map(|entry| entry.digest)
        .next();
    let images = bundle.manifests().filter(|manifest| manifest.parsed.config.is_some());
    let image = &images.min_by_key(|manifest| Some(manifest.digest) != preferred)?.parsed;
    let is_whole = image
        .blobs()
        .all(|wanted| bundle.blobs.iter().any(|blob| blob.descriptor.digest == wanted.digest));
    let layers = image.layers.iter().map(|layer| blob_path(layer.digest)).collect();
    is_whole.then_some(DockerEntry {
        config: blob_path(image.config.as_ref()?.digest),
        repo_tags: Some(names),
        layers,
    })
}
