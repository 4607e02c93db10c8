//! A requirement together with what asks for it, and how a unit's own lock file bears on it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Versions;
use crate::fetch::provider::NoMatch;
use crate::provider::Hash;
use crate::provider::unit_lock::{self, Locked};
use crate::provider::{Address, Engine, Hashes, Layout, Version};
use crate::scan::{ExtraProvider, Requirement, Scan, Unit};
use crate::support::error::{Problem, problem};
use crate::support::phrase::listing;
use crate::support::platform::Platform;

#[derive(Clone, Copy)]
pub struct Need<'a> {
    pub requirement: &'a Requirement,
    pub engine: Engine,
    /// This is the unit's path, or the file that asks for an extra provider.
    pub asker: &'a str,
    /// It is `None` for an extra provider.
    pub unit: Option<&'a Unit>,
}

/// The wording of a message says whether it names one unit's files, or suits all units like it.
#[derive(Clone, Copy, PartialEq)]
pub enum Wording {
    ThisUnit,
    EachUnit,
}

/// A contradiction is why no mirror at all could serve a need.
#[derive(Debug, PartialEq)]
pub enum Contradiction {
    /// Terraform before 0.13 wrote `-` for the namespace.
    LegacyAddress,
    Unsatisfiable,
    /// The unit's lock file pins this version, which its constraint does not allow.
    LockedOutside(Version),
}

/// A hash mismatch is why a unit's lock file would make `init` refuse a package.
pub struct HashMismatch<'a> {
    locked: Vec<Hash>,
    found: &'a Hashes,
    platform: &'a Platform,
    layout: Layout,
}

/// Returns the needs of a scan's units, and then those of its extra providers.
pub fn needs(scan: &Scan) -> impl Iterator<Item = Need<'_>> {
    needs_of_units(&scan.units).chain(scan.extra_providers.iter().map(Need::of_extra))
}

pub fn needs_of_units(units: &[Unit]) -> impl Iterator<Item = Need<'_>> {
    units.iter().flat_map(Need::all_of)
}

pub fn by_address<'a>(
    needs: impl Iterator<Item = Need<'a>>,
) -> BTreeMap<&'a Address, Vec<Need<'a>>> {
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for need in needs {
        grouped.entry(&need.requirement.address).or_default().push(need);
    }
    grouped
}

impl<'a> Need<'a> {
    pub fn all_of(unit: &'a Unit) -> impl Iterator<Item = Self> {
        let (engine, asker) = (unit.engine, unit.path.as_str());
        unit.providers.iter().map(move |requirement| Self {
            requirement,
            engine,
            asker,
            unit: Some(unit),
        })
    }

    pub fn of_extra(extra: &'a ExtraProvider) -> Self {
        Self {
            requirement: &extra.requirement,
            engine: extra.engine,
            asker: &extra.file,
            unit: None,
        }
    }

    pub fn folder(self) -> Option<&'a PathBuf> {
        Some(&self.unit?.folder)
    }

    /// Returns what the unit's own lock file says of the provider, and that file's name.
    pub fn pin(self) -> Option<(Locked, &'a str)> {
        self.unit?.pin(&self.requirement.address)
    }

    pub fn locked_version(self) -> Option<Version> {
        self.pin().map(|(locked, _)| locked.version)
    }

    pub fn valid_pin(self) -> Option<Version> {
        self.locked_version().filter(|version| self.requirement.constraint.allows(version))
    }

    pub fn highest_in(self, versions: &Versions) -> Option<Version> {
        self.requirement.constraint.highest(versions.get(&self.requirement.address)?).cloned()
    }

    pub fn contradiction(self) -> Option<Contradiction> {
        let Requirement { address, constraint, .. } = self.requirement;
        if &*address.namespace == "-" {
            return Some(Contradiction::LegacyAddress);
        }
        if !constraint.is_satisfiable() {
            return Some(Contradiction::Unsatisfiable);
        }
        self.locked_version()
            .filter(|version| !constraint.allows(version))
            .map(Contradiction::LockedOutside)
    }

    /// Compares the unit's lock file with a package in a mirror of this layout.
    pub fn hash_mismatch<'p>(
        self,
        found: &'p Hashes,
        platform: &'p Platform,
        layout: Layout,
    ) -> Option<HashMismatch<'p>> {
        let locked = self.pin()?.0.hashes;
        (!found.satisfy(&locked, layout)).then_some(HashMismatch {
            locked,
            found,
            platform,
            layout,
        })
    }

    pub fn lock_file_name(self, wording: Wording) -> String {
        match self.pin() {
            Some((_, file)) if wording == Wording::ThisUnit => file.to_owned(),
            _ => format!("each unit's {}", unit_lock::FILE_NAME),
        }
    }

    fn lock_units_command(self, wording: Wording) -> String {
        match wording {
            Wording::ThisUnit => format!("tfbake lock-units {}", self.asker),
            Wording::EachUnit => "tfbake lock-units".to_owned(),
        }
    }
}

impl Contradiction {
    pub fn problem(&self, need: Need, wording: Wording) -> Problem {
        match self {
            Self::LegacyAddress => {
                problem!("`terraform init` refuses this address from before Terraform 0.13")
                    .hint("give the provider's namespace in its source, instead of the dash")
            }
            Self::Unsatisfiable => problem!("no version meets all the constraints")
                .hint("loosen one of them")
                .caused_by(NoMatch),
            Self::LockedOutside(version) => {
                let file = need.lock_file_name(wording);
                problem!("{file} pins version {version}, which the constraint does not allow")
                    .hint(format!("run `{}` to move the pin", need.lock_units_command(wording)))
            }
        }
    }
}

impl HashMismatch<'_> {
    pub fn problem(&self, need: Need, wording: Wording) -> Problem {
        let Self { locked, found, platform, layout } = self;
        let file = need.lock_file_name(wording);
        let add_platform =
            format!("run `{} --platform {platform}`", need.lock_units_command(wording));
        let problem = if locked.iter().any(|hash| found.includes(hash)) {
            let form =
                if *layout == Layout::Unpacked { "an unpacked mirror" } else { "this package" };
            problem!(
                "{file} has no {} for {platform}, as when it was made on a Mac, and {form} needs \
                 it",
                found.h1_in(*layout)
            )
            .hint(add_platform)
        } else {
            problem!(
                "none of the hashes in {file} matches the package for {platform}: it has {}, the \
                 package is {found}",
                listing(locked)
            )
            .hint(format!(
                "if the file was made on another platform, {add_platform}, with one more \
                 --platform for that one\n\
                 otherwise, the package is not the one that was locked"
            ))
        };
        problem.verdict()
    }
}
