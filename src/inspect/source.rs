//! A target as a source of packages, such as the last release for a runner that cannot reach upstream.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Location, ReadLevel, Target, TargetContents, View};
use crate::artifact::{Artifact, ArtifactId};
use crate::fetch::module::ModuleStore;
use crate::fetch::provider::{Absent, Offer, Source, signature};
use crate::module::{ModulePin, ModulePins};
use crate::oci::registry::Registries;
use crate::provider::{Address, Hash, Layout, Package, PackageId, Trust, Version};
use crate::support::error::problem;
use crate::support::parallel::TryOnce;

/// A target source is a target that serves as a source of packages and of pinned modules.
pub struct TargetSource {
    location: Location,
    registries: Arc<Registries>,
    /// It is opened on first use, and with a warm cache never.
    opened: TryOnce<TargetContents>,
}

impl TargetSource {
    pub fn new(location: Location, registries: Arc<Registries>) -> Self {
        Self { location, registries, opened: TryOnce::default() }
    }

    pub fn opened(&self) -> Result<&TargetContents> {
        self.opened.get(|| {
            let target = Target::open(&self.location, &self.registries)?;
            target.require_whole()?;
            target.read(ReadLevel::Listed)
        })
    }

    /// Those that it has damaged are among them, or an older version would pass for its newest.
    pub fn packages(&self) -> Result<BTreeSet<&PackageId>> {
        let contents = self.opened()?;
        let mut ids: BTreeSet<&PackageId> = contents.records().into_keys().collect();
        for View { contents, .. } in &contents.views {
            let listed = contents
                .listed()
                .filter_map(Artifact::as_package)
                .map(|stored| stored.package.id());
            ids.extend(listed.filter(|id| contents.alteration(&ArtifactId::from(*id)).is_some()));
        }
        Ok(ids)
    }

    pub fn modules(&self) -> Result<ModulePins> {
        Ok(self.opened()?.modules())
    }

    /// Writes the package's zip at `path`.
    fn retrieve(&self, id: &PackageId, path: &Path) -> Result<()> {
        let name = self.location.to_string();
        let Some((view, found)) = self.opened()?.stored_package(id) else {
            bail!("cannot take {id} from {name}: a lock contains no packages");
        };
        view.extract_to(&Artifact::package(&found.package, found.layout), path, &name)
    }

    fn absent(&self, id: &PackageId) -> Result<anyhow::Error> {
        let mut siblings = self.packages()?;
        siblings.retain(|other| other.address == id.address && other.version == id.version);
        Ok(Absent::among(id, siblings.iter().map(|other| other.platform.to_string()).collect()))
    }
}

/// The inventory's word counts for nothing here: only a signature that still verifies does.
fn proven_trust(package: &Package) -> Result<Trust> {
    let is_as_signed = package.pin.trust.is_signed() && package.hashes().original.is_none();
    if !is_as_signed || package.evidence.is_none() {
        return Ok(Trust::FirstUse);
    }
    Ok(Trust::Signed { key: signature::recheck(package)?.fingerprint })
}

impl ModuleStore for TargetSource {
    fn take(&self, pin: &ModulePin, path: &Path) -> Result<()> {
        self.opened()?.take_module(pin, path, &self.location.to_string())
    }

    fn serves_offline(&self) -> bool {
        Source::is_local(self)
    }
}

impl Source for TargetSource {
    fn name(&self, _: &Address) -> String {
        self.location.to_string()
    }

    fn versions(&self, address: &Address) -> Result<Vec<Version>> {
        Ok(self
            .packages()?
            .into_iter()
            .filter(|id| id.address == *address)
            .map(|id| id.version.clone())
            .collect())
    }

    fn offer(&self, id: &PackageId) -> Result<Offer<'_>> {
        let contents = self.opened()?;
        let damage =
            contents.views.iter().find_map(|view| view.contents.alteration(&id.into())).map(
                |damage| {
                    problem!("its copy is damaged: {damage}")
                        .hint("`tfbake verify` shows all that is wrong with the source")
                        .verdict()
                },
            );
        let Some(record) = contents.record(id) else {
            return match damage {
                Some(damage) => Err(damage.into()),
                None => Err(self.absent(id)?),
            };
        };
        if record.layout == Some(Layout::Unpacked) {
            return Err(problem!("it has the unpacked layout, so it has no zips")
                .hint("name a packed mirror or image")
                .into());
        }
        let hashes = match record.hashes.zh {
            Some(zh) => vec![Hash::Zh(zh)],
            None => Vec::new(),
        };
        let wanted = id.clone();
        let mut offer = Offer::unsigned(hashes, move |path| self.retrieve(&wanted, path));
        offer.original = record.hashes.original;
        offer.damage = damage;
        if let Some((_, found)) = contents.stored_package(id) {
            offer.trust = proven_trust(&found.package)?;
            offer.evidence = found.package.evidence.clone();
        }
        Ok(offer)
    }

    fn has_only_copies(&self) -> bool {
        true
    }

    fn is_local(&self) -> bool {
        self.location.path().is_some()
    }
}
