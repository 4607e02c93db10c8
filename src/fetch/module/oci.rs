//! Fetches a module from an image registry.

use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::fetch::hosts::Hosts;
use crate::module::zip_layer;
use crate::oci::registry::Repository;
use crate::oci::{RawManifest, Reference, Store};
use crate::support::error::problem;
use crate::support::hash::Hashing;
use crate::support::{files, limits};

/// An OCI package is the manifest that a tag or a digest has led to.
pub struct OciPackage {
    pub manifest: RawManifest,
    repository: Repository,
}

impl OciPackage {
    pub fn find(hosts: &Hosts, reference: &Reference) -> Result<Self> {
        let repository = hosts.oci_repository(reference)?;
        let selector = reference.selector();
        let manifest = repository.manifest(&selector)?;
        let manifest = manifest.ok_or_else(|| {
            problem!("the registry has no {selector}")
                .hint("check the name, and ?tag= or ?digest=, in the source")
        })?;
        ensure!(
            reference.digest.is_none_or(|digest| digest == manifest.digest),
            "asked for {selector}, the registry sent {}",
            manifest.digest
        );
        zip_layer(&manifest)?;
        Ok(Self { manifest, repository })
    }

    pub fn download_zip(&self, path: &Path) -> Result<()> {
        let layer = zip_layer(&self.manifest)?;
        ensure!(layer.size <= limits::MODULE_BYTES, files::too_large(limits::MODULE_BYTES));
        let mut blob = self.repository.open(layer)?.take(layer.size + 1);
        let mut file = Hashing::new(files::create(path)?);
        files::copy(&mut blob, &mut file)?;
        ensure!(
            (file.size(), file.hash()) == (layer.size, layer.digest.0),
            "the registry sent bytes that do not match the digest in its manifest, {}",
            layer.digest
        );
        Ok(())
    }
}
