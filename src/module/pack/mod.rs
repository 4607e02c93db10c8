//! A commit and its submodules as one git pack, which git takes in as it is.
//!
//! Git's own packs differ between its versions. Ours have no deltas and no compression, so their
//! bytes follow from the commit alone. Each commit is followed by its own trees and files. Where
//! only some folders are carried, there is one commit, which `partial` makes.
//!
//! <https://git-scm.com/docs/gitformat-pack>

pub mod partial;
mod read;
pub mod tree;
mod write;

pub use self::read::Pack;
pub use self::write::PackWriter;
use super::object_id::{ObjectFormat, ObjectHasher};

/// It includes the version, and comes before the count of objects.
const SIGNATURE: &[u8; 8] = b"PACK\0\0\0\x02";

#[derive(Clone, Copy, PartialEq)]
pub enum ObjectKind {
    Commit = 1,
    Tree = 2,
    Blob = 3,
}

impl ObjectKind {
    /// Starts the hash that is the id of such an object, once it has been given the content.
    fn hasher(self, size: u64, format: ObjectFormat) -> ObjectHasher {
        let mut hasher = format.hasher();
        hasher.update(format!("{} {size}\0", self.name()).as_bytes());
        hasher
    }

    pub const ALL: [Self; 3] = [Self::Commit, Self::Tree, Self::Blob];

    pub fn name(self) -> &'static str {
        match self {
            Self::Commit => "commit",
            Self::Tree => "tree",
            Self::Blob => "blob",
        }
    }
}
