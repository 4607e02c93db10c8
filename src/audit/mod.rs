//! Questions about a target that change nothing: verify, diff and SBOM.

pub mod approval;
pub mod diff;
pub mod sbom;
pub mod verify;
