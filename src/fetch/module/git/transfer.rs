//! Runs a command of git's that talks to a server, and ends it when that has gone silent.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::command::NO_GIT;
use crate::support::error::problem;
use crate::support::{parallel, process};

const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// This cause says that a server went silent, so that asking it in another way is of no use.
#[derive(Debug, thiserror::Error)]
#[error("the server is silent")]
pub struct Stalled;

/// git has a timeout for HTTP alone, and only once it is connected. So this watches for any sign of
/// life: a packet in git's log at `trace`, a word of progress, or more bytes in the `repository`.
pub fn run(
    command: &mut Command,
    repository: &Path,
    trace: &Path,
    patience: Duration,
) -> Result<Output> {
    // It has no name, since git may repeat a login in it.
    let mut said = tempfile::tempfile_in(repository)?;
    command.env("GIT_TRACE_PACKET", trace).stdout(Stdio::piped()).stderr(said.try_clone()?);
    let (git, ending) = process::spawn(command).context(NO_GIT)?;
    let (sender, outcome) = mpsc::channel();
    parallel::unattended(thread::Builder::new(), move || {
        drop(sender.send(git.wait_with_output()))
    })?;

    let (mut bytes, mut last_sign) = (0, Instant::now());
    let mut output = loop {
        match outcome.recv_timeout(LOOK_AGAIN) {
            Err(RecvTimeoutError::Timeout) => {}
            received => break received??,
        }
        let now = bytes_in(repository) + bytes_in(trace) + said.metadata()?.len();
        if now != bytes {
            (bytes, last_sign) = (now, Instant::now());
        } else if last_sign.elapsed() >= patience {
            let seconds = patience.as_secs();
            let problem = problem!("git stalled: nothing moved for {seconds} s").hint(
                "check the network and the proxy variables; for a slow host, raise --stall-timeout",
            );
            bail!(problem.caused_by(Stalled));
        }
    };
    ending.dismiss();
    output.stderr = without_progress(&mut said)?.into_bytes();
    Ok(output)
}

fn bytes_in(path: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(path).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|found| found.len()).sum()
}

/// A meter draws its line anew after a carriage return, and ends it with a word of its own.
fn without_progress(said: &mut File) -> Result<String> {
    let mut bytes = Vec::new();
    said.rewind()?;
    said.read_to_end(&mut bytes)?;
    let is_progress = |line: &str| {
        line.contains("% (") || line.trim_end().ends_with("done.") || line.contains(": Total ")
    };
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.lines().filter_map(|line| line.rsplit('\r').next());
    Ok(Vec::from_iter(lines.filter(|line| !is_progress(line))).join("\n"))
}
