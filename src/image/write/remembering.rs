//! A base's manifests and configs, kept in the cache by digest, as each costs a round trip.

use std::io::{Cursor, Read};
use std::sync::Arc;

use anyhow::Result;

use crate::cache::Cache;
use crate::oci::registry::Repository;
use crate::oci::{Descriptor, Digest, Store};
use crate::support::files;

const LARGEST_DOCUMENT: u64 = 256 << 10;

/// This store asks another only for the documents that the cache does not have, and for layers.
pub struct Remembering {
    pub store: Arc<dyn Store>,
    pub cache: Cache,
}

type Reader<'a> = Box<dyn Read + 'a>;

impl Remembering {
    fn remembered<'a>(
        &self,
        wanted: &Descriptor,
        open: impl FnOnce() -> Result<Reader<'a>>,
    ) -> Result<Reader<'a>> {
        if !wanted.media_type.ends_with("+json") || wanted.size > LARGEST_DOCUMENT {
            return open();
        }
        let key = format!("document {}", wanted.digest);
        if let Some(text) = self.cache.recall::<String>(&key) {
            return Ok(Box::new(Cursor::new(text)));
        }
        let bytes = files::read_limited(open()?, LARGEST_DOCUMENT)?;
        if Digest::of(&bytes) == wanted.digest
            && let Ok(text) = str::from_utf8(&bytes)
        {
            // It is only a saving.
            let _ = self.cache.remember(&key, &text);
        }
        Ok(Box::new(Cursor::new(bytes)))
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
