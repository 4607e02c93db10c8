//! The programs of a runner: those that tfbake knows, their versions, and those that are baked.

mod feature;
mod id;
mod pin;
mod rule;
pub mod terragrunt;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

pub use self::feature::{Feature, FeatureOrigin};
pub use self::id::{ToolId, ToolName, ToolVersion};
pub use self::pin::{COMMAND_FOLDER, FOLDER, StoredTool, ToolFile, ToolFiles, ToolPin};
pub use self::rule::VersionRule;
use crate::provider::{Engine, Version, program_name};
use crate::support::error::{Problem, problem};
use crate::support::phrase::listing;
use crate::support::platform::Platform;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr,
)]
pub enum Tool {
    Terraform,
    Tofu,
    Terragrunt,
    Git,
}

/// This is what an image has of one tool.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr)]
pub enum Installed {
    Version(Version),
    /// This is a Terragrunt that was built without its number, and takes itself for 0.0.0.
    Unnumbered,
    Absent,
}

/// These are the tools of one image. Of one that is left out, nothing is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tools(pub BTreeMap<Tool, Installed>);

pub type PlatformTools = BTreeMap<Platform, Tools>;

impl Tool {
    pub const ALL: [Self; 4] = [Self::Terraform, Self::Tofu, Self::Terragrunt, Self::Git];

    /// These install modules, and a job starts with one of them.
    pub const OF_JOB: [Self; 3] = [Self::Terraform, Self::Tofu, Self::Terragrunt];

    /// Tells which of `OF_JOB` a program is: by the name of the `real` file that its links lead to, or
    /// else by its own. So `terraform1.9.8` counts, and so does a link `tf`.
    pub fn of_program(path: &Path, real: &Path) -> Option<Self> {
        Self::of_name(real).or_else(|| Self::of_name(path))
    }

    /// Does what `of_program` does, where no link is followed.
    pub fn of_name(path: &Path) -> Option<Self> {
        let name = program_name(path.to_str()?);
        Self::OF_JOB.into_iter().find(|tool| tool.program() == name)
    }

    /// Returns the one of `OF_JOB` that goes by this name in a setting or a version file.
    pub fn named(name: &str) -> Option<Self> {
        let program = if name == "opentofu" { "tofu" } else { name };
        Self::OF_JOB.into_iter().find(|tool| tool.program() == program)
    }

    pub fn engine(self) -> Option<Engine> {
        Engine::ALL.into_iter().find(|engine| Self::from(*engine) == self)
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Terraform => "terraform",
            Self::Tofu => "tofu",
            Self::Terragrunt => "terragrunt",
            Self::Git => "git",
        }
    }

    /// Reads what `--version` prints. Returns `None` where that is another program's answer.
    pub fn read_version(self, output: &str) -> Option<Installed> {
        let start = match self {
            Self::Terraform => "Terraform ",
            Self::Tofu => "OpenTofu ",
            Self::Terragrunt => "terragrunt version ",
            Self::Git => "git version ",
        };
        let rest = output.lines().find_map(|line| line.strip_prefix(start))?;
        match parse_version(rest.split_whitespace().next()?) {
            Some(version) => Some(Installed::Version(version)),
            None => (self == Self::Terragrunt).then_some(Installed::Unnumbered),
        }
    }
}

fn parse_version(text: &str) -> Option<Version> {
    match Version::parse_counting(text.strip_prefix('v').unwrap_or(text))? {
        (version, 3) => Some(version),
        _ => None,
    }
}

impl Tools {
    pub fn get(&self, tool: Tool) -> Option<&Installed> {
        self.0.get(&tool)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Where both know a tool, `other` wins.
    pub fn overlaid_with(mut self, other: &Self) -> Self {
        self.0.extend(other.0.clone());
        self
    }
}

impl From<Engine> for Tool {
    fn from(engine: Engine) -> Self {
        match engine {
            Engine::Terraform => Self::Terraform,
            Engine::OpenTofu => Self::Tofu,
        }
    }
}

impl FromStr for Tool {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let tool = Self::ALL.into_iter().find(|tool| tool.program() == text);
        tool.ok_or_else(|| problem!("{text:?} is not one of {}", listing(Self::ALL)))
    }
}

impl FromStr for Installed {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        match text {
            "absent" => Ok(Self::Absent),
            "unnumbered" => Ok(Self::Unnumbered),
            _ => parse_version(text).map(Self::Version).ok_or_else(|| {
                problem!("{text:?} is neither a full version, such as 1.9.8, nor \"absent\"")
            }),
        }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.program())
    }
}

impl fmt::Display for Installed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(version) => version.fmt(f),
            Self::Unnumbered => f.write_str("unnumbered"),
            Self::Absent => f.write_str("absent"),
        }
    }
}

impl fmt::Display for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&listing(self.0.iter().map(|(tool, installed)| format!("{tool} {installed}"))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_is_known_by_its_own_words() {
        for (tool, output, expected) in [
            (Tool::Terraform, "Terraform v1.9.8\non linux_amd64\n", Some("1.9.8")),
            (Tool::Terraform, "Switching\nTerraform v1.10.0-rc1\n", Some("1.10.0-rc1")),
            (Tool::Terraform, "OpenTofu v1.11.5\n", None),
            (Tool::Tofu, "OpenTofu v1.11.5\n", Some("1.11.5")),
            (Tool::Terragrunt, "terragrunt version v0.67.0\n", Some("0.67.0")),
            (Tool::Terragrunt, "terragrunt version latest\n", Some("unnumbered")),
            (Tool::Git, "git version 2.47.3\n", Some("2.47.3")),
            (Tool::Git, "", None),
        ] {
            let found = tool.read_version(output).map(|installed| installed.to_string());
            assert_eq!(found.as_deref(), expected, "{output}");
        }
    }
}
