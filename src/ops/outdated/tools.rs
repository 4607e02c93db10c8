//! What is newer than each baked tool.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::{Blocker, Outdated, OutdatedEntry, OutdatedKind};
use crate::lock::Lock;
use crate::project::{Project, Services};
use crate::provider::Version;
use crate::resolve::ToolNeeds;
use crate::scan::Unit;
use crate::support::error::Problem;
use crate::support::parallel;
use crate::tool::ToolVersion;

impl Outdated {
    pub(super) fn add_tools(
        &mut self,
        project: &Project,
        units: &[Unit],
        lock: &Lock,
        services: &Services,
    ) {
        let (fetcher, version_files) = (project.tool_fetcher(services), project.version_files());
        let answers = parallel::map(&project.tools, |entry| {
            let releases = fetcher.versions(&entry.source);
            let releases =
                releases.with_context(|| format!("cannot list the releases of {}", entry.name))?;
            Ok((ToolNeeds::new(entry, units, &version_files)?, releases))
        });
        for answer in answers {
            let added = answer.and_then(|(needs, releases)| self.add_tool(&needs, &releases, lock));
            self.failures.extend(added.err().map(Problem::wrap));
        }
    }

    /// Adds an entry for each version that is wanted. With no `releases`, what is newer is not known.
    fn add_tool(
        &mut self,
        needs: &ToolNeeds,
        releases: &BTreeSet<Version>,
        lock: &Lock,
    ) -> Result<()> {
        let pins =
            Vec::from_iter(lock.pins().tools().filter(|pin| pin.id.name == needs.entry.name));
        let stable = releases.iter().rfind(|version| !version.is_prerelease());
        let mut further = Vec::new();
        for (position, demand) in needs.demands.iter().enumerate().rev() {
            let allowed = match demand.only_version() {
                Some(version) => Some(version.clone()),
                None if releases.is_empty() => None,
                None => Some(needs.choose(position, releases, &further)?),
            };
            let pinned = needs.pinned_for(
                position,
                pins.iter().copied().filter(|pin| {
                    demand.allows(&pin.id.version) || (pin.is_default && position == 0)
                }),
            );
            let newest = stable.cloned().map(|stable| {
                allowed
                    .as_ref()
                    .and_then(ToolVersion::numbered)
                    .into_iter()
                    .fold(stable, Version::max)
            });
            let newest = newest.map(ToolVersion::from);

            let mut blockers = Vec::new();
            if pinned.is_some() && allowed.is_some() && pinned != allowed.as_ref() {
                blockers.push(Blocker::Lock);
            }
            if let Some(newest) = newest.as_ref().filter(|_| newest != allowed) {
                let terms = needs.terms_against(position, newest).into_iter();
                blockers.extend(
                    terms.map(|(place, constraint)| Blocker::Constraint { constraint, place }),
                );
            }
            let entry = OutdatedEntry {
                kind: OutdatedKind::Tool,
                name: needs.entry.name.to_string(),
                pinned: pinned.map(ToString::to_string),
                allowed: allowed.as_ref().map(ToString::to_string),
                newest: newest.as_ref().map(ToString::to_string),
            };
            let users = self.entries.entry(entry).or_default();
            users.held_by.extend(blockers);
            users
                .units
                .extend(needs.units.iter().filter(|_| position == 0).map(|it| it.path.clone()));
            further.extend(allowed);
        }
        Ok(())
    }
}
