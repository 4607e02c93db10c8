//! A layer as a list of files, from which the same bytes can be written again and again.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::patched::PatchedFile;
use crate::cache::VerifiedFile;
use crate::mirror::{ArtifactCopy, LONE_FILE};
use crate::oci::layer::{LayerDigests, OPAQUE_WHITEOUT};
use crate::oci::{self, Access, Blob, Descriptor, DiffId, Digest, MediaTypes, gzip};
use crate::support::error::Problem;
use crate::support::files::{self, Both};
use crate::support::hash::{Hashing, Sha256};
use crate::support::parallel;
use crate::support::zips::Zip;

/// The content of a path in a layer is where its bytes come from.
#[derive(Clone)]
pub enum LayerContent {
    Folder,
    /// This is a folder that the base has.
    KeptFolder(Access),
    Bytes(Vec<u8>),
    File {
        path: PathBuf,
        size: u64,
        executable: bool,
    },
    /// This is a package's zip, or a module's file.
    Verified(VerifiedFile),
    /// This is a folder with the files of this zip.
    Unzipped(VerifiedFile),
    /// This is a tool's program.
    Program(VerifiedFile),
    /// This is the launcher, or one of its libraries.
    Patched(PatchedFile),
    /// This is a symbolic link to this path.
    Link(String),
}

#[derive(Clone, Default)]
pub struct Files {
    /// They are kept by path, without the leading slash. In this order a folder comes before what
    /// it holds.
    entries: BTreeMap<String, LayerContent>,
    /// It makes all one compressed gzip member, where otherwise nothing is compressed.
    pub compresses: bool,
}

/// A layer is a blob that can be written again, with the hash of its tar.
#[derive(Clone)]
pub struct Layer {
    pub blob: Blob,
    pub diff_id: DiffId,
}

impl Layer {
    pub fn digests(&self) -> LayerDigests {
        let Descriptor { digest, size, .. } = self.blob.descriptor;
        LayerDigests { digest, diff_id: self.diff_id, size }
    }
}

/// Makes the first of tfbake's layers. It depends on the path alone, by which it is known again.
pub fn whiteout_layer(mirror_path: &str, media_types: MediaTypes) -> Result<Layer> {
    let mut files = Files::default();
    files.add(&format!("{mirror_path}/{OPAQUE_WHITEOUT}"), LayerContent::Bytes(Vec::new()))?;
    files.seal(media_types, "hide any mirror of the base")
}

/// Each layer replaces the modes of its parents, so these must be what most bases have.
pub(super) fn folder_access(path: &str) -> Access {
    let mode = match path {
        "root" => 0o700,
        "tmp" | "var/tmp" => 0o1777,
        _ => 0o755,
    };
    Access { uid: 0, gid: 0, mode }
}

fn folder_header(path: &str) -> io::Result<Vec<u8>> {
    oci::layer::folder_header(path, folder_access(path))
}

fn parents(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

impl Files {
    pub fn add(&mut self, path: &str, content: LayerContent) -> Result<()> {
        let path = path.trim_start_matches('/');
        for parent in parents(path) {
            ensure!(
                matches!(
                    self.entries.entry(parent.to_owned()).or_insert(LayerContent::Folder),
                    LayerContent::Folder
                ),
                "/{parent} would be both a file and a folder"
            );
        }
        let is_folder = matches!(content, LayerContent::Folder);
        let earlier = self.entries.insert(path.to_owned(), content);
        ensure!(
            earlier.is_none_or(|earlier| is_folder && matches!(earlier, LayerContent::Folder)),
            "/{path} would be written twice"
        );
        Ok(())
    }

    /// Gives each folder the access that `of_base` has for it. Nothing is added after this.
    pub fn keep_folders(
        &mut self,
        of_base: impl Fn(&Path) -> Result<Option<Access>>,
    ) -> Result<()> {
        for (path, content) in &mut self.entries {
            if matches!(content, LayerContent::Folder)
                && let Some(access) = of_base(&Path::new("/").join(path))?
            {
                *content = LayerContent::KeptFolder(access);
            }
        }
        Ok(())
    }

    pub fn has(&self, path: &Path) -> bool {
        self.entries.contains_key(path.to_string_lossy().trim_start_matches('/'))
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.entries.keys().map(|path| Path::new("/").join(path))
    }

    pub fn has_program(&self, path: &Path) -> bool {
        let entry = self.entries.get(path.to_string_lossy().trim_start_matches('/'));
        matches!(entry, Some(LayerContent::File { executable: true, .. }))
    }

    /// Stands for the layer's bytes, unless it has files of the user's, which have no hash.
    pub fn cache_key(&self) -> String {
        let mut key = format!("layer {} {}", env!("CARGO_PKG_VERSION"), self.compresses);
        for (path, content) in &self.entries {
            let identity = match content {
                LayerContent::Folder | LayerContent::File { .. } => String::new(),
                LayerContent::KeptFolder(access) => format!("{access:?}"),
                LayerContent::Bytes(bytes) => Sha256::of(bytes).to_string(),
                LayerContent::Verified(file) => file.hash.to_string(),
                LayerContent::Unzipped(zip) => format!("unzipped {}", zip.hash),
                LayerContent::Program(file) => format!("program {}", file.hash),
                LayerContent::Patched(file) => format!("program {}", file.hash),
                LayerContent::Link(target) => format!("link {target:?}"),
            };
            key += &format!(" {path:?} {identity}");
        }
        key
    }

    fn verified_files(&self) -> impl Iterator<Item = &VerifiedFile> {
        self.entries.values().filter_map(|content| match content {
            LayerContent::Verified(file)
            | LayerContent::Unzipped(file)
            | LayerContent::Program(file) => Some(file),
            _ => None,
        })
    }

    pub fn verified_size(&self) -> u64 {
        self.verified_files().map(|file| file.size).sum()
    }

    /// `tar` gets the layer before its gzip, and `copy` the files of its one package.
    fn write<'a>(
        &self,
        out: &'a mut dyn Write,
        tar: Option<&'a mut dyn Write>,
        mut copy: Option<&mut ArtifactCopy>,
    ) -> Result<()> {
        let mut out = gzip::Writer::new(out, self.compresses, tar);
        for (path, content) in &self.entries {
            let mut append_file = |from: &Path, size, executable| {
                oci::layer::append(&mut out, path, files::mode(executable), size, |out| {
                    with_twin(copy.as_deref_mut(), LONE_FILE, executable, |twin| {
                        write_file(&mut Both(out, twin), from, size)
                    })
                })
            };
            match content {
                LayerContent::File { path: from, size, executable } => {
                    append_file(from, *size, *executable)?
                }
                LayerContent::Verified(zip) => append_file(&zip.path, zip.size, false)?,
                LayerContent::Folder => out.write_all(&folder_header(path)?)?,
                LayerContent::KeptFolder(access) => {
                    out.write_all(&oci::layer::folder_header(path, *access)?)?
                }
                LayerContent::Bytes(bytes) => oci::layer::append(
                    &mut out,
                    path,
                    files::mode(false),
                    bytes.len() as u64,
                    |out| Ok(out.write_all(bytes)?),
                )?,
                LayerContent::Unzipped(zip) => {
                    write_unzipped(&mut out, path, zip, copy.as_deref_mut())?
                }
                LayerContent::Program(file) => append_file(&file.path, file.size, true)?,
                LayerContent::Patched(file) => {
                    let write = |out: &mut gzip::Writer| file.write_to(out);
                    oci::layer::append(&mut out, path, files::mode(true), file.size, write)?
                }
                LayerContent::Link(target) => {
                    out.write_all(&oci::layer::link_header(path, target)?)?
                }
            }
        }
        out.write_all(&oci::layer::TAR_END)?;
        Ok(out.finish()?)
    }

    pub fn digests(&self) -> Result<LayerDigests> {
        self.hash_and_copy(None)
    }

    /// Does what `digests` does in half the time, with a reading and a core for each of the two hashes.
    pub fn digests_on_two_cores(&self) -> Result<LayerDigests> {
        let mut blob = Hashing::new(io::sink());
        let mut tar = Hashing::new(io::sink());
        let (first, second) = parallel::join(
            || self.write(&mut blob, None, None),
            || self.write(&mut io::sink(), Some(&mut tar), None),
        );
        first.and(second).context("cannot make the layer")?;
        Ok(digests_of(&blob, &tar))
    }

    /// Hashes the layer of one package, whose files `copy` gets in the same reading.
    pub fn hash_and_copy(&self, copy: Option<&mut ArtifactCopy>) -> Result<LayerDigests> {
        self.verified_files().try_for_each(VerifiedFile::confirm)?;
        let mut blob = Hashing::new(io::sink());
        let mut tar = Hashing::new(io::sink());
        let hint = "a zip whose entries cannot be used as they are needs --single-member-gzip";
        self.write(&mut blob, Some(&mut tar), copy)
            .context("cannot make the layer")
            .map_err(|error| Problem::wrap(error).or_hint(hint))?;
        Ok(digests_of(&blob, &tar))
    }

    /// Hashes the files, and makes a layer of them.
    pub fn seal(self, media_types: MediaTypes, label: &str) -> Result<Layer> {
        let digests = self.digests()?;
        Ok(self.into_layer(digests, media_types, label.to_owned()))
    }

    pub fn into_layer(
        self,
        digests: LayerDigests,
        media_types: MediaTypes,
        label: String,
    ) -> Layer {
        let files = Arc::new(self);
        let suspects = files.clone();
        let descriptor = digests.descriptor(media_types);
        let blob = Blob::new(descriptor, label, move |out| files.write(out, None, None));
        Layer {
            blob: blob.on_mismatch(move || {
                suspects.verified_files().map(VerifiedFile::distrust).last().map(Into::into)
            }),
            diff_id: digests.diff_id,
        }
    }
}

fn digests_of(blob: &Hashing<io::Sink>, tar: &Hashing<io::Sink>) -> LayerDigests {
    LayerDigests { digest: Digest(blob.hash()), size: blob.size(), diff_id: DiffId(tar.hash()) }
}

/// `write` gets a second place for the bytes of a package's file: in the copy, or else nowhere.
fn with_twin(
    copy: Option<&mut ArtifactCopy>,
    inner: &str,
    executable: bool,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    match copy {
        Some(copy) => copy.add(inner, executable, write),
        None => write(&mut io::sink()),
    }
}

fn write_file(out: &mut dyn Write, from: &Path, size: u64) -> Result<()> {
    let copied = files::copy(&mut files::open(from)?.take(size), out)?;
    ensure!(copied == size, "{} changed while it was read", from.display());
    Ok(())
}

fn write_unzipped(
    out: &mut gzip::Writer,
    folder: &str,
    file: &VerifiedFile,
    mut copy: Option<&mut ArtifactCopy>,
) -> Result<()> {
    let mut zip = Zip::package(&file.path)?;
    let mut folders = std::collections::BTreeSet::new();
    out.write_all(&folder_header(folder)?)?;
    for entry in zip.files() {
        for parent in parents(&entry.path).filter(|parent| folders.insert((*parent).to_owned())) {
            out.write_all(&folder_header(&format!("{folder}/{parent}"))?)?;
        }
        let path = format!("{folder}/{}", entry.path);
        oci::layer::append(out, &path, files::mode(entry.executable), entry.size, |out| {
            with_twin(copy.as_deref_mut(), &entry.path, entry.executable, |twin| {
                let deflated = match zip.deflated(&entry)? {
                    Some(deflated) if out.can_splice() && entry.size > 0 => deflated,
                    _ => return zip.read(&entry, &mut Both(out, twin)),
                };
                let mut raw = files::open(&file.path)?;
                raw.seek(SeekFrom::Start(deflated.range.start))?;
                let raw = raw.take(deflated.range.end - deflated.range.start);
                Ok(out.splice(raw, deflated.crc32, entry.size, twin)?)
            })
        })?;
    }
    Ok(())
}
