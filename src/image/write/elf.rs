//! Makes a Linux program start on any base. A dynamic one is pointed at a loader and libraries of
//! its own, by changing a few bytes in place.
//!
//! <https://refspecs.linuxfoundation.org/elf/gabi4+/ch5.dynamic.html>

use std::fs::File;
use std::mem::offset_of;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, ReadCache, ReadRef};

use crate::image::patched::Patches;
use crate::support::{files, platform};

pub const LIBRARY_FOLDER: &str = "/opt/tfbake/lib";
pub const LOADER: &str = "/opt/tfbake/lib/ld.so";
/// This is a weak symbol that the C start files mention and nothing defines. Its name is room for a
/// path.
const SPARE_NAME: &str = "_ITM_deregisterTMCloneTable";
const NOT_ELF: &str = "it is not a 64-bit Linux program";

/// An ELF file is a program or a library, as far as loading it goes.
pub struct Elf {
    /// This is Go's name for it.
    pub architecture: Option<&'static str>,
    /// It is `None` for a static program.
    pub loader: Option<PathBuf>,
    pub needed: Vec<String>,
    /// What follows is for debuggers.
    pub loaded_size: u64,
    /// This is where the loader's path is in the file, and the room there.
    loader_place: (u64, u64),
    /// This is where the table of names is, and the table.
    names: (u64, Vec<u8>),
    /// This is where an entry lies that can become the library path.
    spare_entry: Option<u64>,
}

impl Elf {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&ReadCache::new(files::open(path)?)).context(NOT_ELF)
    }

    fn parse(data: &ReadCache<File>) -> Option<Self> {
        let header = FileHeader64::<LE>::parse(data).ok()?;
        let segments = header.program_headers(header.endian().ok()?, data).ok()?;
        let ends = segments
            .iter()
            .map(|segment| segment.p_offset(LE).saturating_add(segment.p_filesz(LE)));
        let mut file = Self {
            architecture: platform::arch_of_elf(header.e_machine(LE)),
            loader: None,
            needed: Vec::new(),
            loaded_size: ends.max()?,
            loader_place: (0, 0),
            names: (0, Vec::new()),
            spare_entry: None,
        };
        for segment in segments {
            if let Some(path) = segment.interpreter(LE, data).ok()? {
                file.loader = Some(str::from_utf8(path).ok()?.into());
                file.loader_place = segment.file_range(LE);
            }
            if let Some(entries) = segment.dynamic(LE, data).ok()? {
                file.read_dynamic(entries, segment.p_offset(LE), segments, data)?;
            }
        }
        Some(file)
    }

    /// The entries start at `offset` in the file.
    fn read_dynamic(
        &mut self,
        entries: &[Dyn64<LE>],
        offset: u64,
        segments: &[ProgramHeader64<LE>],
        data: &ReadCache<File>,
    ) -> Option<()> {
        let position = |tag: u32| entries.iter().position(|entry| entry.tag32(LE) == Some(tag));
        let value = |tag: u32| Some(entries[position(tag)?].d_val(LE));
        let address = value(elf::DT_STRTAB)?;
        let names_offset = segments.iter().find_map(|segment| {
            let within = address.checked_sub(segment.p_vaddr(LE))?;
            (within < segment.p_filesz(LE)).then(|| segment.p_offset(LE).saturating_add(within))
        })?;
        let names = data.read_bytes_at(names_offset, value(elf::DT_STRSZ)?).ok()?;
        for entry in entries.iter().filter(|entry| entry.tag32(LE) == Some(elf::DT_NEEDED)) {
            let name = names.get(entry.d_val(LE) as usize..)?.split(|byte| *byte == 0).next()?;
            self.needed.push(String::from_utf8_lossy(name).into_owned());
        }
        self.names = (names_offset, names.to_vec());
        let spare = [elf::DT_RUNPATH, elf::DT_RPATH, elf::DT_DEBUG].into_iter().find_map(position);
        self.spare_entry = spare.map(|index| offset + (index * size_of::<Dyn64<LE>>()) as u64);
        Some(())
    }

    /// Returns the patches for a dynamic program that is cut at `loaded_size`.
    pub fn patches(&self) -> Result<Patches> {
        let ((loader_offset, room), (names_offset, names)) = (self.loader_place, &self.names);
        let no_room = "it has no room for the paths of its loader and its libraries";
        ensure!((LOADER.len() as u64) < room, no_room);
        let mut loader = LOADER.as_bytes().to_vec();
        loader.resize(room as usize, 0);
        let find =
            |name: &str| names.windows(name.len()).position(|found| found == name.as_bytes());
        // An image's own launcher has the path already.
        let path_at = find(SPARE_NAME).or_else(|| find(LIBRARY_FOLDER)).context(no_room)? as u64;
        // Unlike DT_RUNPATH, this beats LD_LIBRARY_PATH, and serves the libraries' own needs too.
        let entry = [u64::from(elf::DT_RPATH), path_at].map(u64::to_le_bytes).concat();
        Ok(Patches::from([
            (loader_offset, loader),
            (names_offset + path_at, format!("{LIBRARY_FOLDER}\0").into_bytes()),
            (self.spare_entry.context(no_room)?, entry),
            // The table of sections is cut off: its place, its count and the index of its names.
            (offset_of!(FileHeader64<LE>, e_shoff) as u64, vec![0; 8]),
            (offset_of!(FileHeader64<LE>, e_shnum) as u64, vec![0; 4]),
        ]))
    }
}
