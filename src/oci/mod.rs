//! Images as registries and archives keep them. Knows nothing of providers.

pub mod archive;
mod blob;
mod changeset;
mod digest;
pub mod file_tree;
pub mod gzip;
mod json;
pub mod layer;
mod manifest;
mod partial;
pub mod path_kind;
mod publish;
mod reference;
pub mod registry;
mod stored;
mod tar_entry;

pub use self::blob::{Blob, Bundle};
pub use self::changeset::{Ambiguity, Changeset, is_whiteout};
pub use self::digest::{DiffId, Digest};
pub use self::file_tree::FileTree;
pub use self::manifest::{Descriptor, ImagePlatform, Manifest, MediaTypes, RawManifest};
pub use self::path_kind::PathKind;
pub use self::publish::{Publisher, TagMove};
pub use self::reference::{Reference, api_host};
pub use self::stored::{BlobMissing, PlatformImage, Store, StoredImage};
pub use self::tar_entry::{Access, EntryKind, TarEntry, ambiguous};
