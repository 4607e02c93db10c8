//! Gets providers and modules from where they are published, and verifies them.

pub mod hosts;
pub mod module;
pub mod provider;
