//! Git's tree objects, each of which lists one folder.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, bail};

use crate::module::{ObjectFormat, ObjectId};

const DAMAGED: &str = "it has a damaged git object";

#[derive(Clone)]
pub struct TreeEntry {
    pub mode: Mode,
    pub name: OsString,
    pub id: ObjectId,
}

/// The mode of an entry says what it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Folder = 0o40000,
    File = 0o100644,
    Program = 0o100755,
    Link = 0o120000,
    Submodule = 0o160000,
}

impl Mode {
    /// Old repositories have other permissions, and leading zeros.
    fn parse(digits: &[u8]) -> Option<Self> {
        let bits = u32::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()?;
        let mut kinds = [Self::Folder, Self::Link, Self::Submodule].into_iter();
        let file = if bits & 0o100 == 0 { Self::File } else { Self::Program };
        Some(kinds.find(|kind| *kind as u32 == bits & 0o170000).unwrap_or(file))
    }

    pub fn is_blob(self) -> bool {
        !matches!(self, Self::Folder | Self::Submodule)
    }
}

/// Each entry is `MODE NAME`, a zero byte and the id.
pub fn entries_of(mut tree: &[u8], format: ObjectFormat) -> Result<Vec<TreeEntry>> {
    let mut entries = Vec::new();
    while !tree.is_empty() {
        let end = tree.iter().position(|byte| *byte == 0).context(DAMAGED)?;
        let space = tree[..end].iter().position(|byte| *byte == b' ').context(DAMAGED)?;
        let (id, rest) = tree[end + 1..].split_at_checked(format.id_bytes()).context(DAMAGED)?;
        entries.push(TreeEntry {
            mode: Mode::parse(&tree[..space]).context(DAMAGED)?,
            name: OsStr::from_bytes(&tree[space + 1..end]).to_owned(),
            id: ObjectId::from_bytes(id).context(DAMAGED)?,
        });
        tree = rest;
    }
    Ok(entries)
}

impl TreeEntry {
    pub fn require_plain_name(&self) -> Result<()> {
        let name = self.name.as_bytes();
        if matches!(name, b"" | b"." | b"..")
            || name.contains(&b'/')
            || name.eq_ignore_ascii_case(b".git")
        {
            bail!("it has a file named {:?}, which git refuses", self.name);
        }
        Ok(())
    }
}

/// Returns the tree that a commit object names.
pub fn tree_of(commit: &[u8]) -> Result<ObjectId> {
    let first_line = commit.split(|byte| *byte == b'\n').next();
    let id = first_line.and_then(|line| line.strip_prefix(b"tree ")).context(DAMAGED)?;
    Ok(String::from_utf8_lossy(id).parse()?)
}
