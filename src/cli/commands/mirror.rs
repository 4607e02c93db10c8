use anyhow::Result;
use serde::Serialize;

use super::exec::note_if_no_launcher;
use crate::baked::ModulePin;
use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, terminal};
use crate::lock::{self, LockedBase};
use crate::pipeline::{self, Goal, Outcome, Project};
use crate::provider::{Layout, Pin};

/// Downloads and verifies the providers and modules into a mirror, with .terraformrc and tfbake.lock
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

/// The report is what `mirror` prints, and part of what `build` does.
#[derive(Serialize)]
pub struct Report<'a> {
    mirror: String,
    layout: Layout,
    lock_changed: bool,
    base: &'a Option<LockedBase>,
    providers: &'a [Pin],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    modules: Vec<&'a ModulePin>,
    moves: &'a [String],
}

impl<'a> Report<'a> {
    pub fn new(outcome: &'a Outcome, project: &Project, settings: &Settings) -> Self {
        let Outcome { packages, modules, lock_changed, base, moves, .. } = outcome;
        Self {
            mirror: settings.shown(&project.mirror_path),
            layout: project.layout,
            lock_changed: *lock_changed,
            base,
            providers: packages,
            modules: modules.iter().collect(),
            moves,
        }
    }

    pub fn text(&self, project: &Project) -> String {
        let row = |pin: &Pin| {
            [
                pin.id.address.short(project.engines[0]),
                pin.id.version.to_string(),
                pin.id.platform.to_string(),
                pin.trust.to_string(),
            ]
        };
        let lock = format!(
            "{} {}",
            lock::FILE_NAME,
            if self.lock_changed { "was updated" } else { "is unchanged" }
        );
        let table = terminal::table("", &self.providers.iter().map(row).collect::<Vec<_>>());
        let modules = terminal::module_table(self.modules.iter().copied());
        let contents = terminal::packages_and_modules(self.providers.len(), self.modules.len());
        format!("{table}{modules}{contents} in {}; {lock}\n", self.mirror)
    }
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        if let Some(tag) = settings.config.image.tag.first() {
            settings.registries.prefer(tag);
        }
        let (project, services) =
            settings.project(&self.repository, &self.platforms, &self.mirroring)?;
        let actions = settings.actions(&self.mirroring, &project.engines)?;
        let base = settings.base(&self.mirroring)?;
        let outcome = pipeline::run(&project, &actions, &Goal::Mirror { base }, &services)?;
        let report = Report::new(&outcome, &project, settings);
        if !report.modules.is_empty() {
            note_if_no_launcher(&report.mirror, settings);
        }
        terminal::report(self.output.json, &report, || report.text(&project))?;
        Ok(Answer::Yes)
    }
}
