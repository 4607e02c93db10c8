//! Which versions of a baked tool will do: by its `[[tool]]`, the version files and the units.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::fetch::tool::ToolSource;
use crate::hcl::Place;
use crate::provider::Version;
use crate::scan::{ToolConstraint, Unit, VersionFiles};
use crate::support::error::{Problem, problem};
use crate::support::phrase::listing;
use crate::tool::{Tool, ToolName, ToolPin, ToolVersion, VersionRule};

/// A tool entry is one `[[tool]]`, once it has been checked.
pub struct ToolEntry {
    pub name: ToolName,
    /// There is one for each version that is wanted. With none, the repository decides.
    pub versions: Vec<VersionRule>,
    pub source: ToolSource,
    pub place: Place,
}

/// A tool demand is one version that is wanted, by all the rules that it must meet.
#[derive(Default)]
pub struct ToolDemand {
    pub rules: BTreeMap<Place, VersionRule>,
}

/// The needs are all that bears on the versions of one tool.
pub struct ToolNeeds<'a> {
    pub entry: &'a ToolEntry,
    /// The first is for the version that has the plain name.
    pub demands: Vec<ToolDemand>,
    /// These are the units that run that version.
    pub units: Vec<&'a Unit>,
    /// Each is what some of those units ask of it together.
    constraints: BTreeSet<Vec<&'a ToolConstraint>>,
}

impl ToolEntry {
    /// Returns a rule for each version that a target must have. With no setting, any one will do.
    pub fn rules(&self) -> Vec<VersionRule> {
        if self.versions.is_empty() { vec![VersionRule::default()] } else { self.versions.clone() }
    }
}

impl ToolDemand {
    pub fn only_version(&self) -> Option<&ToolVersion> {
        self.rules.values().find_map(VersionRule::only_version)
    }

    pub fn allows(&self, version: &ToolVersion) -> bool {
        self.rules.values().all(|rule| rule.allows(version))
    }

    /// Returns the releases that it allows, with the one that it prefers first.
    fn ranked<'v>(&self, releases: &'v BTreeSet<Version>) -> Vec<&'v Version> {
        let takes_prereleases = self.rules.values().any(VersionRule::names_prereleases);
        let mut ranked = Vec::from_iter(releases.iter().filter(|version| {
            (takes_prereleases || !version.is_prerelease())
                && self.allows(&(*version).clone().into())
        }));
        if !self.takes_oldest() {
            ranked.reverse();
        }
        ranked
    }

    fn takes_oldest(&self) -> bool {
        self.rules.values().any(|rule| rule.takes_oldest)
    }

    /// Returns each rule with its place.
    pub fn terms(&self) -> Vec<String> {
        self.rules.iter().map(|(place, rule)| format!("{rule} at {place}")).collect()
    }
}

impl<'a> ToolNeeds<'a> {
    pub fn new(
        entry: &'a ToolEntry,
        all: &'a [Unit],
        version_files: &VersionFiles,
    ) -> Result<Self> {
        let of_setting =
            |rule: &VersionRule| ToolDemand { rules: [(entry.place.clone(), rule.clone())].into() };
        let demands = entry.versions.iter().map(of_setting).collect();
        let mut needs = Self { entry, demands, units: Vec::new(), constraints: BTreeSet::new() };
        let Some(tool) = entry.name.known() else { return Ok(needs) };

        needs.units = all.iter().filter(|unit| unit.runs(tool)).collect();
        for unit in &needs.units {
            let engine = tool.engine().unwrap_or(unit.engine);
            let constraints = unit.toolchain.constraints.iter();
            needs.constraints.insert(constraints.filter(|it| it.subject(engine) == tool).collect());
        }
        if needs.demands.is_empty() {
            let askers = if needs.units.is_empty() { &all.iter().collect() } else { &needs.units };
            let demand = of_version_files(tool, askers, version_files);
            needs.demands.push(demand.map_err(|error| needs.asking(Problem::wrap(error)))?);
        }
        Ok(needs)
    }

    /// Tells whether a version that is pinned may stay for the demand at this position. `further` are
    /// the versions of the demands after the first.
    pub fn accepts(&self, position: usize, version: &ToolVersion, further: &[ToolVersion]) -> bool {
        let demand = &self.demands[position];
        let is_served = |constraints: &Vec<&ToolConstraint>| {
            [version].into_iter().chain(further).any(|it| self.meets(constraints, it))
        };
        let is_free = position > 0 || demand.only_version().is_some();
        demand.allows(version) && (is_free || self.constraints.iter().all(is_served))
    }

    /// Chooses among the releases for the demand at this position, which names no one version.
    pub fn choose(
        &self,
        position: usize,
        releases: &BTreeSet<Version>,
        further: &[ToolVersion],
    ) -> Result<ToolVersion, Problem> {
        let demand = &self.demands[position];
        let ranked = demand.ranked(releases).into_iter().cloned().map(ToolVersion::from);
        let ranked = Vec::from_iter(ranked);
        let mut binding = Vec::from_iter(self.constraints.iter().filter(|_| position == 0));
        if demand.takes_oldest() && binding.iter().all(|constraints| constraints.is_empty()) {
            let terms = listing(demand.rules.keys());
            return Err(self.asking(problem!(
                "{terms} asks for the oldest version that the units allow, and they allow any"
            )));
        }
        // A further version is there for the units that the first cannot serve.
        binding.retain(|constraints| {
            let is_met_by =
                |versions: &[ToolVersion]| versions.iter().any(|it| self.meets(constraints, it));
            is_met_by(&ranked) || !is_met_by(further)
        });
        let is_allowed = |version: &&ToolVersion| binding.iter().all(|it| self.meets(it, version));
        if let Some(version) = ranked.iter().find(is_allowed) {
            return Ok(version.clone());
        }

        let mut terms = BTreeSet::from_iter(demand.terms());
        for version in &ranked {
            let against = self.terms_against(position, version);
            terms.extend(against.iter().map(|(place, term)| format!("{term} at {place}")));
        }
        let newest = listing(releases.iter().rev());
        Err(problem!(
            "no release of {} meets {}; there are {newest}",
            self.entry.name,
            listing(terms)
        )
        .hint(format!(
            "change one of those, or list several versions in the [[tool]] at {}",
            self.entry.place
        ))
        .verdict())
    }

    /// Returns the version of the pin that the demand at this position has most likely made.
    pub fn pinned_for<'p>(
        &self,
        position: usize,
        pins: impl Iterator<Item = &'p ToolPin>,
    ) -> Option<&'p ToolVersion> {
        let rank = |pin: &&ToolPin| (pin.is_default == (position == 0), pin.id.version.numbered());
        pins.max_by_key(rank).map(|pin| &pin.id.version)
    }

    /// Returns all that rules the version out for the demand at this position, each by its place.
    pub fn terms_against(&self, position: usize, version: &ToolVersion) -> BTreeMap<Place, String> {
        let mut terms = BTreeMap::new();
        for (place, rule) in &self.demands[position].rules {
            if !rule.allows(version) || rule.takes_oldest {
                terms.insert(place.clone(), rule.to_string());
            }
        }
        for constraint in self.constraints.iter().flatten().filter(|_| position == 0) {
            if let Some(text) = &constraint.setting.text
                && !self.meets(&[constraint], version)
            {
                terms.insert(constraint.setting.place.clone(), text.trim().to_owned());
            }
        }
        terms
    }

    fn meets(&self, constraints: &[&ToolConstraint], version: &ToolVersion) -> bool {
        let Some((tool, version)) = self.entry.name.known().zip(version.numbered()) else {
            return true;
        };
        !constraints.iter().any(|constraint| constraint.rules_out(tool, &version))
    }

    /// Adds the way out of every doubt about a version.
    pub fn asking(&self, problem: Problem) -> Problem {
        let ToolEntry { name, place, .. } = self.entry;
        problem.hint(format!(
            "give the [[tool]] for {name} at {place} an exact version, as in version = \"1.9.8\", \
             or a list of them"
        ))
    }
}

fn of_version_files(tool: Tool, units: &[&Unit], files: &VersionFiles) -> Result<ToolDemand> {
    let mut demand = ToolDemand::default();
    for unit in units {
        if let Some(line) = files.nearest(&unit.folder, tool)?
            && !demand.rules.contains_key(&line.place)
        {
            demand.rules.insert(line.place.clone(), line.rule()?);
        }
    }
    match demand.only_version() {
        Some(version) if !demand.allows(version) => {
            Err(problem!("the version files disagree about {tool}: {}", listing(demand.terms()))
                .into())
        }
        _ => Ok(demand),
    }
}
