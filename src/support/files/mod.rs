//! Files that appear whole or not at all, and the reading of files.

mod paths;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use self::paths::{
    below, is_contained, is_licence_file, overlap, parent, relative, repository_root, resolve,
};
use super::error::problem;
use super::hash::{Hashing, Sha256};
use super::interrupt::Cleanup;

const STAGING_PREFIX: &str = ".tfbake-staging-";
const COPY_BUFFER: usize = 128 << 10;

/// A staging folder is a hidden one, in which files are made before a rename shows them. It is
/// locked while in use, which tells it from the leftovers of a killed run.
pub struct Staging {
    path: PathBuf,
    _removal: Cleanup,
    _lock: File,
}

impl Staging {
    pub fn new(parent: &Path) -> Result<Self> {
        let attempt = || -> io::Result<Option<Self>> {
            let make = || Ok(tempfile::TempDir::with_prefix_in(STAGING_PREFIX, parent)?.keep());
            let (path, removal) = Cleanup::with(make, |path: &PathBuf| {
                let doomed = path.clone();
                move || remove_while_in_use(&doomed)
            })?;
            // Until it is locked, another run's sweep may take the new folder for a leftover.
            let Some(lock) = absent_as_none(File::create(path.join(".lock")))? else {
                return Ok(None);
            };
            lock.lock()?;
            Ok(path.join(".lock").exists().then_some(Self { path, _removal: removal, _lock: lock }))
        };
        create_folder(parent)?;
        sweep(parent);
        loop {
            if let Some(staging) =
                attempt().with_context(|| format!("cannot write in {}", parent.display()))?
            {
                return Ok(staging);
            }
        }
    }

    /// Returns a path in this folder that nothing has used.
    pub fn fresh_path(&self) -> PathBuf {
        static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        self.path.join(NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed).to_string())
    }

    /// Makes the file that is to become `path`. The disk has its bytes before a name shows them.
    pub fn stage(
        &self,
        path: &Path,
        write: impl FnOnce(&mut File) -> Result<()>,
    ) -> Result<PathBuf> {
        let staged = self.fresh_path();
        let fill = || -> Result<()> {
            let mut file = File::create(&staged)?;
            write(&mut file)?;
            set_mode(&staged, false)?;
            Ok(file.sync_data()?)
        };
        fill().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(staged)
    }

    /// Replaces `path` with what `write` produces.
    pub fn write_with(
        &self,
        path: &Path,
        write: impl FnOnce(&mut File) -> Result<()>,
    ) -> Result<()> {
        publish(&self.stage(path, write)?, path)
    }

    /// Writes unless the file already holds these bytes, so that its times stay as they are.
    pub fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        if holds(path, bytes) {
            Ok(())
        } else {
            self.write_with(path, |file| Ok(file.write_all(bytes)?))
        }
    }
}

/// After a signal other threads may still be adding files. Under a new name the folder gets no more
/// than those that are being made at that moment.
fn remove_while_in_use(folder: &Path) {
    let renamed = folder.with_added_extension("old");
    let folder = if fs::rename(folder, &renamed).is_ok() { &renamed } else { folder };
    let _ = (0..5).find(|_| absent_as_none(fs::remove_dir_all(folder)).is_ok());
}

/// Returns what the folder has, as far as it can be read.
pub fn entries(folder: &Path) -> Vec<fs::DirEntry> {
    match fs::read_dir(folder) {
        Ok(entries) => entries.filter_map(Result::ok).collect(),
        Err(_) => Vec::new(),
    }
}

/// Removes the staging folders that killed runs left in `parent`.
pub fn sweep(parent: &Path) {
    for entry in entries(parent) {
        if is_staging(&entry.file_name())
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && let Ok(lock) =
                File::options().append(true).create(true).open(entry.path().join(".lock"))
            && lock.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

pub fn is_staging(name: &OsStr) -> bool {
    name.to_string_lossy().starts_with(STAGING_PREFIX)
}

pub fn is_same_folder(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}

pub fn holds(path: &Path, bytes: &[u8]) -> bool {
    fs::metadata(path).is_ok_and(|found| found.len() == bytes.len() as u64)
        && fs::read(path).is_ok_and(|old| old == bytes)
}

/// Returns the file that a symbolic link leads to, and otherwise the path itself.
pub fn through_link(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// Writes one file atomically, through a symbolic link if it is one. Tells whether it changed.
pub fn write(path: &Path, bytes: &[u8]) -> Result<bool> {
    let path = through_link(path);
    let changes = !holds(&path, bytes);
    if changes {
        Staging::new(parent(&path))?.write(&path, bytes)?;
    }
    Ok(changes)
}

/// Returns a staged file or folder its real name.
pub fn publish(staged: &Path, path: &Path) -> Result<()> {
    create_folder(parent(path))?;
    fs::rename(staged, path).with_context(|| format!("cannot write {}", path.display()))
}

/// Creates a folder and those above it, except a staging folder that a signal has removed.
pub fn create_folder(path: &Path) -> Result<()> {
    let is_missing = |above: &&Path| !above.as_os_str().is_empty() && !above.is_dir();
    let mut missing: Vec<&Path> = path.ancestors().take_while(is_missing).collect();
    missing.retain(|folder| !folder.file_name().is_some_and(is_staging));
    for folder in missing.into_iter().rev() {
        // Another thread may have been quicker.
        if let Err(error) = fs::create_dir(folder)
            && !folder.is_dir()
        {
            return Err(error).context(format!("cannot create the folder {}", path.display()));
        }
    }
    Ok(())
}

/// Creates a file, and the folders above it.
pub fn create(path: &Path) -> Result<File> {
    create_folder(parent(path))?;
    File::create(path).with_context(|| format!("cannot write {}", path.display()))
}

pub fn open(path: &Path) -> Result<File> {
    File::open(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn set_mode(path: &Path, executable: bool) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode(executable)))
}

/// Returns one of the only two modes that tfbake gives a file, whatever the umask.
pub fn mode(executable: bool) -> u32 {
    if executable { 0o755 } else { 0o644 }
}

pub fn is_executable(mode: u32) -> bool {
    mode & 0o100 != 0
}

/// Tells whether the file that the path leads to may be run.
pub fn is_program_file(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| is_executable(found.mode()))
}

pub fn absent_as_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Reads to the end, and refuses more than `limit` bytes.
pub fn read_limited(reader: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    read_expecting(reader, 0, limit)
}

fn read_expecting(reader: impl Read, size: u64, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size.min(limit) as usize);
    reader.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(too_large(limit).into());
    }
    Ok(bytes)
}

/// Reads enough bytes to tell a file's format.
pub fn first_bytes(reader: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(4).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Tells a text file from an archive, whose first header has zero bytes.
pub fn is_text(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(512).read_to_end(&mut start));
    read.is_ok() && !start.contains(&0)
}

pub fn too_large(limit: u64) -> crate::support::error::Problem {
    problem!("it is larger than the limit of {}", indicatif::BinaryBytes(limit))
}

/// Reads a configuration file's bytes as they are.
pub fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    let found = fs::metadata(path)?;
    if !found.is_file() {
        return Err(problem!("it is not a regular file").into());
    }
    read_expecting(File::open(path)?, found.len(), crate::support::limits::CONFIG_FILE_BYTES)
}

/// Does what `read_bytes` does, for a file that is known to be a regular one, or may be a pipe.
pub fn read_regular(path: &Path) -> io::Result<Vec<u8>> {
    const USUAL_SIZE: u64 = 8 << 10;
    read_expecting(File::open(path)?, USUAL_SIZE, crate::support::limits::CONFIG_FILE_BYTES)
}

/// Reads a UTF-8 file as people save it: a BOM is dropped and CRLF becomes LF.
pub fn read_text(path: &Path) -> io::Result<String> {
    text(&read_bytes(path)?)
}

pub fn text(bytes: &[u8]) -> io::Result<String> {
    let text =
        str::from_utf8(bytes).map_err(|_| problem!("it is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// Returns the number of the line that has this byte, from 1.
pub fn line_at(text: &str, offset: usize) -> u32 {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() as u32 + 1
}

/// Does what `read_text` does, for a file that need not exist.
pub fn read_text_if_present(path: &Path) -> Result<Option<String>> {
    absent_as_none(read_text(path)).with_context(|| format!("cannot read {}", path.display()))
}

/// Does what `io::copy` does, with a buffer large enough that system calls do not dominate.
pub fn copy(
    reader: &mut (impl Read + ?Sized),
    writer: &mut (impl Write + ?Sized),
) -> io::Result<u64> {
    io::copy(&mut io::BufReader::with_capacity(COPY_BUFFER, reader), writer)
}

/// Writes all of the file.
pub fn copy_from(path: &Path, out: &mut dyn Write) -> Result<()> {
    copy(&mut open(path)?, out)?;
    Ok(())
}

/// This writer gives all bytes to two others.
pub struct Both<'a>(pub &'a mut dyn Write, pub &'a mut dyn Write);

impl Write for Both<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(bytes)?;
        self.1.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// This reader also gives all that it reads to a writer.
pub struct Tee<'a, R>(pub R, pub &'a mut dyn Write);

impl<R: Read> Read for Tee<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.write_all(&buffer[..count])?;
        Ok(count)
    }
}

pub fn hash(reader: impl Read) -> io::Result<Sha256> {
    let mut hashing = Hashing::new(reader);
    copy(&mut hashing, &mut io::sink())?;
    Ok(hashing.hash())
}

/// A stamp is what changes whenever a file's bytes do, short of a fault of the disk.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    size: u64,
    inode: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl From<&fs::Metadata> for Stamp {
    fn from(found: &fs::Metadata) -> Self {
        Self {
            size: found.len(),
            inode: found.ino(),
            modified: (found.mtime(), found.mtime_nsec()),
            changed: (found.ctime(), found.ctime_nsec()),
        }
    }
}

/// On a command line, `-` stands for the standard input.
pub fn or_standard_input(path: &Path) -> PathBuf {
    if path == Path::new("-") { "/dev/stdin".into() } else { path.to_owned() }
}
