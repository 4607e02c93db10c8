//! Image archives. Ours is an OCI layout and a `docker save` archive in one tar. Reading takes
//! entries by name where they lie, so no name in an archive ever becomes a path on disk.
//!
//! <https://github.com/opencontainers/image-spec/blob/main/image-layout.md>

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use oci_client::annotations::ORG_OPENCONTAINERS_IMAGE_REF_NAME;
use serde::{Deserialize, Serialize};

use super::stored::read_manifest;
use super::{
    Bundle, Descriptor, Digest, Family, Manifest, RawManifest, Reference, Store, StoredImage, layer,
};
use crate::artifact::{Hashing, Platform};
use crate::error::{Problem, problem};
use crate::files::{self, Staging};
use crate::limits;
use crate::phrase::listing;
use crate::progress::Progress;

const LAYOUT_FILE: &str = "oci-layout";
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
    format!("blobs/sha256/{}", digest.0)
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
    let size = bundle.blobs.iter().map(|blob| blob.descriptor.size).sum();
    let transfer = progress.transfer(
        &format!("Writing {}", path.file_name().unwrap_or_default().display()),
        Some(size),
    );
    Staging::new(files::parent(path))?.write_with(path, |file| {
        write(&mut crate::progress::Watched(file, &*transfer), bundle, names, annotations)
    })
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
    add(LAYOUT_FILE, br#"{"imageLayoutVersion":"1.0.0"}"#)?;

    let names: Vec<Reference> = names
        .iter()
        .filter(|name| name.tag.is_some())
        .map(|name| Reference { digest: None, ..name.clone() })
        .collect();
    let named = |name: &Reference| {
        let annotations = [
            (CONTAINERD_NAME, name.to_string()),
            (ORG_OPENCONTAINERS_IMAGE_REF_NAME, name.selector()),
        ];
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
        "index.json",
        &Manifest { annotations, ..Manifest::index(Family::Oci, entries) }.seal()?.bytes,
    )?;
    if let Some(entry) = docker_entry(bundle, names) {
        add("manifest.json", &serde_json::to_vec(&[entry])?)?;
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

struct Archive {
    path: PathBuf,
    entries: HashMap<String, Range<u64>>,
}

/// Also returns the annotations of the archive's own index.
pub fn open(path: &Path) -> Result<(StoredImage, Annotations)> {
    let read = || {
        let mut archive = Archive::index(path)?;
        let (root, names, annotations) = if archive.entries.contains_key("index.json") {
            archive.oci_image()?
        } else {
            archive.docker_image()?
        };
        anyhow::Ok((StoredImage::new(root, Arc::new(archive), names), annotations))
    };
    let hint =
        "if it was copied from elsewhere, compare its size with the original's and copy it again";
    Ok(read()
        .with_context(|| format!("cannot read the archive {}", path.display()))
        .map_err(|error| Problem::wrap(error).or_hint(hint))?)
}

impl Archive {
    fn index(path: &Path) -> Result<Self> {
        let mut file = files::open(path)?;
        if files::first_bytes(&file)?.starts_with(&[0x1f, 0x8b]) {
            return Err(problem!("it is compressed").hint("run gunzip on it first").into());
        }
        let length = file.seek(SeekFrom::End(0))?;
        file.rewind()?;
        let mut entries = HashMap::new();
        let mut links = Vec::new();
        let mut end = 0;
        let name_of = |folder: &Path, name: &Path| {
            files::relative(&files::resolve(&Path::new("/").join(folder), name), "/".as_ref())
        };
        let mut tar = tar::Archive::new(file);
        // Raw, as the crate would load a long name of any size; no name that matters is long.
        for (count, entry) in tar.entries_with_seek()?.raw(true).enumerate() {
            ensure!(
                count < limits::ARCHIVE_ENTRIES,
                "it has more entries than the limit of {}",
                limits::ARCHIVE_ENTRIES
            );
            let entry = entry.ok().context("it is truncated, or is not a tar file")?;
            let written = entry.path()?;
            ensure!(
                !written.is_absolute() && !written.iter().any(|part| part == ".."),
                "its entry {written:?} has a path that leaves the archive"
            );
            let name = name_of("".as_ref(), &written);
            end = entry.raw_file_position().saturating_add(entry.size());
            ensure!(
                end <= length,
                "it is truncated: {name} ends at byte {end}, and the file has {length}"
            );
            match (entry.header().entry_type(), entry.link_name()?) {
                (tar::EntryType::Symlink, Some(target)) => {
                    links.push((name_of(files::parent(name.as_ref()), &target), name))
                }
                (tar::EntryType::Regular, _) => ensure!(
                    entries.insert(name.clone(), entry.raw_file_position()..end).is_none(),
                    "it has two entries named {name}"
                ),
                _ => {}
            }
        }
        ensure!(
            length >= end.next_multiple_of(512) + 512,
            "it is truncated: the mark that ends a tar file is missing"
        );
        // `docker save` stores a repeated layer as a link.
        for (target, name) in links {
            if let Some(range) = entries.get(&target).cloned() {
                entries.entry(name).or_insert(range);
            }
        }
        Ok(Self { path: path.to_owned(), entries })
    }

    fn entry(&self, name: &str) -> Result<io::Take<std::fs::File>> {
        let range = self
            .entries
            .get(name)
            .with_context(|| format!("{} lacks {name}", self.path.display()))?;
        let mut file = files::open(&self.path)?;
        file.seek(SeekFrom::Start(range.start))?;
        Ok(file.take(range.end - range.start))
    }

    fn small_entry(&self, name: &str) -> Result<Vec<u8>> {
        files::read_limited(self.entry(name)?, limits::MANIFEST_BYTES)
            .with_context(|| format!("cannot read {name}"))
    }

    fn oci_image(&self) -> Result<(RawManifest, Vec<Reference>, Annotations)> {
        let index =
            RawManifest::parse(self.small_entry("index.json")?).context("in index.json")?.parsed;
        let first = index.manifests.first().context("its index lists no image")?;
        let name = |entry: &Descriptor| {
            let full = entry
                .annotations
                .get(ORG_OPENCONTAINERS_IMAGE_REF_NAME)
                .filter(|name| name.contains('/'));
            entry.annotations.get(CONTAINERD_NAME).or(full)?.parse().ok()
        };
        let names: Vec<Reference> = index.manifests.iter().filter_map(name).collect();
        ensure!(
            index.manifests.iter().all(|entry| entry.digest == first.digest),
            "it holds several images ({}); save each alone",
            listing(&names)
        );
        let root = read_manifest(self, first)?;
        // `docker load` goes by this file alone, so it must not name other blobs than were verified.
        if self.entries.contains_key("manifest.json") {
            let children =
                root.parsed.manifests.iter().filter_map(|entry| read_manifest(self, entry).ok());
            let images: Vec<Vec<String>> = children
                .chain([root.clone()])
                .map(|image| image.parsed.blobs().map(|blob| blob_path(blob.digest)).collect())
                .collect();
            let is_listed = |entry: &DockerEntry| {
                images
                    .iter()
                    .any(|blobs| blobs.split_first() == Some((&entry.config, &entry.layers)))
            };
            let is_nested = root.parsed.manifests.iter().any(Descriptor::is_index);
            ensure!(
                is_nested || self.docker_entries()?.iter().all(is_listed),
                problem!("its manifest.json and index.json describe different images").verdict()
            );
        }
        Ok((root, names, index.annotations))
    }

    fn docker_entries(&self) -> Result<Vec<DockerEntry>> {
        serde_json::from_slice(
            &self.small_entry("manifest.json").context("it is not an image archive")?,
        )
        .context("its manifest.json is malformed")
    }

    /// A classic `docker save` archive has no manifest, so one is made for it.
    fn docker_image(&mut self) -> Result<(RawManifest, Vec<Reference>, Annotations)> {
        let entries = self.docker_entries()?;
        let [entry] = &entries[..] else {
            bail!("it holds {} images; save each alone", entries.len())
        };
        let mut describe = |name: &String, media_type: Option<&str>| {
            let is_gzip = files::first_bytes(self.entry(name)?)?.starts_with(&[0x1f, 0x8b]);
            let mut content = Hashing::new(self.entry(name)?);
            files::copy(&mut content, &mut io::sink())?;
            let digest = Digest(content.hash());
            self.entries.insert(blob_path(digest), self.entries[name].clone());
            let layer_type =
                if is_gzip { Family::Oci.gzip_layer() } else { Family::Oci.plain_layer() };
            anyhow::Ok(Descriptor::new(media_type.unwrap_or(layer_type), digest, content.size()))
        };
        let config = describe(&entry.config, Some(Family::Oci.config()))?;
        let layers = entry.layers.iter().map(|name| describe(name, None)).collect::<Result<_>>()?;
        Ok((
            Manifest::image(Family::Oci, config, layers).seal()?,
            entry.repo_tags.clone().unwrap_or_default(),
            Annotations::new(),
        ))
    }
}

impl Store for Archive {
    fn open(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.entry(&blob_path(blob.digest))?))
    }

    fn has(&self, blob: &Descriptor) -> Result<bool> {
        Ok(self.entries.contains_key(&blob_path(blob.digest)))
    }
}
