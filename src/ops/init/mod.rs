//! Works out the first settings of a repository.

mod carried;
mod dockerfile;
mod engines;
pub mod gitignore;
pub mod hand_kept;
mod tools;
mod variables;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

pub use self::carried::{Carried, NotCarried};
pub use self::engines::engines_in_use;
use self::hand_kept::HandKept;
pub use self::tools::ProposedTool;
use crate::hcl::Cause;
use crate::project::{Project, Services, pinning, scan_for_units};
use crate::provider::Engine;
use crate::scan::Unit;
use crate::support::error::problem;
use crate::support::platform::Platform;

/// A proposal is the settings that suit a repository, with what its user should know about them.
#[derive(Serialize)]
pub struct Proposal {
    /// This is what is scanned, which is the whole folder, so that a unit is seen wherever it is
    /// added.
    pub paths: [&'static str; 1],
    pub exclude: Vec<String>,
    /// These are those of `exclude` that cannot stand alone.
    #[serde(skip)]
    pub templates: Vec<String>,
    /// This is why the first of them cannot.
    #[serde(skip)]
    pub first_lack: Option<Cause>,
    pub engines: Vec<Engine>,
    pub platforms: Vec<Platform>,
    pub base: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ProposedTool>,
    #[serde(flatten)]
    pub carried: Carried,
    pub units: usize,
    pub unresolved: BTreeSet<String>,
    /// It is `None` where there is no hand-kept list.
    pub drift: Option<Vec<String>>,
    pub next: String,
    #[serde(skip)]
    pub has_hand_kept: bool,
}

pub fn propose(project: &Project, services: &Services) -> Result<Proposal> {
    let root = &project.scope.working_folder;
    let lock = project.read_lock()?.unwrap_or_default();
    let mut units =
        scan_for_units(project, pinning::as_locked(project, &lock, services), services)?.units;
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
    let mut exclude = templates.clone();
    if hand_kept.is_some() {
        exclude.push(hand_kept::FOLDER.to_owned());
    }
    let unresolved = units.iter().filter(|unit| !unit.unresolved.is_empty());
    Ok(Proposal {
        exclude,
        templates,
        first_lack,
        base: hand_kept.as_ref().and_then(|found| found.base.clone()),
        tools: tools::propose(&units, &project.version_files())?,
        units: units.len(),
        unresolved: unresolved.map(|unit| unit.path.clone()).collect(),
        drift: (!listed.is_empty()).then(|| hand_kept::drift(&listed, &units)),
        paths: ["."],
        engines: project.scope.engines.clone(),
        platforms: platforms_on(Platform::of_this_machine()),
        next: next_command(hand_kept.as_ref()),
        has_hand_kept: hand_kept.is_some(),
        carried: hand_kept.map(|found| found.carried).unwrap_or_default(),
    })
}

/// The runner's platform comes first. The machine's own is there so that its user can run the engines
/// from the mirror too.
fn platforms_on(machine: Platform) -> Vec<Platform> {
    let mut platforms = vec![Platform::default(), machine];
    platforms.dedup();
    platforms
}

fn next_command(hand_kept: Option<&HandKept>) -> String {
    let Some(hand_kept) = hand_kept else { return "tfbake mirror".to_owned() };
    let image = hand_kept.image.as_deref().unwrap_or("REGISTRY/YOUR/RUNNER:TAG");
    format!("tfbake mirror --pin-from docker://{image}")
}

/// Returns the patterns that exclude them. Where all would go, the fault lies elsewhere, and none
/// does.
fn take_templates(project: &Project, units: &mut Vec<Unit>) -> Vec<String> {
    let folders = project.scope.template_folders(units);
    let patterns = project.scope.excluded.patterns_with(&folders);
    let folders: BTreeSet<PathBuf> = folders.into_iter().map(Path::to_owned).collect();
    let is_template = |unit: &Unit| unit.folder.ancestors().any(|above| folders.contains(above));
    if units.iter().all(is_template) {
        return Vec::new();
    }
    units.retain(|unit| !is_template(unit));
    patterns
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::phrase::listing;

    #[test]
    fn the_machines_platform_comes_beside_the_runners() {
        let on = |machine: &str| listing(platforms_on(machine.parse().unwrap()));
        assert_eq!(on("linux_amd64"), "linux_amd64");
        assert_eq!(on("darwin_arm64"), "linux_amd64, darwin_arm64");
    }
}
