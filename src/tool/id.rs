//! The names of a baked tool.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::{Tool, parse_version};
use crate::provider::Version;
use crate::support::error::{Problem, problem};
use crate::support::platform::Platform;

/// A tool name is what a job types to run the program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr)]
pub struct ToolName(String);

/// A tool version is kept as its publisher writes it, which need not be three numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr)]
pub struct ToolVersion(String);

/// This names one program, at one version, for one platform.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ToolId {
    pub name: ToolName,
    pub version: ToolVersion,
    pub platform: Platform,
}

/// Such a word means nothing in a path, a URL or a shell.
fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c))
}

impl ToolName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns `None` for a program of which tfbake knows nothing.
    pub fn known(&self) -> Option<Tool> {
        Tool::OF_JOB.into_iter().find(|tool| tool.program() == self.0)
    }
}

impl ToolVersion {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn numbered(&self) -> Option<Version> {
        parse_version(&self.0)
    }
}

impl ToolId {
    /// Returns the name of its program's file.
    pub fn file_name(&self) -> String {
        format!("{}{}", self.name, self.ending())
    }

    pub fn ending(&self) -> &'static str {
        if self.platform.os == "windows" { ".exe" } else { "" }
    }

    /// Returns the name that Atlantis looks for, such as `terraform1.9.8`.
    pub fn versioned_command(&self) -> String {
        format!("{}{}", self.name, self.version)
    }

    /// Returns its names on PATH.
    pub fn commands(&self, is_default: bool) -> Vec<String> {
        let mut commands = Vec::from_iter(is_default.then(|| self.name.to_string()));
        commands.push(self.versioned_command());
        commands
    }
}

impl FromStr for ToolName {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        match Tool::named(&text.to_lowercase()) {
            Some(tool) => Ok(tool.into()),
            None if is_word(text) => Ok(Self(text.to_owned())),
            None => Err(problem!("a tool's name has only letters, digits and . _ + -")),
        }
    }
}

impl FromStr for ToolVersion {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        is_word(text)
            .then(|| Self(text.to_owned()))
            .ok_or_else(|| problem!("{text:?} is not one version, such as 3.9.0"))
    }
}

impl From<Tool> for ToolName {
    fn from(tool: Tool) -> Self {
        Self(tool.program().to_owned())
    }
}

impl From<Version> for ToolVersion {
    fn from(version: Version) -> Self {
        Self(version.to_string())
    }
}

impl fmt::Display for ToolName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for ToolVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for ToolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.name, self.version, self.platform)
    }
}
