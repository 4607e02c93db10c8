//! Follows the steps by which `init` installs one provider, as far as the first that fails.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Check;
use super::findings::{Finding, GapKind, Sought};
use crate::inspect::{Catalog, Record};
use crate::provider::{Address, Engine, Layout, PackageId, Version};
use crate::resolve::Need;
use crate::scan::Requirement;
use crate::support::phrase::listing;
use crate::support::platform::Platform;
use crate::tool::terragrunt;

/// One unit's `init`, on one platform, at one of its providers.
struct Install<'a> {
    check: &'a Check<'a>,
    need: Need<'a>,
    address: &'a Address,
    platform: &'a Platform,
    /// `None` for an image that is not built for the platform.
    catalog: Option<&'a Catalog>,
    /// Those of this provider that `init` sees, usable or not, on any platform.
    packages: Vec<&'a PackageId>,
}

/// Why a step fails, and what to do about it.
struct Obstacle {
    kind: GapKind,
    detail: String,
    fix: String,
}

pub fn judge(check: &Check, need: Need, platform: &Platform) -> Option<Finding> {
    let Requirement { address, constraint, .. } = need.requirement;
    let serves_platform =
        |catalog: &&Catalog| catalog.platform.as_ref().is_none_or(|own| own == platform);
    let catalog = check.contents.catalogs.iter().find(serves_platform);
    let packages = match catalog {
        Some(catalog) => catalog.all_ids().filter(|id| id.address == *address).collect(),
        None => Vec::new(),
    };
    let install = Install { check, need, address, platform, catalog, packages };
    let Obstacle { kind, detail, fix } = install.run().err()?;

    let name = address.short(need.unit.engine);
    let message = format!("{}: {name} {} for {platform}", kind.headline(), constraint.or_any());
    let sought = Sought {
        address: address.clone(),
        constraint: constraint.clone(),
        platform: platform.clone(),
        holds: install.versions_for_platform(),
    };
    Some(Finding { kind, message, detail, fix, provider: Some(sought) })
}

impl<'a> Install<'a> {
    fn run(&self) -> Result<(), Obstacle> {
        self.read_constraints()?;
        let catalog = self.catalog.ok_or_else(|| self.no_image_for_platform())?;
        let version = self.choose_version(catalog)?;
        let record = self.find_package(catalog, &version)?;
        self.match_locked_hashes(record)?;
        self.follow_cli_config(&version)?;
        self.pass_cache_server(record)
    }

    fn read_constraints(&self) -> Result<(), Obstacle> {
        let Some(problem) = self.need.contradiction() else { return Ok(()) };
        let Requirement { origins, constraint, .. } = self.need.requirement;
        let mut sides = BTreeMap::new();
        for origin in origins {
            sides.entry(&origin.constraint).or_insert(&origin.place);
        }
        let terms = sides.iter().map(|(term, place)| format!("{} at {place}", term.or_any()));
        let detail = format!("{problem} ({})", Vec::from_iter(terms).join(", "));
        let mut fix = problem.hint.unwrap_or_default();
        if !constraint.is_satisfiable() {
            fix += &self.check.settings.exclusion_of_conflicts;
        }
        Err(Obstacle { kind: GapKind::Constraints, detail, fix })
    }

    /// The engines pool the versions of all platforms, and do not fall back to an older one.
    fn choose_version(&self, catalog: &Catalog) -> Result<Version, Obstacle> {
        if let Some((locked, _)) = self.need.unit.pin(self.address) {
            return Ok(locked.version);
        }
        let versions = self.packages.iter().map(|id| &id.version);
        match self.need.requirement.constraint.highest(versions) {
            Some(version) => Ok(version.clone()),
            None => Err(self.no_version(catalog)),
        }
    }

    fn find_package(
        &self,
        catalog: &'a Catalog,
        version: &Version,
    ) -> Result<&'a Record, Obstacle> {
        let id = PackageId::new(self.address, version, self.platform);
        if let Some(record) = catalog.packages.get(&id) {
            return Ok(record);
        }
        let chosen = match self.need.unit.pin(self.address) {
            Some((_, file)) => format!("{file} locks version {version}"),
            None => format!("init takes the newest match, {version}"),
        };
        if let Some(why) = catalog.unusable.get(&id) {
            return Err(Obstacle {
                kind: GapKind::Unusable,
                detail: format!("{chosen}, and {why}"),
                fix: self.check.rebuild.to_string(),
            });
        }
        let siblings = self.packages.iter().filter(|other| other.version == *version);
        let platforms: Vec<&Platform> = siblings.map(|other| &other.platform).collect();
        if platforms.is_empty() {
            return Err(self.missing(format!("{chosen}, and {}", self.what_it_holds()), ""));
        }
        let detail = format!("{chosen}, which the target holds only for {}", listing(platforms));
        Err(self.missing(detail, &format!(" --platform {}", self.platform)))
    }

    fn match_locked_hashes(&self, record: &Record) -> Result<(), Obstacle> {
        let layout = record.layout.unwrap_or(self.check.settings.layout);
        let Some(problem) = self.need.refusal_of(&record.hashes, self.platform, layout) else {
            return Ok(());
        };
        let fix = problem.hint.unwrap_or_default();
        Err(Obstacle { kind: GapKind::LockedHashes, detail: problem.message, fix })
    }

    fn follow_cli_config(&self, version: &Version) -> Result<(), Obstacle> {
        let runtime = self.check.runtimes.get(self.platform);
        let Some(setup) = runtime.and_then(|runtime| runtime.cli_setup.as_ref()) else {
            return Ok(());
        };
        let id = PackageId::new(self.address, version, self.platform);
        match setup.obstacle(&id, self.need.unit.engine, self.check.settings.reachable_hosts) {
            // Its fault is told once, and not for each provider.
            Some(detail) if setup.fault.is_none() => Err(Obstacle {
                kind: GapKind::CliConfig,
                detail,
                fix: format!("mend that file, or {}", self.check.rebuild),
            }),
            _ => Ok(()),
        }
    }

    fn pass_cache_server(&self, record: &Record) -> Result<(), Obstacle> {
        let runtime = self.check.runtimes.get(self.platform);
        let is_cached = self.need.unit.toolchain.has_terragrunt
            && runtime.is_some_and(|runtime| {
                terragrunt::is_cached(&self.address.host, &runtime.variables)
            });
        if !is_cached || record.layout.unwrap_or(self.check.settings.layout) == Layout::Packed {
            return Ok(());
        }
        Err(Obstacle {
            kind: GapKind::CacheServer,
            detail: "under TG_PROVIDER_CACHE, Terragrunt finds nothing in an unpacked mirror, and \
                     asks the registry"
                .to_owned(),
            fix: "turn TG_PROVIDER_CACHE off, as this layout needs no cache, or use the packed \
                  layout"
                .to_owned(),
        })
    }

    fn no_image_for_platform(&self) -> Obstacle {
        let platforms =
            self.check.contents.catalogs.iter().filter_map(|catalog| catalog.platform.as_ref());
        let detail = format!("the image is built only for {}", listing(platforms));
        self.missing(detail, &format!(" --platform {}", self.platform))
    }

    /// Where the target has another provider of this type, that one may have been meant.
    fn no_version(&self, catalog: &Catalog) -> Obstacle {
        let holds = self.what_it_holds();
        if !self.packages.is_empty() {
            return self.missing(holds, "");
        }
        let mut addresses = catalog.all_ids().map(|id| &id.address);
        let Some(other) = addresses.find(|other| other.name == self.address.name) else {
            return self.missing(holds, "");
        };
        let engine = self.need.unit.engine;
        let is_on_a_default_host =
            Engine::ALL.iter().any(|engine| engine.default_host() == other.host);
        if other.namespace == self.address.namespace && is_on_a_default_host {
            let detail =
                format!("{holds}, only {other}, which is on another host than {engine} asks for");
            return self.missing(detail, &format!(" --engine {engine}"));
        }
        if self.need.requirement.origins.iter().any(|origin| origin.is_declared) {
            return self.missing(holds, "");
        }
        Obstacle {
            kind: GapKind::NotInMirror,
            detail: format!(
                "its name is not declared, and so implies hashicorp's; the target holds {other}"
            ),
            fix: format!(
                "if that is the one meant, give source = \"{}\" in the required_providers of that \
                 file's module",
                other.short(engine)
            ),
        }
    }

    /// `flags` are those that the target must be made again with.
    fn missing(&self, detail: String, flags: &str) -> Obstacle {
        Obstacle { kind: GapKind::NotInMirror, detail, fix: self.check.rebuild.with(flags) }
    }

    fn versions_for_platform(&self) -> Vec<Version> {
        let own = self.packages.iter().filter(|id| id.platform == *self.platform);
        own.map(|id| id.version.clone()).collect()
    }

    fn what_it_holds(&self) -> String {
        match self.versions_for_platform().as_slice() {
            [] => "the target holds no version of it".to_owned(),
            versions => format!("the target holds {}", listing(versions)),
        }
    }
}
