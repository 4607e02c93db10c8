//! Reads a pack of ours, with no git.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::bufread::ZlibDecoder;

use super::tree::{self, Mode, TreeEntry};
use super::{ObjectKind, PackWriter, SIGNATURE};
use crate::module::{FolderWriter, ModulePin, ObjectFormat, ObjectId};
use crate::support::{files, limits};

const DAMAGED: &str = "it is not a git pack as tfbake writes them";

/// This is an open pack, whose objects have all been hashed.
pub struct Pack {
    file: BufReader<File>,
    /// A pack does not say it.
    format: ObjectFormat,
    objects: HashMap<ObjectId, Object>,
}

#[derive(Clone, Copy)]
struct Object {
    kind: ObjectKind,
    size: u64,
    /// This is where its zlib stream starts.
    offset: u64,
}

impl Pack {
    /// Opens the pin's pack at `path`.
    pub fn open(pin: &ModulePin, path: &Path) -> Result<Self> {
        Self::open_up_to(pin, path, u32::MAX)
    }

    fn open_up_to(pin: &ModulePin, path: &Path, most_objects: u32) -> Result<Self> {
        let format = pin.commit.context("its pin has no commit")?.format();
        let mut pack =
            Self { file: BufReader::new(files::open(path)?), format, objects: HashMap::new() };
        ensure!(pack.next_bytes()? == *SIGNATURE, DAMAGED);
        for _ in 0..u32::from_be_bytes(pack.next_bytes()?).min(most_objects) {
            pack.index_next().context(DAMAGED)?;
        }
        Ok(pack)
    }

    /// Returns the commit that has the pin's files in its pack at `path`.
    pub fn top_commit(pin: &ModulePin, path: &Path) -> Result<ObjectId> {
        if pin.folders.is_whole() {
            return pin.commit.context("its pin has no commit");
        }
        Self::open_up_to(pin, path, 1)?.commits().pop().context(DAMAGED)
    }

    fn next_bytes<const COUNT: usize>(&mut self) -> Result<[u8; COUNT]> {
        let mut bytes = [0; COUNT];
        self.file.read_exact(&mut bytes).context(DAMAGED)?;
        Ok(bytes)
    }

    fn index_next(&mut self) -> Result<()> {
        let [mut byte] = self.next_bytes()?;
        let kind = ObjectKind::ALL.into_iter().find(|kind| *kind as u8 == byte >> 4 & 7);
        let kind = kind.context("it has a delta or a tag")?;
        let mut size = u64::from(byte & 0x0f);
        for shift in (4..57).step_by(7) {
            if byte & 0x80 != 0 {
                [byte] = self.next_bytes()?;
                size |= u64::from(byte & 0x7f) << shift;
            }
        }
        ensure!(size <= limits::MODULE_BYTES, files::too_large(limits::MODULE_BYTES));
        let offset = self.file.stream_position()?;
        let mut hasher = kind.hasher(size, self.format);
        let found = io::copy(&mut ZlibDecoder::new(&mut self.file).take(size + 1), &mut hasher)?;
        ensure!(found == size, "an object has the wrong size");
        self.objects.insert(hasher.finish(), Object { kind, size, offset });
        Ok(())
    }

    /// Returns the module's own, and those of its submodules.
    pub fn commits(&self) -> Vec<ObjectId> {
        let commits = self.objects.iter().filter(|(_, object)| object.kind == ObjectKind::Commit);
        let mut ids: Vec<ObjectId> = commits.map(|(id, _)| *id).collect();
        ids.sort();
        ids
    }

    /// Writes a pack of the objects that come before the first submodule's commit.
    pub fn write_without_submodules(&mut self, path: &Path) -> Result<()> {
        let mut in_order = Vec::from_iter(self.objects.clone());
        in_order.sort_by_key(|(_, object)| object.offset);
        let mut pack = PackWriter::create(path)?;
        for (index, (id, Object { kind, size, .. })) in in_order.into_iter().enumerate() {
            if index > 0 && kind == ObjectKind::Commit {
                break;
            }
            pack.add(kind, size, self.content(id, kind)?)?;
        }
        Ok(pack.finish(self.format)?)
    }

    fn content(&mut self, id: ObjectId, kind: ObjectKind) -> Result<impl Read> {
        let object = self.objects.get(&id).filter(|object| object.kind == kind).copied();
        let object =
            object.with_context(|| format!("its pack does not have the {} {id}", kind.name()))?;
        self.file.seek(io::SeekFrom::Start(object.offset))?;
        Ok(ZlibDecoder::new(&mut self.file).take(object.size))
    }

    fn small_content(&mut self, id: ObjectId, kind: ObjectKind) -> Result<Vec<u8>> {
        Ok(files::read_limited(self.content(id, kind)?, limits::METADATA_BYTES)?)
    }

    fn tree_of(&mut self, commit: ObjectId) -> Result<ObjectId> {
        tree::tree_of(&self.small_content(commit, ObjectKind::Commit)?)
    }

    fn entries_of(&mut self, tree: ObjectId) -> Result<Vec<TreeEntry>> {
        tree::entries_of(&self.small_content(tree, ObjectKind::Tree)?, self.format)
    }

    /// Returns what the commit has at this path.
    pub fn id_at(&mut self, commit: ObjectId, path: &Path) -> Result<Option<ObjectId>> {
        let mut id = self.tree_of(commit)?;
        for name in path {
            let entries = self.entries_of(id)?;
            let Some(entry) = entries.iter().find(|it| it.name == name) else { return Ok(None) };
            id = entry.id;
        }
        Ok(Some(id))
    }

    pub fn small_file(&mut self, id: ObjectId) -> Result<Vec<u8>> {
        self.small_content(id, ObjectKind::Blob)
    }

    /// Makes `folder`, with the files of the commit and of the submodules that the pack has.
    pub fn unpack(&mut self, commit: ObjectId, folder: &Path) -> Result<()> {
        let mut out = FolderWriter::create(folder)?;
        let mut waiting = vec![(self.tree_of(commit)?, PathBuf::new())];
        while let Some((tree, folder)) = waiting.pop() {
            let entries = self.entries_of(tree)?;
            let mut names = HashSet::new();
            for entry @ TreeEntry { mode, name, id } in &entries {
                entry.require_plain_name()?;
                ensure!(names.insert(name), "it has two files named {name:?} in one folder");
                let path = folder.join(name);
                match mode {
                    Mode::Folder => {
                        out.add_folder(&path)?;
                        waiting.push((*id, path));
                    }
                    Mode::Submodule => {
                        out.add_folder(&path)?;
                        if self.objects.contains_key(id) {
                            waiting.push((self.tree_of(*id)?, path));
                        }
                    }
                    Mode::Link => {
                        let target = self.small_content(*id, ObjectKind::Blob)?;
                        out.add_link(&path, OsStr::from_bytes(&target).as_ref())?;
                    }
                    Mode::File | Mode::Program => {
                        let size = self.objects.get(id).map_or(0, |object| object.size);
                        let mut content = self.content(*id, ObjectKind::Blob)?;
                        out.add_file(&path, size, *mode == Mode::Program, |file| {
                            Ok(files::copy(&mut content, file).map(drop)?)
                        })?;
                    }
                }
            }
        }
        out.finish()
    }
}
