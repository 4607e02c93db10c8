//! Reads an image that has been assembled, and is not yet stored anywhere.

use std::io::{self, Cursor, PipeReader, Read};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, ensure};

use crate::oci::{Blob, Bundle, Descriptor, Store, StoredImage};
use crate::support::error::Problem;

/// This cause says that a layer is in a registry, and was left there.
#[derive(Debug, thiserror::Error)]
#[error("the layer is not downloaded")]
pub struct NotDownloaded;

/// Opens the image for reading. A layer that would have to be downloaded gives `NotDownloaded`.
pub fn open(bundle: &Bundle) -> StoredImage {
    StoredImage::new(bundle.root.clone(), Arc::new(BundleStore(bundle.clone())), Vec::new())
}

struct BundleStore(Bundle);

/// A blob can only be written, so a thread writes it into a pipe.
struct BlobReader {
    pipe: PipeReader,
    writer: Option<JoinHandle<Result<()>>>,
}

impl BundleStore {
    fn blob(&self, wanted: &Descriptor) -> Option<&Blob> {
        self.0.blobs.iter().find(|blob| blob.descriptor.digest == wanted.digest)
    }
}

impl Store for BundleStore {
    fn open(&self, wanted: &Descriptor) -> Result<Box<dyn Read + '_>> {
        let blob = self.blob(wanted).context("the image is missing a blob")?.clone();
        ensure!(blob.home.is_none(), NotDownloaded);
        let (pipe, mut input) = io::pipe()?;
        let writer = thread::spawn(move || blob.write_to(&mut input));
        Ok(Box::new(BlobReader { pipe, writer: Some(writer) }))
    }

    fn open_manifest(&self, wanted: &Descriptor) -> Result<Box<dyn Read + '_>> {
        let manifest = self.0.manifests().find(|manifest| manifest.digest == wanted.digest);
        Ok(Box::new(Cursor::new(&manifest.context("the image is missing a manifest")?.bytes)))
    }

    fn has(&self, wanted: &Descriptor) -> Result<bool> {
        Ok(self.blob(wanted).is_some())
    }
}

impl Read for BlobReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.pipe.read(buffer)?;
        let has_ended = count == 0 && !buffer.is_empty();
        if has_ended && let Some(writer) = self.writer.take() {
            let written = writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            written.map_err(Problem::wrap)?;
        }
        Ok(count)
    }
}
