//! One run of a program, and what is expected of it.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

#[must_use]
pub struct Run {
    pub(super) command: Command,
    pub(super) root: PathBuf,
}

pub struct Said {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Ends with the test.
pub struct Running(pub Child);

impl Run {
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn under_user(mut self, id: u32) -> Self {
        self.command.uid(id).gid(id);
        self
    }

    pub fn within(mut self, folder: &str) -> Self {
        self.command.current_dir(self.root.join(folder));
        self
    }

    pub fn start(mut self) -> Running {
        Running(self.command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    pub fn attempt(&mut self) -> Said {
        let output = self.command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Said {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(mut self, status: i32) -> Said {
        let said = self.attempt();
        let program = self.command.get_program();
        let args = Vec::from_iter(self.command.get_args());
        assert_eq!(said.status, Some(status), "{program:?} {args:?}\n{said}");
        said
    }

    #[track_caller]
    pub fn ok(self) -> Said {
        self.exits(0)
    }
}

/// Joins each indented line to the line above it, as where a message wraps depends on its paths.
pub fn unwrapped(text: &str) -> String {
    static WRAP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\n +").unwrap());
    WRAP.replace_all(text, " ").into_owned()
}

fn has_words(text: &str, words: &str) -> bool {
    unwrapped(text).contains(&unwrapped(words)) || text.contains(words)
}

impl Said {
    /// On stdout, where results go.
    #[track_caller]
    pub fn prints(self, words: &str) -> Self {
        assert!(has_words(&self.stdout, words), "{words:?} is not on stdout:\n{self}");
        self
    }

    /// On stderr, where progress, warnings and errors go.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(has_words(&self.stderr, words), "{words:?} is not on stderr:\n{self}");
        self
    }

    /// On either stream, for a test that tries `verify` beside commands that refuse.
    #[track_caller]
    pub fn tells(self, words: &str) -> Self {
        if has_words(&self.stdout, words) { self } else { self.says(words) }
    }

    /// On neither stream.
    #[track_caller]
    pub fn never_says(self, words: &str) -> Self {
        let is_said = has_words(&self.stdout, words) || has_words(&self.stderr, words);
        assert!(!is_said, "{words:?} is in:\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }

    /// Of a scan's report.
    #[track_caller]
    pub fn only_unit(&self) -> Value {
        let report = self.json();
        assert_eq!(report["units"].as_array().unwrap().len(), 1, "{report:#}");
        report["units"][0].clone()
    }

    /// From a last line of `REPOSITORY@DIGEST`.
    #[track_caller]
    pub fn digest(&self) -> String {
        self.stdout.lines().last().unwrap().split_once('@').unwrap().1.to_owned()
    }
}

impl fmt::Display for Said {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
