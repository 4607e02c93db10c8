//! A base's manifests and configs, kept in the cache by digest, as each costs a round trip.

use std::io::{Cursor, Read};
use std::sync::Arc;

use anyhow::Result;

use crate::cache::Cache;
use crate::lock::ImagePin;
use crate::oci::registry::{Permission, Registries, Repository};
use crate::oci::{Descriptor, Digest, RawManifest, Store, StoredImage};
use crate::support::files;

const LARGEST_DOCUMENT: u64 = 256 << 10;

/// This store asks another only for the documents that the cache does not have, and for layers.
pub struct Remembering {
    pub store: Arc<dyn Store>,
    pub cache: Cache,
}

type Reader<'a> = Box<dyn Read + 'a>;

impl Remembering {
    /// Opens the very image that is pinned.
    pub fn image_at(pin: &ImagePin, registries: &Registries, cache: &Cache) -> Result<StoredImage> {
        let reference = pin.reference.at(pin.digest);
        let root = match cache.recall::<String>(&key_of(pin.digest)) {
            Some(text) => RawManifest::parse(text.into_bytes())?,
            None => {
                let root = registries.image(&reference)?.root;
                remember(&root.bytes, cache);
                root
            }
        };
        let store = Arc::new(registries.repository(&reference, Permission::Pull)?);
        Ok(StoredImage::new(root, Arc::new(Self { store, cache: cache.clone() }), vec![reference]))
    }

    fn remembered<'a>(
        &self,
        wanted: &Descriptor,
        open: impl FnOnce() -> Result<Reader<'a>>,
    ) -> Result<Reader<'a>> {
        if !wanted.media_type.ends_with("+json") || wanted.size > LARGEST_DOCUMENT {
            return open();
        }
        if let Some(text) = self.cache.recall::<String>(&key_of(wanted.digest)) {
            return Ok(Box::new(Cursor::new(text)));
        }
        let bytes = files::read_limited(open()?, LARGEST_DOCUMENT)?;
        remember(&bytes, &self.cache);
        Ok(Box::new(Cursor::new(bytes)))
    }
}

fn key_of(digest: Digest) -> String {
    format!("document {digest}")
}

/// Keeps a document under its true digest. A failure does not matter, as this is only a saving.
fn remember(bytes: &[u8], cache: &Cache) {
    if let Ok(text) = str::from_utf8(bytes) {
        let _ = cache.remember(&key_of(Digest::of(bytes)), &text);
    }
}

impl Store for Remembering {
    fn open(&self, blob: &Descriptor) -> Result<Reader<'_>> {
        self.remembered(blob, || self.store.open(blob))
    }

    fn open_manifest(&self, manifest: &Descriptor) -> Result<Reader<'_>> {
        self.remembered(manifest, || self.store.open_manifest(manifest))
    }

    fn has(&self, blob: &Descriptor) -> Result<bool> {
        self.store.has(blob)
    }

    fn repository(&self) -> Option<&Repository> {
        self.store.repository()
    }
}
