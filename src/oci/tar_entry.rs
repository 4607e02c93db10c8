//! Tar headers as Go reads them, and so Docker, containerd and skopeo. The tar crate differs from
//! Go where a header is odd, which is where it matters. What other readers take otherwise is
//! refused.
//!
//! <https://github.com/golang/go/blob/master/src/archive/tar/reader.go>

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::support::error::{Problem, problem};
use crate::support::hash::Sha256;
use crate::support::{files, limits};

pub const BLOCK: u64 = 512;
const NO_TAR: &str = "it is truncated, or is not a tar file";

/// The access of a file or a folder is its owner and its mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub uid: u64,
    pub gid: u64,
    pub mode: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EntryKind {
    File,
    Folder,
    Symlink,
    HardLink,
    /// This is a device, a pipe or a sparse file.
    Special,
}

/// A tar entry is one header, with the extended headers before it applied.
#[derive(Clone, Debug)]
pub struct TarEntry {
    /// This is the name as it is written.
    pub name: PathBuf,
    pub kind: EntryKind,
    /// This is the size of the data that follows.
    pub size: u64,
    pub access: Access,
    pub link: PathBuf,
    /// These are the extended attributes, by name.
    pub attributes: BTreeMap<String, Sha256>,
    /// It is set where it has any mark of a sparse file, whose name and bytes depend on the reader.
    pub sparse_name: Option<PathBuf>,
}

/// These are the values of PAX keywords. A GNU long name counts as `path`, and a long link as
/// `linkpath`.
type Overrides = BTreeMap<String, Vec<u8>>;

impl Access {
    pub fn is_for_root_alone(self) -> bool {
        self.uid == 0 && self.mode & 0o077 == 0
    }

    pub fn is_as_tfbake_writes(self) -> bool {
        (self.uid, self.gid) == (0, 0)
            && [files::mode(false), files::mode(true)].contains(&self.mode)
    }
}

/// Makes the error for what one program would read in one way, and another in another.
pub fn ambiguous(why: impl std::fmt::Display) -> Problem {
    problem!("{why}, which programs read in different ways")
        .hint("it was changed or made incorrectly; get a new copy from where it was built")
        .verdict()
}

impl TarEntry {
    /// Leaves `tar` at the entry's data. Returns `None` at the end.
    pub fn read(tar: &mut impl Read) -> Result<Option<Self>> {
        let mut overrides = Overrides::new();
        let mut extensions = Vec::new();
        while let Some(header) = Header::read(tar)? {
            let flag = header.flag();
            if !b"xgLK".contains(&flag) {
                return header.entry(&overrides).map(Some);
            }
            let data = header.read_extension(tar)?;
            let records = match flag {
                b'L' => vec![("path".to_owned(), before_nul(&data).to_vec())],
                b'K' => vec![("linkpath".to_owned(), before_nul(&data).to_vec())],
                _ => pax_records(&data).context("a PAX header is malformed")?,
            };
            if flag == b'g' {
                // Go skips it and all before it, and GNU tar applies it to all that follows.
                let renames = |key: &str| ["path", "linkpath", "size"].contains(&key);
                ensure!(
                    extensions.is_empty() && !records.iter().any(|(key, _)| renames(key)),
                    ambiguous("it has a global header that changes its entries")
                );
                continue;
            }
            ensure!(!extensions.contains(&flag), ambiguous("it repeats an extended header"));
            extensions.push(flag);
            for (key, value) in records.into_iter().filter(|(_, value)| !value.is_empty()) {
                if let Some(other) = overrides.insert(key.clone(), value.clone())
                    && other != value
                {
                    let [first, second] = [&other, &value].map(|text| path_of(text));
                    bail!(ambiguous(format!("an entry has the {key} {first:?} and {second:?}")));
                }
            }
        }
        ensure!(extensions.is_empty(), NO_TAR);
        Ok(None)
    }

    /// Returns the path from the root, with `.` and `..` resolved by name.
    pub fn path(&self) -> PathBuf {
        files::resolve(Path::new("/"), &self.name)
    }

    pub fn climbs(&self) -> bool {
        self.name.components().any(|part| part == Component::ParentDir)
    }

    /// Returns the distance from the start of its data to the next header.
    pub fn stored_size(&self) -> u64 {
        self.size.next_multiple_of(BLOCK)
    }
}

struct Header(Vec<u8>);

impl Header {
    fn read(tar: &mut impl Read) -> Result<Option<Self>> {
        let mut next_block = || {
            let mut block = Vec::with_capacity(BLOCK as usize);
            tar.by_ref().take(BLOCK).read_to_end(&mut block).map(|_| block)
        };
        let is_blank = |block: &[u8]| block.iter().all(|byte| *byte == 0);
        let block = next_block()?;
        if is_blank(&block) {
            ensure!(is_blank(&next_block()?), ambiguous("it has data after an empty block"));
            return Ok(None);
        }
        ensure!(block.len() as u64 == BLOCK, NO_TAR);
        let summed = || block[..148].iter().chain(b"        ").chain(&block[156..]);
        let unsigned: i64 = summed().map(|byte| i64::from(*byte)).sum();
        let signed: i64 = summed().map(|byte| i64::from(byte.cast_signed())).sum();
        let stated = number(&block[148..156]).context(NO_TAR)?;
        ensure!([unsigned, signed].contains(&stated.cast_signed()), NO_TAR);
        Ok(Some(Self(block)))
    }

    fn flag(&self) -> u8 {
        self.0[156]
    }

    fn size(&self) -> Result<u64> {
        number(&self.0[124..136]).context(NO_TAR)
    }

    fn read_extension(&self, tar: &mut impl Read) -> Result<Vec<u8>> {
        let size = self.size()?;
        ensure!(size <= limits::MIB, "an extended header: {}", files::too_large(limits::MIB));
        let mut data = vec![0; size.next_multiple_of(BLOCK) as usize];
        tar.read_exact(&mut data).context(NO_TAR)?;
        data.truncate(size as usize);
        Ok(data)
    }

    fn name(&self) -> Result<Vec<u8>> {
        let block = &self.0;
        let name = before_nul(&block[..100]);
        let prefix = match (&block[257..263], &block[508..]) {
            (b"ustar\0", b"tar\0") => before_nul(&block[345..476]),
            (b"ustar\0", _) => before_nul(&block[345..500]),
            // Go takes what is no date there for a prefix, as its own writer once put one there.
            (b"ustar ", _) if block[345..369].chunks(12).any(|date| number(date).is_none()) => {
                bail!(ambiguous(format!("its entry {:?} has a prefix for a date", path_of(name))))
            }
            _ => &[],
        };
        Ok(if prefix.is_empty() { name.to_vec() } else { [prefix, name].join(&b'/') })
    }

    fn entry(&self, overrides: &Overrides) -> Result<TarEntry> {
        let numeric = |key: &str, field: &[u8]| match overrides.get(key) {
            Some(value) => str::from_utf8(value).ok()?.parse().ok(),
            None => number(field),
        };
        let own_name = self.name()?;
        let name = overrides.get("path").unwrap_or(&own_name);
        let link = overrides.get("linkpath").map_or(before_nul(&self.0[157..257]), Vec::as_slice);
        ensure!(
            name.len().max(link.len()) <= limits::PATH_BYTES,
            "an entry has a name longer than the limit of {} bytes",
            limits::PATH_BYTES
        );
        let is_sparse = overrides.keys().any(|key| key.starts_with("GNU.sparse."));
        let sparse_name =
            is_sparse.then(|| path_of(overrides.get("GNU.sparse.name").unwrap_or(name)));
        let size = numeric("size", &self.0[124..136]).filter(|size| *size < 1 << 62);
        let size = size.context(NO_TAR)?;
        let (kind, size) = match self.flag() {
            0 if name.ends_with(b"/") => (EntryKind::Folder, 0),
            0 | b'0' if is_sparse => (EntryKind::Special, size),
            0 | b'0' => (EntryKind::File, size),
            b'1' => (EntryKind::HardLink, 0),
            b'2' => (EntryKind::Symlink, 0),
            b'5' => (EntryKind::Folder, 0),
            b'3' | b'4' | b'6' => (EntryKind::Special, 0),
            other => bail!(ambiguous(format!(
                "its entry {:?} is of the type {:?}",
                path_of(name),
                char::from(other)
            ))),
        };
        // A negative owner leaves the file to root.
        let access = Access {
            uid: numeric("uid", &self.0[108..116]).unwrap_or(0),
            gid: numeric("gid", &self.0[116..124]).unwrap_or(0),
            mode: (number(&self.0[100..108]).context(NO_TAR)? & 0o7777) as u32,
        };
        let attribute = |(key, value): (&String, &Vec<u8>)| {
            Some((key.strip_prefix("SCHILY.xattr.")?.to_owned(), Sha256::of(value)))
        };
        let attributes = overrides.iter().filter_map(attribute).collect();
        Ok(TarEntry {
            name: path_of(name),
            kind,
            size,
            access,
            link: path_of(link),
            attributes,
            sparse_name,
        })
    }
}

fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

fn before_nul(field: &[u8]) -> &[u8] {
    field.split(|byte| *byte == 0).next().unwrap_or_default()
}

/// Reads a number in octal, where a blank field is 0, or in base 256 after a mark.
fn number(field: &[u8]) -> Option<u64> {
    if let [0x80, digits @ ..] = field {
        let append = |sum: u64, digit: &u8| sum.checked_mul(256)?.checked_add((*digit).into());
        return digits.iter().try_fold(0, append);
    }
    match str::from_utf8(field).ok()?.trim_matches([' ', '\0']) {
        "" => Some(0),
        digits => u64::from_str_radix(digits, 8).ok(),
    }
}

/// Each is `LENGTH KEY=VALUE` and a line end, and the value may hold any byte.
fn pax_records(mut data: &[u8]) -> Option<Vec<(String, Vec<u8>)>> {
    let mut records = Vec::new();
    while !data.is_empty() {
        let space = memchr::memchr(b' ', data)?;
        let (record, rest) =
            data.split_at_checked(str::from_utf8(&data[..space]).ok()?.parse().ok()?)?;
        let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
        let equals = memchr::memchr(b'=', pair)?;
        let key = String::from_utf8_lossy(&pair[..equals]).into_owned();
        records.push((key, pair[equals + 1..].to_vec()));
        data = rest;
    }
    Some(records)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(flag: u8, name: &str, size: u64, data: &[u8]) -> Vec<u8> {
        let mut header = tar::Header::new_ustar();
        header.set_path(name).unwrap();
        header.set_size(size);
        header.as_mut_bytes()[156] = flag;
        header.set_cksum();
        let mut bytes = [header.as_bytes(), data].concat();
        bytes.resize(bytes.len().next_multiple_of(512), 0);
        bytes
    }

    fn extension(flag: u8, data: &str) -> Vec<u8> {
        block(flag, "extension", data.len() as u64, data.as_bytes())
    }

    fn first(blocks: &[Vec<u8>]) -> Result<TarEntry> {
        TarEntry::read(&mut &blocks.concat()[..]).map(Option::unwrap)
    }

    #[test]
    fn extended_headers_give_the_name_and_the_size() {
        let file = block(b'0', "short", 3, b"");
        let deep = format!("{}/file", "a".repeat(120));
        for (blocks, name, size) in [
            (vec![extension(b'x', "13 path=long\n10 size=7\n"), file.clone()], "long", 7),
            (vec![extension(b'x', "14 x=a\npath=b\n8 path=\n"), file.clone()], "short", 3),
            (vec![extension(b'x', "21 GNU.sparse.name=a\n"), file.clone()], "short", 3),
            (vec![extension(b'L', "long\0"), file.clone()], "long", 3),
            (vec![extension(b'g', "13 comment=a\n"), file.clone()], "short", 3),
            (vec![block(b'0', &deep, 3, b"")], &deep, 3),
            (vec![block(b'2', "link", 512, b"")], "link", 0),
        ] {
            let entry = first(&blocks).unwrap();
            assert_eq!((entry.name.to_str().unwrap(), entry.size), (name, size));
        }
    }

    #[test]
    fn what_readers_disagree_on_is_refused() {
        let renamed = extension(b'x', "13 path=long\n");
        for mut blocks in [
            vec![renamed.clone(), extension(b'L', "other")],
            vec![renamed.clone(), extension(b'x', "13 comment=a\n")],
            vec![renamed, extension(b'g', "13 comment=a\n")],
            vec![extension(b'x', "13 path=long\n13 path=more\n")],
            vec![extension(b'g', "13 path=long\n")],
            vec![vec![0; 512]],
            vec![block(b'S', "sparse", 0, b"")],
        ] {
            blocks.push(block(b'0', "short", 0, b""));
            assert!(crate::support::error::is_verdict(&first(&blocks).unwrap_err()));
        }
    }
}
