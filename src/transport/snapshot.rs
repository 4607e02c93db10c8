//! A target as a source of packages, such as the last release for a runner that cannot reach upstream.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::{Location, Target, View};
use crate::error::{Problem, problem};
use crate::files::{self, Staging};
use crate::oci::registry::Registries;
use crate::provider::{Address, Hash, Layout, PackageId, Trust, Version};
use crate::source::{Absent, Offer, Source, signature};

pub struct Snapshot {
    location: Location,
    registries: Arc<Registries>,
    /// Opened on first use: with a warm cache it is never needed.
    opened: OnceLock<Result<(Target, Vec<View>), Problem>>,
}

impl Snapshot {
    pub fn new(location: Location, registries: Arc<Registries>) -> Self {
        Self { location, registries, opened: OnceLock::new() }
    }

    fn opened(&self) -> Result<&(Target, Vec<View>)> {
        let open = || {
            let target = Target::open(&self.location, &self.registries)?;
            target.require_whole()?;
            let views = target.views()?;
            Ok((target, views))
        };
        Ok(self
            .opened
            .get_or_init(|| open().map_err(Problem::wrap))
            .as_ref()
            .map_err(Clone::clone)?)
    }

    /// Those that it has damaged are among them, or an older version would pass for its newest.
    pub fn packages(&self) -> Result<BTreeSet<&PackageId>> {
        let (_, views) = self.opened()?;
        let mut ids = BTreeSet::new();
        for View { contents, .. } in views {
            ids.extend(contents.packages.keys());
            ids.extend(contents.unusable.keys().filter(|id| contents.damage(id).is_some()));
        }
        Ok(ids)
    }
}

impl Source for Snapshot {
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
        let (target, views) = self.opened()?;
        if let Some(damage) = views.iter().find_map(|view| view.contents.damage(id)) {
            let hint = "`tfbake verify` shows all that is wrong with the source";
            return Err(problem!("its copy is damaged: {damage}").hint(hint).verdict().into());
        }
        let Some((view, held)) =
            views.iter().find_map(|view| Some((view, view.contents.packages.get(id)?)))
        else {
            let siblings = self
                .packages()?
                .into_iter()
                .filter(|other| (&other.address, &other.version) == (&id.address, &id.version));
            return Err(Absent::among(
                id,
                siblings.map(|other| other.platform.to_string()).collect(),
            ));
        };
        if held.layout == Layout::Unpacked {
            return Err(problem!("it is unpacked, and so has no zips to give")
                .hint("name a packed mirror or image")
                .into());
        }
        let (package, hashes) = (&held.package, held.package.hashes());
        // The inventory's word counts for nothing here: only a signature that still verifies does.
        let signer = package
            .evidence
            .as_ref()
            .filter(|_| package.pin.trust.is_signed() && hashes.original.is_none())
            .map(|_| signature::recheck(package))
            .transpose()?;
        let retrieve = move |path: &Path| {
            let staging = Staging::new(files::parent(path))?;
            for zip in target.extract(view, &[held.artifact()], &staging)?.values() {
                files::publish(zip, path)?;
            }
            Ok(())
        };
        Ok(Offer {
            trust: signer
                .map_or(Trust::FirstUse, |signer| Trust::Signed { key: signer.fingerprint }),
            evidence: package.evidence.clone(),
            original: hashes.original,
            ..Offer::unsigned(hashes.zh.map(Hash::Zh).into_iter().collect(), retrieve)
        })
    }

    fn is_snapshot(&self) -> bool {
        true
    }

    fn is_local(&self) -> bool {
        matches!(self.location, Location::Path(_))
    }
}
