//! The hash of a file's bytes, and the hash of a folder's files.

use std::fmt;
use std::io::{self, Read, Write};
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use sha2::Digest as _;

use super::error::{Problem, problem};

/// This is the SHA-256 of some bytes. It displays as bare hex.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub struct Sha256(pub [u8; 32]);

impl Sha256 {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(sha2::Sha256::digest(bytes).into())
    }
}

impl FromStr for Sha256 {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes)
            .map_err(|_| problem!("{text:?} is not a SHA-256 of 64 hex digits"))?;
        Ok(Self(bytes))
    }
}

impl fmt::Display for Sha256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// An `h1:` is the hash of a set of files, by their names and contents, and so survives repacking.
///
/// <https://pkg.go.dev/golang.org/x/mod/sumdb/dirhash#Hash1>
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr,
)]
pub struct H1([u8; 32]);

impl H1 {
    /// Each file is given by its path and the hash of its bytes.
    pub fn of<Name: AsRef<str>>(files: impl IntoIterator<Item = (Name, Sha256)>) -> Self {
        let mut files: Vec<(Name, Sha256)> = files.into_iter().collect();
        files.sort_by(|(one, _), (other, _)| one.as_ref().cmp(other.as_ref()));
        let lines: String =
            files.iter().map(|(name, hash)| format!("{hash}  {}\n", name.as_ref())).collect();
        Self(Sha256::of(lines).0)
    }
}

impl FromStr for H1 {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let decode = || BASE64_STANDARD.decode(text.strip_prefix("h1:")?).ok()?.try_into().ok();
        decode().map(Self).ok_or_else(|| problem!("{text:?} is not an h1: hash"))
    }
}

impl fmt::Display for H1 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "h1:{}", BASE64_STANDARD.encode(self.0))
    }
}

/// This reader or writer hashes and counts the bytes that pass through it.
pub struct Hashing<T> {
    pub inner: T,
    state: sha2::Sha256,
    size: u64,
}

impl<T> Hashing<T> {
    pub fn new(inner: T) -> Self {
        Self { inner, state: sha2::Sha256::new(), size: 0 }
    }

    pub fn hash(&self) -> Sha256 {
        Sha256(self.state.clone().finalize().into())
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    fn saw(&mut self, bytes: &[u8]) -> usize {
        self.state.update(bytes);
        self.size += bytes.len() as u64;
        bytes.len()
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        Ok(self.saw(&buffer[..count]))
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.inner.write(bytes)?;
        Ok(self.saw(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
