//! What the helper answers in the place of an image registry whose modules are baked.
//!
//! <https://github.com/opencontainers/distribution-spec/blob/main/spec.md#pull>

use crate::module::{ModuleId, ModuleKind, ModulePin, ModulePins};
use crate::oci::Digest;

/// This is what a request to a registry is for.
pub enum OciRoute<'a> {
    /// OpenTofu asks whether the registry is there at all.
    Ping,
    Manifest(&'a ModulePin, Digest),
    Zip(&'a ModulePin),
    /// The repository is baked, and this tag or digest is not.
    Lacking(ModuleId),
}

impl<'a> OciRoute<'a> {
    /// Returns `None` for a request that the real registry is to get.
    pub fn of(host: &str, path: &str, pins: &'a ModulePins) -> Option<Self> {
        let path = path.strip_prefix("/v2/")?;
        if path.is_empty() {
            let is_on_host = |id: &ModuleId| id.kind == ModuleKind::Oci && id.host() == host;
            return pins.iter().any(|pin| is_on_host(&pin.id)).then_some(Self::Ping);
        }
        let [selector, place, repository] = Vec::from_iter(path.rsplitn(3, '/'))[..] else {
            return None;
        };
        let wanted = ModuleId::of_oci(host, repository, selector);
        let held = pins.of_source(wanted.kind, &wanted.source);
        let digest = selector.parse::<Digest>().ok();
        match place {
            "blobs" => held.into_iter().find(|it| Some(Digest(it.sha256)) == digest).map(Self::Zip),
            "manifests" if !held.is_empty() => {
                Some(match held.into_iter().find(|it| it.id == wanted || it.digest == digest) {
                    Some(pin) => Self::Manifest(pin, pin.digest?),
                    None => Self::Lacking(wanted),
                })
            }
            _ => None,
        }
    }
}
