//! Writes a pack.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;

use super::{ObjectKind, SIGNATURE};
use crate::module::ObjectFormat;

/// It says deflate, with no compression and no dictionary.
const ZLIB_HEADER: [u8; 2] = [0x78, 0x01];
const BLOCK_BYTES: u64 = 0xffff;

/// A pack writer takes objects one by one, and holds none in memory.
pub struct PackWriter {
    file: BufWriter<File>,
    count: u32,
}

impl PackWriter {
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut file = BufWriter::new(File::create_new(path)?);
        file.write_all(SIGNATURE)?;
        file.write_all(&[0; 4])?;
        Ok(Self { file, count: 0 })
    }

    /// Reads exactly `size` bytes of `content`.
    pub fn add(&mut self, kind: ObjectKind, size: u64, mut content: impl Read) -> io::Result<()> {
        self.count += 1;
        self.file.write_all(&object_header(kind, size))?;
        self.file.write_all(&ZLIB_HEADER)?;
        let mut checksum = adler2::Adler32::new();
        let mut left = size;
        loop {
            let mut block = vec![0; left.min(BLOCK_BYTES) as usize];
            content.read_exact(&mut block)?;
            checksum.write_slice(&block);
            left -= block.len() as u64;
            let [low, high] = (block.len() as u16).to_le_bytes();
            self.file.write_all(&[u8::from(left == 0), low, high, !low, !high])?;
            self.file.write_all(&block)?;
            if left == 0 {
                return self.file.write_all(&checksum.checksum().to_be_bytes());
            }
        }
    }

    pub fn finish(self, format: ObjectFormat) -> io::Result<()> {
        let mut file = self.file.into_inner()?;
        file.seek(io::SeekFrom::Start(SIGNATURE.len() as u64))?;
        file.write_all(&self.count.to_be_bytes())?;
        file.rewind()?;
        let mut hasher = format.hasher();
        io::copy(&mut file, &mut hasher)?;
        file.write_all(hasher.finish().bytes())
    }
}

/// Returns the kind and four bits of the size, then seven bits to a byte. A high bit says that more
/// follow.
fn object_header(kind: ObjectKind, size: u64) -> Vec<u8> {
    let mut header = Vec::new();
    let mut byte = (kind as u8) << 4 | (size & 0x0f) as u8;
    let mut rest = size >> 4;
    while rest > 0 {
        header.push(byte | 0x80);
        byte = (rest & 0x7f) as u8;
        rest >>= 7;
    }
    header.push(byte);
    header
}
