mod hand_kept;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

use self::hand_kept::HandKept;
use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, config, terminal};
use crate::error::problem;
use crate::files;
use crate::phrase::{count, listing};
use crate::pipeline::Project;
use crate::provider::Engine;
use crate::scan::{Cause, Scan, Unit};

/// Looks at the repository and writes a short tfbake.toml, overwriting nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfbake init\n\n\
    From a hand-kept docker/offline-runner it takes the base, and shows how its versions.tf has drifted.")]
pub struct Args {
    /// Whose rules and default registry apply; give it twice for both [default: what the repository shows]
    #[arg(long, env = "TFBAKE_ENGINE", value_delimiter = ',', ignore_case = true)]
    engine: Vec<Engine>,
    /// Fetch no remote module
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    output: Json,
}

#[derive(Serialize)]
struct Report {
    paths: Vec<String>,
    exclude: Vec<String>,
    /// Those of `exclude` that cannot stand alone.
    #[serde(skip)]
    templates: Vec<String>,
    /// Why the first of them cannot.
    #[serde(skip)]
    first_lack: Option<Cause>,
    /// Folders outside `paths` that are no units, and could be run.
    #[serde(skip)]
    unseen: BTreeSet<String>,
    engines: Vec<Engine>,
    base: Option<String>,
    units: usize,
    unresolved: BTreeSet<String>,
    /// `None` where there is no hand-kept list.
    drift: Option<Vec<String>>,
    next: String,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let (root, path) =
            (&settings.working_folder, settings.working_folder.join(config::FILE_NAME));
        let existing =
            settings.config_path.as_ref().or(Some(&path).filter(|path| path.is_symlink()));
        ensure!(
            existing.is_none(),
            problem!(
                "{} exists, and is left as it is",
                listing(existing.map(|path| settings.shown(path)))
            )
            .hint("edit it, or remove it to start again")
        );

        let engine =
            if self.engine.is_empty() { Engine::ALL.to_vec() } else { self.engine.clone() };
        let repository = Repository { engine, offline: self.offline, ..Repository::default() };
        let (project, services) =
            settings.project(&repository, &Platforms::default(), &Mirroring::default())?;
        let Scan { mut units, standby, .. } = project.scan_for_units(&services)?;
        let engines =
            if self.engine.is_empty() { engines_in_use(&units) } else { self.engine.clone() };
        units.retain(|unit| engines.contains(&unit.engine));

        let hand_kept = HandKept::find(root)?;
        let listed: Vec<Unit> = units
            .extract_if(.., |unit| unit.folder.starts_with(root.join(hand_kept::FOLDER)))
            .collect();
        ensure!(
            !units.is_empty(),
            problem!("no unit was found outside {}", hand_kept::FOLDER)
                .hint("run this at the top of the repository that has your units")
        );
        let mut causes = units.iter().flat_map(|unit| &unit.unresolved);
        let first_lack = causes.find(|cause| cause.lack.is_some()).cloned();
        let templates = take_templates(&project, &mut units);
        let paths = top_folders(&units);
        let covers_hand_kept =
            paths.iter().any(|path| path == "." || Path::new(hand_kept::FOLDER).starts_with(path));
        let next = match &hand_kept {
            Some(found) => format!(
                "tfbake mirror --pin-from docker://{}",
                found.image.as_deref().unwrap_or("REGISTRY/YOUR/RUNNER:TAG")
            ),
            None => "tfbake mirror".to_owned(),
        };
        let mut exclude = templates.clone();
        if hand_kept.is_some() && covers_hand_kept {
            exclude.push(hand_kept::FOLDER.to_owned());
        }
        let is_seen =
            |folder: &Unit| paths.iter().any(|path| folder.folder.starts_with(root.join(path)));
        let unseen = standby
            .into_iter()
            .filter(|folder| !is_seen(folder))
            .map(|folder| folder.path)
            .collect();
        let report = Report {
            exclude,
            templates,
            first_lack,
            unseen,
            base: hand_kept.as_ref().and_then(|found| found.base.clone()),
            units: units.len(),
            unresolved: units
                .iter()
                .filter(|unit| !unit.unresolved.is_empty())
                .map(|unit| unit.path.clone())
                .collect(),
            drift: (!listed.is_empty()).then(|| hand_kept::drift(&listed, &units)),
            paths,
            engines,
            next,
        };
        files::write(&path, report.toml().as_bytes())?;
        terminal::report(self.output.json, &report, || report.text(hand_kept.is_some()))
            .map(|()| Answer::Yes)
    }
}

/// Gives the patterns that exclude them. Where all would go, the fault lies elsewhere, and none does.
fn take_templates(project: &Project, units: &mut Vec<Unit>) -> Vec<String> {
    let folders = project.template_folders(units);
    let patterns = project.exclude_with(&folders);
    let folders: BTreeSet<PathBuf> = folders.into_iter().map(Path::to_owned).collect();
    let is_template = |unit: &Unit| unit.folder.ancestors().any(|above| folders.contains(above));
    if units.iter().all(is_template) {
        return Vec::new();
    }
    units.retain(|unit| !is_template(unit));
    patterns
}

/// OpenTofu shows in `terraform_binary`, in a lock file's hosts, or in what only it can read.
fn engines_in_use(units: &[Unit]) -> Vec<Engine> {
    let shown_by = |unit: &Unit| {
        let has_host = |engine: &Engine| {
            unit.lock
                .iter()
                .flat_map(|lock| lock.pins.0.keys())
                .any(|address| address.host == engine.default_host())
        };
        let is_tofu_file = |entry: std::fs::DirEntry| {
            [".tofu", ".tofu.json"]
                .iter()
                .any(|ending| entry.file_name().to_string_lossy().ends_with(ending))
        };
        let has_tofu_files = || {
            unit.folder
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .any(is_tofu_file)
                .then_some(Engine::OpenTofu)
        };
        unit.named_engine
            .or_else(has_tofu_files)
            .or_else(|| Engine::ALL.into_iter().rfind(has_host))
    };
    let shown: BTreeSet<Engine> = units.iter().filter_map(shown_by).collect();
    if shown.is_empty() { vec![Engine::Terraform] } else { shown.into_iter().collect() }
}

/// Whole top folders, so that a unit added later is not missed.
fn top_folders(units: &[Unit]) -> Vec<String> {
    const MOST_LISTED: usize = 8;
    let top = |unit: &Unit| unit.path.split('/').next().unwrap_or(".").to_owned();
    let folders: BTreeSet<String> = units.iter().map(top).collect();
    let is_scattered = folders.len() > MOST_LISTED
        || folders.contains(".")
        || folders.contains(".terragrunt-stack");
    if is_scattered { vec![".".to_owned()] } else { folders.into_iter().collect() }
}

impl Report {
    fn toml(&self) -> String {
        let list = |items: Vec<String>| toml::Value::from(items).to_string();
        let exclude = if self.exclude.is_empty() {
            String::new()
        } else {
            format!("exclude = {}\n", list(self.exclude.clone()))
        };
        let base = match &self.base {
            Some(base) => format!("base = {}", toml::Value::from(base.as_str())),
            None => "# base = \"registry.example/terraform/terragrunt:v1\"".to_owned(),
        };
        format!(
            "# Settings for tfbake. Paths are relative to this file.\n\n\
             # Where the units are. A unit outside these folders is not seen.\npaths = {}\n{exclude}\n\
             # terraform, opentofu or both: each has its own default registry.\nengines = {}\n\n\
             # Add darwin_arm64 or others for people who use the mirror directory.\nplatforms = [\"linux_amd64\"]\n\n\
             [image]\n# An image that has your terraform, tofu or terragrunt.\n{base}\n\
             # The name of the runner image that `tfbake build` makes.\n# tag = \"registry.example/terraform/offline-runner:v1\"\n",
            list(self.paths.clone()),
            list(self.engines.iter().map(Engine::to_string).collect()),
        )
    }

    fn text(&self, has_image: bool) -> String {
        let mut out = format!(
            "Wrote {}: {} in {}, for {}.\n",
            config::FILE_NAME,
            count(self.units, "unit"),
            listing(&self.paths),
            listing(&self.engines)
        );
        out.extend(
            self.base.iter().map(|base| {
                format!("The base is {base}, from {}/Dockerfile.\n", hand_kept::FOLDER)
            }),
        );
        if let Some(Cause { place, reason, .. }) = &self.first_lack
            && !self.templates.is_empty()
        {
            out += &format!(
                "Under exclude, since they cannot stand alone without a stack's values or a parent's files: {}. \
                Take out any that is no template.\n  For one, {place}: {reason}\n",
                self.templates.join(", ")
            );
        }
        if !self.unseen.is_empty() {
            out += &format!(
                "Not taken for units, and outside paths: {}. Add any that is run by itself to paths.\n",
                listing(&self.unseen)
            );
        }
        if !self.unresolved.is_empty() {
            out += &format!("Unresolved: {}. `tfbake scan` says why.\n", listing(&self.unresolved));
        }
        out += &match self.drift.as_deref() {
            Some([]) => format!(
                "\nThe list in {} agrees with the repository. It is no longer needed.\n",
                hand_kept::FOLDER
            ),
            Some(lines) => format!(
                "\nThe list in {} has drifted from the repository:\n  {}\n",
                hand_kept::FOLDER,
                lines.join("\n  ")
            ),
            None => String::new(),
        };
        let (settings, why) = (
            if self.base.is_some() { "tag" } else { "base and tag" },
            if has_image {
                ", with the image that your runners use now, so that no version moves"
            } else {
                ""
            },
        );
        out + &format!(
            "\nCommit:  tfbake.toml, and tfbake.lock once it is written\nIgnore:  provider-mirror/  .terraformrc  runner.tar\n\
             Before `tfbake build`, set {settings} in tfbake.toml.\n\nNext{why}:\n  {}\n",
            self.next
        )
    }
}
