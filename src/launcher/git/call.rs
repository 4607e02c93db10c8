//! Reads the arguments of a call of git, as far as go-getter and Terragrunt use them.

use std::ffi::OsString;
use std::path::PathBuf;

use super::offer::{HEAD_BRANCH, head_branch_name};
use super::served_address;
use crate::module::git_source;
use crate::support::files;

/// These options come before the subcommand, and their value is the next argument.
const GLOBAL_OPTIONS: [&str; 5] = ["-C", "-c", "--git-dir", "--work-tree", "--namespace"];
/// These are the same kind of options, of the subcommands that matter here.
const OPTIONS: [&str; 7] = ["-b", "--branch", "--depth", "-c", "--config", "-o", "--origin"];

/// A call is one command line of git.
pub struct GitCall {
    pub arguments: Vec<OsString>,
    pub subcommand: String,
    /// This is where git is to work.
    folder: PathBuf,
    /// This is what is neither an option nor the subcommand, each with its position.
    operands: Vec<(usize, String)>,
    branch: Option<String>,
}

impl GitCall {
    pub fn new(arguments: Vec<OsString>) -> Self {
        let texts = arguments.iter().map(|word| word.to_string_lossy().into_owned());
        let mut words = texts.collect::<Vec<_>>().into_iter().enumerate();
        let mut call = Self {
            arguments,
            subcommand: String::new(),
            folder: ".".into(),
            operands: Vec::new(),
            branch: None,
        };
        while let Some((position, word)) = words.next() {
            let is_global = call.subcommand.is_empty();
            if (if is_global { &GLOBAL_OPTIONS[..] } else { &OPTIONS }).contains(&word.as_str()) {
                let (_, value) = words.next().unwrap_or_default();
                match word.as_str() {
                    "-C" => call.folder.push(value),
                    "-b" | "--branch" => call.branch = Some(value),
                    _ => {}
                }
            } else if word.starts_with('-') {
                continue;
            } else if is_global {
                call.subcommand = word;
            } else {
                call.operands.push((position, word));
            }
        }
        call
    }

    fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", |(_, word)| word)
    }

    /// Returns the position of the URL from which a module would be fetched, and its source. A
    /// checkout's own fetches, pulls and pushes have none.
    pub fn source(&self) -> Option<(usize, String)> {
        let index = match self.subcommand.as_str() {
            "clone" | "ls-remote" => 0,
            "remote" if [self.operand(0), self.operand(1)] == ["add", "origin"] => 2,
            // Terragrunt's store fetches into a bare repository.
            "fetch" if self.has("HEAD") && self.has("objects") => 0,
            _ => return None,
        };
        let (position, url) = self.operands.get(index)?;
        Some((*position, git_source(url)?))
    }

    /// Tells whether the folder in which git works has this file.
    pub fn has(&self, name: &str) -> bool {
        self.folder.join(name).exists()
    }

    /// Tells whether the clone that git works in has this branch checked out, by its whole name.
    pub fn is_on_branch(&self, name: &str) -> bool {
        files::holds(&self.folder.join(".git/HEAD"), format!("ref: {name}\n").as_bytes())
    }

    /// Tells whether it looks a clone's default branch up, checks that out, or pulls it.
    pub fn is_for_default_branch(&self) -> bool {
        match self.subcommand.as_str() {
            "branch" => self.operand(0) == "refs/remotes/origin/HEAD",
            "checkout" => self.operand(0) == head_branch_name(),
            "pull" => self.operands.is_empty() && self.is_on_branch(HEAD_BRANCH),
            _ => false,
        }
    }

    /// Returns the source of the clone that git works in, if the mirror has served that.
    pub fn baked_origin(&self) -> Option<String> {
        let config = std::fs::read_to_string(self.folder.join(".git/config")).ok()?;
        config.lines().find_map(|line| served_address(line.trim_start().strip_prefix("url = ")?))
    }

    fn revision_operand(&self) -> Option<&(usize, String)> {
        match self.subcommand.as_str() {
            "checkout" | "rev-parse" => self.operands.first(),
            "fetch" | "pull" | "ls-remote" => self.operands.get(1),
            _ => None,
        }
    }

    /// Returns the ref that the call asks for.
    pub fn revision(&self) -> Option<&str> {
        match self.revision_operand() {
            Some((_, word)) => Some(word.strip_suffix("^{commit}").unwrap_or(word)),
            None => self.branch.as_deref().filter(|_| self.subcommand == "clone"),
        }
    }

    /// Returns the ref that is missing if this call fails.
    pub fn missed_revision(&self) -> Option<&str> {
        match self.subcommand.as_str() {
            // The last of the spellings that go-getter tries.
            "rev-parse" => self.revision()?.strip_prefix("refs/tags/"),
            _ => self.revision(),
        }
    }

    /// Has the call ask for `name` in the place of its ref.
    pub fn rename_revision(&mut self, name: &str) {
        if let Some(&(position, _)) = self.revision_operand() {
            self.arguments[position] = name.into();
        }
    }

    /// Returns the folder that git works in.
    pub fn folder(&self) -> &PathBuf {
        &self.folder
    }
}
