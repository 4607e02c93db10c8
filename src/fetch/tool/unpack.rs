//! Takes a program and its licences out of a download.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use walkdir::WalkDir;

use super::{Origin, ToolSource};
use crate::cache::Cache;
use crate::fetch::module::archive;
use crate::fetch::provider::is_program;
use crate::support::error::problem;
use crate::support::files::{self, Staging};
use crate::support::phrase::listing;
use crate::tool::{ToolFile, ToolFiles, ToolId};

const NOTICE_FILE: &str = "LICENSE.txt";

/// The download is a bare program, a zip or a tar. What is kept of it is moved into the cache.
pub(super) fn into_cache(
    id: &ToolId,
    source: &ToolSource,
    download: &Path,
    staging: &Staging,
    cache: &Cache,
) -> Result<ToolFiles> {
    let mut kept = vec![(id.file_name(), download.to_owned())];
    if !starts_as_program(download) {
        match (archive::format_of(download), &source.origin) {
            (Ok(format), _) => {
                let folder = staging.fresh_path();
                archive::unpack(download, &format, &folder)?;
                kept = kept_of(id, &folder)?;
            }
            // The file's name on the publisher's list says what it is.
            (Err(_), Origin::Publisher { .. }) => {}
            (Err(_), Origin::Package { .. }) => bail!(
                problem!("it is neither a program, a zip nor a tar")
                    .hint("unpack it, and name the program itself as package")
            ),
        }
    }
    if let (Origin::Publisher { publisher, .. }, [_]) = (&source.origin, &kept[..]) {
        let notice = staging.fresh_path();
        staging.write(&notice, publisher.licence_notice(id).as_bytes())?;
        kept.push((NOTICE_FILE.to_owned(), notice));
    }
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

/// Returns the program, and the licences that are beside it or above it. Each comes with its name.
fn kept_of(id: &ToolId, top: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut all = Vec::new();
    for entry in WalkDir::new(top).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            all.push((entry.file_name().to_string_lossy().into_owned(), entry.into_path()));
        }
    }
    // A shell's completions may have the program's name too.
    let mut candidates = Vec::from_iter(all.iter().filter(|(name, _)| *name == id.file_name()));
    if candidates.is_empty() {
        candidates.extend(all.iter().filter(|(_, path)| starts_as_program(path)));
    } else if candidates.len() > 1 {
        candidates.retain(|(_, path)| starts_as_program(path));
    }
    let program = match candidates[..] {
        [(_, path)] => path,
        _ => {
            let names = listing(all.iter().map(|(_, path)| files::relative(path, top)));
            return Err(problem!(
                "cannot tell which of its files is {}; it holds {names}",
                id.name
            )
            .hint("give the tool the name of its program, or name that file itself as package")
            .into());
        }
    };
    let is_its_licence = |(name, path): &&(String, PathBuf)| {
        files::is_licence_file(name) && path != program && program.starts_with(files::parent(path))
    };
    let mut kept = Vec::from_iter(all.iter().filter(is_its_licence).cloned());
    kept.push((id.file_name(), program.clone()));
    Ok(kept)
}
