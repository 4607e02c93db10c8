//! Gets one verified package from the nearest place that has it: the cache, the mirror, a source.

use anyhow::Result;

use crate::cache::{Cache, VerifiedFile};
use crate::lock::{self, Lock};
use crate::mirror::Mirror;
use crate::provider::{Layout, Package, PackageId, Pin, Trust};
use crate::resolve::Need;
use crate::source::{Fetched, HeadStart, Sources, Wanted, unsigned};
use crate::zips::Zip;

pub struct Supply<'a> {
    pub lock: &'a Lock,
    pub mirror: Option<&'a Mirror>,
    pub cache: &'a Cache,
    pub sources: &'a Sources,
}

pub struct Obtained {
    pub package: Package,
    /// What the lock is to say, which another source of the same bytes does not change.
    pub pin: Pin,
    /// `None` where an unpacked mirror has the package and no zip was asked for.
    pub zip: Option<VerifiedFile>,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub id: &'a PackageId,
    pub users: &'a [Need<'a>],
    pub needs_zip: bool,
    /// Ask the source even about a pinned package, which shows if it was released again.
    pub asks_source: bool,
    pub head_start: Option<HeadStart<'a>>,
}

impl Supply<'_> {
    pub fn obtain(&self, request: Request) -> Result<Obtained> {
        let id = request.id;
        let (locked, recorded) =
            (self.lock.get(id), self.mirror.and_then(|mirror| mirror.inventory.packages.get(id)));
        let pin = locked
            .map(|pin| (pin, lock::FILE_NAME))
            .or(recorded.map(|package| (&package.pin, "the mirror")));
        let lacks_signature =
            self.sources.require_signature && pin.is_some_and(|(pin, _)| !pin.trust.is_signed());
        let may_skip_source =
            self.sources.offline || (locked.is_some() && !request.asks_source && !lacks_signature);
        let at_hand = pin
            .filter(|_| may_skip_source)
            .map(|(pin, _)| self.at_hand(pin, recorded, request.needs_zip))
            .transpose()?
            .flatten();

        let was_fetched = at_hand.is_none();
        let (package, zip) = match at_hand {
            Some(found) => found,
            None => {
                let in_mirror = self.mirror.and_then(|mirror| mirror.zip(id));
                let Fetched { package, zip } = self.sources.fetch(&Wanted {
                    id,
                    pin,
                    at_hand: in_mirror.as_ref(),
                    head_start: request.head_start,
                })?;
                (package, Some(zip))
            }
        };
        let may_raise_trust = was_fetched && (request.asks_source || lacks_signature);
        let settled = match locked {
            Some(pin) if may_raise_trust && package.pin.trust > pin.trust => package.pin.clone(),
            Some(pin) => pin.clone(),
            None => first_pin(&package, recorded, request.users),
        };
        if self.sources.require_signature && !settled.trust.is_signed() {
            return Err(unsigned(&settled.trust).into());
        }
        Ok(Obtained { package: trusted_as(&settled.trust, package, recorded), pin: settled, zip })
    }

    fn at_hand(
        &self,
        pin: &Pin,
        recorded: Option<&Package>,
        needs_zip: bool,
    ) -> Result<Option<(Package, Option<VerifiedFile>)>> {
        let is_pinned = |package: &Package| pin.matches(package.hashes());
        if let Some((package, zip)) = pin
            .hashes
            .published()
            .and_then(|published| self.cache.package(&pin.id, published))
            .filter(|(package, _)| is_pinned(package))
        {
            return Ok(Some((package, Some(zip))));
        }
        let Some(mirror) = self.mirror else { return Ok(None) };
        let has_lost_evidence =
            mirror.inventory.lost_evidence.contains(&pin.id) && !self.sources.offline;
        let zip = mirror.zip(&pin.id);
        Ok(match recorded.filter(|package| is_pinned(package) && !has_lost_evidence) {
            Some(package) if mirror.inventory.layout == Layout::Unpacked => {
                (!needs_zip && mirror.holds(package)?).then(|| (package.clone(), None))
            }
            Some(package) => zip
                .filter(|zip| Some(zip.hash) == package.hashes().zh)
                .map(|zip| (package.clone(), Some(zip))),
            // With no source to ask for the evidence, the lock's hash is proof enough.
            None => match zip.filter(|zip| self.sources.offline && Some(zip.hash) == pin.hashes.zh)
            {
                Some(zip) => {
                    let package = Package {
                        pin: Pin {
                            hashes: Zip::package(&zip.path)?.hashes(zip.hash)?,
                            ..pin.clone()
                        },
                        size: zip.size,
                        evidence: None,
                    };
                    Some((package, Some(zip))).filter(|(package, _)| is_pinned(package))
                }
                None => None,
            },
        })
    }
}

/// For a package that is new to the lock: the most that its source, the mirror or a unit can say.
fn first_pin(package: &Package, recorded: Option<&Package>, users: &[Need]) -> Pin {
    let mut pin = package.pin.clone();
    if let Some(earlier) = recorded.filter(|_| !pin.trust.is_signed()) {
        pin.trust = pin.trust.max(earlier.pin.trust.clone());
    }
    let vouches = |need: &Need| {
        need.unit.pin(&pin.id.address).is_some_and(|(locked, _)| {
            locked.hashes.iter().any(|hash| package.hashes().includes(hash))
        })
    };
    if pin.trust == Trust::FirstUse && users.iter().any(vouches) {
        pin.trust = Trust::KnownHash;
    }
    pin
}

/// Evidence must never be lost to a source that has none, nor claim more than the lock does.
fn trusted_as(trust: &Trust, mut package: Package, recorded: Option<&Package>) -> Package {
    let (was_signed, is_signed) = (package.pin.trust.is_signed(), trust.is_signed());
    if !(was_signed && is_signed) {
        let earlier = recorded
            .filter(|earlier| earlier.pin.trust == *trust && earlier.hashes() == package.hashes());
        let own = package.evidence.filter(|_| !was_signed && !is_signed);
        package.evidence = earlier.and_then(|earlier| earlier.evidence.clone()).or(own);
        package.pin.trust = trust.clone();
    }
    package
}
