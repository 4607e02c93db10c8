//! Runs git in one of tfbake's own bare repositories.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail};

use crate::module::ObjectId;
use crate::net::WrittenUrl;
use crate::support::process;

pub const NO_GIT: &str = "cannot run git, which must be on PATH";

/// git sets these in a hook, where they would point it at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX"];

const SETTINGS_VARIABLE: &str = "GIT_CONFIG_PARAMETERS";
const SETTINGS: [&str; 13] = [
    "protocol.ext.allow=never",
    "core.hooksPath=/dev/null",
    // Other threads read the repository meanwhile.
    "gc.auto=0",
    "maintenance.auto=false",
    // git's memory must not grow with the repository.
    "core.bigFileThreshold=8m",
    "core.deltaBaseCacheLimit=16m",
    "core.packedGitLimit=32m",
    "core.packedGitWindowSize=4m",
    // One pack is quicker to write than a file for each object.
    "fetch.unpackLimit=1",
    // A module's files must be the same on every machine.
    "core.autocrlf=false",
    "core.eol=lf",
    "core.attributesFile=/dev/null",
    "core.symlinks=true",
];

/// This runs git in one repository, with one URL as its `origin`.
#[derive(Clone, Copy)]
pub struct Git<'a> {
    pub repository: &'a Path,
    pub url: &'a WrittenUrl,
}

impl Git<'_> {
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        command
            .args(args)
            .current_dir(self.repository)
            .env("GIT_DIR", self.repository)
            .env(SETTINGS_VARIABLE, self.settings())
            .env("GIT_TERMINAL_PROMPT", "0")
            // A hint is chosen by what git says, in English.
            .env("LANGUAGE", "en")
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .env("GIT_LFS_SKIP_SMUDGE", "1")
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, args: &[&str]) -> Result<String> {
        self.output(&mut self.command(args))
    }

    /// Looks a name up among the commits that are here.
    pub fn commit(&self, name: &str) -> Option<ObjectId> {
        let commit = format!("{name}^{{commit}}");
        self.run(&["rev-parse", "--verify", "--quiet", &commit]).ok()?.parse().ok()
    }

    /// Does the same for a whole id alone, as only that cannot have moved.
    pub fn whole_commit(&self, name: &str) -> Option<ObjectId> {
        name.parse::<ObjectId>().ok().and_then(|_| self.commit(name))
    }

    /// Runs a command that `command` has made.
    pub fn output(&self, command: &mut Command) -> Result<String> {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let (git, ending) = process::spawn(command).context(NO_GIT)?;
        let output = git.wait_with_output()?;
        ending.dismiss();
        self.answer(command, &output)
    }

    /// Runs such a command with this as its standard input.
    pub fn feed(&self, command: &mut Command, input: &[u8]) -> Result<String> {
        let mut file = tempfile::tempfile_in(self.repository)?;
        file.write_all(input)?;
        file.rewind()?;
        self.output(command.stdin(file))
    }

    /// Returns what a command has printed, or why it has failed.
    pub fn answer(&self, command: &Command, output: &Output) -> Result<String> {
        if !output.status.success() {
            let name = command.get_args().next().unwrap_or_default().display();
            let said = self.url.redact_in(&String::from_utf8_lossy(&output.stderr));
            let lines: Vec<&str> = said.lines().filter(|line| !line.is_empty()).take(2).collect();
            bail!("git {name} failed: {}", lines.join(" "));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// Returns what `-c` would set, after any that the user's own `git -c` has set. So the URL is
    /// in no file and no argument of ours, also with a git before 2.31, which lacks `--config-env`.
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
