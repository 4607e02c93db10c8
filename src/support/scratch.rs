//! Files in the system's temporary folder, whose failures say nothing about what is written there.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use super::error::{Problem, problem};
use super::files::{self, Staging};

/// This cause says that the temporary folder could not take a file.
#[derive(Debug, thiserror::Error)]
#[error("the temporary folder is unusable")]
pub struct ScratchFailed;

/// A scratch file is removed when it is dropped.
pub struct ScratchFile {
    pub path: PathBuf,
    file: File,
    _folder: Staging,
}

/// Makes a folder for files that are never renamed out of it.
pub fn folder() -> Result<Staging, Problem> {
    Staging::new(&std::env::temp_dir()).map_err(failure)
}

fn failure(error: anyhow::Error) -> Problem {
    let folder = std::env::temp_dir();
    problem!("cannot use the temporary folder {}: {}", folder.display(), error.root_cause())
        .hint("free some space there, or set TMPDIR to a folder with room for the packages")
        .caused_by(ScratchFailed)
        .caused_by(error)
}

impl ScratchFile {
    pub fn create() -> Result<Self, Problem> {
        let folder = folder()?;
        let path = folder.fresh_path();
        let file = files::create(&path).map_err(failure)?;
        Ok(Self { path, file, _folder: folder })
    }
}

impl Write for ScratchFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|error| failure(error.into()).into())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
