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
mod reference;
pub mod registry;
mod stored;
mod tar_entry;

pub use blob::{Blob, Bundle};
pub use changeset::{Ambiguity, Changeset, is_whiteout};
pub use digest::{DiffId, Digest};
pub use file_tree::FileTree;
pub use manifest::{Descriptor, Family, ImagePlatform, Manifest, RawManifest};
pub use reference::Reference;
pub use stored::{BlobMissing, Store, StoredImage, Variant};
pub use tar_entry::{Access, EntryKind, TarEntry, ambiguous};
