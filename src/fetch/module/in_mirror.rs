//! Reads modules straight from a mirror directory, for the launcher, which has no cache.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::remote::Remote;
use super::request::ModuleRequest;
use super::{FetchedModule, unpack_alone};
use crate::module::ModulePins;
use crate::support::error::Problem;
use crate::support::hash::Sha256;
use crate::support::parallel::OnceMap;

pub struct InMirror {
    mirror: PathBuf,
    /// The modules are unpacked below this.
    scratch: PathBuf,
    unpacked: OnceMap<Sha256, Result<PathBuf, Problem>>,
}

impl InMirror {
    pub fn new(mirror: PathBuf, scratch: PathBuf) -> Self {
        Self { mirror, scratch, unpacked: OnceMap::default() }
    }

    /// A module that is carried whole can lack no path and may be large, so it is not read.
    pub fn get(&self, remote: &Remote, pins: &ModulePins) -> Result<FetchedModule> {
        let request = ModuleRequest::of(remote).context("it cannot be baked")?;
        let pin = request
            .answer(pins)?
            .filter(|pin| !pin.folders.is_whole())
            .context("it is not read")?;
        let package = self.unpacked.try_get(pin.sha256, || {
            let folder = self.scratch.join(pin.sha256.to_string());
            unpack_alone(pin, &self.mirror.join(pin.path()), &folder).map(|()| folder)
        })?;
        Ok(FetchedModule::baked(package, remote, pin.clone()))
    }
}
