//! From an offer to a verified package in the cache. Nothing leaves the staging folder before
//! every check has passed.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::routes::combined;
use super::{Absent, Offer, Source, Sources, repack};
use crate::artifact::Sha256;
use crate::cache::{VerifiedFile, hash_file};
use crate::error::{Problem, find, is_verdict, problem};
use crate::phrase::listing;
use crate::provider::{Hash, Hashes, Package, PackageId, Pin};
use crate::zips::Zip;
use crate::{files, parallel};

pub struct Wanted<'a> {
    pub id: &'a PackageId,
    /// What is on record for this package, and where.
    pub pin: Option<(&'a Pin, &'a str)>,
    /// A zip that may be this package, and would spare the download.
    pub at_hand: Option<&'a VerifiedFile>,
    pub head_start: Option<HeadStart<'a>>,
}

/// Gets a download whose own hash has passed, while it is still being inflated for the other checks.
/// It must make nothing visible, as the package may yet be refused.
pub type HeadStart<'a> = &'a (dyn Fn(&VerifiedFile) + Sync);

pub struct Fetched {
    pub package: Package,
    pub zip: VerifiedFile,
}

impl Sources {
    /// Asks each source in turn for exactly this version.
    pub fn fetch(&self, wanted: &Wanted) -> Result<Fetched> {
        let address = &wanted.id.address;
        let (mut faults, mut absences) = (Vec::new(), Vec::new());
        let usual = std::iter::once_with(|| self.usual_for(address));
        let last_resort = self.last_resort.as_deref().into_iter().collect();
        for group in
            [Ok(self.configured_for(address))].into_iter().chain(usual).chain([Ok(last_resort)])
        {
            for source in group? {
                let error =
                    match self.fetch_from(source, wanted).with_context(|| source.name(address)) {
                        Ok(fetched) => {
                            let name = source.name(address);
                            faults.iter().for_each(|fault| {
                                self.progress.warn(&format!(
                                    "{} was taken from {name}, after {fault}",
                                    wanted.id
                                ))
                            });
                            return Ok(fetched);
                        }
                        Err(error) => error,
                    };

                // With no pin or signature to go by, wrong bytes must not lead on to a source that proves less.
                if is_verdict(&error) && wanted.pin.is_none() && !self.require_signature {
                    return Err(error);
                }
                if find::<Absent>(&error).is_some() {
                    absences.push(Problem::wrap(error))
                } else {
                    faults.push(Problem::wrap(error))
                }
            }
        }
        faults.append(&mut absences);
        if faults.is_empty() || self.offline {
            faults.push(Self::no_source(self.offline));
        }
        Err(combined(faults).or_hint("ask for a version and platform that a source has, or add a [[source]] to tfbake.toml").into())
    }

    fn fetch_from(&self, source: &dyn Source, wanted: &Wanted) -> Result<Fetched> {
        let offer = source.offer(wanted.id)?;
        if self.require_signature
            && !offer.trust.is_signed()
            && !wanted.pin.is_some_and(|(pin, _)| pin.trust.is_signed())
        {
            return Err(unsigned("not signed there").into());
        }
        let offered_zip = offer
            .hashes
            .iter()
            .find_map(|hash| if let Hash::Zh(zh) = hash { Some(*zh) } else { None });
        let pinned_zip = wanted.pin.and_then(|(pin, _)| pin.hashes.published());
        let is_offered = |hashes: &Hashes| offer.hashes.iter().any(|hash| hashes.includes(hash));
        let mut cached = offered_zip
            .into_iter()
            .chain(pinned_zip)
            .filter_map(|zh| self.cache.package(wanted.id, zh));
        let (hashes, zip) = match cached.find(|(package, _)| is_offered(package.hashes())) {
            Some((package, zip)) => (require_pinned(wanted, package.pin.hashes)?, zip),
            None => self.retrieve(&offer, offered_zip, wanted)?,
        };
        let pin = Pin { id: wanted.id.clone(), hashes, trust: offer.trust };
        let mut package = Package { pin, size: zip.size, evidence: offer.evidence };
        // A signature that an earlier run checked is worth more than this source's silence.
        let earlier = package
            .hashes()
            .published()
            .and_then(|published| self.cache.package(wanted.id, published));
        match earlier
            .filter(|(earlier, _)| earlier.pin.trust.is_signed() && !package.pin.trust.is_signed())
        {
            Some((earlier, _)) if wanted.pin.is_some_and(|(pin, _)| pin.trust.is_signed()) => {
                package = earlier
            }
            Some(_) => {}
            None => self.cache.record(&package)?,
        }
        Ok(Fetched { package, zip })
    }

    fn retrieve(
        &self,
        offer: &Offer,
        offered_zip: Option<Sha256>,
        wanted: &Wanted,
    ) -> Result<(Hashes, VerifiedFile)> {
        let staging = self.cache.staging()?;
        let (download, repacked) = (staging.fresh_path(), staging.fresh_path());
        let obtain = || {
            match wanted.at_hand.filter(|zip| Some(zip.hash) == offered_zip) {
                Some(zip) => zip.write_to(&mut files::create(&download)?)?,
                None => (offer.retrieve)(&download)?,
            }
            let mut hashes = self.examine(wanted, offer, &download, &repacked)?;
            let zip = if hashes.original.is_some() { &repacked } else { &download };
            hashes.original = offer.original.or(hashes.original);
            let hashes = require_pinned(wanted, hashes)?;
            let zip = self.cache.admit_zip(zip, hashes.zh.context("a zip has a hash")?)?;
            Ok((hashes, zip))
        };
        let outcome = obtain();
        let _ = [download, repacked].map(fs::remove_file);
        outcome
    }

    /// Checks the download against the offer, repacks it if it must, and hashes the result.
    fn examine(
        &self,
        wanted: &Wanted,
        offer: &Offer,
        download: &Path,
        repacked: &Path,
    ) -> Result<Hashes> {
        let mismatch = |actual: Hash| {
            problem!("the package has the wrong checksum: expected {}, got {actual}", listing(&offer.hashes))
                .hint("the download was damaged or tampered with; run again, and if it stays, tell the source's owner")
                .verdict()
        };
        let (id, size) = (wanted.id, fs::metadata(download)?.len());
        let file = parallel::on_a_core_first(size, || self.cache.identify_staged(download))?;
        let zh = file.hash;
        let is_vouched_for = offer.hashes.is_empty() || offer.hashes.contains(&Hash::Zh(zh));
        // Nothing is inflated that the zip's own hash already rules out.
        if !is_vouched_for && !offer.hashes.iter().any(Hash::is_h1) {
            return Err(mismatch(Hash::Zh(zh)).into());
        }
        let flaw =
            parallel::on_a_core_first(size, || repack::repack_if_needed(id, download, repacked))?;
        let inflate = |zip: &Path, zh| parallel::on_a_core(size, || Zip::package(zip)?.hashes(zh));
        let as_published = || inflate(download, zh);
        let is_as_pinned = wanted.pin.is_none_or(|(pin, _)| pin.hashes.zh == Some(zh));
        let hashes = match (flaw, wanted.head_start.filter(|_| is_vouched_for && is_as_pinned)) {
            (None, Some(head_start)) => parallel::join(|| head_start(&file), as_published).1?,
            (None, None) => as_published()?,
            (Some(_), _) => {
                Hashes { original: Some(zh), ..inflate(repacked, hash_file(repacked)?)? }
            }
        };
        if !is_vouched_for {
            let published = if flaw.is_some() { as_published()? } else { hashes.clone() };
            if !offer.hashes.iter().any(|hash| published.includes(hash)) {
                return Err(mismatch(Hash::H1(published.h1)).into());
            }
        }
        flaw.into_iter().for_each(|flaw| self.progress.note(&format!("Repacked {id}: {flaw}")));
        Ok(hashes)
    }
}

pub fn unsigned(state: impl Display) -> Problem {
    problem!("it is {state}, and a signature is required")
        .hint("take it from a registry that signs it, or drop --require-signature")
        .verdict()
}

fn require_pinned(wanted: &Wanted, mut hashes: Hashes) -> Result<Hashes, Problem> {
    let Some((pin, recorded_in)) = wanted.pin else { return Ok(hashes) };
    // A copy of the repacked zip does not know what it was made from; the pin does.
    hashes.original = hashes.original.or(pin.hashes.original);
    if pin.matches(&hashes) {
        return Ok(hashes);
    }
    let hint = "nothing was replaced. Ask the publisher why; to accept the new bytes, remove this package's entry \
        from tfbake.lock and its file from the mirror";
    Err(problem!("this version has been released again with other bytes: {recorded_in} has {}, the source has {hashes}", pin.hashes).hint(hint).verdict())
}
