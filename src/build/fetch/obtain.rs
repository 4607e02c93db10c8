//! Gets one verified package from the nearest place that has it: the cache, the mirror, a source.
//! The decisions are in `policy`.

use anyhow::Result;

use crate::artifact::Artifact;
use crate::cache::{Cache, VerifiedFile};
use crate::fetch::provider::policy::History;
use crate::fetch::provider::policy::reuse::{self, MirrorCopy, StoredEvidence};
use crate::fetch::provider::policy::trust::{self, Provenance, Settled};
use crate::fetch::provider::{DownloadSink, Fetched, Policy, SourceRequest, Sources};
use crate::lock::Lock;
use crate::mirror::Mirror;
use crate::provider::{Hash, Hashes, Layout, Package, PackageId, Pin};
use crate::resolve::Need;
use crate::support::content_hash::ContentHash;

pub struct PackageFinder<'a> {
    pub lock: &'a Lock,
    pub mirror: Option<&'a Mirror>,
    pub cache: &'a Cache,
    pub sources: &'a Sources,
}

/// An obtained package has passed every check.
pub struct Obtained {
    pub package: Package,
    /// This is what the lock is to say.
    pub pin: Pin,
    /// It is `None` where an unpacked mirror has the package, or the lock's word for it was enough.
    pub zip: Option<VerifiedFile>,
}

#[derive(Clone, Copy)]
pub struct PackageRequest<'a> {
    pub id: &'a PackageId,
    pub users: &'a [Need<'a>],
    pub policy: Policy,
    pub wanted: Wanted<'a>,
}

/// This says how much of a package the caller needs.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// A layer is made from the zip, even where the mirror has the package unpacked.
    Zip(&'a dyn DownloadSink),
    /// The mirror's copy will do, in either layout.
    AnyCopy(Option<&'a dyn DownloadSink>),
    Record(Known<'a>),
}

/// A known package is one that the lock describes, and whose bytes the run does not need.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub package: &'a Package,
    /// It tells whether only a source can give its evidence.
    pub lacks_evidence: bool,
}

/// This is a package whose bytes are right, before its trust is settled.
struct Candidate {
    package: Package,
    zip: Option<VerifiedFile>,
}

impl PackageFinder<'_> {
    pub fn obtain(&self, request: PackageRequest) -> Result<Obtained> {
        let history = History {
            locked: self.lock.package(request.id),
            is_edited: self.lock.is_edited(request.id),
            mirrored: self.mirror.and_then(|mirror| mirror.inventory.package(request.id)),
        };
        let (Candidate { package, zip }, provenance) = match self.reuse(request, history)? {
            Some(candidate) => (candidate, Provenance::Reused),
            None => (self.fetch(request, history)?, Provenance::Fetched),
        };
        let Settled { pin, package } =
            trust::settle(request.policy, history, package, provenance, unit_hashes(request))?;
        Ok(Obtained { package, pin, zip })
    }

    fn reuse(&self, request: PackageRequest, history: History) -> Result<Option<Candidate>> {
        let Some(pin) = reuse::reusable_pin(request.policy, history) else { return Ok(None) };
        if let Wanted::Record(Known { package, lacks_evidence: false }) = request.wanted {
            return Ok(Some(Candidate { package: package.clone(), zip: None }));
        }
        if let Some((package, zip)) = self.cached(request.policy, pin) {
            return Ok(Some(Candidate { package, zip: Some(zip) }));
        }
        let Some(mirror) = self.mirror else { return Ok(None) };
        let evidence = if mirror.inventory.lost_evidence.contains(&(&pin.id).into()) {
            StoredEvidence::Lost
        } else {
            StoredEvidence::Intact
        };
        match reuse::mirror_copy(request.policy, pin, history.mirrored, evidence) {
            MirrorCopy::AsRecorded(package) => recorded_copy(mirror, package, request),
            MirrorCopy::AsPinned => pinned_copy(mirror, pin),
            MirrorCopy::Refused => Ok(None),
        }
    }

    pub fn cached(&self, policy: Policy, pin: &Pin) -> Option<(Package, VerifiedFile)> {
        let (package, zip) = self.cache.package(&pin.id, pin.hashes.published()?)?;
        reuse::record_serves(policy, pin, &package).then_some((package, zip))
    }

    fn fetch(&self, request: PackageRequest, history: History) -> Result<Candidate> {
        let PackageRequest { id, policy, wanted, .. } = request;
        let in_mirror = self.mirror.and_then(|mirror| mirror.zip(id));
        let (sink, known) = match wanted {
            Wanted::Zip(sink) => (Some(sink), None),
            Wanted::AnyCopy(sink) => (sink, None),
            Wanted::Record(known) => (None, Some(known.package)),
        };
        let request =
            SourceRequest { id, policy, history, local_zip: in_mirror.as_ref(), sink, known };
        let Fetched { package, zip } = self.sources.fetch(&request)?;
        Ok(Candidate { package, zip })
    }
}

fn recorded_copy(
    mirror: &Mirror,
    package: &Package,
    request: PackageRequest,
) -> Result<Option<Candidate>> {
    let zip = zip_of(mirror, &package.pin);
    let is_whole = match mirror.inventory.layout {
        Layout::Packed => zip.is_some(),
        Layout::Unpacked => {
            !matches!(request.wanted, Wanted::Zip(_))
                && mirror.holds(&Artifact::package(package, Layout::Unpacked))?
        }
    };
    if !is_whole {
        return Ok(None);
    }
    Ok(Some(Candidate { package: package.clone(), zip }))
}

fn pinned_copy(mirror: &Mirror, pin: &Pin) -> Result<Option<Candidate>> {
    let Some(zip) = zip_of(mirror, pin) else { return Ok(None) };
    let hashes = Hashes::of_zip(&zip.path, zip.hash)?;
    if !pin.matches(&hashes) {
        return Ok(None);
    }
    let package = Package { pin: Pin { hashes, ..pin.clone() }, size: zip.size, evidence: None };
    Ok(Some(Candidate { package, zip: Some(zip) }))
}

/// Returns the mirror's zip, if it has the bytes that the pin gives for one.
fn zip_of(mirror: &Mirror, pin: &Pin) -> Option<VerifiedFile> {
    let zip = mirror.zip(&pin.id)?;
    pin.hashes.as_stored(Layout::Packed).verify(ContentHash::File(zip.hash)).ok()?;
    Some(zip)
}

/// Returns the hashes lazily, as only a package that is new to the lock needs them.
fn unit_hashes(request: PackageRequest) -> impl Iterator<Item = Hash> {
    let pins = request.users.iter().filter_map(|need| need.pin());
    pins.flat_map(|(locked, _)| locked.hashes)
}
