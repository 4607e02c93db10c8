//! One function for each command. It takes settings, and returns what `cli` prints.

pub mod check;
pub mod init;
pub mod lock_units;
pub mod outdated;
