//! One file for each command: its flags, its call into the stages, and its report.

pub mod build;
pub mod cache;
pub mod check;
pub mod copy;
pub mod diff;
pub mod exec;
pub mod init;
pub mod lock;
pub mod lock_units;
pub mod manual;
pub mod mirror;
pub mod outdated;
pub mod sbom;
pub mod scan;
pub mod verify;
