//! How the providers of two targets differ.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Change, Difference};
use crate::inspect::TargetContents;
use crate::provider::{Address, Hashes, Trust, Version};
use crate::support::platform::Platform;

/// A provider change is one provider's packages on both sides, and how they differ.
#[derive(Serialize)]
pub struct ProviderChange {
    pub address: Address,
    #[serde(flatten)]
    packages: Change<Vec<Described>>,
    pub changes: Vec<String>,
}

#[derive(Clone, Serialize)]
struct Described {
    version: Version,
    platform: Platform,
    #[serde(flatten)]
    hashes: Hashes,
    /// It is `None` in a mirror that tfbake did not make.
    #[serde(flatten)]
    trust: Option<Trust>,
}

fn packages_by_provider(side: &TargetContents) -> BTreeMap<Address, Vec<Described>> {
    let mut providers = BTreeMap::<Address, Vec<Described>>::new();
    for (id, record) in side.records() {
        providers.entry(id.address.clone()).or_default().push(Described {
            version: id.version.clone(),
            platform: id.platform.clone(),
            hashes: record.hashes.clone(),
            trust: record.trust.clone(),
        });
    }
    providers
}

/// This is what all of one provider's packages on one side come to.
struct Summary<'a> {
    versions: BTreeSet<&'a Version>,
    platforms: BTreeSet<&'a Platform>,
    trusts: BTreeSet<&'a Trust>,
}

impl<'a> Summary<'a> {
    fn of(packages: &'a [Described]) -> Self {
        Self {
            versions: packages.iter().map(|package| &package.version).collect(),
            platforms: packages.iter().map(|package| &package.platform).collect(),
            trusts: packages.iter().filter_map(|package| package.trust.as_ref()).collect(),
        }
    }
}

fn platforms_of<'a>(packages: &'a [Described], version: &Version) -> BTreeSet<&'a Platform> {
    let own = packages.iter().filter(|package| package.version == *version);
    own.map(|package| &package.platform).collect()
}

/// Lists all items, as a change request must not say "and 3 more".
pub fn joined<T: ToString>(items: &BTreeSet<T>) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
}

/// Describes a provider that only one side has.
fn describe(packages: &[Described]) -> Vec<String> {
    let Summary { versions, platforms, trusts } = Summary::of(packages);
    let mut words = vec![format!("{} for {}", joined(&versions), joined(&platforms))];
    words.extend(trusts.into_iter().map(Trust::to_string));
    words
}

fn describe_changes(before: &[Described], after: &[Described]) -> Vec<String> {
    let old = Summary::of(before);
    let new = Summary::of(after);
    let mut changes = Vec::new();
    if old.versions != new.versions {
        changes.push(format!("{} -> {}", joined(&old.versions), joined(&new.versions)));
    }
    if old.platforms != new.platforms {
        changes.push(format!(
            "platforms: {} -> {}",
            joined(&old.platforms),
            joined(&new.platforms)
        ));
    } else {
        for version in old.versions.intersection(&new.versions) {
            let was = platforms_of(before, version);
            let is = platforms_of(after, version);
            if was != is {
                changes.push(format!(
                    "platforms of {version}: {} -> {}",
                    joined(&was),
                    joined(&is)
                ));
            }
        }
    }
    let is_trust_changed =
        old.trusts != new.trusts && !old.trusts.is_empty() && !new.trusts.is_empty();
    if is_trust_changed {
        changes.push(format!("trust: {} -> {}", joined(&old.trusts), joined(&new.trusts)));
    }
    for old in before {
        let Described { version, platform, .. } = old;
        let is_same = |new: &&Described| new.version == *version && new.platform == *platform;
        let Some(new) = after.iter().find(is_same) else { continue };
        if !old.hashes.is_same_package(&new.hashes) {
            changes.push(format!(
                "OTHER BYTES for {version} {platform}: {} -> {}",
                old.hashes, new.hashes
            ));
        }
        if let (Some(was), Some(is)) = (&old.trust, &new.trust)
            && was != is
            && !is_trust_changed
        {
            changes.push(format!("trust of {version} {platform}: {was} -> {is}"));
        }
    }
    changes
}

/// Adds these providers to the difference, each with all its packages on both sides.
pub fn describe_all(
    addresses: BTreeSet<Address>,
    old: &TargetContents,
    new: &TargetContents,
    difference: &mut Difference,
) {
    let mut old = packages_by_provider(old);
    let mut new = packages_by_provider(new);
    for address in addresses {
        let before = old.remove(&address).unwrap_or_default();
        let after = new.remove(&address).unwrap_or_default();
        let (list, changes) = if before.is_empty() {
            (&mut difference.added, describe(&after))
        } else if after.is_empty() {
            (&mut difference.removed, describe(&before))
        } else {
            (&mut difference.changed, describe_changes(&before, &after))
        };
        if !changes.is_empty() {
            list.push(ProviderChange { address, packages: Change { before, after }, changes });
        }
    }
}
