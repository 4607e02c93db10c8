use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use crate::artifact::{ArtifactKind, ArtifactPin, ByKind};
use crate::build::{self, BuildOutcome, Goal};
use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::pin_table::{self, PinTable};
use crate::cli::{Answer, Settings, terminal};
use crate::lock::{self, LockDiff, LockedBase, PinChange};
use crate::project::Project;
use crate::provider::{Engine, KeyFingerprint, Layout, Pin, Trust};
use crate::support::layout;
use crate::support::phrase::{count, on_one_line};
use crate::{launcher, module};

/// Downloads and verifies providers, modules and tools into a mirror directory; it also writes
/// .terraformrc and tfbake.lock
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
    pub contents: String,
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
        let summary = |state| {
            layout::paragraph(0, &format!("{}; {} {state}", self.contents, lock::FILE_NAME))
        };
        let Some(diff) = self.changes else { return summary("is unchanged") };
        let mut out = change_table(&diff.pins, project.scope.engines[0]);
        if diff.layers > 0 {
            out += &format!("Pinned the image layer of {}\n", count(diff.layers, "package"));
        }
        out + &summary("was updated")
    }
}

/// Lists what was removed, added and changed, and then each signer that has changed.
fn change_table(changes: &[PinChange], engine: Engine) -> String {
    let rank_and_verb = |change: &PinChange| match change {
        PinChange::Removed { .. } => (0, "Removed"),
        PinChange::Added { .. } => (1, "Added"),
        PinChange::Replaced { .. } | PinChange::Moved { .. } => (2, "Changed"),
    };
    let mut sorted = Vec::from_iter(changes);
    // Only packages are so many that they are sorted by what has happened to them.
    sorted.sort_by_key(|change| match change.pin() {
        ArtifactPin::Package(_) => rank_and_verb(change).0,
        _ => u8::MAX,
    });
    let mut table = PinTable::default();
    for change in sorted {
        let pin = change.pin();
        let mut row = [vec![rank_and_verb(change).1.to_owned()], pin_table::cells(pin)].concat();
        if let Some(package) = pin.as_package() {
            row[1] = package.id.address.short(engine);
        }
        table.add(pin.trust(), row);
    }
    let new_keys = new_keys(changes);
    let mut out = table.text(&Vec::from_iter(new_keys.iter().flat_map(|it| [it.1, it.2])));
    for (name, old, new) in new_keys {
        let line = format!("The key of {name} has changed: it was {}, and is now {}", old.0, new.0);
        out += &layout::paragraph(0, &on_one_line(&line));
    }
    out
}

/// Returns each provider or tool whose new version has another key, with the old key and the new.
fn new_keys(changes: &[PinChange]) -> BTreeSet<(String, &KeyFingerprint, &KeyFingerprint)> {
    fn signer(pin: &ArtifactPin) -> Option<(String, &KeyFingerprint)> {
        let Some(Trust::Signed { key }) = pin.trust() else { return None };
        Some((pin_table::cells(pin).swap_remove(0), key))
    }
    let (mut before, mut after) = (BTreeMap::<_, BTreeSet<_>>::new(), Vec::new());
    for change in changes {
        let (old, new) = match change {
            PinChange::Added { new } => (None, Some(new)),
            PinChange::Removed { old } => (Some(old), None),
            PinChange::Replaced { old, new } | PinChange::Moved { old, new } => {
                (Some(old), Some(new))
            }
        };
        if let Some((name, key)) = old.and_then(signer) {
            before.entry(name).or_default().insert(key);
        }
        after.extend(new.and_then(signer));
    }
    let changed = |(name, new): (String, _)| {
        let old = before.get(&name).filter(|keys| !keys.contains(new))?;
        Some((name, *old.first()?, new))
    };
    after.into_iter().filter_map(changed).collect()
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
        let had_modules = project.mirror.path.join(module::FOLDER).is_dir();
        let outcome = build::run(&project, &lock_options, goal, &services)?;
        let report = Report::new(&outcome, &project, settings);
        if outcome.has_mirror && outcome.pins.has(ArtifactKind::Module) && !had_modules {
            let mirror = settings.shown(&project.mirror.path);
            launcher::note_if_absent(&mirror, &services.environment, &services.progress);
        }
        terminal::report(self.output.json, &report, || report.text(&project))?;
        Ok(Answer::Yes)
    }
}
