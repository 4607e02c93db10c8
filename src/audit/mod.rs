//! Questions about a target that change nothing: check, verify, diff, SBOM and prove.

pub mod check;
pub mod diff;
pub mod prove;
pub mod sbom;
pub mod verify;
