//! Git's name for a commit, a tree or a file.

use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::support::error::{Problem, problem};

/// An object id is the SHA-1 by which git knows an object. It displays as bare hex.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub struct ObjectId(pub [u8; 20]);

impl ObjectId {
    /// This is a count of hex digits. A shorter ref, such as `1`, is a tag that starts like an id
    /// by chance.
    pub const SHORTEST_ABBREVIATION: usize = 7;
}

impl FromStr for ObjectId {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let mut bytes = [0; 20];
        hex::decode_to_slice(text, &mut bytes)
            .map_err(|_| problem!("{text:?} is not a git object id of 40 hex digits"))?;
        Ok(Self(bytes))
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}
