//! Unpacks a module's archive.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;

use super::remote::{ArchiveFormat, Compression};
use crate::module::FolderWriter;
use crate::oci::layer::ZstdFrames;
use crate::oci::{EntryKind, TarEntry};
use crate::support::zips::{Zip, ZipEntryKind};
use crate::support::{files, limits};

/// `xz -9` needs 65 MiB to be read.
const XZ_MEMORY_KIB: u32 = 128 << 10;

/// Tells the format of an archive whose URL does not say what it is.
pub fn format_of(archive: &Path) -> Result<ArchiveFormat> {
    let is_tar = TarEntry::read(&mut files::open(archive)?).is_ok_and(|entry| entry.is_some());
    let compression = match files::first_bytes(files::open(archive)?)?[..] {
        _ if is_tar => Compression::Plain,
        [b'P', b'K', ..] => return Ok(ArchiveFormat::Zip),
        [0x1f, 0x8b, ..] => Compression::Gzip,
        [b'B', b'Z', ..] => Compression::Bzip2,
        [0xfd, b'7', ..] => Compression::Xz,
        [0x28, 0xb5, ..] => Compression::Zstd,
        _ => bail!("the archive is neither a zip nor a tar"),
    };
    Ok(ArchiveFormat::Tar(compression))
}

pub fn unpack(archive: &Path, format: &ArchiveFormat, folder: &Path) -> Result<()> {
    let mut out = FolderWriter::create(folder)?;
    let mut file = files::open(archive)?;
    match format {
        ArchiveFormat::Tar(compression) => unpack_tar(decompress(file, *compression)?, &mut out)?,
        ArchiveFormat::Zip => unpack_zip(archive, &mut out)?,
        ArchiveFormat::SingleFile(name) => {
            let size = file.metadata()?.len();
            out.add_file(name.as_ref(), size, false, |copy| {
                Ok(files::copy(&mut file, copy).map(drop)?)
            })?;
        }
    }
    out.finish()
}

fn decompress(file: File, compression: Compression) -> Result<Box<dyn Read>> {
    let file = BufReader::new(file);
    Ok(match compression {
        Compression::Plain => Box::new(file),
        Compression::Gzip => Box::new(MultiGzDecoder::new(file)),
        Compression::Bzip2 => Box::new(MultiBzDecoder::new(file)),
        Compression::Xz => Box::new(XzReader::new_mem_limit(file, true, XZ_MEMORY_KIB)),
        Compression::Zstd => Box::new(ZstdFrames::new(file).context("cannot read the archive")?),
    })
}

fn unpack_tar(tar: impl Read, out: &mut FolderWriter) -> Result<()> {
    // Headers and padding are no part of the content, and must come to an end all the same.
    const MOST_BYTES: u64 = 2 * limits::MODULE_BYTES;
    let mut tar = tar.take(MOST_BYTES);
    loop {
        let entry = TarEntry::read(&mut tar);
        ensure!(tar.limit() > 0, files::too_large(MOST_BYTES));
        let Some(entry) = entry.context("cannot read the archive")? else { return Ok(()) };
        let TarEntry { name, size, link, .. } = &entry;
        let mut data = tar.by_ref().take(entry.stored_size());
        match entry.kind {
            EntryKind::Folder => {}
            EntryKind::Symlink => out.add_link(name, link)?,
            EntryKind::HardLink => out.add_copy(name, link)?,
            EntryKind::File | EntryKind::Special => {
                out.add_file(name, *size, files::is_executable(entry.access.mode), |file| {
                    let copied = files::copy(&mut data.by_ref().take(*size), file)?;
                    ensure!(copied == *size, "the archive is truncated");
                    Ok(())
                })?;
            }
        }
        io::copy(&mut data, &mut io::sink())?;
    }
}

fn unpack_zip(archive: &Path, out: &mut FolderWriter) -> Result<()> {
    let mut zip = Zip::open(archive, limits::ARCHIVE_ENTRIES, limits::MODULE_BYTES)?;
    for entry in zip.entries.clone() {
        let name = Path::new(&entry.path);
        match entry.kind {
            ZipEntryKind::File => {
                out.add_file(name, entry.size, entry.executable, |file| zip.read(&entry, file))?;
            }
            // A longer one leads nowhere.
            ZipEntryKind::Link if entry.size < limits::PATH_BYTES as u64 => {
                let mut target = Vec::new();
                zip.read(&entry, &mut target)?;
                out.add_link(name, OsStr::from_bytes(&target).as_ref())?;
            }
            ZipEntryKind::Link | ZipEntryKind::Folder => {}
        }
    }
    Ok(())
}
