//! The build information that Go's linker has put into every program since Go 1.13.
//!
//! <https://pkg.go.dev/debug/buildinfo>

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use object::{Object, ObjectSection, ObjectSegment, ReadCache};

use crate::support::limits;

const MAGIC: &[u8] = b"\xff Go buildinf:";
const HEADER_BYTES: usize = 32;
const ALIGNMENT: usize = 16;
const BIG_ENDIAN: u8 = 1;
/// Go sets this flag from 1.18 on. Before, the header points at the strings.
const STRINGS_FOLLOW: u8 = 2;
/// The list of modules lies between two marks of this length.
const MARK_BYTES: usize = 16;

/// A Go module is one that a program was built from. The standard library counts as `stdlib`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GoModule {
    pub path: String,
    /// It is `None` for one that was built from a working folder.
    pub version: Option<String>,
}

/// A program's bytes by the addresses at which they are loaded.
struct Memory<'a> {
    file: &'a File,
    /// Each comes with its offset in the file.
    segments: Vec<(Range<u64>, u64)>,
}

/// Reads an ELF, Mach-O or PE file. Returns `None` for any other file, and for a program that is
/// not Go's.
pub fn modules_of(file: &File) -> Option<Vec<GoModule>> {
    let cache = ReadCache::new(file);
    let program = object::File::parse(&cache).ok()?;
    let mut segments = Vec::new();
    for segment in program.segments() {
        let (offset, size) = segment.file_range();
        segments.push((segment.address()..segment.address().saturating_add(size), offset));
    }
    // Without a section of its own, it lies near the start of the data.
    let section =
        [".go.buildinfo", "__go_buildinfo"].iter().find_map(|name| program.section_by_name(name));
    let starts = match section {
        Some(section) => vec![section.address()],
        None => {
            segments.iter().map(|(addresses, _)| addresses.start).take(limits::NESTING).collect()
        }
    };
    let memory = Memory { file, segments };
    let (go_version, list) = starts.into_iter().find_map(|start| memory.strings_near(start))?;
    Some(parse(&String::from_utf8_lossy(&go_version), &list))
}

impl Memory<'_> {
    /// Reads as many of the bytes as the segment has.
    fn read(&self, address: u64, most: u64) -> Option<Vec<u8>> {
        let (addresses, offset) =
            self.segments.iter().find(|(addresses, _)| addresses.contains(&address))?;
        let mut bytes =
            vec![0; most.min(addresses.end - address).min(limits::METADATA_BYTES) as usize];
        self.file.read_exact_at(&mut bytes, offset.checked_add(address - addresses.start)?).ok()?;
        Some(bytes)
    }

    /// Returns the Go version, and the list of modules.
    fn strings_near(&self, start: u64) -> Option<(Vec<u8>, Vec<u8>)> {
        let near = self.read(start, limits::MIB)?;
        let at = memchr::memmem::find_iter(&near, MAGIC).find(|at| at % ALIGNMENT == 0)?;
        let bytes = self.read(start + at as u64, limits::METADATA_BYTES)?;
        let (header, mut rest) = bytes.split_at_checked(HEADER_BYTES)?;
        let (word_bytes, flags) = (usize::from(header[14]), header[15]);
        if flags & STRINGS_FOLLOW != 0 {
            return Some((take_string(&mut rest)?, take_string(&mut rest)?));
        }
        let two_words = |bytes: &[u8]| {
            let word = |index: usize| {
                let mut digits = bytes.get(index * word_bytes..(index + 1) * word_bytes)?.to_vec();
                if flags & BIG_ENDIAN == 0 {
                    digits.reverse();
                }
                Some(digits.iter().fold(0, |sum, digit| sum << 8 | u64::from(*digit)))
            };
            word(0).zip(word(1))
        };
        let string = |address: u64| {
            let (data, length) = two_words(&self.read(address, 16)?)?;
            self.read(data, length)
        };
        let (version, list) = two_words(&header[16..])?;
        Some((string(version)?, string(list).unwrap_or_default()))
    }
}

/// Its length comes first, seven bits to a byte.
fn take_string(bytes: &mut &[u8]) -> Option<Vec<u8>> {
    let last = bytes.iter().take(4).position(|byte| byte & 0x80 == 0)?;
    let (digits, rest) = bytes.split_at(last + 1);
    let length = digits.iter().rev().fold(0, |sum, digit| sum << 7 | usize::from(digit & 0x7f));
    let (string, rest) = rest.split_at_checked(length)?;
    *bytes = rest;
    Some(string.to_vec())
}

fn parse(go_version: &str, marked_list: &[u8]) -> Vec<GoModule> {
    let module = |path: &str, version: &str| GoModule {
        path: path.to_owned(),
        version: version.starts_with('v').then(|| version.to_owned()),
    };
    // As in `go1.22.3 X:boringcrypto`.
    let release = go_version.split([' ', '-']).next().unwrap_or_default();
    let mut modules = vec![module("stdlib", &release.replacen("go", "v", 1))];
    let list = marked_list.get(MARK_BYTES..marked_list.len().saturating_sub(MARK_BYTES));
    for line in String::from_utf8_lossy(list.unwrap_or_default()).lines() {
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["mod" | "dep", path, version, ..] => modules.push(module(path, version)),
            // A folder in its place has no name that a scanner would know.
            ["=>", path, version, ..] if version.starts_with('v') && modules.len() > 1 => {
                modules.pop();
                modules.push(module(path, version));
            }
            _ => {}
        }
    }
    modules
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const LIST: &str = "0123456789abcdefpath\tmain\nmod\texample.com/main\t(devel)\t\n\
        dep\texample.com/a\tv1.0.0\n=>\texample.com/fork\tv1.0.1\th1:x\n\
        dep\texample.com/b\tv2.0.0+incompatible\n=>\t./b\t(devel)\t\n\
        build\tGOOS=linux\n0123456789abcdef";

    #[test]
    fn a_replaced_module_is_listed_as_what_was_built() {
        let modules = parse("go1.22.3 X:boringcrypto", LIST.as_bytes());
        let found =
            Vec::from_iter(modules.iter().map(|module| (&*module.path, module.version.as_deref())));
        assert_eq!(
            found,
            [
                ("stdlib", Some("v1.22.3")),
                ("example.com/main", None),
                ("example.com/fork", Some("v1.0.1")),
                ("example.com/b", Some("v2.0.0+incompatible")),
            ]
        );
    }

    #[test]
    fn a_macs_program_is_read() {
        let words =
            |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        let info = [MAGIC, &[8, 2], &[0; 16], b"\x08go1.19.8\x00"].concat();
        let segment = |address, offset, size| {
            words(&[0x19, 72, 0, 0, 0, 0, address, 0, 0x1000, 0, offset, 0, size, 0, 0, 0, 0, 0])
        };
        let header = words(&[0xfeed_facf, 0x0100_000c, 0, 2, 2, 144, 0, 0]);
        let parts = [header, segment(0, 0, 0), segment(0x1000, 176, info.len() as u32), info];
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&parts.concat()).unwrap();
        assert_eq!(modules_of(&file).unwrap()[0].version.as_deref(), Some("v1.19.8"));
    }

    #[test]
    fn the_strings_are_found_in_the_old_form_and_the_new() {
        const START: u64 = 0x4000;
        let length = LIST.len() as u64;
        let words =
            [START + 48, START + 64, START + 80, 8, START + 88, length].map(u64::to_le_bytes);
        let old = [MAGIC, &[8, 0], &words.concat(), b"go1.13.8", LIST.as_bytes()].concat();
        let varint = [length as u8 | 0x80, (length >> 7) as u8];
        let new = [MAGIC, &[8, 2], &[0; 16], b"\x08go1.13.8", &varint, LIST.as_bytes()].concat();
        for bytes in [old, new] {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(&[&[0; 16], &bytes[..]].concat()).unwrap();
            let read = |size: usize| {
                Memory { file: &file, segments: vec![(START..START + size as u64, 0)] }
                    .strings_near(START)
            };
            assert_eq!(read(16 + bytes.len()), Some((b"go1.13.8".to_vec(), LIST.into())));
            assert!(
                (0..bytes.len())
                    .all(|size| read(size).is_none_or(|(_, list)| list != LIST.as_bytes()))
            );
        }
    }
}
