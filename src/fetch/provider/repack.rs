//! Turns what a vendor ships into a package that the engines can start: one with an executable
//! `terraform-provider-TYPE…` at its top. The result depends on nothing but the input.

use std::fs::File;
use std::io::BufWriter;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, ensure};
use walkdir::WalkDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

use crate::provider::PackageId;
use crate::support::error::problem;
use crate::support::files;
use crate::support::phrase::listing;
use crate::support::zips::{Zip, ZipEntry};

/// ELF files, Mach-O files (64-bit and universal), scripts and Windows programs start with these.
const PROGRAM_MAGIC: [&[u8]; 5] =
    [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"#!", b"MZ"];

/// This is why the engines could not start a download as it is.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum RepackReason {
    #[error("it is a bare program")]
    BareProgram,
    #[error("its program is not executable")]
    NotExecutable,
    #[error("its program is misnamed or in a subfolder")]
    Misplaced,
}

pub fn is_program(first_bytes: &[u8]) -> bool {
    PROGRAM_MAGIC.iter().any(|magic| first_bytes.starts_with(magic))
}

/// Writes a package at `repacked` unless the download will do as it is. Returns what was wrong.
pub fn repack_if_needed(
    id: &PackageId,
    download: &Path,
    repacked: &Path,
) -> Result<Option<RepackReason>> {
    let suffix = if id.platform.os == "windows" { ".exe" } else { "" };
    let proper_name = format!("terraform-provider-{}_v{}{suffix}", id.address.name, id.version);
    let first_bytes = files::first_bytes(files::open(download)?)?;
    if is_program(&first_bytes) {
        let mut out = Packer::new(repacked, CompressionMethod::Deflated)?;
        files::copy_from(download, out.start(&proper_name, true)?)?;
        return out.finish().map(|()| Some(RepackReason::BareProgram));
    }
    if !first_bytes.starts_with(b"PK") {
        let hint = "check that the URL gives the file itself and not a web page\n\
             if it is a tar archive, unpack it and name the program in it";
        return Err(problem!("it is neither a zip nor a program").hint(hint).into());
    }

    let mut zip = Zip::package(download)?;
    let entries = zip.files();
    let chosen_by_engines = entries.iter().find(|entry| id.is_program_name(&entry.path));
    if chosen_by_engines.is_some_and(|entry| entry.executable || id.platform.os == "windows") {
        return Ok(None);
    }
    let program = find_program(id, &mut zip, &entries)?;
    let is_in_place = chosen_by_engines.is_some_and(|entry| entry.path == program.path);
    let mut out = Packer::new(repacked, CompressionMethod::Deflated)?;
    for entry in &entries {
        let is_it = entry.path == program.path;
        // A file such as terraform-provider-x.sha256 would be started in the program's place.
        if is_it || is_in_place || !id.is_program_name(&entry.path) {
            let name = if is_it && !is_in_place { &proper_name } else { &entry.path };
            zip.read(entry, out.start(name, is_it || entry.executable)?)?;
        }
    }
    out.finish()?;
    Ok(Some(if is_in_place { RepackReason::NotExecutable } else { RepackReason::Misplaced }))
}

fn find_program<'a>(
    id: &PackageId,
    zip: &mut Zip,
    entries: &'a [ZipEntry],
) -> Result<&'a ZipEntry> {
    let file_name =
        |entry: &ZipEntry| entry.path.rsplit('/').next().unwrap_or_default().to_lowercase();
    let mut candidates = Vec::new();
    for entry in entries {
        if is_program(&zip.first_bytes(entry)?) {
            candidates.push(entry);
        }
    }
    if candidates.is_empty() {
        candidates.extend(entries.iter().filter(|entry| id.is_program_name(&file_name(entry))));
    }
    let clues: [&dyn Fn(&ZipEntry) -> bool; 4] = [
        &|entry| file_name(entry).starts_with("terraform-provider"),
        &|entry| file_name(entry).contains(&*id.address.name),
        &|entry| entry.path.contains(&id.platform.os),
        &|entry| entry.path.contains(&id.platform.arch),
    ];
    for clue in clues {
        if candidates.iter().any(|entry| clue(entry)) {
            candidates.retain(|entry| clue(entry));
        }
    }
    match candidates[..] {
        [program] => Ok(program),
        _ => Err(problem!(
            "cannot tell which file of the zip is the provider; it contains {}",
            listing(entries.iter().map(|entry| &entry.path))
        )
        .hint("unpack it, and name the program itself as the package of a [[source]]")
        .into()),
    }
}

/// Zips a folder without compression, so that the zip's own hash, which the lock pins, outlives any
/// compressor.
pub fn zip_folder(folder: &Path, zip: &Path) -> Result<()> {
    let mut out = Packer::new(zip, CompressionMethod::Stored)?;
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            let found = entry.metadata()?;
            ensure!(
                found.len() <= crate::support::limits::DOWNLOAD_BYTES,
                files::too_large(crate::support::limits::DOWNLOAD_BYTES)
            );
            let name = files::relative(entry.path(), folder);
            files::copy(
                &mut files::open(entry.path())?,
                out.start(&name, files::is_executable(found.mode()))?,
            )?;
        }
    }
    out.finish()
}

struct Packer {
    writer: ZipWriter<BufWriter<File>>,
    options: SimpleFileOptions,
}

impl Packer {
    fn new(path: &Path, method: CompressionMethod) -> Result<Self> {
        let options = SimpleFileOptions::default()
            .compression_method(method)
            .last_modified_time(DateTime::default());
        Ok(Self { writer: ZipWriter::new(BufWriter::new(files::create(path)?)), options })
    }

    fn start(&mut self, name: &str, executable: bool) -> Result<&mut dyn std::io::Write> {
        self.writer.start_file(name, self.options.unix_permissions(files::mode(executable)))?;
        Ok(&mut self.writer)
    }

    fn finish(self) -> Result<()> {
        Ok(std::io::Write::flush(&mut self.writer.finish()?)?)
    }
}
