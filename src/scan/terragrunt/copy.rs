//! Which files Terragrunt copies into the folder that the engine runs in.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};

use crate::provider::unit_lock;
use crate::scan::disk::Disk;

/// A copy filter is `include_in_copy` and `exclude_from_copy`. Without them, all is copied but what
/// is hidden.
#[derive(Default)]
pub struct CopyFilter {
    pub included: GlobSet,
    pub excluded: GlobSet,
}

/// Returns `None` if a pattern is not valid.
pub fn globs(patterns: &[String]) -> Option<GlobSet> {
    let mut globs = GlobSet::builder();
    for pattern in patterns {
        let parts: Vec<&str> =
            pattern.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        globs.add(GlobBuilder::new(&parts.join("/")).literal_separator(true).build().ok()?);
    }
    globs.build().ok()
}

pub fn left_out(disk: &Disk, folder: &Path) -> String {
    format!("Terragrunt does not copy {}, which is hidden or excluded", disk.name(folder))
}

impl CopyFilter {
    /// `path` is relative to `root`, the folder that is copied.
    pub fn copies(&self, disk: &Disk, root: &Path, path: &Path) -> bool {
        if !self.excluded.is_empty()
            && path.ancestors().any(|above| self.is_excluded(disk, root, above))
        {
            return false;
        }
        let is_hidden = path
            .iter()
            .any(|name| name != unit_lock::FILE_NAME && name.as_encoded_bytes().starts_with(b"."));
        !is_hidden || path.ancestors().any(|above| self.included.is_match(above))
    }

    /// Terragrunt expands the patterns, and leaves out whatever starts with one of the results. So
    /// a pattern that matches `main.tf` takes `main.tf.json` with it.
    fn is_excluded(&self, disk: &Disk, root: &Path, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.char_indices().any(|(at, last)| {
            let shorter = path.with_file_name(&name[..at + last.len_utf8()]);
            shorter.file_name().is_some()
                && self.excluded.is_match(&shorter)
                && disk.exists(&root.join(&shorter))
        })
    }
}
