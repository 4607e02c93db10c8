//! The vocabulary of providers, without I/O.

mod address;
mod constraint;
mod hash;
mod package;
mod pattern;
#[cfg(test)]
pub mod samples;
pub mod unit_lock;
mod version;

pub use address::{Address, Engine, Host, normalise_name, program_name};
pub use constraint::Constraint;
pub use hash::Hash;
pub use package::{Evidence, Hashes, KeyFingerprint, Layout, Package, PackageId, Pin, Trust};
pub use pattern::{Filter, Pattern};
pub use version::Version;

/// Writes text as an HCL string literal, in which nothing is interpolated.
pub fn hcl_string(text: &str) -> String {
    hcl_edit::expr::Expression::from(text).to_string()
}

#[cfg(test)]
pub mod tests;
