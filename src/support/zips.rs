//! Reads a zip from outside: its entries are vetted before a byte is inflated.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::files::{self, Both};
use super::hash::{H1, Hashing, Sha256};
use super::limits;

const BUFFER: usize = 64 << 10;

pub struct Zip {
    archive: ZipArchive<Metered>,
    /// They are in name order.
    pub entries: Vec<ZipEntry>,
}

#[derive(Clone)]
pub struct ZipEntry {
    index: usize,
    /// This is the name as stored, which is what `h1:` hashes.
    name: String,
    /// This is where it is unpacked.
    pub path: String,
    pub kind: ZipEntryKind,
    pub size: u64,
    pub executable: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ZipEntryKind {
    File,
    Folder,
    Link,
}

/// This is an entry's deflate stream as it is in the file.
pub struct Deflated {
    pub range: Range<u64>,
    pub crc32: u32,
}

impl Zip {
    /// Opens a provider package, in which a link has no place.
    pub fn package(path: &Path) -> Result<Self> {
        let zip = Self::open(path, limits::PACKAGE_FILES, limits::UNPACKED_BYTES)?;
        match zip.entries.iter().find(|entry| entry.kind == ZipEntryKind::Link) {
            Some(link) => bail!("the zip's entry {:?} is a link", link.name),
            None => Ok(zip),
        }
    }

    pub fn open(path: &Path, most_entries: usize, most_bytes: u64) -> Result<Self> {
        // The crate keeps the whole directory in memory, so the bound goes on what it may read.
        let allowance = Arc::new(AtomicU64::new(limits::ZIP_DIRECTORY_BYTES));
        let reader = Metered {
            file: BufReader::with_capacity(BUFFER, files::open(path)?),
            allowance: allowance.clone(),
        };
        let mut archive = ZipArchive::new(reader).context("it is not a usable zip file")?;
        allowance.store(u64::MAX, Ordering::Relaxed);
        ensure!(
            archive.len() <= most_entries,
            "the zip has more entries than the limit of {most_entries}"
        );
        ensure!(!archive.has_duplicate_names(), "the zip repeats a file name");

        let mut entries = Vec::new();
        for index in 0..archive.len() {
            let stored = archive.by_index_raw(index)?;
            let name = str::from_utf8(stored.name_raw())
                .context("a name in the zip is not UTF-8")?
                .to_owned();
            let kind = if stored.is_symlink() {
                ZipEntryKind::Link
            } else if name.ends_with('/') {
                ZipEntryKind::Folder
            } else {
                ZipEntryKind::File
            };
            let path = name.trim_start_matches("./").trim_end_matches('/').to_owned();
            ensure!(
                files::is_contained(&path) || name == "./",
                "the zip's entry {name:?} has a path that points outside its folder"
            );
            // In an image layer such a name would delete a file.
            ensure!(
                !path.split('/').any(|part| part.starts_with(".wh.")),
                "the zip's entry {name:?} has a reserved name"
            );
            let executable = stored.unix_mode().is_some_and(files::is_executable);
            entries.push(ZipEntry { index, name, path, kind, size: stored.size(), executable });
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        let is_file = |path: &str| {
            entries
                .binary_search_by(|entry| entry.path.as_str().cmp(path))
                .is_ok_and(|at| entries[at].kind != ZipEntryKind::Folder)
        };
        let lies_in_a_file = |entry: &ZipEntry| {
            entry.path.match_indices('/').any(|(end, _)| is_file(&entry.path[..end]))
        };
        ensure!(
            !entries.windows(2).any(|pair| pair[0].path == pair[1].path),
            "the zip repeats a file name"
        );
        ensure!(
            !entries.iter().any(lies_in_a_file),
            "the zip uses one name for a file and a folder"
        );
        let total = entries.iter().fold(0, |total, entry| entry.size.saturating_add(total));
        ensure!(
            total <= most_bytes,
            "the zip inflates to more than the limit of {}",
            indicatif::BinaryBytes(most_bytes)
        );
        Ok(Self { archive, entries })
    }

    pub fn files(&self) -> Vec<ZipEntry> {
        self.entries.iter().filter(|entry| entry.kind == ZipEntryKind::File).cloned().collect()
    }

    /// Inflates an entry. It must have the size and the CRC that the directory promised.
    pub fn read(&mut self, entry: &ZipEntry, out: &mut dyn Write) -> Result<()> {
        let mut inflate = || {
            let size = self.inflate(entry, out)?;
            ensure!(size == entry.size, "it inflates to another size than the zip states");
            Ok(())
        };
        inflate().with_context(|| format!("cannot unpack {:?}", entry.name))
    }

    /// The zip crate feeds its inflater 8 KiB at a time, which costs a tenth of the speed.
    fn inflate(&mut self, entry: &ZipEntry, out: &mut dyn Write) -> Result<u64> {
        let raw = self.archive.by_index_raw(entry.index)?;
        if raw.compression() != CompressionMethod::Deflated || raw.encrypted() {
            drop(raw);
            return Ok(files::copy(
                &mut self.archive.by_index(entry.index)?.take(entry.size + 1),
                out,
            )?);
        }
        let stated_crc = raw.crc32();
        let plain = DeflateDecoder::new(BufReader::with_capacity(BUFFER, raw));
        let mut crc = Crc::default();
        let size = files::copy(&mut plain.take(entry.size + 1), &mut Both(out, &mut crc))?;
        ensure!(size != entry.size || crc.0.finalize() == stated_crc, "it has the wrong CRC");
        Ok(size)
    }

    pub fn first_bytes(&mut self, entry: &ZipEntry) -> Result<Vec<u8>> {
        files::first_bytes(self.archive.by_index(entry.index)?)
    }

    pub fn deflated(&mut self, entry: &ZipEntry) -> Result<Option<Deflated>> {
        let stored = self.archive.by_index_raw(entry.index)?;
        if stored.compression() != CompressionMethod::Deflated {
            return Ok(None);
        }
        Ok(stored.data_start().map(|start| Deflated {
            range: start..start + stored.compressed_size(),
            crc32: stored.crc32(),
        }))
    }

    /// Returns the `h1:` of the zip, and that of its files once they are unpacked. `known` has the
    /// hashes of the files that have been inflated already, by their paths.
    pub fn h1(&mut self, known: &BTreeMap<String, Sha256>) -> Result<(H1, H1)> {
        let mut contents = Vec::new();
        for entry in self.entries.clone() {
            let hash = match known.get(&entry.path) {
                Some(hash) => *hash,
                None => {
                    let mut hashing = Hashing::new(io::sink());
                    self.read(&entry, &mut hashing)?;
                    hashing.hash()
                }
            };
            contents.push((entry, hash));
        }
        let packed = H1::of(contents.iter().map(|(entry, hash)| (entry.name.as_str(), *hash)));
        let files = contents.iter().filter(|(entry, _)| entry.kind == ZipEntryKind::File);
        Ok((packed, H1::of(files.map(|(entry, hash)| (entry.path.as_str(), *hash)))))
    }
}

/// flate2 has such a writer, at a third of the speed.
#[derive(Default)]
struct Crc(crc32fast::Hasher);

impl Write for Crc {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Metered {
    file: BufReader<File>,
    allowance: Arc<AtomicU64>,
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        let spend = |left: u64| left.checked_sub(count as u64);
        let too_large = |_| io::Error::other("no directory of entries was found within the limit");
        self.allowance
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend)
            .map(|_| count)
            .map_err(too_large)
    }
}

impl Seek for Metered {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.file.stream_position()
    }
}
