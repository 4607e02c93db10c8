//! An archive that is a tar file: plain, in parts or gzipped.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use flate2::bufread::MultiGzDecoder;

use super::entries::Entry;
use super::volumes::Parts;
use crate::oci::tar_entry::{BLOCK, EntryKind, TarEntry, ambiguous};
use crate::support::error::problem;
use crate::support::scratch::ScratchFile;
use crate::support::{files, limits};

const GZIP: &str = "gzip";
const PADDING_CHUNK: usize = 128 << 10;

/// A tar file is read in place, so no name in it ever becomes a path on disk.
pub struct TarFile {
    pub parts: Parts,
    /// This is the plain copy of a gzipped archive, which `parts` reads.
    _gunzipped: Option<ScratchFile>,
}

/// Names the compression by the first bytes, as Docker and skopeo do. They would decompress a file
/// that starts so even if it is a valid tar too.
fn compression(parts: &Parts) -> Result<Option<&'static str>> {
    Ok(match files::first_bytes(parts.reader_at(0))?[..] {
        [0x1f, 0x8b, ..] => Some(GZIP),
        [b'B', b'Z', b'h', ..] => Some("bzip2"),
        [0xfd, b'7', b'z', b'X'] => Some("xz"),
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Some("zstd"),
        [0x04, 0x22, 0x4d, 0x18] => Some("lz4"),
        [0x5d, 0, 0, ..] => Some("lzma"),
        [b'P', b'K', 3, 4] => Some("zip"),
        [b'7', b'z', 0xbc, 0xaf] => Some("7z"),
        _ => None,
    })
}

fn gunzip(parts: &Parts) -> Result<ScratchFile> {
    let limit = limits::GUNZIPPED_ARCHIVE_BYTES;
    let mut plain = ScratchFile::create()?;
    let mut gzip = MultiGzDecoder::new(BufReader::new(parts.reader_at(0))).take(limit + 1);
    let size = files::copy(&mut gzip, &mut plain).context("cannot gunzip it")?;
    ensure!(size <= limit, files::too_large(limit).hint("run gunzip on it first"));
    Ok(plain)
}

impl TarFile {
    pub fn open(mut parts: Parts) -> Result<Self> {
        let mut gunzipped = None;
        if compression(&parts)? == Some(GZIP) {
            parts = Parts::open(&gunzipped.insert(gunzip(&parts)?).path)?;
        }
        if let Some(name) = compression(&parts)? {
            let hint = "decompress it first; tfbake reads a .tar or a .tar.gz";
            return Err(problem!("it is compressed with {name}").hint(hint).into());
        }
        Ok(Self { parts, _gunzipped: gunzipped })
    }

    /// Lists the entries by name. Some programs take the first of two with one name, and others
    /// the last.
    pub fn entries(&self) -> Result<BTreeMap<String, Entry>> {
        let mut entries = BTreeMap::new();
        for (header, start) in self.headers()? {
            ensure!(
                !header.name.is_absolute() && !header.climbs(),
                "its entry {:?} has a path that points outside the archive",
                header.name
            );
            let path = header.path();
            let link_from = |folder: &Path| name_of(&files::resolve(folder, &header.link));
            let entry = match header.kind {
                EntryKind::File => Entry::File(start..start + header.size),
                EntryKind::Folder => Entry::Folder,
                EntryKind::Symlink => Entry::Link(link_from(files::parent(&path))),
                EntryKind::HardLink => Entry::Link(link_from("/".as_ref())),
                EntryKind::Special => Entry::Other,
            };
            let name = name_of(&path);
            ensure!(
                header.sparse_name.is_none(),
                ambiguous(format!("its entry {name} is marked as sparse"))
            );
            if let Some(earlier) = entries.insert(name.clone(), entry) {
                ensure!(
                    earlier == Entry::Folder && header.kind == EntryKind::Folder,
                    ambiguous(format!("it has two entries named {name}"))
                );
            }
        }
        Ok(entries)
    }

    /// Reads the headers, each with the offset of its data.
    fn headers(&self) -> Result<Vec<(TarEntry, u64)>> {
        let parts = &self.parts;
        let length = parts.size();
        let truncated =
            |why: String| parts.blame(length..u64::MAX, anyhow!("it is truncated: {why}"));
        let mut headers = Vec::new();
        let mut next = 0;
        loop {
            let mut tar = parts.reader_at(next);
            let entry = TarEntry::read(&mut tar)
                .map_err(|error| parts.blame(next..tar.position().max(next + BLOCK), error))?;
            let Some(entry) = entry else { break };
            super::entries::require_room(headers.len())?;
            let start = tar.position();
            let end = start + entry.size;
            if end > length {
                let name = entry.name.display();
                let why = format!("{name} ends at byte {end}, and the file has {length}");
                return Err(truncated(why));
            }
            next = start + entry.stored_size();
            headers.push((entry, start));
        }
        if length < next + BLOCK {
            return Err(truncated("the mark that ends a tar file is missing".to_owned()));
        }
        self.require_zeros_from(next)?;
        Ok(headers)
    }

    /// A tape or a disk image may be padded with gigabytes of zeros.
    fn require_zeros_from(&self, start: u64) -> Result<()> {
        let zeros = vec![0; PADDING_CHUNK];
        let mut rest = BufReader::with_capacity(PADDING_CHUNK, self.parts.reader_at(start));
        while let chunk @ [_, ..] = rest.fill_buf()? {
            let size = chunk.len();
            if chunk != &zeros[..size] {
                let problem = ambiguous("it has data after the mark that ends a tar file");
                return Err(self.parts.blame(start..rest.get_ref().position(), problem.into()));
            }
            rest.consume(size);
        }
        Ok(())
    }
}

fn name_of(path: &Path) -> String {
    files::relative(path, "/".as_ref())
}
