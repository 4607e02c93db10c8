//! Locks for the tables of the tests.

use super::Lock;
use crate::artifact::ArtifactPin;
use crate::module;
use crate::provider::samples::{other_bytes, signed, unsigned};

/// Each entry is `signed`, `unsigned` or `forged` for the sample package, or else a sample module.
pub fn lock(entries: &[&str]) -> Lock {
    let mut lock = Lock::default();
    for entry in entries {
        lock.insert(match *entry {
            "signed" => ArtifactPin::Package(signed().pin),
            "unsigned" => ArtifactPin::Package(unsigned().pin),
            "forged" => ArtifactPin::Package(other_bytes(signed()).pin),
            text => ArtifactPin::Module(module::samples::pin(text)),
        });
    }
    lock
}
