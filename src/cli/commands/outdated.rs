use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, terminal};
use crate::ops::{self, Blocker, Outdated, OutdatedEntry, OutdatedKind, Users};
use crate::support::error::{self, problem};
use crate::support::layout;

/// Shows which providers, modules and tools have newer versions, and what holds them back
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfbake outdated live\n\n\
    It changes nothing. The exit status is 1 if a newer version exists.")]
pub struct Args {
    #[command(flatten)]
    repository: Repository,
    #[command(flatten)]
    output: Json,
}

#[derive(Serialize)]
struct Report<'a> {
    outdated: usize,
    entries: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    entry: &'a OutdatedEntry,
    #[serde(flatten)]
    users: &'a Users,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        if self.repository.offline {
            return Err(problem!("`tfbake outdated` must ask the sources for newer versions")
                .hint("remove --offline")
                .into());
        }
        let (project, services) =
            settings.project(&self.repository, &Platforms::default(), &Mirroring::default())?;
        let Outdated { entries, failures } = ops::outdated(&project, &services)?;
        let report = Report {
            outdated: entries.values().filter(|users| !users.held_by.is_empty()).count(),
            entries: entries.iter().map(|(entry, users)| Entry { entry, users }).collect(),
        };
        terminal::report(self.output.json, &report, || report.text())?;
        error::none(failures)?;
        Ok((report.outdated == 0).into())
    }
}

impl Report<'_> {
    fn text(&self) -> String {
        let mut rows = vec![["", "Pinned", "Allowed", "Newest"].map(String::from)];
        for Entry { entry, .. } in &self.entries {
            let OutdatedEntry { kind, name, pinned, allowed, newest } = entry;
            rows.push([
                match kind {
                    OutdatedKind::Provider => name.clone(),
                    OutdatedKind::Module => format!("module {name}"),
                    OutdatedKind::Tool => format!("tool {name}"),
                },
                pinned.clone().unwrap_or("-".to_owned()),
                allowed.clone().unwrap_or("-".to_owned()),
                newest.clone().unwrap_or("not known".to_owned()),
            ]);
        }
        let blockers = || self.entries.iter().flat_map(|entry| &entry.users.held_by);
        let mut lines = layout::table(0, &rows);
        for (line, Entry { users, .. }) in lines[1..].iter_mut().zip(&self.entries) {
            for blocker in summary_of(&users.held_by) {
                *line += &layout::paragraph(2, &format!("held back by {blocker}"));
            }
        }
        let mut out = lines.concat();
        out += &format!("Outdated: {} of {}", self.outdated, self.entries.len());
        let is_open = |it: &&Entry| it.entry.newest.is_none() && it.users.held_by.is_empty();
        out += &match self.entries.iter().filter(is_open).count() {
            0 => "\n".to_owned(),
            count => format!("; for {count} the newest version is not known\n"),
        };
        if blockers().any(|blocker| matches!(blocker, Blocker::UnitLock { .. })) {
            out +=
                "To upgrade, run `tfbake lock-units --upgrade` and then `tfbake lock --upgrade`.\n";
        } else if blockers().any(|blocker| *blocker == Blocker::Lock) {
            out += "To upgrade, run `tfbake lock --upgrade`.\n";
        }
        out
    }
}

/// Of the units' lock files, of equal constraints, and of those in one remote module, the first
/// stands for all.
fn summary_of(blockers: &BTreeSet<Blocker>) -> Vec<String> {
    let mut groups = BTreeMap::<(u8, &str), Vec<&Blocker>>::new();
    for blocker in blockers {
        let group = match blocker {
            Blocker::UnitLock { .. } => (0, ""),
            Blocker::Lock => (1, ""),
            Blocker::Constraint { constraint, place } => match place.module() {
                None => (2, constraint.as_str()),
                Some(module) => (3, module),
            },
        };
        groups.entry(group).or_default().push(blocker);
    }
    let summary = |group: Vec<&Blocker>| match group.len() {
        1 => group[0].to_string(),
        count => format!("{} and {} more", group[0], count - 1),
    };
    groups.into_values().map(summary).collect()
}
