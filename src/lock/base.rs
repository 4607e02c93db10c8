//! The pin of the base image.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::oci::{Digest, Reference};

/// A base pin ties the name of a base image to the digest that the name once had.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BasePin {
    pub reference: Reference,
    /// For a base of several platforms, this is the digest of its index.
    pub digest: Digest,
}

impl fmt::Display for BasePin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Reference { digest: Some(self.digest), ..self.reference.clone() }.fmt(f)
    }
}
