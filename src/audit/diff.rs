//! What differs between two targets.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::artifact::Platform;
use crate::lock::BasePin;
use crate::phrase::listing;
use crate::provider::{Address, Hashes, Layout, Trust, Version};
use crate::transport::{self, View};

#[derive(Default, Serialize)]
pub struct Difference {
    pub added: Vec<ProviderChange>,
    pub removed: Vec<ProviderChange>,
    pub changed: Vec<ProviderChange>,
    pub base: Option<Change<Option<BasePin>>>,
    pub layout: Option<Change<Layout>>,
}

#[derive(Serialize)]
pub struct Change<T> {
    before: T,
    after: T,
}

#[derive(Serialize)]
pub struct ProviderChange {
    address: Address,
    #[serde(flatten)]
    packages: Change<Vec<Build>>,
    /// In words.
    changes: Vec<String>,
}

#[derive(Clone, Serialize)]
struct Build {
    version: Version,
    platform: Platform,
    #[serde(flatten)]
    hashes: Hashes,
    /// `None` in a mirror that tfbake did not make.
    #[serde(flatten)]
    trust: Option<Trust>,
}

/// A side's layout is known where it holds packages, which a lock does not.
pub struct Side<'a> {
    pub views: &'a [View],
    /// Whether it says what base it has: a directory does not, nor does a foreign image.
    pub knows_base: bool,
    pub knows_layout: bool,
}

fn builds(side: &Side) -> BTreeMap<Address, Vec<Build>> {
    let mut builds = BTreeMap::<Address, Vec<Build>>::new();
    for (id, held) in transport::packages(side.views) {
        let trust = held.is_recorded.then(|| held.package.pin.trust.clone());
        let build = Build {
            version: id.version.clone(),
            platform: id.platform.clone(),
            hashes: held.package.hashes().clone(),
            trust,
        };
        builds.entry(id.address.clone()).or_default().push(build);
    }
    builds
}

fn set<'a, T: Ord>(builds: &'a [Build], field: impl Fn(&'a Build) -> Option<T>) -> BTreeSet<T> {
    builds.iter().filter_map(field).collect()
}

/// In full: a change request must not say "and 3 more".
fn joined<T: ToString>(items: &BTreeSet<T>) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
}

fn describe(before: &[Build], after: &[Build]) -> Vec<String> {
    let [versions, new_versions] =
        [before, after].map(|builds| set(builds, |build| Some(&build.version)));
    let [platforms, new_platforms] =
        [before, after].map(|builds| set(builds, |build| Some(&build.platform)));
    let [trusts, new_trusts] =
        [before, after].map(|builds| set(builds, |build| build.trust.as_ref()));
    if before.is_empty() || after.is_empty() {
        let summary = format!(
            "{} for {}",
            joined(&(&versions | &new_versions)),
            joined(&(&platforms | &new_platforms))
        );
        return [summary]
            .into_iter()
            .chain((&trusts | &new_trusts).into_iter().map(Trust::to_string))
            .collect();
    }
    let mut changes = Vec::new();
    if versions != new_versions {
        changes.push(format!("{} -> {}", joined(&versions), joined(&new_versions)));
    }
    for version in versions.intersection(&new_versions) {
        let [old, new] = [before, after].map(|builds| {
            set(builds, |build| (build.version == **version).then_some(&build.platform))
        });
        changes.extend(
            (old != new && platforms == new_platforms)
                .then(|| format!("platforms of {version}: {} -> {}", joined(&old), joined(&new))),
        );
    }
    if platforms != new_platforms {
        changes.push(format!("platforms: {} -> {}", joined(&platforms), joined(&new_platforms)));
    }
    let is_trust_changed = trusts != new_trusts && !trusts.is_empty() && !new_trusts.is_empty();
    if is_trust_changed {
        changes.push(format!("trust: {} -> {}", joined(&trusts), joined(&new_trusts)));
    }
    for (old, new) in before.iter().filter_map(|old| {
        Some((
            old,
            after
                .iter()
                .find(|new| (&new.version, &new.platform) == (&old.version, &old.platform))?,
        ))
    }) {
        if !old.hashes.is_same_package(&new.hashes) {
            changes.push(format!(
                "OTHER BYTES for {} {}: {} -> {}",
                old.version, old.platform, old.hashes, new.hashes
            ));
        }
        if let Some((was, is)) = old
            .trust
            .as_ref()
            .zip(new.trust.as_ref())
            .filter(|(was, is)| was != is && !is_trust_changed)
        {
            changes.push(format!("trust of {} {}: {was} -> {is}", old.version, old.platform));
        }
    }
    changes
}

pub fn diff(sides: [&Side; 2]) -> Difference {
    let [mut old, mut new] = sides.map(builds);
    let mut difference = Difference::default();
    for address in old.keys().chain(new.keys()).cloned().collect::<BTreeSet<_>>() {
        let (before, after) =
            (old.remove(&address).unwrap_or_default(), new.remove(&address).unwrap_or_default());
        let changes = describe(&before, &after);
        let list = match (before.is_empty(), after.is_empty()) {
            (true, _) => &mut difference.added,
            (_, true) => &mut difference.removed,
            _ => &mut difference.changed,
        };
        list.extend((!changes.is_empty()).then_some(ProviderChange {
            address,
            packages: Change { before, after },
            changes,
        }));
    }
    let [before, after] = sides.map(|side| side.views.first().and_then(|view| view.base.clone()));
    difference.base = (before != after && sides.iter().all(|side| side.knows_base))
        .then_some(Change { before, after });
    let [before, after] = sides.map(|side| {
        transport::packages(side.views)
            .values()
            .next()
            .map(|held| held.layout)
            .filter(|_| side.knows_layout)
    });
    difference.layout = before
        .zip(after)
        .filter(|(before, after)| before != after)
        .map(|(before, after)| Change { before, after });
    difference
}

impl Difference {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty()
            && self.removed.is_empty()
            && self.changed.is_empty()
            && self.base.is_none()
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
            sections.extend((!lines.is_empty()).then(|| format!("{heading}:\n\n{lines}")));
        }
        sections.extend(self.base.iter().map(|base| {
            format!(
                "Base image:\n\n- before: {}\n- after: {}\n",
                listing(&base.before),
                listing(&base.after)
            )
        }));
        sections.extend(
            self.layout
                .iter()
                .map(|layout| format!("Layout: {} -> {}\n", layout.before, layout.after)),
        );
        f.write_str(&if sections.is_empty() {
            "The providers and the base are the same.\n".to_owned()
        } else {
            sections.join("\n")
        })
    }
}
