//! Unpacks a module's archive, within the limits and without leaving its folder.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::remote::ArchiveFormat;
use crate::support::zips::{Zip, ZipEntryKind};
use crate::support::{files, limits};

/// Tells the format of an archive whose URL does not say what it is.
pub fn format_of(archive: &Path) -> Result<ArchiveFormat> {
    match files::first_bytes(files::open(archive)?)?[..] {
        [b'P', b'K', ..] => Ok(ArchiveFormat::Zip),
        [0x1f, 0x8b, ..] => Ok(ArchiveFormat::TarGzip),
        _ => bail!("the archive is neither a zip nor a tar.gz"),
    }
}

/// Tells whether the file starts with a tar header.
pub fn is_tar(file: &Path) -> Result<bool> {
    let mut tar = tar::Archive::new(files::open(file)?);
    Ok(tar.entries()?.next().is_some_and(|entry| entry.is_ok()))
}

pub fn unpack(archive: &Path, format: ArchiveFormat, folder: &Path) -> Result<()> {
    files::create_folder(folder)?;
    let file = std::io::BufReader::new(files::open(archive)?);
    let tar: Box<dyn Read> = match format {
        ArchiveFormat::Tar => Box::new(file),
        ArchiveFormat::TarGzip => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        ArchiveFormat::Zip => {
            let mut zip = Zip::open(archive, limits::ARCHIVE_ENTRIES, limits::MODULE_BYTES)?;
            zip.extract(folder)?;
            // Last, and nothing in a zip is below a link, so nothing is written through one.
            for link in zip
                .entries
                .clone()
                .iter()
                .filter(|entry| entry.kind == ZipEntryKind::Link && entry.size < 4096)
            {
                let mut target = Vec::new();
                let path = folder.join(&link.path);
                zip.read(link, &mut target)?;
                files::create_folder(files::parent(&path))?;
                std::os::unix::fs::symlink(&*String::from_utf8_lossy(&target), path)?;
            }
            return Ok(());
        }
    };
    let mut tar = tar::Archive::new(tar);
    let mut size = 0;
    for (count, entry) in tar.entries()?.enumerate() {
        let mut entry = entry.context("the archive is damaged")?;
        size += entry.size().min(limits::MODULE_BYTES + 1);
        ensure!(
            size <= limits::MODULE_BYTES && count < limits::ARCHIVE_ENTRIES,
            files::too_large(limits::MODULE_BYTES)
        );
        if !entry.header().entry_type().is_dir() {
            ensure!(entry.unpack_in(folder)?, "the archive has a path that leaves its folder");
        }
    }
    Ok(())
}
