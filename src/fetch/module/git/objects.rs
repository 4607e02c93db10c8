//! Reads the objects of one repository, through one git.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use anyhow::{Context, Result, ensure};

use super::command::{Git, NO_GIT};
use crate::module::ObjectId;
use crate::module::pack::ObjectKind;
use crate::support::{files, limits};

/// This is a `git cat-file`, which writes nothing and ends when its pipes are closed.
pub struct ObjectReader {
    git: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl ObjectReader {
    pub fn start(git: Git) -> Result<Self> {
        let mut command = git.command(&["cat-file", "--batch"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut git = command.spawn().context(NO_GIT)?;
        let (requests, answers) = git.stdin.take().zip(git.stdout.take()).context(NO_GIT)?;
        Ok(Self { git, requests, answers: BufReader::new(answers) })
    }

    /// Gives `take` the object's size and content. Git answers `ID KIND SIZE` on a line, the
    /// content, and a line end.
    pub fn read<T>(
        &mut self,
        id: ObjectId,
        kind: ObjectKind,
        take: impl FnOnce(u64, &mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let lacking = || format!("its repository does not have the {} {id}", kind.name());
        self.requests.write_all(format!("{id}\n").as_bytes()).with_context(lacking)?;
        let mut header = String::new();
        self.answers.read_line(&mut header)?;
        let size = header.trim_end().strip_prefix(&format!("{id} {} ", kind.name()));
        let size: u64 = size.and_then(|size| size.parse().ok()).with_context(lacking)?;
        let mut content = self.answers.by_ref().take(size);
        let taken = take(size, &mut content)?;
        io::copy(&mut content, &mut io::sink())?;
        self.answers.read_exact(&mut [0])?;
        Ok(taken)
    }

    /// Reads a commit or a tree into memory.
    pub fn read_small(&mut self, id: ObjectId, kind: ObjectKind) -> Result<Vec<u8>> {
        self.read(id, kind, |size, content| {
            ensure!(size <= limits::METADATA_BYTES, files::too_large(limits::METADATA_BYTES));
            Ok(files::read_limited(content, size)?)
        })
    }
}

impl Drop for ObjectReader {
    fn drop(&mut self) {
        let _ = self.git.kill();
        let _ = self.git.wait();
    }
}
