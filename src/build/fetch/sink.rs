//! One reading of a download, for its hashes, the mirror's copy and its layer's digests.
//!
//! A reading that fails is only dropped. The later steps then do their own work, and meet the fault
//! where they can tell whose it is.

use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;

use crate::cache::{Cache, VerifiedFile};
use crate::fetch::provider::{DownloadSink, Inflate};
use crate::image::write::LayerOptions;
use crate::mirror::{ArtifactCopy, LONE_FILE, Mirror};
use crate::oci::layer::LayerDigests;
use crate::provider::{Hashes, Layout, PackageId};
use crate::support::hash::Sha256;
use crate::support::{files, parallel};

/// The targets of a sink are all that one package's bytes go into.
pub struct SinkTargets<'a> {
    pub id: &'a PackageId,
    pub layout: Layout,
    pub cache: &'a Cache,
    pub mirror: Option<&'a Mirror>,
    /// It is set where the package has a layer to itself.
    pub layer_options: Option<&'a LayerOptions>,
}

pub struct PackageSink<'a> {
    targets: SinkTargets<'a>,
    /// This is the reading of the latest download, for the packed layout.
    reading: Mutex<Option<Reading>>,
}

struct Reading {
    copy: ArtifactCopy,
    digests: Option<LayerDigests>,
}

impl<'a> PackageSink<'a> {
    pub fn new(targets: SinkTargets<'a>) -> Self {
        Self { targets, reading: Mutex::default() }
    }

    /// Keeps what the reading has made. It waits for the disk, and so runs beside the inflating.
    fn keep_reading(&self, zip: &VerifiedFile) -> Result<()> {
        let Some(Reading { copy, digests }) = parallel::lock(&self.reading).take() else {
            return Ok(());
        };
        self.targets.stage(copy)?;
        self.targets.remember(zip, digests)
    }
}

impl DownloadSink for PackageSink<'_> {
    fn read_download(&self, path: &Path, size: u64) -> Option<Sha256> {
        let mut latest = parallel::lock(&self.reading);
        *latest = None;
        if self.targets.layout == Layout::Packed {
            *latest = self.targets.read_packed(path, size).ok();
        }
        latest.as_ref()?.copy.hashes.get(LONE_FILE).copied()
    }

    fn read_zip(&self, zip: &VerifiedFile, inflate: Inflate) -> Result<Hashes> {
        match self.targets.layout {
            Layout::Packed => parallel::join(|| self.keep_reading(zip), inflate).1,
            Layout::Unpacked => self.targets.read_unpacked(zip).or_else(|_| inflate()),
        }
    }
}

impl SinkTargets<'_> {
    fn new_copy(&self) -> ArtifactCopy {
        match self.mirror {
            Some(mirror) => mirror.copy_if_absent(&self.id.path(self.layout)),
            None => ArtifactCopy::new(None),
        }
    }

    fn read_packed(&self, zip: &Path, size: u64) -> Result<Reading> {
        let mut copy = self.new_copy();
        let Some(layer_options) = self.layer_options else {
            copy.add(LONE_FILE, false, |out| files::copy_from(zip, out))?;
            return Ok(Reading { copy, digests: None });
        };
        let digests = layer_options.hash_download(self.id, zip, size, &mut copy)?;
        Ok(Reading { copy, digests: Some(digests) })
    }

    fn read_unpacked(&self, zip: &VerifiedFile) -> Result<Hashes> {
        let mut copy = self.new_copy();
        let digests = parallel::on_a_core(zip.size, || match self.layer_options {
            Some(layer_options) => layer_options.hash_unzipping(self.id, zip, &mut copy).map(Some),
            None => copy.add_files_of(&zip.path).map(|()| None),
        })?;
        let hashes = Hashes::of_inflated_zip(&zip.path, zip.hash, &copy.hashes)?;
        self.cache.remember_inflated(zip, &hashes)?;
        self.remember(zip, digests)?;
        self.stage(copy)?;
        Ok(hashes)
    }

    fn remember(&self, zip: &VerifiedFile, digests: Option<LayerDigests>) -> Result<()> {
        let (Some(layer_options), Some(digests)) = (self.layer_options, digests) else {
            return Ok(());
        };
        layer_options.remember(&[(self.id, zip)], digests, self.cache)
    }

    fn stage(&self, copy: ArtifactCopy) -> Result<()> {
        let Some(mirror) = self.mirror else { return Ok(()) };
        mirror.take(&self.id.path(self.layout), copy)
    }
}
