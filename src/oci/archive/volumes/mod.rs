//! An archive cut into parts, `FILE.tar.001` and on, which `cat` would join. `FILE.tar.sha256`
//! lists them as `sha256sum` does.

mod read;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::read::Parts;
pub use self::write::save;
use crate::support::error::problem;
use crate::support::files;
use crate::support::hash::Sha256;

/// A volume set is the names of one archive's parts, and of their list.
pub struct VolumeSet {
    /// This is the archive, which need not exist in one piece.
    whole: PathBuf,
}

/// Splits `FILE.tar.001` into the archive's name and the number.
fn split_name(name: &str) -> Option<(&str, usize)> {
    let (whole, digits) = name.rsplit_once('.')?;
    let is_part = digits.len() == 3 && digits.bytes().all(|digit| digit.is_ascii_digit());
    (is_part && whole.to_lowercase().ends_with(".tar")).then_some((whole, digits.parse().ok()?))
}

impl VolumeSet {
    pub fn of_archive(path: &Path) -> Self {
        Self { whole: path.to_owned() }
    }

    /// Returns the set that a part belongs to, with the part's number. Returns `None` where the
    /// name is no part's.
    pub fn of_part(path: &Path) -> Option<(Self, usize)> {
        let (whole, number) = split_name(path.file_name()?.to_str()?)?;
        Some((Self { whole: path.with_file_name(whole) }, number))
    }

    pub fn part(&self, number: usize) -> PathBuf {
        self.whole.with_added_extension(format!("{number:03}"))
    }

    pub fn list(&self) -> PathBuf {
        self.whole.with_added_extension("sha256")
    }

    /// Returns the numbers of the parts that are there.
    pub fn present(&self) -> BTreeSet<usize> {
        let number = |entry: &std::fs::DirEntry| {
            let (_, number) = split_name(entry.file_name().to_str()?)?;
            (number > 0 && self.part(number).exists()).then_some(number)
        };
        files::entries(files::parent(&self.whole)).iter().filter_map(number).collect()
    }

    /// Reads the parts' hashes by number, so that the parts may have been renamed. Returns `None`
    /// where there is no list of parts.
    fn read_list(&self) -> Result<Option<BTreeMap<usize, Sha256>>> {
        let Some(text) = files::read_text_if_present(&self.list())? else { return Ok(None) };
        let mut hashes = BTreeMap::new();
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let entry = || {
                // `sha256sum` starts the line with a backslash where it has escaped the name.
                let (hash, name) = line.trim_start_matches('\\').split_once(char::is_whitespace)?;
                Some((hash.to_lowercase().parse().ok()?, name))
            };
            let (hash, name) = entry().ok_or_else(|| {
                problem!("{} is damaged", self.list().display())
                    .hint("copy it again, or remove it; tfbake finds damage without it too")
                    .verdict()
            })?;
            hashes.extend(split_name(name).map(|(_, number)| (number, hash)));
        }
        Ok((!hashes.is_empty()).then_some(hashes))
    }
}
