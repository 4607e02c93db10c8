//! Fetches one revision through the user's `git`, and so with their logins and URL rewrites.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::files;
use crate::net::WrittenUrl;

/// Set in a hook, where they would point git at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
];

/// A repository is a git remote, with the revision that is wanted of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Repository {
    /// As git gets it. It may be a path.
    pub url: WrittenUrl,
    pub revision: Option<String>,
    /// Whether it was named by its path from the unit, and so lies beside the unit in every job.
    pub is_relative: bool,
}

/// Leaves the files in `folder`, without the `.git` that would record the URL.
pub fn check_out(repository: &Repository, folder: &Path) -> Result<()> {
    let url = &repository.url;
    let revision = repository.revision.as_deref().unwrap_or("HEAD");
    ensure!(
        !url.expose().starts_with('-') && !url.to_string().contains("::"),
        "the URL is not one that git fetches from"
    );
    ensure!(
        !revision.starts_with(['-', '+']) && !revision.contains([':', '*', '\0']),
        "{revision:?} is not a branch, tag or commit"
    );
    // It would go to ssh as a part of the user's name, and come back in ssh's errors.
    ensure!(
        url.is_http() || !url.has_password(),
        "git takes a password only in an https:// URL; over SSH, use a key"
    );
    files::create_folder(folder)?;
    let git = |args: &[&str]| run(folder, url, args);
    git(&["init", "--quiet"])?;
    let fetched = git(&["fetch", "--quiet", "--depth=1", "--", "origin", revision]);
    let commit = match fetched {
        Ok(()) => "FETCH_HEAD",
        // A server need not hand out a commit by its name, and cannot by a short one.
        Err(_) if revision.bytes().all(|b| b.is_ascii_hexdigit()) => git(&[
            "fetch",
            "--quiet",
            "--tags",
            "--",
            "origin",
            "+refs/heads/*:refs/remotes/origin/*",
        ])
        .map(|()| revision)?,
        // The plain HTTP protocol has no shallow fetch.
        Err(error) if error.to_string().contains("shallow") => {
            git(&["fetch", "--quiet", "--", "origin", revision]).map(|()| "FETCH_HEAD")?
        }
        Err(error) => return Err(error),
    };
    git(&["checkout", "--quiet", "--detach", commit, "--"])?;
    if folder.join(".gitmodules").exists() {
        git(&["submodule", "--quiet", "update", "--init", "--recursive"])?;
    }
    Ok(std::fs::remove_dir_all(folder.join(".git"))?)
}

fn run(folder: &Path, url: &WrittenUrl, args: &[&str]) -> Result<()> {
    let mut command = Command::new("git");
    // Through a variable the URL is in neither a file nor the list of processes.
    command
        .env("TFBAKE_GIT_URL", url.expose())
        .arg("--config-env=remote.origin.url=TFBAKE_GIT_URL");
    for setting in [
        "protocol.ext.allow=never",
        "core.hooksPath=/dev/null",
        "http.lowSpeedLimit=1",
        "http.lowSpeedTime=60",
    ] {
        command.args(["-c", setting]);
    }
    for variable in REPOSITORY_VARIABLES {
        command.env_remove(variable);
    }
    command
        .args(args)
        .current_dir(folder)
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GIT_LFS_SKIP_SMUDGE", "1")
        .stdin(Stdio::null());
    let output = command.output().context("cannot run git, which must be on PATH")?;
    if !output.status.success() {
        let said = url.redact_in(&String::from_utf8_lossy(&output.stderr));
        bail!(
            "git {} failed: {}",
            args[0],
            said.lines().filter(|line| !line.is_empty()).take(2).collect::<Vec<_>>().join(" ")
        );
    }
    Ok(())
}
