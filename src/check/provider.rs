//! Follows the steps by which `init` installs one provider, as far as the first that fails.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::Check;
use super::findings::{Finding, GapKind, Sought, WordedFinding};
use crate::inspect::Catalog;
use crate::provider::{Address, Layout, PackageId, Version};
use crate::resolve::{Contradiction, HashMismatch, Need, Wording};
use crate::scan::Requirement;
use crate::support::error::Problem;
use crate::support::phrase::listing;
use crate::support::platform::Platform;
use crate::tool::terragrunt;

/// This is one unit's `init`, on one platform, at one of its providers.
struct Install<'a> {
    check: &'a Check<'a>,
    need: Need<'a>,
    address: &'a Address,
    platform: &'a Platform,
    /// It is `None` for an image that is not built for the platform.
    catalog: Option<&'a Catalog>,
    /// These are those of this provider that `init` sees, usable or not, on any platform.
    packages: Vec<&'a PackageId>,
}

enum Obstacle<'a> {
    Contradiction(Contradiction),
    NoImageForPlatform,
    NoVersion(&'a Catalog),
    /// `init` has chosen this version, and the target lacks its package.
    NoPackage(Version),
    Unusable {
        version: Version,
        why: &'a str,
    },
    LockedHashes(HashMismatch<'a>),
    CliConfig {
        why: String,
    },
    CacheServer,
    UncachedRegistry,
}

struct Description {
    kind: GapKind,
    detail: String,
    fix: String,
}

pub fn judge(check: &Check, need: Need, platform: &Platform) -> Option<WordedFinding> {
    let Requirement { address, constraint, .. } = need.requirement;
    let serves_platform =
        |catalog: &&Catalog| catalog.platform.as_ref().is_none_or(|own| own == platform);
    let catalog = check.contents.catalogs.iter().find(serves_platform);
    let packages = match catalog {
        Some(catalog) => catalog.all_ids().filter(|id| id.address == *address).collect(),
        None => Vec::new(),
    };
    let install = Install { check, need, address, platform, catalog, packages };
    let obstacle = install.run().err()?;

    let subject = format!("{} {} for {platform}", address.short(need.engine), constraint.or_any());
    let finding = |wording| {
        let Description { kind, detail, fix } = install.describe(&obstacle, wording);
        let sought = Sought {
            address: address.clone(),
            constraint: constraint.clone(),
            platform: platform.clone(),
            holds: install.versions_for_platform(),
        };
        Finding { provider: Some(sought), ..Finding::new(kind, &subject, detail, fix) }
    };
    Some(WordedFinding { own: finding(Wording::ThisUnit), general: finding(Wording::EachUnit) })
}

impl<'a> Install<'a> {
    fn run(&self) -> Result<(), Obstacle<'a>> {
        if let Some(contradiction) = self.need.contradiction() {
            return Err(Obstacle::Contradiction(contradiction));
        }
        let catalog = self.catalog.ok_or(Obstacle::NoImageForPlatform)?;
        let version = self.choose_version().ok_or(Obstacle::NoVersion(catalog))?;
        let id = PackageId::new(self.address, &version, self.platform);
        let Some(record) = catalog.packages.get(&id) else {
            return Err(match catalog.unusable.get(&id) {
                Some(why) => Obstacle::Unusable { version, why },
                None => Obstacle::NoPackage(version),
            });
        };
        let layout = record.layout.unwrap_or(self.check.settings.layout);
        if let Some(mismatch) = self.need.hash_mismatch(&record.hashes, self.platform, layout) {
            return Err(Obstacle::LockedHashes(mismatch));
        }
        let Some(runtime) = self.check.runtimes.get(self.platform) else { return Ok(()) };
        // A fault of the whole config is told once, and not for each provider.
        if let Some(setup) = runtime.cli_setup.as_ref().filter(|setup| setup.fault.is_none())
            && let Some(why) =
                setup.obstacle(&id, self.need.engine, self.check.settings.reachable_hosts)
        {
            return Err(Obstacle::CliConfig { why });
        }
        let cached = terragrunt::cached_registries(&runtime.variables);
        let host = &self.address.host;
        if cached.is_empty() || !self.need.unit.is_some_and(|unit| unit.toolchain.has_terragrunt) {
            Ok(())
        } else if cached.contains(host) {
            if layout == Layout::Unpacked { Err(Obstacle::CacheServer) } else { Ok(()) }
        } else if self.check.settings.reachable_hosts.contains(&host.to_ascii()) {
            Ok(())
        } else {
            Err(Obstacle::UncachedRegistry)
        }
    }

    /// The engines pool the versions of all platforms, and do not fall back to an older one.
    fn choose_version(&self) -> Option<Version> {
        let versions = self.packages.iter().map(|id| &id.version);
        self.need
            .locked_version()
            .or_else(|| self.need.requirement.constraint.highest(versions).cloned())
    }

    fn describe(&self, obstacle: &Obstacle, wording: Wording) -> Description {
        let rebuild = self.check.rebuild;
        let for_platform = format!(" --platform {}", self.platform);
        let chosen = |version: &Version| match self.need.pin() {
            Some(_) => format!("{} locks version {version}", self.need.lock_file_name(wording)),
            None => format!("`terraform init` takes the newest match, {version}"),
        };
        match obstacle {
            Obstacle::Contradiction(contradiction) => self.contradiction(contradiction, wording),
            Obstacle::NoImageForPlatform => {
                let platforms =
                    self.check.contents.catalogs.iter().filter_map(|it| it.platform.as_ref());
                self.missing(
                    format!("the image is built only for {}", listing(platforms)),
                    &for_platform,
                )
            }
            Obstacle::NoVersion(catalog) => self.no_version(catalog),
            Obstacle::NoPackage(version) => {
                let siblings = self.packages.iter().filter(|other| other.version == *version);
                let platforms: Vec<&Platform> = siblings.map(|other| &other.platform).collect();
                let chosen = chosen(version);
                if platforms.is_empty() {
                    return self.missing(format!("{chosen}, and {}", self.what_it_holds()), "");
                }
                let detail =
                    format!("{chosen}, which the target has only for {}", listing(platforms));
                self.missing(detail, &for_platform)
            }
            Obstacle::Unusable { version, why } => Description {
                kind: GapKind::Unusable,
                detail: format!("{}, and {why}", chosen(version)),
                fix: rebuild.to_string(),
            },
            Obstacle::LockedHashes(mismatch) => {
                let Problem { message, hint, .. } = mismatch.problem(self.need, wording);
                Description {
                    kind: GapKind::LockedHashes,
                    detail: message,
                    fix: hint.unwrap_or_default(),
                }
            }
            Obstacle::CliConfig { why } => Description {
                kind: GapKind::CliConfig,
                detail: why.clone(),
                fix: format!("fix that file, or {rebuild}"),
            },
            Obstacle::UncachedRegistry => Description {
                kind: GapKind::CacheServer,
                detail:
                    "under TG_PROVIDER_CACHE, `terraform init` asks the registry of any provider \
                     that the cache server does not know"
                        .to_owned(),
                fix: format!(
                    "list {} with the other registries in TG_PROVIDER_CACHE_REGISTRY_NAMES, or turn \
                     TG_PROVIDER_CACHE off",
                    self.address.host
                ),
            },
            Obstacle::CacheServer => Description {
                kind: GapKind::CacheServer,
                detail: "under TG_PROVIDER_CACHE, Terragrunt finds nothing in an unpacked mirror, \
                         and asks the registry"
                    .to_owned(),
                fix: "turn TG_PROVIDER_CACHE off (this layout needs no cache), or use the packed \
                     layout"
                    .to_owned(),
            },
        }
    }

    fn contradiction(&self, contradiction: &Contradiction, wording: Wording) -> Description {
        let Requirement { origins, constraint, .. } = self.need.requirement;
        let mut sides = BTreeMap::new();
        for origin in origins {
            sides.entry(&origin.constraint).or_insert(&origin.place);
        }
        let mut terms = Vec::new();
        for (term, place) in sides {
            let is_units_own = Path::new(&*place.file).starts_with(self.need.asker);
            terms.push(match wording {
                Wording::EachUnit if is_units_own => term.or_any(),
                _ => format!("{} at {place}", term.or_any()),
            });
        }
        let problem = contradiction.problem(self.need, wording);
        let detail = format!("{problem} ({})", terms.join(", "));
        let mut fix = problem.hint.unwrap_or_default();
        if !constraint.is_satisfiable() {
            fix += &self.check.settings.exclusion_of_conflicts;
        }
        Description { kind: GapKind::Constraints, detail, fix }
    }

    /// Where the target has another provider of this type, that one may have been meant.
    fn no_version(&self, catalog: &Catalog) -> Description {
        let holds = self.what_it_holds();
        if !self.packages.is_empty() {
            return self.missing(holds, "");
        }
        let mut addresses = catalog.all_ids().map(|id| &id.address);
        let Some(other) = addresses.find(|other| other.name == self.address.name) else {
            return self.missing(holds, "");
        };
        let engine = self.need.engine;
        let is_on_a_default_host = other.host.is_public_registry();
        if other.namespace == self.address.namespace && is_on_a_default_host {
            let detail =
                format!("{holds}, only {other}, and {engine} asks for it under a different host");
            return self.missing(detail, &format!(" --engine {engine}"));
        }
        if self.need.requirement.origins.iter().any(|origin| origin.is_declared) {
            return self.missing(holds, "");
        }
        Description {
            kind: GapKind::NotInMirror,
            detail: format!(
                "the module does not declare this name, so it means a hashicorp provider; the \
                 target has {other}"
            ),
            fix: format!(
                "if you mean that provider, set source = \"{}\" in the required_providers of \
                 that file's module",
                other.short(engine)
            ),
        }
    }

    /// `flags` are those that the target must be made again with.
    fn missing(&self, detail: String, flags: &str) -> Description {
        Description { kind: GapKind::NotInMirror, detail, fix: self.check.rebuild.with(flags) }
    }

    fn versions_for_platform(&self) -> Vec<Version> {
        let own = self.packages.iter().filter(|id| id.platform == *self.platform);
        own.map(|id| id.version.clone()).collect()
    }

    fn what_it_holds(&self) -> String {
        match self.versions_for_platform().as_slice() {
            [] => "the target has no version of it".to_owned(),
            versions => format!("the target has {}", listing(versions)),
        }
    }
}
