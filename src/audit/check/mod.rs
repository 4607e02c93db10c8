//! "Will every unit initialise from this?", judged as `init` would judge it.

mod module;
mod provider;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::artifact::Platform;
use crate::modules::ReachableHosts;
use crate::provider::{Address, Constraint, Layout, Version};
use crate::resolve::Need;
use crate::scan::{Place, Unit};
use crate::transport::{Holdings, Target};

/// A check holds the units of a repository against the holdings of a target.
pub struct Check<'a> {
    pub units: &'a [Unit],
    pub holdings: &'a Holdings,
    pub platforms: &'a [Platform],
    /// For a lock, which stands for a mirror that is yet to be made.
    pub layout: Layout,
    pub reachable_hosts: &'a ReachableHosts,
    /// The command that makes the target again.
    pub rebuild: &'a str,
}

/// The kind of a gap is the step of `init` that would fail.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum GapKind {
    NotInMirror,
    LockedHashes,
    Constraints,
    Unusable,
    CliConfig,
    RemoteModule,
    LockFile,
}

/// A finding is one reason why `init` would fail, with its cure.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub kind: GapKind,
    pub message: String,
    pub detail: String,
    pub fix: String,
    #[serde(flatten)]
    provider: Option<Sought>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Sought {
    address: Address,
    constraint: Constraint,
    platform: Platform,
    /// The versions that the target has for this platform.
    holds: Vec<Version>,
}

/// A gap is a finding with all the units that it stops.
#[derive(Serialize)]
pub struct Gap {
    #[serde(flatten)]
    pub finding: Finding,
    pub units: BTreeSet<String>,
    pub origins: BTreeSet<Place>,
}

/// Whether the target is an image, or the mirror directory that a runner checks from inside one.
pub fn is_of_an_image(target: &Target, holdings: &Holdings) -> bool {
    let mut inventories = holdings.views.iter().filter_map(|view| view.contents.inventory.as_ref());
    target.image().is_some() || inventories.any(|inventory| !inventory.layers.is_empty())
}

/// An image has only the linux platforms of `tfbake.toml`, and the mirror inside it only its own.
pub fn image_platforms(
    configured: &[Platform],
    target: &Target,
    holdings: &Holdings,
) -> Vec<Platform> {
    let mut linux = configured.to_vec();
    linux.retain(Platform::is_linux);
    if linux.is_empty() {
        return configured.to_vec();
    }
    let records = holdings.records();
    let mut own = linux.clone();
    own.retain(|platform| records.keys().any(|id| id.platform == *platform));
    if target.image().is_some() || own.is_empty() { linux } else { own }
}

impl Check<'_> {
    /// Units that share a gap are listed under it together.
    pub fn gaps(&self) -> Vec<Gap> {
        let mut gaps = BTreeMap::<Finding, (BTreeSet<String>, BTreeSet<Place>)>::new();
        for unit in self.units {
            for (finding, places) in self.findings(unit) {
                let (units, origins) = gaps.entry(finding).or_default();
                units.insert(unit.path.clone());
                origins.extend(places);
            }
        }
        gaps.into_iter()
            .map(|(finding, (units, origins))| Gap { finding, units, origins })
            .collect()
    }

    /// Each with the places in the unit's files that lead to it.
    fn findings(&self, unit: &Unit) -> Vec<(Finding, Vec<Place>)> {
        let mut findings = Vec::new();
        for requirement in &unit.providers {
            for platform in self.platforms {
                if let Some(finding) = provider::judge(self, Need { unit, requirement }, platform) {
                    let places = requirement.origins.iter().map(|origin| origin.place.clone());
                    findings.push((finding, places.collect()));
                }
            }
        }
        for module in &unit.modules {
            if let Some(finding) = module::judge(self, module) {
                findings.push((finding, vec![module.place.clone()]));
            }
        }
        if let Some(cause) = &unit.lock_refusal {
            let finding = Finding {
                kind: GapKind::LockFile,
                message: GapKind::LockFile.headline().to_owned(),
                detail: cause.reason.clone(),
                fix: "mend that file, or run `tfbake lock-units`".to_owned(),
                provider: None,
            };
            findings.push((finding, vec![cause.place.clone()]));
        }
        findings
    }
}

impl GapKind {
    fn headline(self) -> &'static str {
        match self {
            Self::NotInMirror => "provider not in mirror",
            Self::LockedHashes => "locked hashes do not match",
            Self::Constraints => "no version will do",
            Self::Unusable => "provider cannot be used",
            Self::CliConfig => "provider not taken from mirror",
            Self::RemoteModule => "remote module not in mirror",
            Self::LockFile => "init refuses the lock file",
        }
    }
}
