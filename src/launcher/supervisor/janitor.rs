//! Removes a session's folder when the launcher ends, also by SIGKILL, and passes that signal on.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use rustix::process::{self, Pid, Signal};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

use super::RELAYED;
use crate::launcher::own_binary;
use crate::support::error::problem;

pub const ROLE: &str = "--launcher-janitor";

/// This is the launcher's end of a janitor.
pub struct Janitor {
    folder: TempDir,
    process: Child,
}

impl Janitor {
    pub fn start() -> Result<Self> {
        let folder = private_folder()?;
        let process = Command::new(own_binary())
            .arg(ROLE)
            .arg(folder.path())
            // It must survive a SIGKILL for the job's process group.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .context("cannot start the process that cleans up")?;
        Ok(Self { folder, process })
    }

    /// Only this user can enter it.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Names the process that must not outlive the launcher.
    pub(super) fn watch(&mut self, program: Option<Pid>) {
        if let Some(pipe) = &mut self.process.stdin {
            let _ = pipe.write_all(format!("{}\n", Pid::as_raw(program)).as_bytes());
        }
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.process.wait();
    }
}

/// A container with a read-only root still has /dev/shm.
fn private_folder() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("tfbake-launcher-").permissions(PermissionsExt::from_mode(0o700));
    let parents = [std::env::temp_dir(), "/tmp".into(), "/dev/shm".into()];
    // A colon would split it in PATH.
    let mut usable = parents.iter().filter(|parent| std::env::join_paths([parent]).is_ok());
    let folder = usable.find_map(|parent| builder.tempdir_in(parent).ok());
    let problem = problem!("there is no temporary folder to write in")
        .hint("set TMPDIR to a folder that the job can write in");
    Ok(folder.ok_or(problem)?)
}

/// Its argument is the folder. Its input ends when the launcher does.
pub fn run(arguments: &[OsString]) -> Result<()> {
    let folder = arguments.first().context("only the launcher starts this")?;
    // A job's cancellation may signal every process.
    let _ignored = Signals::new(RELAYED)?;
    let last_line = io::stdin().lines().map_while(Result::ok).last().unwrap_or_default();
    if let Some(program) = last_line.parse::<u32>().ok().and_then(|id| Pid::from_raw(id as i32)) {
        let _ = process::kill_process(program, Signal::KILL);
    }
    let _ = std::fs::remove_dir_all(folder);
    Ok(())
}
