//! What every other module may use: files, hashes, errors, threads and limits.

pub mod allocator;
pub mod content_hash;
pub mod environment;
pub mod error;
pub mod file_lock;
pub mod files;
pub mod format;
pub mod go_version;
pub mod hash;
pub mod interrupt;
pub mod layout;
pub mod limits;
pub mod parallel;
pub mod phrase;
pub mod platform;
pub mod process;
pub mod progress;
pub mod scratch;
pub mod secrecy;
pub mod transaction;
pub mod zips;
