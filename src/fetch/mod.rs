//! Gets providers, modules and tools from where they are published, and verifies them.

pub mod hosts;
pub mod module;
pub mod provider;
pub mod tool;

const WRONG_CHECKSUM_HINT: &str = "the download was damaged or tampered with; run again, and if it \
                                   happens again, tell the source's owner";
