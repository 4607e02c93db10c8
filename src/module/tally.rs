//! The limits on a module's content. Whatever lists, packs or unpacks a module counts it here.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::support::{files, limits};

/// A tally is what has been met of one module so far.
#[derive(Default)]
pub struct Tally {
    entries: usize,
    bytes: u64,
    folder_links: usize,
    submodules: usize,
}

impl Tally {
    /// Counts a file, a link or a folder, by its path from the module's top.
    pub fn add_entry(&mut self, path: &Path) -> Result<()> {
        self.entries += 1;
        ensure!(
            self.entries <= limits::ARCHIVE_ENTRIES,
            "it has more than the limit of {} files and folders",
            limits::ARCHIVE_ENTRIES
        );
        ensure!(
            path.as_os_str().len() <= limits::PATH_BYTES,
            "it has a path longer than the limit of {} bytes",
            limits::PATH_BYTES
        );
        let folders_above = path.components().count().saturating_sub(1);
        ensure!(
            folders_above <= limits::NESTING,
            "its folders are nested deeper than the limit of {}",
            limits::NESTING
        );
        Ok(())
    }

    pub fn add_bytes(&mut self, size: u64) -> Result<()> {
        self.bytes = self.bytes.saturating_add(size);
        ensure!(self.bytes <= limits::MODULE_BYTES, files::too_large(limits::MODULE_BYTES));
        Ok(())
    }

    /// Counts a link to a folder, each time that it is followed.
    pub fn add_folder_link(&mut self) -> Result<()> {
        self.folder_links += 1;
        ensure!(
            self.folder_links <= limits::FOLDER_LINKS,
            "it has more than the limit of {} links to folders",
            limits::FOLDER_LINKS
        );
        Ok(())
    }

    pub fn add_submodule(&mut self) -> Result<()> {
        self.submodules += 1;
        ensure!(
            self.submodules <= limits::SUBMODULES,
            "it has more than the limit of {} submodules",
            limits::SUBMODULES
        );
        Ok(())
    }
}
