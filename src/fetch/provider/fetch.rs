//! Asks the sources in turn for one package, until one gives bytes that pass every check.

use std::path::Path;

use anyhow::{Context, Result};

use super::download::Download;
use super::policy::History;
use super::policy::trust::{self, CacheRecord};
use super::routes::combined;
use super::{Absent, Offer, Policy, Source, Sources};
use crate::cache::VerifiedFile;
use crate::provider::{Hashes, Package, PackageId, Pin};
use crate::support::error::{Problem, find, is_verdict};
use crate::support::hash::Sha256;

/// A package request is all that the sources need to know to fetch one package.
pub struct SourceRequest<'a> {
    pub id: &'a PackageId,
    pub policy: Policy,
    pub history: History<'a>,
    /// This is a zip that may be this package, and would spare the download.
    pub local_zip: Option<&'a VerifiedFile>,
    pub sink: Option<&'a dyn DownloadSink>,
    /// It is set where the bytes of this package are not needed, and only the source's word on them
    /// is.
    pub known: Option<&'a Package>,
}

/// A sink does the reading of a download, so that one reading serves its checks and its other uses
/// too. It must make nothing visible, as the package may yet be refused.
pub trait DownloadSink: Sync {
    /// Returns the hash of the file. `None` leaves the reading to the caller.
    fn read_download(&self, path: &Path, size: u64) -> Option<Sha256>;

    /// Reads a download that needs no repacking. Returns what `inflate` would give.
    fn read_zip(&self, zip: &VerifiedFile, inflate: Inflate) -> Result<Hashes>;
}

pub type Inflate<'a> = &'a (dyn Fn() -> Result<Hashes> + Sync);

/// A fetched package has passed its source's checks and its pin, and is in the cache.
pub struct Fetched {
    pub package: Package,
    /// It is `None` for the known package.
    pub zip: Option<VerifiedFile>,
}

/// This is why the sources that were asked so far gave nothing.
#[derive(Default)]
struct Refusals {
    faults: Vec<Problem>,
    absences: Vec<Problem>,
}

impl Sources {
    /// Asks each source in turn for exactly this version. The CLI config is read only if it must be.
    pub fn fetch(&self, request: &SourceRequest) -> Result<Fetched> {
        let address = &request.id.address;
        let mut refusals = Refusals::default();
        let mut ask = |sources| self.fetch_from_any(sources, request, &mut refusals);
        if let Some(fetched) = ask(self.configured_for(address))? {
            return Ok(fetched);
        }
        let mut others = self.usual_for(address)?;
        if let Some(last_resort) = &self.last_resort {
            others.push(&**last_resort);
        }
        if let Some(fetched) = ask(others)? {
            return Ok(fetched);
        }

        let hint = if refusals.faults.is_empty() {
            "ask for a version and platform that a source has, or add a [[source]] to tfbake.toml"
        } else {
            "run again later, or add a [[source]] that has this package to tfbake.toml"
        };
        let mut problems = refusals.faults;
        problems.extend(refusals.absences);
        if problems.is_empty() || self.offline {
            problems.push(Self::no_source(self.offline));
        }
        Err(combined(problems).or_hint(hint).into())
    }

    fn fetch_from_any(
        &self,
        sources: Vec<&dyn Source>,
        request: &SourceRequest,
        refusals: &mut Refusals,
    ) -> Result<Option<Fetched>> {
        let may_go_on = trust::may_go_on_after_wrong_bytes(request.policy, request.history);
        for source in sources {
            let name = source.name(&request.id.address);
            match self.fetch_from(source, request).context(name.clone()) {
                Ok(fetched) => {
                    for fault in &refusals.faults {
                        self.progress
                            .warn(&format!("{} was taken from {name}, after {fault}", request.id));
                    }
                    return Ok(Some(fetched));
                }
                Err(error) if is_verdict(&error) && !may_go_on => return Err(error),
                Err(error) if find::<Absent>(&error).is_some() => {
                    refusals.absences.push(Problem::wrap(error))
                }
                Err(error) => refusals.faults.push(Problem::wrap(error)),
            }
        }
        Ok(None)
    }

    fn fetch_from(&self, source: &dyn Source, request: &SourceRequest) -> Result<Fetched> {
        let offer = source.offer(request.id)?;
        if let Some(damage) = &offer.damage
            && !trust::may_overrule_damage(request.history)
        {
            return Err(damage.clone().into());
        }
        trust::admit_offer(request.policy, request.history, &offer.trust)?;
        if let Some(known) = request.known
            && offer.names(known.hashes())
        {
            let pin = Pin { trust: offer.trust, ..known.pin.clone() };
            let package = Package { pin, size: known.size, evidence: offer.evidence };
            return Ok(Fetched { package, zip: None });
        }
        let (hashes, zip) = match self.in_cache(&offer, request) {
            Some((hashes, zip)) => (trust::require_pinned(request.history, hashes)?, zip),
            None => Download::start(self, request, &offer)?.into_cache()?,
        };
        let pin = Pin { id: request.id.clone(), hashes, trust: offer.trust };
        let package = Package { pin, size: zip.size, evidence: offer.evidence };
        Ok(Fetched { package: self.record(package, request.history)?, zip: Some(zip) })
    }

    /// Returns the offered package, if the cache has it under the offer's hash or the pin's.
    fn in_cache(&self, offer: &Offer, request: &SourceRequest) -> Option<(Hashes, VerifiedFile)> {
        let pinned = request.history.pin().and_then(|pin| pin.hashes.published());
        for published in [offer.zh(), pinned].into_iter().flatten() {
            if let Some((package, zip)) = self.cache.package(request.id, published)
                && let Ok(mut hashes) = self.hashes_of(&zip, request.history)
            {
                hashes.original = package.hashes().original;
                if offer.names(&hashes) {
                    return Some((hashes, zip));
                }
            }
        }
        None
    }

    pub(super) fn hashes_of(&self, zip: &VerifiedFile, history: History) -> Result<Hashes> {
        match trust::pinned_hashes(history, zip.hash) {
            Some(hashes) => Ok(hashes),
            None => self.cache.inflated(zip),
        }
    }

    /// Notes the package in the cache, and gives the record that this run is to go by.
    fn record(&self, package: Package, history: History) -> Result<Package> {
        if let Some(published) = package.hashes().published()
            && let Some((cached, _)) = self.cache.package(package.id(), published)
        {
            match trust::cache_record(history, &cached.pin.trust, &package.pin.trust) {
                CacheRecord::Prefer => {
                    let pin = Pin { trust: cached.pin.trust, ..package.pin };
                    return Ok(Package { pin, evidence: cached.evidence, ..package });
                }
                CacheRecord::Keep => return Ok(package),
                CacheRecord::Replace => {}
            }
        }
        self.cache.record(&package)?;
        Ok(package)
    }
}
