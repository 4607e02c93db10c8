use anyhow::Result;
use serde::Serialize;

use crate::artifact::{ArtifactKind, ArtifactPin, ByKind};
use crate::build::{self, BuildOutcome, Goal};
use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, terminal};
use crate::launcher;
use crate::lock::{self, LockDiff, LockedBase, PinChange};
use crate::project::Project;
use crate::provider::{Engine, Layout, Pin};
use crate::support::phrase::count;

/// Downloads and verifies the providers, modules and tools into a mirror, with .terraformrc and tfbake.lock
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tfbake mirror live --platform linux_amd64 --platform darwin_arm64\n  \
    tfbake mirror --upgrade-provider hashicorp/vault\n  tfbake mirror --pin-from docker://registry.example/runner:v9"
)]
pub struct Args {
    #[command(flatten)]
    pub repository: Repository,
    #[command(flatten)]
    pub platforms: Platforms,
    #[command(flatten)]
    pub mirroring: Mirroring,
    #[command(flatten)]
    pub output: Json,
}

/// The report is what `lock` and `mirror` print, and part of what `build` does.
#[derive(Serialize)]
pub struct Report<'a> {
    /// It is `None` for `lock`, and under `--no-mirror`.
    mirror: Option<String>,
    layout: Layout,
    lock_changed: bool,
    base: &'a Option<LockedBase>,
    providers: &'a [Pin],
    #[serde(flatten)]
    others: &'a ByKind<ArtifactPin>,
    moves: &'a [String],
    /// It counts the artifacts, and says where they are.
    #[serde(skip)]
    contents: String,
    #[serde(skip)]
    changes: Option<&'a LockDiff>,
}

impl<'a> Report<'a> {
    pub fn new(outcome: &'a BuildOutcome, project: &Project, settings: &Settings) -> Self {
        let BuildOutcome { pins, changes, base, moves, .. } = outcome;
        let mirror = outcome.has_mirror.then(|| settings.shown(&project.mirror.path));
        let contents = match mirror.as_deref().or(outcome.published.as_ref().map(|_| "the image")) {
            Some(place) => format!("{} in {place}", pins.counts()),
            None => pins.counts(),
        };
        Self {
            mirror,
            layout: project.mirror.layout,
            lock_changed: changes.is_some(),
            changes: changes.as_ref(),
            base,
            providers: &pins.packages,
            others: &pins.others,
            contents,
            moves,
        }
    }

    /// It lists what has changed in the lock, and counts the rest.
    pub fn text(&self, project: &Project) -> String {
        let summary = format!("{}; {}", self.contents, lock::FILE_NAME);
        let Some(diff) = self.changes else { return format!("{summary} is unchanged\n") };
        let mut out = change_tables(&diff.pins, project.scope.engines[0]);
        if diff.layers > 0 {
            out += &format!("Pinned the image layer of {}\n", count(diff.layers, "package"));
        }
        format!("{out}{summary} was updated\n")
    }
}

/// Makes a table for each kind of artifact.
fn change_tables(changes: &[PinChange], engine: Engine) -> String {
    let mut tables = ByKind::new();
    for change in changes {
        let (mut rank, verb) = match change {
            PinChange::Removed { .. } => (0, "Removed"),
            PinChange::Added { .. } => (1, "Added"),
            PinChange::Replaced { .. } | PinChange::Moved { .. } => (2, "Changed"),
        };
        let pin = change.pin();
        let mut row = [vec![verb.to_owned()], pin.columns()].concat();
        match pin.as_package() {
            Some(pin) => row[1] = pin.id.address.short(engine),
            // Only packages are so many that they are sorted by what has happened to them.
            None => rank = 0,
        }
        tables.entry(pin.kind()).or_default().push((rank, row));
    }
    let mut out = String::new();
    for mut rows in tables.into_values() {
        rows.sort_by_key(|(rank, _)| *rank);
        out += &terminal::table("", &Vec::from_iter(rows.into_iter().map(|(_, row)| row)));
    }
    out
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        self.run_for(&Goal::Mirror, settings)
    }

    pub fn run_for(self, goal: &Goal, settings: &Settings) -> Result<Answer> {
        if let Some(tag) = settings.config.image.tag.first() {
            settings.registries.prefer(tag);
        }
        let (project, services) =
            settings.project(&self.repository, &self.platforms, &self.mirroring)?;
        let lock_options = settings.lock_options(&self.mirroring, &project.scope.engines)?;
        let outcome = build::run(&project, &lock_options, goal, &services)?;
        let report = Report::new(&outcome, &project, settings);
        if outcome.has_mirror && outcome.pins.has(ArtifactKind::Module) {
            let mirror = settings.shown(&project.mirror.path);
            launcher::note_if_absent(&mirror, &services.environment, &services.progress);
        }
        terminal::report(self.output.json, &report, || report.text(&project))?;
        Ok(Answer::Yes)
    }
}
