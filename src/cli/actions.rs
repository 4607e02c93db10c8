//! Workflow commands, by which GitHub's and Gitea's Actions show a message at a line of a file.
//!
//! <https://docs.github.com/en/actions/reference/workflows-and-actions/workflow-commands>

use std::fmt;

use crate::support::environment::Environment;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Error,
    Warning,
}

/// As text, an annotation is one line, whatever its parts hold.
pub struct Annotation {
    pub level: Level,
    /// The file's path is from the top of the repository.
    pub place: Option<(String, u32)>,
    pub title: String,
    pub message: String,
}

/// Tells whether this is a job of Actions, whose runner takes commands from all that it prints.
pub fn is_job(environment: &Environment) -> bool {
    ["GITHUB_ACTIONS", "GITEA_ACTIONS"].iter().any(|name| environment.get(name) == Some("true"))
}

/// Breaks up what the runner would take for a command, as messages quote users' files. That is a
/// line that starts with `::` after any space, and `##[` anywhere.
pub fn defused(text: &str) -> String {
    let defuse = |line: &str| {
        let is_command = line.trim_start().starts_with("::");
        if is_command { line.replacen("::", ": :", 1) } else { line.to_owned() }
    };
    text.split_inclusive('\n').map(defuse).collect::<String>().replace("##[", "## [")
}

/// Does what `defused` does, and keeps the value. No line of JSON starts with `::`.
pub fn defused_json(text: &str) -> String {
    text.replace("##[", "#\\u0023[")
}

fn as_message(text: &str) -> String {
    let escaped = text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    escaped.replace(char::is_control, " ")
}

fn as_property(text: &str) -> String {
    as_message(text).replace(':', "%3A").replace(',', "%2C")
}

impl fmt::Display for Annotation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.level {
            Level::Error => "::error ",
            Level::Warning => "::warning ",
        })?;
        if let Some((file, line)) = &self.place {
            write!(f, "file={},line={line},", as_property(file))?;
        }
        write!(f, "title={}::{}", as_property(&self.title), as_message(&self.message))
    }
}
