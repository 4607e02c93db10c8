//! Writes the parts of an archive out of sight, and shows them together.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::num::NonZeroU64;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::VolumeSet;
use crate::oci::archive::require_replaceable;
use crate::support::error::{Problem, problem};
use crate::support::files::{self, Staging};
use crate::support::hash::{Hashing, Sha256};
use crate::support::limits;
use crate::support::transaction::{Rename, Transaction};

/// This writer starts a new file whenever one is full.
struct Splitter<'a> {
    staging: &'a Staging,
    part_size: u64,
    open: Option<(PathBuf, Hashing<File>)>,
    done: Vec<(PathBuf, Sha256)>,
}

fn too_many() -> Problem {
    problem!("that makes more parts than the limit of {}", limits::VOLUMES)
        .hint("give --split a larger size, such as 100MB; a bare number is bytes")
}

/// `least_size` is what the archive will come to at least. Returns the files, with the list last.
pub fn save(
    set: &VolumeSet,
    part_size: NonZeroU64,
    least_size: u64,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<Vec<PathBuf>> {
    let part_size = part_size.get();
    ensure!(least_size.div_ceil(part_size) <= limits::VOLUMES as u64, too_many());
    let stale = earlier_parts(set)?;
    let staging = Staging::new(files::parent(&set.whole))?;
    let mut splitter = Splitter { staging: &staging, part_size, open: None, done: Vec::new() };
    write(&mut splitter)
        .and_then(|()| Ok(splitter.close()?))
        .with_context(|| format!("cannot write the parts of {}", set.whole.display()))?;

    let mut transaction = Transaction::default();
    for number in stale {
        transaction.push(Rename::removing(&set.part(number), &staging));
    }
    let mut paths = Vec::new();
    let mut list = String::new();
    for (number, (staged, hash)) in (1..).zip(splitter.done) {
        let path = set.part(number);
        list += &checksum_line(hash, &path.file_name().unwrap_or_default().to_string_lossy());
        transaction.push(Rename::publishing(staged, &path));
        paths.push(path);
    }
    transaction.push(Rename::writing(&set.list(), list.as_bytes(), &staging)?);
    transaction.commit()?;
    paths.push(set.list());
    Ok(paths)
}

fn checksum_line(hash: Sha256, name: &str) -> String {
    let escaped = name.replace('\\', r"\\").replace('\n', r"\n");
    format!("{}{hash}  {escaped}\n", if escaped == name { "" } else { "\\" })
}

/// Returns those of an earlier copy, which give way. Any other file under such a name is the
/// user's.
fn earlier_parts(set: &VolumeSet) -> Result<BTreeSet<usize>> {
    let refusal = |path: PathBuf| {
        problem!("{} exists, and tfbake did not write it", path.display())
            .hint("choose another name, or remove it")
    };
    let listed = set.read_list().ok().flatten();
    ensure!(listed.is_some() || !set.list().exists(), refusal(set.list()));
    require_replaceable(&set.part(1))?;
    let present = set.present();
    let last = match listed {
        Some(listed) => listed.into_keys().max(),
        None => (1..).take_while(|number| present.contains(number)).last(),
    };
    match present.iter().find(|number| Some(**number) > last) {
        Some(number) => Err(refusal(set.part(*number)).into()),
        None => Ok(present),
    }
}

impl Splitter<'_> {
    fn close(&mut self) -> io::Result<()> {
        if let Some((path, file)) = self.open.take() {
            files::set_mode(&path, false)?;
            file.inner.sync_data()?;
            self.done.push((path, file.hash()));
        }
        Ok(())
    }
}

impl Write for Splitter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        let (_, file) = match &mut self.open {
            Some(open) => open,
            None if self.done.len() == limits::VOLUMES => return Err(too_many().into()),
            None => {
                let path = self.staging.fresh_path();
                let file = Hashing::new(File::create(&path)?);
                self.open.insert((path, file))
            }
        };
        let room = self.part_size - file.size();
        let written = file.write(&bytes[..room.min(bytes.len() as u64) as usize])?;
        if file.size() == self.part_size {
            self.close()?;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
