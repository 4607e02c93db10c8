//! gzip for data that is compressed already. Readers take a file of several members as one stream,
//! so a deflate stream from elsewhere can be a member as it is.

use std::io::{self, Read, Write};

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

use crate::files;

/// Deflate, no name, no time, no operating system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// The most that a stored block holds. Blocks are always full, so the bytes do not depend on how
/// the input arrived.
const BLOCK: usize = 0xffff;

pub struct Writer<'a> {
    sink: Sink<'a>,
    block: Vec<u8>,
    /// Of the member that is open.
    member: Option<Crc>,
}

enum Sink<'a> {
    Stored(&'a mut dyn Write),
    Deflated(Box<DeflateEncoder<&'a mut dyn Write>>),
}

impl<'a> Writer<'a> {
    pub fn storing(out: &'a mut dyn Write) -> Self {
        Self { sink: Sink::Stored(out), block: Vec::with_capacity(BLOCK), member: None }
    }

    /// Makes one member, so it cannot `splice`.
    pub fn compressing(out: &'a mut dyn Write) -> Self {
        Self {
            sink: Sink::Deflated(Box::new(DeflateEncoder::new(out, Compression::new(2)))),
            block: Vec::with_capacity(BLOCK),
            member: None,
        }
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
        self.member.get_or_insert_default().update(&self.block);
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

    fn write_trailer(&mut self, crc32: u32, size: u32) -> io::Result<()> {
        self.out().write_all(&[crc32.to_le_bytes(), size.to_le_bytes()].concat())
    }

    /// Ends the open member.
    pub fn finish(&mut self) -> io::Result<()> {
        self.write_block(true)?;
        let crc = self.member.take().unwrap_or_default();
        self.write_trailer(crc.sum(), crc.amount())
    }

    /// Adds a deflate stream whose content has this CRC and size.
    pub fn splice(&mut self, mut deflated: impl Read, crc32: u32, size: u64) -> io::Result<()> {
        self.finish()?;
        self.out().write_all(&HEADER)?;
        files::copy(&mut deflated, self.out())?;
        // gzip keeps the size modulo 2^32.
        self.write_trailer(crc32, size as u32)
    }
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
