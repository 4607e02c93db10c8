//! Gets providers, modules and tools from where they are published, and verifies them.

pub mod hosts;
pub mod module;
pub mod provider;
pub mod tool;
