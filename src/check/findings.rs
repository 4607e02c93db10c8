//! What a check finds, each thing once with all the units that share it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::hcl::{Place, Places};
use crate::provider::{Address, Constraint, Version};
use crate::support::phrase::listing;
use crate::support::platform::Platform;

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
    MissingTool,
    Engine,
    ToolVersion,
    PluginCache,
    CacheServer,
    Launcher,
    ChangedVariable,
}

/// A finding is one reason why `init` would fail, with its fix.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub kind: GapKind,
    pub message: String,
    pub detail: String,
    pub fix: String,
    #[serde(flatten)]
    pub(super) provider: Option<Sought>,
}

/// A worded finding is one finding as it reads for its own unit, and for all units like that one.
pub struct WordedFinding {
    pub own: Finding,
    pub general: Finding,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Sought {
    pub address: Address,
    pub constraint: Constraint,
    pub platform: Platform,
    /// These are the versions that the target has for this platform.
    pub holds: Vec<Version>,
}

/// This is something that `init` depends on, and that could not be checked.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unchecked {
    pub reason: String,
    pub fix: String,
}

/// These are the units that share something, and the places in their files that lead to it.
#[derive(Clone, Default, Serialize)]
pub struct Sharers {
    pub units: BTreeSet<String>,
    pub origins: BTreeSet<Place>,
}

/// A gap is a finding with all the units that it stops.
#[derive(Clone, Serialize)]
pub struct Gap {
    #[serde(flatten)]
    pub finding: Finding,
    #[serde(flatten)]
    pub sharers: Sharers,
    /// The finding without any one unit's names.
    #[serde(skip)]
    general: Finding,
}

/// An unchecked entry is what was not checked, with all the units that it may stop.
#[derive(Serialize)]
pub struct UncheckedEntry {
    #[serde(flatten)]
    pub unchecked: Unchecked,
    #[serde(flatten)]
    pub sharers: Sharers,
}

/// This collects what a check finds in many units, and what it cannot check.
#[derive(Default)]
pub struct Findings {
    gaps: BTreeMap<Finding, Gap>,
    unchecked: BTreeMap<Unchecked, Sharers>,
}

impl GapKind {
    pub fn headline(self) -> &'static str {
        match self {
            Self::NotInMirror => "provider not in mirror",
            Self::LockedHashes => "locked hashes do not match",
            Self::Constraints => "no version fits",
            Self::Unusable => "provider cannot be used",
            Self::CliConfig => "provider not taken from mirror",
            Self::RemoteModule => "remote module not in mirror",
            Self::LockFile => "terraform init refuses the lock file",
            Self::MissingTool => "tool not in runner",
            Self::Engine => "wrong engine",
            Self::ToolVersion => "tool version not allowed",
            Self::PluginCache => "plugin cache is the mirror",
            Self::Launcher => "launcher needed",
            Self::ChangedVariable => "variable changed by the launcher",
            Self::CacheServer => "cache server cannot read the mirror",
        }
    }
}

impl Finding {
    pub(super) fn new(kind: GapKind, subject: &str, detail: String, fix: String) -> Self {
        Self {
            kind,
            message: format!("{}: {subject}", kind.headline()),
            detail,
            fix,
            provider: None,
        }
    }

    /// Returns what follows the headline in its message.
    pub fn subject(&self) -> &str {
        self.message.split_once(": ").map_or(&self.message, |(_, subject)| subject)
    }
}

/// Most findings name no unit.
impl From<Finding> for WordedFinding {
    fn from(finding: Finding) -> Self {
        Self { own: finding.clone(), general: finding }
    }
}

impl Unchecked {
    pub(super) fn new(reason: &str, fix: &str) -> Self {
        Self { reason: reason.to_owned(), fix: fix.to_owned() }
    }
}

impl Gap {
    /// For a person, gaps that differ only in their units' own names are one.
    pub fn joined(gaps: &[Self]) -> Vec<Self> {
        let mut joined = BTreeMap::<&Finding, Self>::new();
        for gap in gaps {
            let Some(earlier) = joined.get_mut(&gap.general) else {
                joined.insert(&gap.general, gap.clone());
                continue;
            };
            earlier.finding = gap.general.clone();
            earlier.sharers.units.extend(gap.sharers.units.iter().cloned());
            earlier.sharers.origins.extend(gap.sharers.origins.iter().cloned());
        }
        joined.into_values().collect()
    }
}

impl Sharers {
    fn add(&mut self, unit: &str, places: impl IntoIterator<Item = Place>) {
        self.units.insert(unit.to_owned());
        self.origins.extend(places);
    }
}

impl Findings {
    pub(super) fn gap(
        &mut self,
        finding: impl Into<WordedFinding>,
        unit: &str,
        places: impl IntoIterator<Item = Place>,
    ) {
        let WordedFinding { own, general } = finding.into();
        let gap = self.gaps.entry(own).or_insert_with_key(|own| Gap {
            finding: own.clone(),
            sharers: Sharers::default(),
            general,
        });
        gap.sharers.add(unit, places);
    }

    pub(super) fn unchecked(
        &mut self,
        unchecked: Unchecked,
        unit: &str,
        places: impl IntoIterator<Item = Place>,
    ) {
        self.unchecked.entry(unchecked).or_default().add(unit, places);
    }

    pub fn finish(self) -> (Vec<Gap>, Vec<UncheckedEntry>) {
        let unchecked = self
            .unchecked
            .into_iter()
            .map(|(unchecked, sharers)| UncheckedEntry { unchecked, sharers });
        (self.gaps.into_values().collect(), unchecked.collect())
    }
}

impl fmt::Display for Sharers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&listing(&self.units))?;
        if !self.origins.is_empty() {
            write!(f, " at {}", Places::of(&self.origins).phrases().join("\nand at "))?;
        }
        Ok(())
    }
}

impl fmt::Display for UncheckedEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Unchecked { reason, fix } = &self.unchecked;
        write!(f, "not checked: {reason}\nfor {}\n{fix}", self.sharers)
    }
}
