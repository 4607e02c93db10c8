//! Reads an archive's parts where they lie, and names those that must be carried again.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::VolumeSet;
use crate::support::error::{self, Problem, problem};
use crate::support::hash::Sha256;
use crate::support::phrase::long_listing;
use crate::support::{files, parallel};

/// The parts are the files that make up an archive, which for most is one.
pub struct Parts {
    /// Each comes with its place in the whole.
    files: Vec<(PathBuf, Range<u64>)>,
    /// It is set for volumes that no list has vouched for.
    unlisted: Option<VolumeSet>,
}

pub struct Joined<'a> {
    parts: &'a Parts,
    position: u64,
    /// This is the open file, with its index.
    open: Option<(usize, File)>,
}

fn carry_again(what: String) -> Problem {
    Problem::new(what)
        .hint("transfer only the parts named here again; the other parts are fine")
        .verdict()
}

impl Parts {
    /// `path` is an archive, or its first part.
    pub fn open(path: &Path) -> Result<Self> {
        let Some((set, number)) = VolumeSet::of_part(path) else {
            return Self::of(vec![path.to_owned()], None);
        };
        ensure!(
            number == 1,
            problem!("{} is not the first part", path.display())
                .hint(format!("name {}", set.part(1).display()))
        );
        let hashes = set.read_list()?.unwrap_or_default();
        let last = last_part(&set, hashes.keys().max().copied());
        let numbers = Vec::from_iter(1..=last);
        error::all(parallel::map(&numbers, |number| require_intact(&set, *number, &hashes)))?;
        let paths = numbers.iter().map(|number| set.part(*number)).collect();
        let is_vouched_for = hashes.len() == last;
        let parts = Self::of(paths, (!is_vouched_for).then_some(set))?;
        parts.require_even_sizes()?;
        Ok(parts)
    }

    fn of(paths: Vec<PathBuf>, unlisted: Option<VolumeSet>) -> Result<Self> {
        let mut files = Vec::new();
        let mut start = 0;
        for path in paths {
            let end = start + files::open(&path)?.seek(SeekFrom::End(0))?;
            files.push((path, start..end));
            start = end;
        }
        Ok(Self { files, unlisted })
    }

    pub fn size(&self) -> u64 {
        self.files.last().map_or(0, |(_, place)| place.end)
    }

    pub fn reader_at(&self, position: u64) -> Joined<'_> {
        Joined { parts: self, position, open: None }
    }

    pub fn are_unlisted(&self) -> bool {
        self.unlisted.is_some()
    }

    /// Returns the size that most parts have, or the larger of two.
    fn full_size(&self) -> u64 {
        let mut counts = BTreeMap::<u64, usize>::new();
        for (_, place) in &self.files {
            *counts.entry(place.end - place.start).or_default() += 1;
        }
        counts.into_iter().max_by_key(|(size, count)| (*count, *size)).map_or(0, |(size, _)| size)
    }

    /// Fails unless all parts except the last have one size. One that is cut short would shift all
    /// that follows it.
    fn require_even_sizes(&self) -> Result<()> {
        let full = self.full_size();
        let mut problems = Vec::new();
        for (path, place) in self.files.iter().rev().skip(1).rev() {
            let size = place.end - place.start;
            if self.are_unlisted() && size != full {
                let path = path.display();
                problems.push(carry_again(format!(
                    "{path} has {size} bytes, and a full part {full}; if it is the last, remove \
                     those after it"
                )));
            }
        }
        error::none(problems)
    }

    /// Names the parts in which these bytes lie, where no list could tell which one is damaged.
    pub fn blame(&self, place: Range<u64>, error: anyhow::Error) -> anyhow::Error {
        let (Some(set), Some((last, end))) = (&self.unlisted, self.files.last()) else {
            return error;
        };
        let suspects = if place.end > end.end {
            let next = set.part(self.files.len() + 1);
            match (self.files.len() > 1, end.end - end.start == self.full_size()) {
                (true, true) => format!("{} is missing, with any part after it", next.display()),
                (true, false) => format!("{} is cut short", last.display()),
                (false, _) => {
                    format!("{} is cut short, or {} is missing", last.display(), next.display())
                }
            }
        } else {
            let touched =
                self.files.iter().filter(|(_, own)| own.start < place.end && place.start < own.end);
            format!("the damage is in {}", long_listing(touched.map(|(path, _)| path.display())))
        };
        carry_again(format!("{suspects} ({error:#})")).into()
    }
}

/// A list that ends at a full part, before another, is itself cut short.
fn last_part(set: &VolumeSet, last_listed: Option<usize>) -> usize {
    let size = |number| set.part(number).metadata().ok().map(|found| found.len());
    let last_present = set.present().last().copied().unwrap_or(1);
    match last_listed {
        Some(last) if last > 1 && size(last) == size(1) && size(last + 1).is_some() => last_present,
        Some(last) => last,
        None => last_present,
    }
}

fn require_intact(set: &VolumeSet, number: usize, hashes: &BTreeMap<usize, Sha256>) -> Result<()> {
    let path = set.part(number);
    let name = path.display();
    ensure!(path.exists(), carry_again(format!("{name} is missing")));
    let Some(listed) = hashes.get(&number) else { return Ok(()) };
    let file = files::open(&path)?;
    let found = parallel::on_a_core(0, || files::hash(file))
        .map_err(|error| carry_again(format!("{name} cannot be read: {error}")))?;
    if found == *listed {
        return Ok(());
    }
    let fault = match hashes.iter().find(|(_, hash)| **hash == found) {
        Some((other, _)) => format!("has the bytes of {}", set.part(*other).display()),
        None => format!("is damaged: its SHA-256 is {found}, not {listed}"),
    };
    Err(carry_again(format!("{name} {fault}")).into())
}

impl Joined<'_> {
    pub fn position(&self) -> u64 {
        self.position
    }
}

impl Read for Joined<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let files = &self.parts.files;
        let index = files.partition_point(|(_, place)| place.end <= self.position);
        let Some((path, place)) = files.get(index) else { return Ok(0) };
        let (_, file) = match self.open.take() {
            Some(open) if open.0 == index => self.open.insert(open),
            _ => self.open.insert((index, File::open(path)?)),
        };
        let most = (place.end - self.position).min(buffer.len() as u64) as usize;
        let count = file.read_at(&mut buffer[..most], self.position - place.start)?;
        self.position += count as u64;
        Ok(count)
    }
}
