//! The two hashes of a layer, which must never be mixed up.

use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::support::error::{Problem, problem};
use crate::support::hash::Sha256;

/// A digest is the hash of a blob or a manifest as it is stored.
///
/// <https://github.com/opencontainers/image-spec/blob/main/descriptor.md#digests>
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub struct Digest(pub Sha256);

/// A diff ID is the hash of a layer's plain tar, as the image's config lists it.
///
/// <https://github.com/opencontainers/image-spec/blob/main/config.md#layer-diffid>
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct DiffId(pub Sha256);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::of(bytes))
    }

    pub fn short(self) -> String {
        format!("sha256:{:.12}", self.0.to_string())
    }

    /// Parses a digest that a user gives. `$(cat FILE)` keeps a file's BOM, CR and blanks.
    pub fn from_user(text: &str) -> Result<Self, Problem> {
        text.trim_start_matches('\u{feff}').trim().parse()
    }
}

impl FromStr for Digest {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let hash = text.strip_prefix("sha256:").and_then(|hex| hex.parse().ok());
        hash.map(Self)
            .ok_or_else(|| problem!("{text:?} is not a digest: write sha256: and 64 hex digits"))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

impl FromStr for DiffId {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let Digest(hash) = text.parse()?;
        Ok(Self(hash))
    }
}

impl fmt::Display for DiffId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Digest(self.0).fmt(f)
    }
}
