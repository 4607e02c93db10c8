//! Works out the first settings of a repository.

mod carried;
mod dockerfile;
pub mod hand_kept;
mod variables;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

pub use self::carried::{Carried, NotCarried};
use self::hand_kept::HandKept;
use super::{Project, Services};
use crate::error::problem;
use crate::files;
use crate::provider::Engine;
use crate::scan::{Cause, Scan, Unit, is_for_tofu};

/// A proposal is the settings that suit a repository, with what its user should know about them.
#[derive(Serialize)]
pub struct Proposal {
    pub paths: Vec<String>,
    pub exclude: Vec<String>,
    /// Those of `exclude` that cannot stand alone.
    #[serde(skip)]
    pub templates: Vec<String>,
    /// Why the first of them cannot.
    #[serde(skip)]
    pub first_lack: Option<Cause>,
    /// Folders outside `paths` that are no units, and could be run.
    #[serde(skip)]
    pub unseen: BTreeSet<String>,
    pub engines: Vec<Engine>,
    pub base: Option<String>,
    #[serde(flatten)]
    pub carried: Carried,
    pub units: usize,
    pub unresolved: BTreeSet<String>,
    /// `None` where there is no hand-kept list.
    pub drift: Option<Vec<String>>,
    pub next: String,
    #[serde(skip)]
    pub has_hand_kept: bool,
}

/// With no engine named, it takes those that the repository shows.
pub fn propose(
    project: &Project,
    named_engines: &[Engine],
    services: &Services,
) -> Result<Proposal> {
    let root = &project.working_folder;
    let lock = project.read_lock()?.unwrap_or_default();
    let Scan { mut units, standby, .. } =
        project.scan_for_units(project.pinning_as_locked(&lock, services), services)?;
    let engines =
        if named_engines.is_empty() { engines_in_use(&units) } else { named_engines.to_vec() };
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
    let templates = take_templates(project, &mut units);
    let paths = top_folders(&units);
    let is_covered = |folder: &Path| paths.iter().any(|path| folder.starts_with(root.join(path)));
    let mut exclude = templates.clone();
    if hand_kept.is_some() && is_covered(&root.join(hand_kept::FOLDER)) {
        exclude.push(hand_kept::FOLDER.to_owned());
    }
    let unseen = standby.into_iter().filter(|other| !is_covered(&other.folder));
    let unresolved = units.iter().filter(|unit| !unit.unresolved.is_empty());
    Ok(Proposal {
        exclude,
        templates,
        first_lack,
        unseen: unseen.map(|other| other.path).collect(),
        base: hand_kept.as_ref().and_then(|found| found.base.clone()),
        units: units.len(),
        unresolved: unresolved.map(|unit| unit.path.clone()).collect(),
        drift: (!listed.is_empty()).then(|| hand_kept::drift(&listed, &units)),
        paths,
        engines,
        next: next_command(hand_kept.as_ref()),
        has_hand_kept: hand_kept.is_some(),
        carried: hand_kept.map(|found| found.carried).unwrap_or_default(),
    })
}

fn next_command(hand_kept: Option<&HandKept>) -> String {
    let Some(hand_kept) = hand_kept else { return "tfbake mirror".to_owned() };
    let image = hand_kept.image.as_deref().unwrap_or("REGISTRY/YOUR/RUNNER:TAG");
    format!("tfbake mirror --pin-from docker://{image}")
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

fn engines_in_use(units: &[Unit]) -> Vec<Engine> {
    let shown: BTreeSet<Engine> = units.iter().filter_map(engine_shown_by).collect();
    if shown.is_empty() { vec![Engine::Terraform] } else { shown.into_iter().collect() }
}

/// An engine shows in `terraform_binary`, in files that only OpenTofu reads, or in a lock file's hosts.
fn engine_shown_by(unit: &Unit) -> Option<Engine> {
    if let Some((engine, _)) = unit.toolchain.named_engine() {
        return Some(engine);
    }
    if has_tofu_files(&unit.folder) {
        return Some(Engine::OpenTofu);
    }
    let locked = &unit.lock.as_ref()?.pins.0;
    let has_host =
        |engine: &Engine| locked.keys().any(|address| address.host == engine.default_host());
    Engine::ALL.into_iter().rfind(has_host)
}

fn has_tofu_files(folder: &Path) -> bool {
    files::entries(folder).iter().any(|entry| is_for_tofu(&entry.file_name().to_string_lossy()))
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
