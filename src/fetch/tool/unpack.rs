//! Takes a program and its licences out of a download.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use walkdir::WalkDir;

use super::header::require_built_for;
use super::{Origin, ToolSource};
use crate::cache::Cache;
use crate::fetch::module::archive;
use crate::fetch::provider::is_program;
use crate::support::error::problem;
use crate::support::files::{self, Staging};
use crate::support::phrase::listing;
use crate::tool::{ToolFile, ToolFiles, ToolId};

const NOTICE_FILE: &str = "LICENSE.txt";
/// A file below such a folder, or with such an ending, is a library.
const LIBRARY_FOLDERS: [&str; 3] = ["lib", "lib64", "libexec"];
const LIBRARY_ENDINGS: [&str; 4] = ["so", "dylib", "dll", "jar"];

/// This is the files of an archive, each with its name.
struct Unpacked<'a> {
    top: &'a Path,
    files: Vec<(String, PathBuf)>,
}

/// The download is a bare program, a zip or a tar. What is kept of it is moved into the cache.
pub(super) fn into_cache(
    id: &ToolId,
    source: &ToolSource,
    download: &Path,
    staging: &Staging,
    cache: &Cache,
) -> Result<ToolFiles> {
    let mut program = download.to_owned();
    let mut kept = Vec::new();
    if !starts_as_program(download) {
        match (archive::format_of(download), &source.origin) {
            (Ok(format), _) => {
                let folder = staging.fresh_path();
                archive::unpack(download, &format, &folder)?;
                let unpacked = Unpacked::list(&folder)?;
                program = unpacked.program(id, &source.origin)?.to_owned();
                unpacked.require_no_libraries()?;
                kept = unpacked.licences_of(&program);
            }
            // The file's name on the publisher's list says what it is.
            (Err(_), Origin::Publisher { .. }) => {}
            (Err(_), Origin::Package { .. }) => bail!(
                problem!("it is neither a program, a zip nor a tar")
                    .hint("unpack it, and name the program itself as package")
            ),
        }
    }
    match &source.origin {
        Origin::Publisher { publisher, .. } if kept.is_empty() => {
            let notice = staging.fresh_path();
            staging.write(&notice, publisher.licence_notice(id).as_bytes())?;
            kept.push((NOTICE_FILE.to_owned(), notice));
        }
        Origin::Publisher { .. } => {}
        Origin::Package { .. } => require_built_for(&id.platform, &program)?,
    }
    kept.push((id.file_name(), program));
    let mut files = ToolFiles::new();
    for (name, path) in kept {
        let file = cache.admit_file(&path)?;
        files.insert(name, ToolFile { sha256: file.hash, size: file.size });
    }
    Ok(files)
}

fn starts_as_program(path: &Path) -> bool {
    files::open(path).and_then(files::first_bytes).is_ok_and(|start| is_program(&start))
}

impl<'a> Unpacked<'a> {
    fn list(top: &'a Path) -> Result<Self> {
        let mut files = Vec::new();
        for entry in WalkDir::new(top).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                files.push((entry.file_name().to_string_lossy().into_owned(), entry.into_path()));
            }
        }
        Ok(Self { top, files })
    }

    fn program(&self, id: &ToolId, origin: &Origin) -> Result<&Path> {
        let mut candidates = Vec::from_iter(&self.files);
        // A shell's completions may have the program's name too.
        if matches!(origin, Origin::Package { .. }) {
            candidates.retain(|(_, path)| starts_as_program(path));
        }
        // A lone program may have any name, unless the gate is to take it for terraform or its kin.
        if candidates.len() > 1 || id.name.known().is_some() {
            candidates.retain(|(name, _)| *name == id.file_name());
        }
        if let [(_, path)] = candidates[..] {
            return Ok(path);
        }
        let names = listing(self.files.iter().map(|(_, path)| files::relative(path, self.top)));
        Err(problem!("cannot tell which of its files is {}; it contains {names}", id.name)
            .hint("give the tool the name of its program, or name that file itself as package")
            .into())
    }

    fn require_no_libraries(&self) -> Result<()> {
        let is_library = |path: &String| {
            let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
            folders.split('/').any(|folder| LIBRARY_FOLDERS.contains(&folder))
                || name.split('.').skip(1).any(|ending| LIBRARY_ENDINGS.contains(&ending))
        };
        let paths = self.files.iter().map(|(_, path)| files::relative(path, self.top));
        let libraries = Vec::from_iter(paths.filter(is_library));
        ensure!(
            libraries.is_empty(),
            problem!(
                "only its program would be baked, and it has libraries: {}",
                listing(libraries)
            )
            .hint(
                "install it in the base\n\
                     if it needs none of those libraries, set package to the program itself \
                     instead"
            )
        );
        Ok(())
    }

    /// Returns those that are beside the program or above it.
    fn licences_of(&self, program: &Path) -> Vec<(String, PathBuf)> {
        let is_its_licence = |(name, path): &&(String, PathBuf)| {
            files::is_licence_file(name)
                && path != program
                && program.starts_with(files::parent(path))
        };
        self.files.iter().filter(is_its_licence).cloned().collect()
    }
}
