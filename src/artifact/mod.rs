//! What every carried thing has in common, without I/O. How a thing is chosen and why it is trusted
//! depend on its kind; storing, layering, copying and checking it need only this record.

use std::fmt;

use crate::support::content_hash::ContentHash;
pub use crate::support::hash::Sha256;
use crate::support::platform::Platform;

/// An artifact is one thing that a mirror carries, as one file or one folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Artifact {
    pub id: ArtifactId,
    /// Where it belongs, from the top of a mirror.
    pub path: String,
    pub content: ContentHash,
    /// In bytes. A folder has none.
    pub size: Option<u64>,
}

/// An artifact's identity tells it from all others in a mirror, and names it in messages.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ArtifactId {
    pub name: String,
    pub version: String,
    /// `None` for one that serves every platform.
    pub platform: Option<Platform>,
}

impl Artifact {
    pub fn is_folder(&self) -> bool {
        matches!(self.content, ContentHash::Folder(_))
    }
}

impl fmt::Display for ArtifactId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)?;
        if let Some(platform) = &self.platform {
            write!(f, " {platform}")?;
        }
        Ok(())
    }
}
