//! Questions about a target that change nothing: check, verify, diff and SBOM.

pub mod approval;
pub mod check;
pub mod diff;
pub mod sbom;
pub mod verify;
