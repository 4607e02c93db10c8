//! Layers as tar streams: headers for writing them, and reading their entries.

use std::io::{self, BufRead, BufReader, Read, Write};

use anyhow::{Context, Result, ensure};
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};
use serde::{Deserialize, Serialize};
use tar::{EntryType, Header};

use super::tar_entry::{BLOCK, TarEntry};
use super::{Access, Descriptor, DiffId, Digest, MediaTypes, Store};
use crate::support::hash::Hashing;
use crate::support::{files, limits};

pub const OPAQUE_WHITEOUT: &str = ".wh..wh..opq";
pub const TAR_END: [u8; 1024] = [0; 1024];

/// The digests of a layer, and its size, are learnt by writing it once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LayerDigests {
    pub digest: Digest,
    pub diff_id: DiffId,
    pub size: u64,
}

impl LayerDigests {
    pub fn descriptor(self, media_types: MediaTypes) -> Descriptor {
        Descriptor::new(media_types.gzip_layer(), self.digest, self.size)
    }
}

pub type Visitor<'a> = dyn FnMut(usize, &TarEntry, &mut dyn Read) -> Result<()> + 'a;

/// Owner and time never come from disk, so that the same files give the same bytes.
pub fn plain_header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

fn with_name(path: &str, mut header: Header) -> io::Result<Vec<u8>> {
    // The builder knows how to write a long name; given no data, it writes the headers alone.
    let mut builder = tar::Builder::new(Vec::new());
    builder.append_data(&mut header, path, io::empty())?;
    Ok(std::mem::take(builder.get_mut()))
}

pub fn folder_header(path: &str, access: Access) -> io::Result<Vec<u8>> {
    let mut header = plain_header(EntryType::Directory, access.mode, 0);
    header.set_uid(access.uid);
    header.set_gid(access.gid);
    with_name(&format!("{path}/"), header)
}

pub fn link_header(path: &str, target: &str) -> io::Result<Vec<u8>> {
    let mut builder = tar::Builder::new(Vec::new());
    builder.append_link(&mut plain_header(EntryType::Symlink, 0o777, 0), path, target)?;
    Ok(std::mem::take(builder.get_mut()))
}

/// Writes one file into a tar stream. `content` must write `size` bytes.
pub fn append<W: Write + ?Sized>(
    out: &mut W,
    path: &str,
    mode: u32,
    size: u64,
    content: impl FnOnce(&mut W) -> Result<()>,
) -> Result<()> {
    out.write_all(&with_name(path, plain_header(EntryType::Regular, mode, size))?)?;
    content(out)?;
    Ok(out.write_all(&TAR_END[..(size.next_multiple_of(BLOCK) - size) as usize])?)
}

/// Calls `visit` with each entry, its number and its data. Checks the blob, and returns the tar's
/// own hash.
pub fn read(store: &dyn Store, layer: &Descriptor, visit: &mut Visitor) -> Result<DiffId> {
    read_blob(store.open(layer)?, layer, visit)
}

/// Does what `read` does, for a blob that is open.
pub fn read_blob(blob: impl Read, layer: &Descriptor, visit: &mut Visitor) -> Result<DiffId> {
    let mut blob = Hashing::new(blob.take(layer.size));
    let outcome = read_entries(&mut blob, visit);
    // Damage shows first as a gzip or tar error, but the digest is the one that explains it.
    if io::copy(&mut blob, &mut io::sink()).is_ok() || outcome.is_ok() {
        layer.require_match(&blob)?;
    }
    outcome.with_context(|| format!("cannot read the layer {}", layer.digest))
}

fn read_entries(blob: &mut dyn Read, visit: &mut Visitor) -> Result<DiffId> {
    let mut blob = BufReader::with_capacity(128 << 10, blob);
    // By its first bytes, as Docker does: `docker save` labels every layer alike.
    let plain: Box<dyn Read> = match blob.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(blob)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(ZstdFrames::new(blob)?),
        _ => Box::new(blob),
    };
    let mut plain = Hashing::new(plain);
    for number in 0.. {
        let Some(entry) = TarEntry::read(&mut plain)? else { break };
        ensure!(
            number < limits::LAYER_ENTRIES,
            "it has more entries than the limit of {}",
            limits::LAYER_ENTRIES
        );
        let mut stored = (&mut plain).take(entry.stored_size());
        visit(number, &entry, &mut (&mut stored).take(entry.size))?;
        if entry.size > 0 {
            files::copy(&mut stored, &mut io::sink())?;
        }
        // Some writers leave out the padding of the last file.
        let padding = entry.stored_size() - entry.size;
        ensure!(stored.limit() <= padding, "it ends inside {}", entry.name.display());
    }
    io::copy(&mut plain, &mut io::sink())?;
    Ok(DiffId(plain.hash()))
}

/// ruzstd's decoder ends after one frame, and a file may have many.
pub struct ZstdFrames<R: BufRead>(Option<StreamingDecoder<R, FrameDecoder>>);

impl<R: BufRead> ZstdFrames<R> {
    pub fn new(compressed: R) -> Result<Self> {
        Ok(Self(Some(StreamingDecoder::new(compressed)?)))
    }
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(frame) = &mut self.0 {
            let count = frame.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let Some(mut rest) = self.0.take().map(StreamingDecoder::into_inner) else { break };
            // Frames that start with 0x5? are skippable ones, in which zstd:chunked keeps its table.
            while rest.fill_buf()?.first().is_some_and(|first| first & 0xf0 == 0x50) {
                let mut head = [0; 8];
                rest.read_exact(&mut head)?;
                io::copy(&mut (&mut rest).take(u64::from_le_bytes(head) >> 32), &mut io::sink())?;
            }
            if !rest.fill_buf()?.is_empty() {
                self.0 = Some(StreamingDecoder::new(rest).map_err(io::Error::other)?);
            }
        }
        Ok(0)
    }
}
