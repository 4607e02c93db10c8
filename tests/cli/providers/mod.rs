//! Choosing, fetching and verifying providers.

mod bad_packages;
mod implied_folders;
mod mirror;
mod once;
mod outdated;
mod signatures;
mod sources;
mod versions;
