//! A file of this machine as a layer has it: cut short, and with some bytes replaced.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::cache::Cache;
use crate::support::files::{self, Stamp};
use crate::support::hash::{Hashing, Sha256};

/// Each is kept by its place in the file.
pub type Patches = BTreeMap<u64, Vec<u8>>;

#[derive(Clone)]
pub struct PatchedFile {
    path: PathBuf,
    patches: Patches,
    /// These two are of the bytes after the cut and the patches.
    pub size: u64,
    pub hash: Sha256,
}

impl PatchedFile {
    /// Takes the file's first `size` bytes, or all. It is read only if it has been touched since the
    /// cache last saw it.
    pub fn new(path: &Path, size: Option<u64>, patches: Patches, cache: &Cache) -> Result<Self> {
        let found =
            fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        let size = size.unwrap_or(found.len());
        let stamp = serde_json::to_string(&Stamp::from(&found))?;
        let key = format!("patched {} {stamp} {size} {patches:?}", path.display());
        let hash = cache.remembered(&key, || {
            let mut hashing = Hashing::new(io::sink());
            write(&mut hashing, path, size, &patches)?;
            Ok(hashing.hash())
        })?;
        Ok(Self { path: path.to_owned(), patches, size, hash })
    }

    pub fn write_to(&self, out: &mut dyn Write) -> Result<()> {
        write(out, &self.path, self.size, &self.patches)
    }
}

fn write(out: &mut dyn Write, from: &Path, size: u64, patches: &Patches) -> Result<()> {
    let mut file = files::open(from)?;
    for (offset, bytes) in patches.iter().chain([(&size, &Vec::new())]) {
        let unchanged =
            offset.checked_sub(file.stream_position()?).context("two patches overlap")?;
        let copied = files::copy(&mut (&mut file).take(unchanged), out)?;
        ensure!(copied == unchanged, "{} is cut short", from.display());
        out.write_all(bytes)?;
        file.seek_relative(bytes.len() as i64)?;
    }
    Ok(())
}
