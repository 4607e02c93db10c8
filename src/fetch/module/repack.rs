//! The archive in which a registry's module is baked, wherever its files came from.

use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::refusal::{LFS_POINTER_BYTES, refuse, refuse_lfs_pointer};
use crate::module::{Position, RepositoryPaths, Tally};
use crate::oci::{gzip, layer};
use crate::support::files;

/// These are a module's files, in order. A link counts as what it leads to, since the engines
/// unpack one as an empty file.
pub struct ModuleFiles {
    folder: PathBuf,
    pub names: Vec<PathBuf>,
}

impl ModuleFiles {
    pub fn list(folder: &Path, folders: &RepositoryPaths) -> Result<Self> {
        let folder = folder.canonicalize()?;
        let mut names = Vec::new();
        let mut tally = Tally::default();
        let position =
            |entry: &DirEntry| folders.position_of(&files::relative(entry.path(), &folder));
        let walk = WalkDir::new(&folder).min_depth(1).follow_links(true).sort_by_file_name();
        let is_wanted = |entry: &DirEntry| match position(entry) {
            Position::Above => entry.file_type().is_dir(),
            other => other == Position::Inside,
        };
        for entry in walk.into_iter().filter_entry(is_wanted) {
            let entry = match entry {
                Ok(entry) => entry,
                // A link that leads nowhere, or in a circle, is no file to the engines either.
                Err(error) => match error.path().filter(|path| path.is_symlink()) {
                    Some(link) => {
                        tally.add_entry(link.strip_prefix(&folder)?)?;
                        continue;
                    }
                    None => return Err(error.into()),
                },
            };
            let name = entry.path().strip_prefix(&folder)?;
            tally.add_entry(name)?;
            ensure!(
                !entry.path_is_symlink() || entry.path().canonicalize()?.starts_with(&folder),
                refuse(format!("its link {} leads out of the module", name.display()))
            );
            if entry.file_type().is_file() {
                tally.add_bytes(entry.metadata()?.len())?;
                names.push(name.to_owned());
            } else if entry.path_is_symlink() {
                tally.add_folder_link()?;
            }
        }
        Ok(Self { folder, names })
    }

    pub fn refuse_lfs_pointers(&self) -> Result<()> {
        for name in &self.names {
            let mut start = Vec::new();
            files::open(&self.folder.join(name))?
                .take(LFS_POINTER_BYTES)
                .read_to_end(&mut start)?;
            refuse_lfs_pointer(&name.to_string_lossy(), &start)?;
        }
        Ok(())
    }

    /// It has no times, no owners and no compression, so its bytes follow from the files alone.
    pub fn write_tar_gz(&self, path: &Path) -> Result<()> {
        let mut out = BufWriter::new(files::create(path)?);
        let mut tar = tar::Builder::new(gzip::Writer::new(&mut out, false, None));
        for name in &self.names {
            let file = files::open(&self.folder.join(name))?;
            let found = file.metadata()?;
            let mode = files::mode(files::is_executable(found.mode()));
            let mut header = layer::plain_header(tar::EntryType::Regular, mode, found.len());
            tar.append_data(&mut header, name, file)?;
        }
        tar.into_inner()?.finish()?;
        Ok(out.flush()?)
    }
}
