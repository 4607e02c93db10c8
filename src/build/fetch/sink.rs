//! One reading of a download, for its hashes, the mirror's copy and its layer's digests.
//!
//! A reading that fails is only dropped. The later steps then do their own work, and meet the fault
//! where they can tell whose it is.

use std::path::Path;
use std::sync::{Mutex, OnceLock};

use anyhow::Result;

use super::mode::LayerTarget;
use crate::cache::{Cache, VerifiedFile};
use crate::fetch::provider::{DownloadSink, Inflate};
use crate::image::FreshDigests;
use crate::image::write::LayerOptions;
use crate::mirror::{ArtifactCopy, LONE_FILE, Mirror};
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
    /// This is the image that gets that layer.
    pub image: Option<LayerTarget<'a>>,
}

pub struct PackageSink<'a> {
    targets: SinkTargets<'a>,
    /// This is the reading of the latest download, for the packed layout.
    reading: Mutex<Option<Reading>>,
    /// It is no fault of the source, and would take as long to meet again.
    failed_upload: OnceLock<anyhow::Error>,
}

struct Reading {
    copy: ArtifactCopy,
    fresh: Option<FreshDigests>,
}

impl<'a> PackageSink<'a> {
    pub fn new(targets: SinkTargets<'a>) -> Self {
        Self { targets, reading: Mutex::default(), failed_upload: OnceLock::new() }
    }

    pub fn finish(self) -> Result<()> {
        self.failed_upload.into_inner().map_or(Ok(()), Err)
    }

    /// The disk and the registry get their work while the zip is inflated, and so are not left to
    /// finish alone.
    fn hand_over(&self, zip: &VerifiedFile, may_upload: bool) {
        let Some(Reading { copy, fresh }) = parallel::lock(&self.reading).take() else { return };
        let upload = || {
            if self.targets.remember(zip, fresh).is_ok()
                && let Some(fresh) = fresh
                && may_upload
                && let Err(error) = self.targets.upload(zip, fresh)
            {
                self.failed_upload.get_or_init(|| error);
            }
        };
        parallel::join(upload, || drop(self.targets.stage(copy)));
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

    fn read_zip(&self, zip: &VerifiedFile, may_upload: bool, inflate: Inflate) -> Result<Hashes> {
        match self.targets.layout {
            Layout::Packed => parallel::join(|| self.hand_over(zip, may_upload), inflate).1,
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
            return Ok(Reading { copy, fresh: None });
        };
        let fresh = layer_options.hash_download(self.id, zip, size, &mut copy)?;
        Ok(Reading { copy, fresh: Some(fresh) })
    }

    fn read_unpacked(&self, zip: &VerifiedFile) -> Result<Hashes> {
        let mut copy = self.new_copy();
        let fresh = parallel::on_a_core(zip.size, || match self.layer_options {
            Some(layer_options) => layer_options.hash_unzipping(self.id, zip, &mut copy).map(Some),
            None => copy.add_files_of(&zip.path).map(|()| None),
        })?;
        let hashes = Hashes::of_inflated_zip(&zip.path, zip.hash, &copy.hashes)?;
        self.cache.remember_inflated(zip, &hashes)?;
        self.remember(zip, fresh)?;
        self.stage(copy)?;
        Ok(hashes)
    }

    fn remember(&self, zip: &VerifiedFile, fresh: Option<FreshDigests>) -> Result<()> {
        let (Some(layer_options), Some(fresh)) = (self.layer_options, fresh) else { return Ok(()) };
        layer_options.remember(&[(self.id, zip)], fresh.digests, self.cache)
    }

    fn upload(&self, zip: &VerifiedFile, fresh: FreshDigests) -> Result<()> {
        let Some(image) = self.image else { return Ok(()) };
        image.push_early(&image.runner.upload_of(self.id, zip, fresh)?)
    }

    fn stage(&self, copy: ArtifactCopy) -> Result<()> {
        let Some(mirror) = self.mirror else { return Ok(()) };
        mirror.take(&self.id.path(self.layout), copy)
    }
}
