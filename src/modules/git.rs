//! Fetches one revision through the user's `git`, and so with their logins and URL rewrites.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use super::ssh_key::{SSH_VARIABLE, SshKey};
use crate::files;
use crate::net::{Secret, WrittenUrl};

/// Set in a hook, where they would point git at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
];

const SETTINGS_VARIABLE: &str = "GIT_CONFIG_PARAMETERS";
const SETTINGS: [&str; 4] = [
    "protocol.ext.allow=never",
    "core.hooksPath=/dev/null",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
];

/// A git source is a repository, with the revision that is wanted of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct GitSource {
    /// As git gets it. It may be a path.
    pub url: WrittenUrl,
    pub revision: Option<String>,
    /// A private key in Base64, from `?sshkey=`.
    pub ssh_key: Option<Secret>,
    /// Whether it was named by its path from the unit, and so lies beside the unit in every job.
    pub is_relative: bool,
}

/// Leaves the files in `folder`, without the `.git` that would record the URL. Gives the URLs of
/// the submodules, which `init` fetches too.
pub fn check_out(repository: &GitSource, folder: &Path, offline: bool) -> Result<Vec<WrittenUrl>> {
    let url = &repository.url;
    let names_helper =
        url.expose().split(['/', '[']).next().is_some_and(|start| start.contains("::"));
    let revision = repository.revision.as_deref().unwrap_or("HEAD");
    ensure!(
        !url.expose().starts_with('-') && !names_helper,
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
    let ssh_key = repository.ssh_key.as_ref().map(SshKey::write).transpose()?;
    let git = Git { folder, url, ssh_key, offline };
    git.run(&["init", "--quiet"])?;
    let commit = git.fetch(revision)?;
    git.run(&["checkout", "--quiet", "--detach", &commit, "--"])?;
    let mut submodules = Vec::new();
    if folder.join(".gitmodules").exists() {
        git.run(&["submodule", "--quiet", "update", "--init", "--recursive"])?;
        let each_url = "git config --local remote.origin.url";
        let urls = git.run(&["submodule", "--quiet", "foreach", "--recursive", each_url])?;
        submodules.extend(urls.lines().map(WrittenUrl::new));
    }
    std::fs::remove_dir_all(folder.join(".git"))?;
    Ok(submodules)
}

/// This runs git in one folder, with one URL as its `origin`.
struct Git<'a> {
    folder: &'a Path,
    url: &'a WrittenUrl,
    ssh_key: Option<SshKey>,
    offline: bool,
}

impl Git<'_> {
    /// go-getter clones everything and then looks the revision up. Most can be fetched alone.
    fn fetch(&self, revision: &str) -> Result<String> {
        let shallow =
            self.run(&["fetch", "--quiet", "--depth=1", "--", "origin", &on_server(revision)]);
        match shallow {
            Ok(_) => return Ok("FETCH_HEAD".to_owned()),
            // The plain HTTP protocol has no shallow fetch.
            Err(error) if error.to_string().contains("shallow") => {
                if self.run(&["fetch", "--quiet", "--", "origin", &on_server(revision)]).is_ok() {
                    return Ok("FETCH_HEAD".to_owned());
                }
            }
            Err(error) if revision == "HEAD" => return Err(error),
            // No server hands out a short commit or `main~1`, and not each a full commit.
            Err(_) => {}
        }
        let branches = "+refs/heads/*:refs/remotes/origin/*";
        self.run(&["fetch", "--quiet", "--tags", "--", "origin", branches])?;
        // A server's HEAD may name no branch.
        let _ = self.run(&["fetch", "--quiet", "--", "origin", "+HEAD:refs/remotes/origin/HEAD"]);
        for name in [revision.to_owned(), format!("refs/remotes/origin/{revision}")] {
            if let Ok(commit) =
                self.run(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")])
            {
                return Ok(commit);
            }
        }
        bail!("the repository has no branch, tag or commit {revision:?}")
    }

    fn run(&self, args: &[&str]) -> Result<String> {
        let mut command = Command::new("git");
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        if self.offline {
            command.env("GIT_ALLOW_PROTOCOL", "file");
        }
        if let Some(key) = &self.ssh_key {
            command.env(SSH_VARIABLE, &key.command);
        }
        command
            .args(args)
            .current_dir(self.folder)
            .env(SETTINGS_VARIABLE, self.settings())
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_LFS_SKIP_SMUDGE", "1")
            .stdin(Stdio::null());
        let output = command.output().context("cannot run git, which must be on PATH")?;
        if !output.status.success() {
            let said = self.url.redact_in(&String::from_utf8_lossy(&output.stderr));
            let lines: Vec<&str> = said.lines().filter(|line| !line.is_empty()).take(2).collect();
            bail!("git {} failed: {}", args[0], lines.join(" "));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// What `-c` would set, after any that the user's own `git -c` has set. So the URL is in no
    /// file and no argument of ours, also with a git before 2.31, which lacks `--config-env`.
    fn settings(&self) -> String {
        let origin = format!("remote.origin.url={}", self.url.expose());
        let mut settings = Vec::from_iter(std::env::var(SETTINGS_VARIABLE).ok());
        settings.retain(|inherited| !inherited.is_empty());
        for setting in SETTINGS.into_iter().chain([origin.as_str()]) {
            settings.push(format!("'{}'", setting.replace('\'', r"'\''")));
        }
        settings.join(" ")
    }
}

/// `origin/main` is a clone's name for the server's branch, and not the server's own `origin/main`.
fn on_server(revision: &str) -> String {
    let names = ["refs/remotes/origin/", "remotes/origin/", "origin/"];
    match names.iter().find_map(|start| revision.strip_prefix(start)) {
        Some("HEAD") => "HEAD".to_owned(),
        Some(branch) => format!("refs/heads/{branch}"),
        None => revision.to_owned(),
    }
}
