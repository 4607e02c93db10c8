//! The vocabulary of providers, without I/O.

mod address;
mod constraint;
mod hash;
pub mod lock;
mod package;
mod pattern;
pub mod unit_lock;
mod version;

pub use address::{Address, Engine, Host, normalise_name};
pub use constraint::Constraint;
pub use hash::Hash;
pub use package::{Evidence, Hashes, KeyFingerprint, Layout, Package, PackageId, Pin, Trust};
pub use pattern::{Filter, Pattern};
pub use version::Version;

/// Text as an HCL string literal, in which nothing is interpolated.
pub fn hcl_string(text: &str) -> String {
    hcl::Expression::String(text.to_owned()).to_string()
}

/// Refuses a stored format that a later release wrote.
pub fn require_format(what: &str, found: u64, known: u64) -> Result<(), crate::error::Problem> {
    if found == known {
        return Ok(());
    }
    Err(crate::error::problem!("{what} has format {found}, and this tfbake reads format {known}")
        .hint("a newer tfbake wrote it: upgrade tfbake"))
}

#[cfg(test)]
mod tests;
