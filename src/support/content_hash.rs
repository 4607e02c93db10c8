//! The one answer to "are these the recorded bytes?".

use std::fmt;

use super::hash::{H1, Sha256};

/// A content hash identifies the bytes of a file or a folder, as far as they have been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContentHash {
    File(Sha256),
    /// This is a file that has also been inflated, which gave the hash of the files in it.
    Zip(Sha256, H1),
    Folder(H1),
}

/// This error says that the bytes at hand are not those on record.
#[derive(Debug, thiserror::Error)]
#[error("expected {expected}, got {found}")]
pub struct WrongBytes {
    pub expected: ContentHash,
    pub found: ContentHash,
}

impl ContentHash {
    /// Every hash that both sides know must agree, and a file is never a folder.
    pub fn verify(self, found: Self) -> Result<(), Box<WrongBytes>> {
        let (expected, found) = match (self, found) {
            (Self::Zip(expected, _), Self::File(_)) => (Self::File(expected), found),
            (Self::File(_), Self::Zip(found, _)) => (self, Self::File(found)),
            _ => (self, found),
        };
        if expected == found { Ok(()) } else { Err(Box::new(WrongBytes { expected, found })) }
    }
}

impl fmt::Display for ContentHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(file) => write!(f, "zh:{file}"),
            Self::Zip(file, files) => write!(f, "zh:{file} ({files})"),
            Self::Folder(files) => files.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ContentHash::{File, Folder, Zip};
    use super::{H1, Sha256};

    #[test]
    fn all_that_both_sides_know_must_agree() {
        let [a, b] = ["a", "b"].map(Sha256::of);
        let [in_a, in_b] = [a, b].map(|hash| H1::of([("file", hash)]));
        for (one, other, agree) in [
            (File(a), File(a), true),
            (File(a), File(b), false),
            (Zip(a, in_a), File(a), true),
            (Zip(a, in_a), File(b), false),
            (Zip(a, in_a), Zip(a, in_a), true),
            (Zip(a, in_a), Zip(a, in_b), false),
            (Zip(a, in_a), Zip(b, in_a), false),
            (Folder(in_a), Folder(in_a), true),
            (Folder(in_a), Folder(in_b), false),
            (Folder(in_a), Zip(a, in_a), false),
            (Folder(in_a), File(a), false),
        ] {
            assert_eq!(one.verify(other).is_ok(), agree, "{one} and {other}");
            assert_eq!(other.verify(one).is_ok(), agree, "{other} and {one}");
        }
    }
}
