//! Finds the units of a repository.

mod candidates;
mod parent;
mod siblings;
mod test_folders;
pub mod units;
mod uses;
pub mod walk;

pub use self::uses::{Root, Use};
pub use self::walk::{IsExcluded, LIBRARIES, STACK_FOLDER};
