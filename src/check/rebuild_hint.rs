//! How a target that falls short is made again, in words that suit where they are read.

use std::fmt;

/// A rebuild hint is the step after which a target has what the repository needs.
pub enum RebuildHint {
    Command(String),
    /// Nothing can be built in a closed network.
    NewerRunner,
}

impl RebuildHint {
    /// `flags` are those that it must be made with, each after a space.
    pub fn with(&self, flags: &str) -> String {
        let newer = "start the job in a runner image that was released from this commit";
        match self {
            Self::Command(command) => format!("run `{command}{flags}`"),
            Self::NewerRunner if flags.is_empty() => newer.to_owned(),
            Self::NewerRunner => format!("{newer}, with{flags}"),
        }
    }
}

impl fmt::Display for RebuildHint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.with(""))
    }
}
