//! Requirements, pins and published versions become a selection: a set of versions in which every
//! unit finds the one that its `init` will ask for.

mod blame;
mod need;
#[cfg(test)]
mod tests;
mod tools;
mod versions_tf;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

pub use self::blame::{Conflict, blame};
pub use self::need::{
    Contradiction, HashMismatch, Need, Wording, by_address, needs, needs_of_units,
};
pub use self::tools::{ToolEntry, ToolNeeds};
pub use self::versions_tf::versions_tf;
use crate::provider::{Address, Constraint, PackageId, Version};
use crate::scan::Requirement;
use crate::support::phrase::listing;
use crate::support::platform::Platform;
use crate::support::{error, parallel};

pub type Versions = BTreeMap<Address, BTreeSet<Version>>;

/// This says what becomes of a known version that no unit gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    /// The run has not seen every unit.
    Everything,
    /// The state still needs a provider on the day that its resources are removed.
    LastVersions,
    Nothing,
}

/// The rules are all that choosing versions depends on, beside the units.
pub struct Rules<'a> {
    /// This is what the project has been using.
    pub known: &'a Versions,
    pub keep: Keep,
    pub is_upgraded: &'a (dyn Fn(&Address) -> bool + Sync),
    pub newest: &'a (dyn Fn(&Address, &Constraint) -> Result<Version> + Sync),
    /// It tells whether a unit's own pin gives way to an upgrade, and to constraints that no longer
    /// allow it.
    pub moves_unit_pins: bool,
}

/// A choice is the version that one need gets.
pub struct Choice<'a> {
    pub need: Need<'a>,
    pub version: Version,
    /// This is what the unit got until now, where that is another version.
    pub moved_from: Option<Version>,
}

/// A selection is the versions that a mirror is to hold, and the choice for every need.
pub struct Selection<'a> {
    pub versions: Versions,
    /// They are in the order of their providers' addresses.
    pub choices: Vec<Choice<'a>>,
}

pub fn versions_of<'a>(ids: impl IntoIterator<Item = &'a PackageId>) -> Versions {
    let mut versions = Versions::new();
    for id in ids {
        versions.entry(id.address.clone()).or_default().insert(id.version.clone());
    }
    versions
}

impl Rules<'_> {
    fn kept_pin(&self, need: Need) -> Option<Version> {
        if self.moves_unit_pins && (self.is_upgraded)(&need.requirement.address) {
            return None;
        }
        need.valid_pin()
    }
}

pub fn select<'a>(needs: impl Iterator<Item = Need<'a>>, rules: &Rules) -> Result<Selection<'a>> {
    // Units that ask the same question get the same answer, and share one error.
    let mut groups = BTreeMap::<(&Address, &Constraint, Option<Version>), Vec<Need>>::new();
    for need in needs {
        groups
            .entry((&need.requirement.address, &need.requirement.constraint, need.locked_version()))
            .or_default()
            .push(need);
    }
    let groups: Vec<Vec<Need>> = groups.into_values().collect();
    let picks = error::all(parallel::map(&groups, |group| {
        let Requirement { address, constraint, .. } = group[0].requirement;
        pick(group[0], rules).map_err(|error| {
            blame(error, &format!("{address} {}", constraint.or_any()), group).into()
        })
    }))?;

    let mut versions =
        if rules.keep == Keep::Everything { rules.known.clone() } else { Versions::new() };
    let mut offered = versions.clone();
    for (group, pick) in groups.iter().zip(&picks) {
        offered.entry(group[0].requirement.address.clone()).or_default().insert(pick.clone());
    }
    // The engines never read our lock: a unit without a pin takes the highest match that it finds.
    let mut choices = Vec::new();
    for (group, pick) in groups.into_iter().zip(picks) {
        let first = group[0];
        let version = rules.kept_pin(first).or_else(|| first.highest_in(&offered)).unwrap_or(pick);
        let moved_from = first
            .locked_version()
            .or_else(|| first.highest_in(rules.known))
            .filter(|before| *before != version);
        versions.entry(first.requirement.address.clone()).or_default().insert(version.clone());
        choices.extend(group.into_iter().map(|need| Choice {
            need,
            version: version.clone(),
            moved_from: moved_from.clone(),
        }));
    }
    if rules.keep == Keep::LastVersions {
        for (address, known) in rules.known {
            versions
                .entry(address.clone())
                .or_insert_with(|| known.last().cloned().into_iter().collect());
        }
    }
    Ok(Selection { versions, choices })
}

fn pick(need: Need, rules: &Rules) -> Result<Version> {
    let Requirement { address, constraint, .. } = need.requirement;
    let can_move_pin = rules.moves_unit_pins && constraint.is_satisfiable();
    if !can_move_pin && let Some(contradiction) = need.contradiction() {
        return Err(contradiction.problem(need, Wording::ThisUnit).into());
    }
    if let Some(pinned) = rules.kept_pin(need) {
        return Ok(pinned);
    }
    if !(rules.is_upgraded)(address)
        && let Some(known) = need.highest_in(rules.known)
    {
        return Ok(known);
    }
    (rules.newest)(address, constraint)
}

impl<'a> Selection<'a> {
    /// Every version has every platform, as `init` has no fallback.
    pub fn packages(&self, platforms: &[Platform]) -> Vec<PackageId> {
        let releases = self
            .versions
            .iter()
            .flat_map(|(address, versions)| versions.iter().map(move |version| (address, version)));
        releases
            .flat_map(|(address, version)| {
                platforms.iter().map(move |platform| PackageId::new(address, version, platform))
            })
            .collect()
    }

    pub fn has(&self, id: &PackageId) -> bool {
        self.versions.get(&id.address).is_some_and(|versions| versions.contains(&id.version))
    }

    /// The needs that this package's version serves.
    pub fn users(&self, id: &PackageId) -> Vec<Need<'a>> {
        let choices = self.choices_for(&id.address).iter();
        choices.filter(|choice| choice.version == id.version).map(|choice| choice.need).collect()
    }

    pub fn choices_for(&self, address: &Address) -> &[Choice<'a>] {
        let start = self.choices.partition_point(|it| it.need.requirement.address < *address);
        let end = self.choices.partition_point(|it| it.need.requirement.address <= *address);
        &self.choices[start..end]
    }

    /// Returns a sentence for each change of version that some units undergo.
    pub fn moves(&self) -> Vec<String> {
        let mut moves = BTreeMap::<_, BTreeSet<&str>>::new();
        for Choice { need, version, moved_from } in &self.choices {
            if let Some(before) = moved_from {
                moves
                    .entry((&need.requirement.address, before, version))
                    .or_default()
                    .insert(need.asker);
            }
        }
        moves
            .into_iter()
            .map(|((address, before, after), units)| {
                format!("{address} moves from {before} to {after} for {}", listing(units))
            })
            .collect()
    }
}
