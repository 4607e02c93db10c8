use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, terminal};
use crate::ops::{self, Blocker, Outdated, OutdatedEntry, OutdatedKind, Users};
use crate::support::error::{self, problem};

/// Shows what is pinned, what is newer, and what holds it back
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfbake outdated live\n\n\
    It changes nothing. The exit status is 1 where something newer exists.")]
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
            return Err(problem!("only the sources know what is newer")
                .hint("leave out --offline")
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
        let mut rows = vec![["", "Pinned", "Allowed", "Newest", "Held back by"].map(String::from)];
        for Entry { entry, users } in &self.entries {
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
                summary_of(&users.held_by),
            ]);
        }
        let blockers = || self.entries.iter().flat_map(|entry| &entry.users.held_by);
        let mut out = terminal::table("", &rows);
        out += &format!("{} of {} have something newer", self.outdated, self.entries.len());
        let is_open = |it: &&Entry| it.entry.newest.is_none() && it.users.held_by.is_empty();
        out += &match self.entries.iter().filter(is_open).count() {
            0 => "\n".to_owned(),
            count => format!(", and for {count} that is not known\n"),
        };
        if blockers().any(|blocker| matches!(blocker, Blocker::UnitLock { .. })) {
            out += "`tfbake lock-units --upgrade` and then `tfbake mirror --upgrade` take what is allowed.\n";
        } else if blockers().any(|blocker| *blocker == Blocker::Lock) {
            out += "`tfbake mirror --upgrade` takes what is allowed.\n";
        }
        out
    }
}

/// Of holds that differ only in their files, the first stands for all.
fn summary_of(blockers: &BTreeSet<Blocker>) -> String {
    let is_alike = |one: &&Blocker, other: &&Blocker| match (one, other) {
        (Blocker::UnitLock { .. }, Blocker::UnitLock { .. }) => true,
        (Blocker::Constraint { constraint, .. }, Blocker::Constraint { constraint: other, .. }) => {
            constraint == other
        }
        _ => false,
    };
    let mut parts = Vec::new();
    for alike in Vec::from_iter(blockers).chunk_by(is_alike) {
        parts.push(match alike.len() {
            1 => alike[0].to_string(),
            count => format!("{} and {} more", alike[0], count - 1),
        });
    }
    parts.join("; ")
}
