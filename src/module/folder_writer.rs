//! Writes a module's files into a new folder, within the limits and without leaving it.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Tally;
use crate::support::files;

/// A folder writer takes the entries of an archive or a pack, by their names there.
pub struct FolderWriter<'a> {
    top: &'a Path,
    tally: Tally,
    folders: HashSet<PathBuf>,
    /// They are made last, so that nothing is written through one.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl<'a> FolderWriter<'a> {
    pub fn create(top: &'a Path) -> Result<Self> {
        files::create_folder(top)?;
        Ok(Self { top, tally: Tally::default(), folders: HashSet::new(), links: BTreeMap::new() })
    }

    pub fn add_folder(&mut self, name: &Path) -> Result<()> {
        let name = plain(name)?;
        if name.as_os_str().is_empty() || self.folders.contains(&name) {
            return Ok(());
        }
        files::create_folder(&self.admit(&name)?)?;
        self.folders.insert(name);
        Ok(())
    }

    /// `write` must give `size` bytes, which are counted before it is called.
    pub fn add_file(
        &mut self,
        name: &Path,
        size: u64,
        is_executable: bool,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        self.tally.add_bytes(size)?;
        let path = self.admit(name)?;
        self.links.remove(&path);
        let mut file = File::create(&path).with_context(|| format!("cannot unpack {name:?}"))?;
        write(&mut file)?;
        Ok(files::set_mode(&path, is_executable)?)
    }

    /// Adds a copy of an earlier entry, for which a tar has a hard link.
    pub fn add_copy(&mut self, name: &Path, original: &Path) -> Result<()> {
        let path = self.top.join(plain(original)?);
        if let Some(target) = self.links.get(&path).cloned() {
            return self.add_link(name, &target);
        }
        let found =
            fs::metadata(&path).with_context(|| format!("it does not have {original:?}"))?;
        let copy = |out: &mut dyn Write| files::copy_from(&path, out);
        self.add_file(name, found.len(), files::is_executable(found.mode()), copy)
    }

    pub fn add_link(&mut self, name: &Path, target: &Path) -> Result<()> {
        self.tally.add_bytes(target.as_os_str().len() as u64)?;
        let path = self.admit(name)?;
        self.links.insert(path, target.to_owned());
        Ok(())
    }

    /// Counts an entry, makes the folders above it, and returns its path on the disk.
    fn admit(&mut self, name: &Path) -> Result<PathBuf> {
        let name = plain(name)?;
        self.tally.add_entry(&name)?;
        self.add_folder(name.parent().context("it has an entry with no name")?)?;
        Ok(self.top.join(name))
    }

    pub fn finish(self) -> Result<()> {
        for (path, target) in self.links {
            let name = files::relative(&path, self.top);
            ensure!(!path.is_dir(), "it uses the name {name:?} for a link and a folder");
            files::absent_as_none(fs::remove_file(&path))?;
            std::os::unix::fs::symlink(target, path)?;
        }
        Ok(())
    }
}

/// Drops a leading `/` and each `.`, as the engines do.
fn plain(name: &Path) -> Result<PathBuf> {
    let mut plain = PathBuf::new();
    for part in name.components() {
        match part {
            Component::Normal(part) => plain.push(part),
            Component::ParentDir => bail!("it has a path that points outside its folder"),
            _ => {}
        }
    }
    Ok(plain)
}
