//! Writes a checkout as the pack that is baked.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

use super::checkout::{Checkout, PartEntry};
use super::objects::ObjectReader;
use crate::fetch::module::refusal::{LFS_POINTER_BYTES, refuse, refuse_lfs_pointer};
use crate::module::ObjectId;
use crate::module::pack::tree::Mode;
use crate::module::pack::{ObjectKind, PackWriter, partial};

/// This writes each object once.
struct Packer {
    pack: PackWriter,
    written: HashSet<ObjectId>,
}

impl Checkout {
    pub fn write_pack(&self, path: &Path) -> Result<()> {
        for part in &self.parts {
            let folder = part.folder.display();
            ensure!(
                part.commit.url.host().is_some(),
                refuse(format!("its submodule {folder} is a folder of this machine"))
            );
        }
        let mut packer = Packer { pack: PackWriter::create(path)?, written: HashSet::new() };
        if self.folders.is_whole() {
            self.pack_whole(&mut packer)?;
        } else {
            self.pack_folders(&mut packer)?;
        }
        Ok(packer.pack.finish(self.commit.format())?)
    }

    /// The order of the objects is git's order of the files, and so the same everywhere.
    fn pack_whole(&self, packer: &mut Packer) -> Result<()> {
        for part in &self.parts {
            let objects = &mut ObjectReader::start(part.commit.git())?;
            packer.copy(objects, part.commit.id, ObjectKind::Commit, &part.folder)?;
            packer.copy(objects, part.tree, ObjectKind::Tree, &part.folder)?;
            for PartEntry { path, mode, id } in &part.entries {
                let kind = match mode {
                    Mode::Submodule => continue,
                    Mode::Folder => ObjectKind::Tree,
                    Mode::File | Mode::Program | Mode::Link => ObjectKind::Blob,
                };
                packer.copy(objects, *id, kind, &part.folder.join(path))?;
            }
        }
        Ok(())
    }

    /// A submodule becomes a plain folder, so that `.gitmodules` and the other submodules' URLs
    /// stay behind.
    fn pack_folders(&self, packer: &mut Packer) -> Result<()> {
        let (files, owners): (Vec<_>, Vec<_>) = self.files().into_iter().unzip();
        for (kind, content) in partial::objects(self.commit, &files) {
            if packer.written.insert(partial::id_of(kind, &content, self.commit.format())) {
                packer.pack.add(kind, content.len() as u64, content.as_slice())?;
            }
        }
        let mut files = files.iter();
        for run in owners.chunk_by(PartialEq::eq) {
            let objects = &mut ObjectReader::start(self.parts[run[0]].commit.git())?;
            for file in files.by_ref().take(run.len()) {
                packer.copy(objects, file.id, ObjectKind::Blob, &file.path)?;
            }
        }
        Ok(())
    }
}

impl Packer {
    /// `path` is what the user knows the object by.
    fn copy(
        &mut self,
        objects: &mut ObjectReader,
        id: ObjectId,
        kind: ObjectKind,
        path: &Path,
    ) -> Result<()> {
        if !self.written.insert(id) {
            return Ok(());
        }
        objects.read(id, kind, |size, content| {
            let mut start = vec![0; size.min(LFS_POINTER_BYTES) as usize];
            content.read_exact(&mut start)?;
            refuse_lfs_pointer(&path.to_string_lossy(), &start)?;
            Ok(self.pack.add(kind, size, start.chain(content))?)
        })
    }
}
