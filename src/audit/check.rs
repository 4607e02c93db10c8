//! "Will every unit initialise from this?", judged as `init` would judge it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::artifact::Platform;
use crate::hosts::InstallationMethod;
use crate::phrase::listing;
use crate::provider::{Address, Constraint, Engine, Layout, PackageId, Version};
use crate::resolve::{self, Need};
use crate::scan::{Place, Unit};
use crate::transport::{Catalog, Holdings, Target};

pub struct Check<'a> {
    pub units: &'a [Unit],
    pub catalogs: &'a [Catalog],
    pub platforms: &'a [Platform],
    /// For a lock, which stands for a mirror that is yet to be made.
    pub layout: Layout,
    pub reachable_hosts: &'a [String],
    /// The command that makes the target again.
    pub rebuild: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    NotInMirror,
    LockedHashes,
    Constraints,
    Unusable,
    CliConfig,
    RemoteModule,
    LockFile,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub message: String,
    pub detail: String,
    pub fix: String,
    #[serde(flatten)]
    provider: Option<Wanted>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Wanted {
    address: Address,
    constraint: Constraint,
    platform: Platform,
    /// The versions that the target has for this platform.
    holds: Vec<Version>,
}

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
        let mut note = |finding, unit: &Unit, places: Vec<Place>| {
            let (units, origins) = gaps.entry(finding).or_default();
            units.insert(unit.path.clone());
            origins.extend(places);
        };
        for need in resolve::needs(self.units) {
            for finding in self.platforms.iter().filter_map(|platform| self.judge(need, platform)) {
                note(
                    finding,
                    need.unit,
                    need.requirement.origins.iter().map(|origin| origin.place.clone()).collect(),
                );
            }
        }
        for (unit, module) in
            self.units.iter().flat_map(|unit| unit.modules.iter().map(move |module| (unit, module)))
        {
            let outside = module.hosts_outside(self.reachable_hosts);
            if !outside.is_empty() {
                let finding = Finding {
                    kind: Kind::RemoteModule,
                    message: format!("remote module not in mirror: {}", module.source),
                    detail: format!(
                        "a mirror holds providers only, so init fetches this from {}",
                        listing(&outside)
                    ),
                    fix: format!(
                        "copy the module into the repository or, if runners can reach it, put reachable_hosts = {outside:?} in tfbake.toml"
                    ),
                    provider: None,
                };
                note(finding, unit, vec![module.place.clone()]);
            }
        }
        for unit in self.units {
            if let Some(cause) = &unit.lock_refusal {
                let finding = Finding {
                    kind: Kind::LockFile,
                    message: "init refuses the lock file".to_owned(),
                    detail: cause.reason.clone(),
                    fix: "mend that file, or run `tfbake lock-units`".to_owned(),
                    provider: None,
                };
                note(finding, unit, vec![cause.place.clone()]);
            }
        }
        gaps.into_iter()
            .map(|(finding, (units, origins))| Gap { finding, units, origins })
            .collect()
    }

    fn judge(&self, need: Need, platform: &Platform) -> Option<Finding> {
        let (address, constraint, engine) =
            (&need.requirement.address, &need.requirement.constraint, need.unit.engine);
        let view = self
            .catalogs
            .iter()
            .find(|catalog| catalog.platform.as_ref().is_none_or(|own| own == platform));
        let present =
            || view.into_iter().flat_map(|view| view.packages.keys().chain(view.unusable.keys()));
        let same: Vec<&PackageId> = present().filter(|id| id.address == *address).collect();
        let holds: Vec<Version> = same
            .iter()
            .filter(|id| id.platform == *platform)
            .map(|id| id.version.clone())
            .collect();
        let finding = |kind, what: &str, detail: String, fix: String| {
            let message =
                format!("{what}: {} {} for {platform}", address.short(engine), constraint.or_any());
            let wanted = Wanted {
                address: address.clone(),
                constraint: constraint.clone(),
                platform: platform.clone(),
                holds: holds.clone(),
            };
            Some(Finding { kind, message, detail, fix, provider: Some(wanted) })
        };
        let missing = |detail: String, flags: &str| {
            finding(
                Kind::NotInMirror,
                "provider not in mirror",
                detail,
                format!("run `{}{flags}`", self.rebuild),
            )
        };

        if let Some(problem) = need.contradiction() {
            let terms = listing(
                need.requirement
                    .origins
                    .iter()
                    .map(|origin| format!("{} at {}", origin.constraint.or_any(), origin.place)),
            );
            return finding(
                Kind::Constraints,
                "no version will do",
                format!("{} ({terms})", problem.message),
                problem.hint.unwrap_or_default(),
            );
        }
        let with_platform = format!(" --platform {platform}");
        let Some(view) = view else {
            let built_for =
                listing(self.catalogs.iter().filter_map(|catalog| catalog.platform.as_ref()));
            return missing(format!("the image is built only for {built_for}"), &with_platform);
        };
        let instead = if holds.is_empty() {
            "the target holds no version of it".to_owned()
        } else {
            format!("the target holds {}", listing(&holds))
        };
        let locked = need.unit.pin(address);
        // The engines pool the versions of all platforms, and do not fall back to an older one.
        let Some(version) = locked
            .as_ref()
            .map(|(locked, _)| &locked.version)
            .or_else(|| constraint.highest(same.iter().map(|id| &id.version)))
        else {
            let namesake = present()
                .map(|id| &id.address)
                .find(|other| other.name == address.name && same.is_empty());
            return match namesake {
                Some(other)
                    if other.namespace == address.namespace
                        && Engine::ALL.iter().any(|engine| engine.default_host() == other.host) =>
                {
                    missing(
                        format!(
                            "{instead}, only {other}, which is on another host than {engine} asks for"
                        ),
                        &format!(" --engine {engine}"),
                    )
                }
                Some(other)
                    if need.requirement.origins.iter().all(|origin| !origin.is_declared) =>
                {
                    let fix = format!(
                        "if that is the one meant, give source = \"{}\" in the required_providers of that file's module",
                        other.short(engine)
                    );
                    finding(
                        Kind::NotInMirror,
                        "provider not in mirror",
                        format!(
                            "its name is not declared, and so implies hashicorp's; the target holds {other}"
                        ),
                        fix,
                    )
                }
                _ => missing(instead, ""),
            };
        };
        let id = PackageId::new(address, version, platform);
        let Some(held) = view.packages.get(&id) else {
            let chosen = locked
                .as_ref()
                .map_or(format!("init takes the newest match, {version}"), |(_, file)| {
                    format!("{file} locks version {version}")
                });
            let built_for: Vec<&Platform> = same
                .iter()
                .filter(|other| other.version == *version)
                .map(|other| &other.platform)
                .collect();
            return match view.unusable.get(&id) {
                Some(why) => finding(
                    Kind::Unusable,
                    "provider cannot be used",
                    format!("{chosen}, and {why}"),
                    format!("run `{}`", self.rebuild),
                ),
                None if built_for.is_empty() => missing(format!("{chosen}, and {instead}"), ""),
                None => missing(
                    format!("{chosen}, which the target holds only for {}", listing(built_for)),
                    &with_platform,
                ),
            };
        };
        if let Some(problem) =
            need.refusal_of(&held.hashes, platform, held.layout.unwrap_or(self.layout))
        {
            return finding(
                Kind::LockedHashes,
                "locked hashes do not match",
                problem.message,
                problem.hint.unwrap_or_default(),
            );
        }
        let methods: Vec<_> = view
            .installation
            .as_ref()?
            .iter()
            .filter(|entry| entry.filter.admits(address, &[engine]))
            .map(|entry| &entry.method)
            .collect();
        let fault = if methods.iter().any(|method| matches!(method, InstallationMethod::Direct)) {
            "has a direct method for it, so init asks the registry as well, and fails"
        } else if !methods
            .iter()
            .any(|method| matches!(method, InstallationMethod::FilesystemMirror(_)))
        {
            "leaves it out of its filesystem_mirror"
        } else {
            return None;
        };
        finding(
            Kind::CliConfig,
            "provider not taken from mirror",
            format!("the image's CLI config {fault}"),
            format!("mend that file, or run `{}`", self.rebuild),
        )
    }
}
