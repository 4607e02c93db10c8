//! gzip for data that is compressed already. Readers take a file of several members as one stream,
//! so a deflate stream from elsewhere can be a member as it is.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzDecoder};

use crate::support::files::{self, Both};

/// It says deflate, with no name, no time and no operating system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// This is the most that a stored block holds. Blocks are always full, so the bytes do not depend
/// on how the input arrived.
const BLOCK: usize = 0xffff;

/// This writes a gzip file, whose blocks are stored unless it is told to compress.
///
/// <https://www.rfc-editor.org/rfc/rfc1952>
pub struct Writer<'a> {
    sink: Sink<'a>,
    block: Vec<u8>,
    member: Option<Member>,
    /// It gets what a reader of the output will get.
    witness: Option<&'a mut dyn Write>,
}

/// This is what the trailer of the open member is to say.
#[derive(Default)]
struct Member {
    crc: crc32fast::Hasher,
    size: u64,
}

enum Sink<'a> {
    Stored(&'a mut dyn Write),
    Deflated(Box<DeflateEncoder<&'a mut dyn Write>>),
}

impl<'a> Writer<'a> {
    /// A writer that compresses makes one member, so it cannot `splice`.
    pub fn new(
        out: &'a mut dyn Write,
        compresses: bool,
        witness: Option<&'a mut dyn Write>,
    ) -> Self {
        let sink = if compresses {
            Sink::Deflated(Box::new(DeflateEncoder::new(out, Compression::new(2))))
        } else {
            Sink::Stored(out)
        };
        Self { sink, block: Vec::with_capacity(BLOCK), member: None, witness }
    }

    pub fn can_splice(&self) -> bool {
        matches!(self.sink, Sink::Stored(_))
    }

    fn out(&mut self) -> &mut dyn Write {
        match &mut self.sink {
            Sink::Stored(out) => out,
            Sink::Deflated(encoder) => encoder.get_mut(),
        }
    }

    fn write_block(&mut self, is_last: bool) -> io::Result<()> {
        if self.member.is_none() {
            self.out().write_all(&HEADER)?;
        }
        let member = self.member.get_or_insert_default();
        member.crc.update(&self.block);
        member.size += self.block.len() as u64;
        if let Some(witness) = &mut self.witness {
            witness.write_all(&self.block)?;
        }
        match &mut self.sink {
            Sink::Stored(out) => {
                let [low, high] = (self.block.len() as u16).to_le_bytes();
                out.write_all(&[u8::from(is_last), low, high, !low, !high])?;
                out.write_all(&self.block)?;
            }
            Sink::Deflated(encoder) => {
                encoder.write_all(&self.block)?;
                if is_last {
                    encoder.try_finish()?;
                }
            }
        }
        self.block.clear();
        Ok(())
    }

    /// Ends the open member.
    pub fn finish(&mut self) -> io::Result<()> {
        self.write_block(true)?;
        let Member { crc, size } = self.member.take().unwrap_or_default();
        self.out().write_all(&trailer(crc.finalize(), size))
    }

    /// Adds a deflate stream whose content has this CRC and size. Inflating it for the witness also
    /// proves that it can stand as a member; `twin` then gets what the witness gets of it.
    pub fn splice(
        &mut self,
        deflated: impl Read,
        crc32: u32,
        size: u64,
        twin: &mut dyn Write,
    ) -> io::Result<()> {
        self.finish()?;
        let trailer = trailer(crc32, size);
        let mut member = HEADER.chain(deflated).chain(&trailer[..]);
        let Some(witness) = self.witness.take() else {
            return files::copy(&mut member, self.out()).map(drop);
        };
        let mut inflated = GzDecoder::new(Capped { inner: Both(witness, twin), left: size });
        files::copy(&mut member, &mut Both(self.out(), &mut inflated))?;
        inflated.finish()?;
        self.witness = Some(witness);
        Ok(())
    }
}

/// This writer refuses more than a stream was said to hold, which might else fill a disk.
struct Capped<W> {
    inner: W,
    left: u64,
}

impl<W: Write> Write for Capped<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let too_long = || io::Error::other("it inflates to more than its stated size");
        self.left = self.left.checked_sub(bytes.len() as u64).ok_or_else(too_long)?;
        self.inner.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// gzip keeps the size modulo 2^32.
fn trailer(crc32: u32, size: u64) -> Vec<u8> {
    [crc32.to_le_bytes(), (size as u32).to_le_bytes()].concat()
}

impl Write for Writer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.block.len() == BLOCK {
            self.write_block(false)?;
        }
        let room = BLOCK - self.block.len();
        self.block.write(&bytes[..bytes.len().min(room)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
