//! Writes a checkout as the pack that is baked.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use super::checkout::{Checkout, Part};
use super::command::NO_GIT;
use crate::fetch::module::refusal::{LFS_POINTER_BYTES, refuse, refuse_lfs_pointer};
use crate::module::ObjectId;
use crate::module::pack::{ObjectKind, PackWriter};
use crate::support::parallel;

const UNREADABLE: &str = "cannot read git's objects";

impl Checkout {
    pub fn commit(&self) -> ObjectId {
        self.parts[0].commit.id
    }

    /// The order of the objects is git's order of the files, and so the same everywhere.
    pub fn write_pack(&self, path: &Path) -> Result<()> {
        let mut pack = PackWriter::create(path)?;
        let mut written = HashSet::new();
        for part in &self.parts {
            ensure!(
                part.commit.url.host().is_some(),
                refuse(format!("its submodule {} is a folder of this machine", part.folder))
            );
            part.add_to(&mut pack, &mut written)?;
        }
        Ok(pack.finish()?)
    }
}

impl Part {
    fn add_to(&self, pack: &mut PackWriter, written: &mut HashSet<ObjectId>) -> Result<()> {
        let commit = self.commit.id;
        // Each object's name for git, with its path for the user.
        let mut wanted = vec![
            (commit.to_string(), String::new()),
            (format!("{commit}^{{tree}}"), String::new()),
        ];
        for entry in self.entries.iter().filter(|entry| !entry.is_submodule) {
            wanted.push((entry.id.to_string(), self.path_of(entry)));
        }
        let mut command = self.commit.git().command(&["cat-file", "--batch"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut git = command.spawn().context(NO_GIT)?;
        let (mut input, output) = git.stdin.take().zip(git.stdout.take()).context(NO_GIT)?;
        let names: String = wanted.iter().map(|(name, _)| format!("{name}\n")).collect();
        let read = || {
            let mut output = BufReader::new(output);
            wanted.iter().try_for_each(|(_, path)| copy_object(&mut output, path, pack, written))
        };
        let (copied, _) = parallel::join(read, move || input.write_all(names.as_bytes()));
        git.wait()?;
        copied
    }
}

/// Git gives `ID KIND SIZE` on a line, the content, and a line end.
fn copy_object(
    output: &mut impl BufRead,
    path: &str,
    pack: &mut PackWriter,
    written: &mut HashSet<ObjectId>,
) -> Result<()> {
    let mut header = String::new();
    output.read_line(&mut header)?;
    let words: Vec<&str> = header.split_whitespace().collect();
    let [id, kind, size] = words.try_into().ok().context(UNREADABLE)?;
    let kind =
        ObjectKind::ALL.into_iter().find(|known| known.name() == kind).context(UNREADABLE)?;
    let size: u64 = size.parse().context(UNREADABLE)?;
    let mut content = output.take(size + 1);
    if written.insert(id.parse()?) {
        let mut start = vec![0; size.min(LFS_POINTER_BYTES) as usize];
        content.read_exact(&mut start)?;
        refuse_lfs_pointer(path, &start)?;
        pack.add(kind, size, start.chain(&mut content))?;
    }
    io::copy(&mut content, &mut io::sink())?;
    Ok(())
}
