//! The hashes of a provider package, as lock files and indexes list them.
//!
//! <https://developer.hashicorp.com/terraform/language/files/dependency-lock#new-provider-package-checksums>

use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::support::error::{Problem, problem};
use crate::support::hash::{H1, Sha256};

/// This is a package's hash as a lock file or a mirror's index lists it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr)]
pub enum Hash {
    H1(H1),
    /// This is the hash of the zip file itself.
    Zh(Sha256),
    /// This is a scheme that the engines skip, or a malformed value that nothing matches.
    Other(String),
}

impl Hash {
    pub fn is_h1(&self) -> bool {
        self.to_string().starts_with("h1:")
    }

    pub fn has_known_scheme(&self) -> bool {
        self.is_h1() || self.to_string().starts_with("zh:")
    }
}

impl FromStr for Hash {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let known = match text.split_once(':') {
            Some(("h1", _)) => text.parse().ok().map(Self::H1),
            Some(("zh", hex)) => hex.parse().ok().map(Self::Zh),
            Some(_) => None,
            None => {
                return Err(problem!(
                    "{text:?} is not a hash: it must start with a scheme such as h1: or zh:"
                ));
            }
        };
        Ok(known.unwrap_or_else(|| Self::Other(text.to_owned())))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::H1(hash) => hash.fmt(f),
            Self::Zh(hash) => write!(f, "zh:{hash}"),
            Self::Other(text) => f.write_str(text),
        }
    }
}
