mod annotations;
mod report;

use std::path::PathBuf;

use anyhow::Result;

pub use self::annotations::annotate;
pub use self::report::text;
use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, terminal};
use crate::image::BaseName;
use crate::inspect::Location;
use crate::ops;
use crate::ops::{CheckOutcome, CheckRequest};
use crate::project::ModuleMode;
use crate::provider::Layout;
use crate::scan::PulledState;
use crate::support::error::{self, Problem};

/// Checks that a lock, a mirror or an image has everything that the units need
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tfbake check\n  tfbake check --locked --strict\n  tfbake check live --against docker://registry.example/runner:v9\n  \
    terraform -chdir=live/db state pull | tfbake check --state -\n\n\
    It does not contact any provider's source. The exit status is 1 if something is missing."
)]
pub struct Args {
    #[command(flatten)]
    repository: Repository,
    /// What to check: a lock, a mirror directory, a .tar archive or docker://REF [default:
    /// tfbake.lock; inside a runner and without --locked, the runner's mirror]
    #[arg(long, value_name = "TARGET")]
    against: Option<Location>,
    /// Also fail if the lock is out of date, as `tfbake build --locked` would
    #[arg(long)]
    locked: bool,
    /// Also fail for anything that could not be checked, and for warnings about the job
    #[arg(long)]
    strict: bool,
    /// Also check the providers in this output of `terraform state pull`; can be repeated
    #[arg(long, value_name = "FILE")]
    state: Vec<PathBuf>,
    #[command(flatten)]
    platforms: Platforms,
    /// When checking a lock, the layout that the build uses [default: packed]
    #[arg(long, env = "TFBAKE_LAYOUT", ignore_case = true)]
    layout: Option<Layout>,
    /// Whether the build bakes remote modules [default: bake]
    #[arg(long, env = "TFBAKE_MODULES", value_name = "MODE", ignore_case = true)]
    modules: Option<ModuleMode>,
    /// When checking a lock, the base that the build uses
    #[arg(long, env = "TFBAKE_BASE", value_name = "REF")]
    base: Option<BaseName>,
    #[command(flatten)]
    output: Json,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let mirroring = Mirroring {
            layout: self.layout,
            modules: self.modules,
            base: self.base.clone(),
            ..Mirroring::default()
        };
        let (project, services) =
            settings.project(&self.repository, &self.platforms, &mirroring)?;
        let request = CheckRequest {
            against: self.against.clone(),
            locked: self.locked,
            strict: self.strict,
            states: error::all(self.state.iter().map(|path| PulledState::read(path)))?,
            has_named_platforms: !self.platforms.platform.is_empty(),
            path_arguments: self.path_arguments(),
        };
        let CheckOutcome { report, is_no, mut failures } =
            ops::check(&project, &request, &services)?;
        terminal::report(self.output.json, &report, || text(&report, &self.relock_command()))?;
        annotate(&report, &self.relock_command(), settings);
        if is_no {
            failures = failures.into_iter().map(Problem::verdict).collect();
        }
        error::none(failures)?;
        Ok((!is_no).into())
    }

    /// Returns the command that writes the lock as this check would have it.
    fn relock_command(&self) -> String {
        let mut command = format!("tfbake lock{}", self.path_arguments());
        command.extend(self.repository.engine.iter().map(|engine| format!(" --engine {engine}")));
        command.extend(
            self.platforms.platform.iter().map(|platform| format!(" --platform {platform}")),
        );
        command.extend(self.base.iter().map(|base| format!(" --base {base}")));
        if self.modules == Some(ModuleMode::Bake) {
            command += " --modules bake";
        }
        command
    }

    fn path_arguments(&self) -> String {
        self.repository.paths.iter().map(|path| format!(" {}", path.display())).collect()
    }
}
