//! The `OS_ARCH` pair that a package is built for.

use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::error::{Problem, problem};

/// A platform is an operating system and an architecture, by Go's names for them.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub struct Platform {
    pub os: String,
    pub arch: String,
}

/// Returns Go's name for the processor that an ELF header gives, if it is one that runners have.
pub fn arch_of_elf(machine: u16) -> Option<&'static str> {
    match machine {
        object::elf::EM_X86_64 => Some("amd64"),
        object::elf::EM_AARCH64 => Some("arm64"),
        _ => None,
    }
}

impl Platform {
    pub fn of_this_machine() -> Self {
        let go_name = |name: &str| match name {
            "macos" => "darwin".to_owned(),
            "x86_64" => "amd64".to_owned(),
            "aarch64" => "arm64".to_owned(),
            other => other.to_owned(),
        };
        Self { os: go_name(std::env::consts::OS), arch: go_name(std::env::consts::ARCH) }
    }

    pub fn is_linux(&self) -> bool {
        self.os == "linux"
    }
}

/// The default is the runner's platform, and never that of the machine that runs tfbake.
impl Default for Platform {
    fn default() -> Self {
        Self { os: "linux".to_owned(), arch: "amd64".to_owned() }
    }
}

impl FromStr for Platform {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let is_word =
            |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric());
        // Docker's spelling, linux/amd64, is what many users' fingers know.
        match text.to_ascii_lowercase().split_once(['_', '/']) {
            Some((os, arch)) if is_word(os) && is_word(arch) => {
                Ok(Self { os: os.to_owned(), arch: arch.to_owned() })
            }
            _ => Err(problem!(
                "{text:?} is not a platform: write OS_ARCH, such as linux_amd64 or darwin_arm64"
            )),
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.os, self.arch)
    }
}
