use anyhow::Result;
use serde::Serialize;

use crate::build::{self, BuildOutcome, Goal};
use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, terminal};
use crate::launcher;
use crate::lock::{self, LockedBase, PinChanges};
use crate::module::{ModuleChange, ModulePin};
use crate::project::Project;
use crate::provider::{Layout, Pin};
use crate::support::phrase::count;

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
    /// `None` under `--no-mirror`.
    mirror: Option<String>,
    layout: Layout,
    lock_changed: bool,
    base: &'a Option<LockedBase>,
    providers: &'a [Pin],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    modules: Vec<&'a ModulePin>,
    moves: &'a [String],
    #[serde(skip)]
    changes: Option<&'a PinChanges>,
}

impl<'a> Report<'a> {
    pub fn new(outcome: &'a BuildOutcome, project: &Project, settings: &Settings) -> Self {
        let BuildOutcome { packages, modules, changes, base, moves, .. } = outcome;
        Self {
            mirror: outcome.has_mirror.then(|| settings.shown(&project.mirror_path)),
            layout: project.layout,
            lock_changed: changes.is_some(),
            changes: changes.as_ref(),
            base,
            providers: packages,
            modules: modules.iter().collect(),
            moves,
        }
    }

    /// It lists what has changed in the lock, and counts the rest.
    pub fn text(&self, project: &Project) -> String {
        let contents = terminal::packages_and_modules(self.providers.len(), self.modules.len());
        let place = self.mirror.as_deref().unwrap_or("the image");
        let summary = format!("{contents} in {place}; {}", lock::FILE_NAME);
        let Some(PinChanges { added, changed, removed, modules, layers }) = self.changes else {
            return format!("{summary} is unchanged\n");
        };
        let mut packages = Vec::new();
        for (verb, pins) in [("Removed", removed), ("Added", added), ("Changed", changed)] {
            for Pin { id, trust, .. } in pins {
                let address = id.address.short(project.engines[0]);
                packages.push([
                    verb.to_owned(),
                    address,
                    id.version.to_string(),
                    id.platform.to_string(),
                    trust.to_string(),
                ]);
            }
        }
        let module_row = |change: &ModuleChange| {
            let (verb, pin) = match change {
                ModuleChange::Added { new } => ("Added", new),
                ModuleChange::Removed { old } => ("Removed", old),
                ModuleChange::Replaced { new, .. } | ModuleChange::Moved { new, .. } => {
                    ("Changed", new)
                }
            };
            [
                verb.to_owned(),
                format!("module {}", pin.id.source),
                pin.id.revision.clone(),
                pin.short_content(),
            ]
        };
        let modules: Vec<_> = modules.iter().map(module_row).collect();
        let layers = match layers {
            0 => String::new(),
            _ => format!("Pinned the image layer of {}\n", count(*layers, "package")),
        };
        format!(
            "{}{}{layers}{summary} was updated\n",
            terminal::table("", &packages),
            terminal::table("", &modules)
        )
    }
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        if let Some(tag) = settings.config.image.tag.first() {
            settings.registries.prefer(tag);
        }
        let (project, services) =
            settings.project(&self.repository, &self.platforms, &self.mirroring)?;
        let lock_options = settings.lock_options(&self.mirroring, &project.engines)?;
        let outcome = build::run(&project, &lock_options, &Goal::Mirror, &services)?;
        let report = Report::new(&outcome, &project, settings);
        if !report.modules.is_empty() {
            let mirror = settings.shown(&project.mirror_path);
            launcher::note_if_absent(&mirror, &services.environment, &services.progress);
        }
        terminal::report(self.output.json, &report, || report.text(&project))?;
        Ok(Answer::Yes)
    }
}
