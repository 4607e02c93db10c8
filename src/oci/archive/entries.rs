//! An archive's files by name. They are read where they lie, so no name ever becomes a path on
//! disk. Some programs unpack an archive and others search it, so each name must lead to one file.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::volumes::Parts;
use super::{BLOB_FOLDER, DOCKER_MANIFEST, INDEX, LAYOUT_FILE, blob_path};
use crate::artifact::Sha256;
use crate::error::{self, problem};
use crate::oci::tar_entry::{BLOCK, EntryKind, TarEntry, ambiguous};
use crate::oci::{Descriptor, Digest, Store};
use crate::{files, limits, parallel};

/// The entries of an archive are the places of its files' bytes.
pub struct Entries {
    path: PathBuf,
    parts: Parts,
    pub places: BTreeMap<String, Range<u64>>,
}

fn name_of(path: &Path) -> String {
    files::relative(path, "/".as_ref())
}

impl Entries {
    pub fn index(path: &Path, parts: Parts) -> Result<Self> {
        if files::first_bytes(parts.reader_at(0))?.starts_with(&[0x1f, 0x8b]) {
            return Err(problem!("it is compressed").hint("run gunzip on it first").into());
        }
        let entries =
            Self { path: path.to_owned(), places: places(&read_headers(&parts)?)?, parts };
        if entries.parts.are_unlisted() {
            entries.require_intact_blobs()?;
        }
        Ok(entries)
    }

    fn require_intact_blobs(&self) -> Result<()> {
        let blobs = self.places.iter().filter_map(|(name, place)| {
            Some((name.strip_prefix(BLOB_FOLDER)?.parse::<Sha256>().ok()?, name, place))
        });
        error::all(parallel::map(&Vec::from_iter(blobs), |(hash, name, place)| {
            let blob = self.entry(name)?;
            if parallel::on_a_core(blob.limit(), || files::hash(blob))? == *hash {
                return Ok(());
            }
            Err(self.parts.blame(Range::clone(place), anyhow!("{name} has other bytes")))
        }))?;
        Ok(())
    }

    /// Names the parts that hold the indexes, which no digest covers.
    pub fn blame_indexes(&self, error: anyhow::Error) -> anyhow::Error {
        let indexes = [INDEX, DOCKER_MANIFEST].into_iter().filter_map(|name| self.places.get(name));
        match indexes.cloned().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) {
            Some(place) => self.parts.blame(place, error),
            None => error,
        }
    }

    pub fn entry(&self, name: &str) -> Result<io::Take<impl Read + use<'_>>> {
        let place = self
            .places
            .get(name)
            .with_context(|| format!("{} lacks {name}", self.path.display()))?;
        Ok(self.parts.reader_at(place.start).take(place.end - place.start))
    }

    pub fn small_entry(&self, name: &str) -> Result<Vec<u8>> {
        files::read_limited(self.entry(name)?, limits::MANIFEST_BYTES)
            .with_context(|| format!("cannot read {name}"))
    }
}

/// Each with the offset of its data.
fn read_headers(parts: &Parts) -> Result<Vec<(TarEntry, u64)>> {
    let length = parts.size();
    let truncated = |why: String| parts.blame(length..u64::MAX, anyhow!("it is truncated: {why}"));
    let mut headers = Vec::new();
    let mut next = 0;
    loop {
        let mut tar = parts.reader_at(next);
        let entry = TarEntry::read(&mut tar)
            .map_err(|error| parts.blame(next..tar.position().max(next + BLOCK), error))?;
        let Some(entry) = entry else { break };
        ensure!(
            headers.len() < limits::ARCHIVE_ENTRIES,
            "it has more entries than the limit of {}",
            limits::ARCHIVE_ENTRIES
        );
        let start = tar.position();
        let end = start + entry.size;
        if end > length {
            let name = entry.name.display();
            return Err(truncated(format!("{name} ends at byte {end}, and the file has {length}")));
        }
        next = start + entry.stored_size();
        headers.push((entry, start));
    }
    if length < next + BLOCK {
        return Err(truncated("the mark that ends a tar file is missing".to_owned()));
    }
    for (at, byte) in (next..).zip(BufReader::new(parts.reader_at(next)).bytes()) {
        if byte? != 0 {
            let problem = ambiguous("it has data after the mark that ends a tar file");
            return Err(parts.blame(next..at + 1, problem.into()));
        }
    }
    Ok(headers)
}

fn places(headers: &[(TarEntry, u64)]) -> Result<BTreeMap<String, Range<u64>>> {
    let mut kinds = HashMap::new();
    let mut places = BTreeMap::new();
    for (entry, start) in headers {
        ensure!(
            !entry.name.is_absolute() && !entry.climbs(),
            "its entry {:?} has a path that leaves the archive",
            entry.name
        );
        let name = name_of(&entry.path());
        ensure!(
            entry.sparse_name.is_none(),
            ambiguous(format!("its entry {name} is marked as sparse"))
        );
        if let Some(earlier) = kinds.insert(entry.path(), entry.kind) {
            ensure!(
                (earlier, entry.kind) == (EntryKind::Folder, EntryKind::Folder),
                ambiguous(format!("it has two entries named {name}"))
            );
        }
        if entry.kind == EntryKind::File {
            places.insert(name, *start..start + entry.size);
        }
    }
    let mut links = Vec::new();
    for (entry, _) in headers {
        let path = entry.path();
        let name = name_of(&path);
        let is_no_folder =
            |above: &Path| kinds.get(above).is_some_and(|kind| *kind != EntryKind::Folder);
        ensure!(
            !path.ancestors().skip(1).any(is_no_folder),
            ambiguous(format!("its entry {name} lies below a link or a file"))
        );
        let target = match entry.kind {
            EntryKind::File | EntryKind::Folder => continue,
            // `docker save` stores a repeated layer as a link.
            EntryKind::Symlink => files::resolve(files::parent(&path), &entry.link),
            EntryKind::HardLink => files::resolve("/".as_ref(), &entry.link),
            EntryKind::Special => bail!(ambiguous(format!("its entry {name} is a special file"))),
        };
        let Some(place) = places.get(&name_of(&target)) else {
            bail!(ambiguous(format!("its entry {name} is a link to none of its files")));
        };
        links.push((name, place.clone()));
    }
    places.extend(links);
    Ok(places)
}

impl Store for Entries {
    fn open(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>> {
        let entry = self.entry(&blob_path(blob.digest))?;
        let (digest, size) = (blob.digest, blob.size);
        ensure!(
            entry.limit() == size,
            problem!("a blob is damaged: {digest} has {} bytes, not {size}", entry.limit())
                .verdict()
        );
        Ok(Box::new(entry))
    }

    fn has(&self, blob: &Descriptor) -> Result<bool> {
        Ok(self.places.contains_key(&blob_path(blob.digest)))
    }

    fn other_files(&self, blobs: &BTreeSet<Digest>) -> Vec<String> {
        let indexes = [LAYOUT_FILE, INDEX, DOCKER_MANIFEST].map(String::from);
        let names = blobs.iter().copied().map(blob_path).chain(indexes);
        let used: HashSet<_> = names.filter_map(|name| self.places.get(&name)).collect();
        let others = self.places.iter().filter(|(_, place)| !used.contains(place));
        others.map(|(name, _)| name.clone()).collect()
    }
}
