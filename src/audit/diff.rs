//! What differs between two targets.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::tool_change::ToolChange;
use crate::artifact::Platform;
use crate::baked::ModuleChange;
use crate::lock::BasePin;
use crate::phrase::listing;
use crate::provider::{Address, Hashes, Layout, Trust, Version};
use crate::transport::{BaseRecord, Holdings};

/// A difference is all that `diff` finds between two targets.
#[derive(Default, Serialize)]
pub struct Difference {
    pub added: Vec<ProviderChange>,
    pub removed: Vec<ProviderChange>,
    pub changed: Vec<ProviderChange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<ModuleChange>,
    pub base: Option<Change<Option<BasePin>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolChange>,
    pub layout: Option<Change<Layout>>,
}

/// A change is one thing as the old target and the new one have it.
#[derive(Serialize)]
pub struct Change<T> {
    before: T,
    after: T,
}

/// A provider change is one provider's packages on both sides, and how they differ.
#[derive(Serialize)]
pub struct ProviderChange {
    address: Address,
    #[serde(flatten)]
    packages: Change<Vec<Described>>,
    /// In words.
    changes: Vec<String>,
}

#[derive(Clone, Serialize)]
struct Described {
    version: Version,
    platform: Platform,
    #[serde(flatten)]
    hashes: Hashes,
    /// `None` in a mirror that tfbake did not make.
    #[serde(flatten)]
    trust: Option<Trust>,
}

fn packages_by_provider(side: &Holdings) -> BTreeMap<Address, Vec<Described>> {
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

/// What all of one provider's packages on one side come to.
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

/// In full: a change request must not say "and 3 more".
fn joined<T: ToString>(items: &BTreeSet<T>) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
}

/// For a provider that only one side has.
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

pub fn diff(old: &Holdings, new: &Holdings) -> Difference {
    let mut difference = Difference {
        modules: ModuleChange::between(&old.modules, &new.modules),
        base: base_change(old, new),
        layout: layout_change(old, new),
        ..Difference::default()
    };
    difference.tools = ToolChange::between(&old.tools, &new.tools, difference.base.is_some());
    let mut old = packages_by_provider(old);
    let mut new = packages_by_provider(new);
    for address in old.keys().chain(new.keys()).cloned().collect::<BTreeSet<_>>() {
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
    difference
}

fn base_change(old: &Holdings, new: &Holdings) -> Option<Change<Option<BasePin>>> {
    if matches!(old.base, BaseRecord::Unknown) || matches!(new.base, BaseRecord::Unknown) {
        return None;
    }
    Change::between(old.base.pin().cloned(), new.base.pin().cloned())
}

/// A side's layout is known where it holds packages, which a lock does not.
fn layout_change(old: &Holdings, new: &Holdings) -> Option<Change<Layout>> {
    let layout = |side: &Holdings| side.records().values().next()?.layout;
    Change::between(layout(old)?, layout(new)?)
}

impl<T: PartialEq> Change<T> {
    fn between(before: T, after: T) -> Option<Self> {
        (before != after).then_some(Self { before, after })
    }
}

impl Difference {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty()
            && self.removed.is_empty()
            && self.changed.is_empty()
            && self.modules.is_empty()
            && self.base.is_none()
            && self.tools.is_empty()
            && self.layout.is_none()
    }
}

/// Reads well both as plain text and as Markdown.
impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sections = Vec::new();
        for (heading, providers) in [
            ("Providers added", &self.added),
            ("Providers removed", &self.removed),
            ("Providers changed", &self.changed),
        ] {
            let lines: String = providers
                .iter()
                .map(|provider| {
                    format!("- {}: {}\n", provider.address, provider.changes.join("; "))
                })
                .collect();
            if !lines.is_empty() {
                sections.push(format!("{heading}:\n\n{lines}"));
            }
        }
        if !self.modules.is_empty() {
            let lines: String = self.modules.iter().map(|change| format!("- {change}\n")).collect();
            sections.push(format!("Modules:\n\n{lines}"));
        }
        let mut lines = String::new();
        if let Some(Change { before, after }) = &self.base {
            lines = format!("- before: {}\n- after: {}\n", listing(before), listing(after));
        }
        lines.extend(self.tools.iter().map(|change| format!("- {change}\n")));
        if !lines.is_empty() {
            sections.push(format!("Base image:\n\n{lines}"));
        }
        if let Some(Change { before, after }) = &self.layout {
            sections.push(format!("Layout: {before} -> {after}\n"));
        }
        if sections.is_empty() {
            return f.write_str("The providers and the base are the same.\n");
        }
        f.write_str(&sections.join("\n"))
    }
}
