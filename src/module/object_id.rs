//! Git's name for a commit, a tree or a file.

use std::str::FromStr;
use std::{fmt, io};

use serde_with::{DeserializeFromStr, SerializeDisplay};
use sha1::{Digest as _, Sha1};
use sha2::Sha256;

use crate::support::error::{Problem, problem};

/// An object id is the hash by which git knows an object. It displays as bare hex.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub enum ObjectId {
    Sha1([u8; 20]),
    Sha256([u8; 32]),
}

/// The object format of a repository is the hash that all its ids are made with.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ObjectFormat {
    Sha1,
    Sha256,
}

/// This hashes what is written to it.
pub enum ObjectHasher {
    Sha1(Sha1),
    Sha256(Sha256),
}

impl ObjectId {
    /// This is a count of hex digits. A shorter ref, such as `1`, is a tag that starts like an id
    /// by chance.
    pub const SHORTEST_ABBREVIATION: usize = 7;

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().map(Self::Sha1).or(bytes.try_into().map(Self::Sha256)).ok()
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Sha1(bytes) => bytes,
            Self::Sha256(bytes) => bytes,
        }
    }

    pub fn format(self) -> ObjectFormat {
        match self {
            Self::Sha1(_) => ObjectFormat::Sha1,
            Self::Sha256(_) => ObjectFormat::Sha256,
        }
    }
}

impl ObjectFormat {
    /// Git makes a repository in the format that this names, whatever the user's settings say.
    pub const VARIABLE: &str = "GIT_DEFAULT_HASH";

    pub fn name(self) -> &'static str {
        match self {
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
        }
    }

    pub fn id_bytes(self) -> usize {
        match self {
            Self::Sha1 => 20,
            Self::Sha256 => 32,
        }
    }

    pub fn hasher(self) -> ObjectHasher {
        match self {
            Self::Sha1 => ObjectHasher::Sha1(Sha1::new()),
            Self::Sha256 => ObjectHasher::Sha256(Sha256::new()),
        }
    }
}

impl ObjectHasher {
    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
    }

    pub fn finish(self) -> ObjectId {
        match self {
            Self::Sha1(hasher) => ObjectId::Sha1(hasher.finalize().into()),
            Self::Sha256(hasher) => ObjectId::Sha256(hasher.finalize().into()),
        }
    }
}

impl io::Write for ObjectHasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FromStr for ObjectId {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let id = hex::decode(text).ok().and_then(|bytes| Self::from_bytes(&bytes));
        id.ok_or_else(|| problem!("{text:?} is not a git object id of 40 or 64 hex digits"))
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.bytes()))
    }
}
