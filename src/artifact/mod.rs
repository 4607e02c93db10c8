//! What every carried thing has in common, without I/O.

mod hash;
mod platform;

pub use self::hash::{H1, Hashing, Sha256};
pub use self::platform::Platform;
