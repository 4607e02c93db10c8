//! Adds what a target holds to a mirror directory.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::{Copied, Target, TargetKind};
use crate::artifact::{Artifact, ArtifactId};
use crate::inspect::View;
use crate::mirror::contents::{Contents, Depth, FoundPackage};
use crate::mirror::inventory::Inventory;
use crate::mirror::{self, Mirror, cli_config};
use crate::module::{ModuleKind, ModulePins};
use crate::provider::{Layout, Package};
use crate::support::error::{self, problem};
use crate::support::phrase::{listing, long_listing};
use crate::support::progress::Progress;
use crate::support::transaction::Transaction;

pub fn add_to(folder: &Path, source: &Target, progress: &Progress) -> Result<Copied> {
    let new_folders = Vec::from_iter(folder.ancestors().take_while(|above| !above.exists()));
    let outcome = add_artifacts(folder, source, progress);
    if outcome.is_err() && !new_folders.is_empty() {
        mirror::remove_if_unused(folder);
        new_folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
    }
    outcome
}

fn add_artifacts(folder: &Path, source: &Target, progress: &Progress) -> Result<Copied> {
    let contents = source.read_vetted()?;
    let packages = contents.stored_packages();
    let layout = match contents.views.first().and_then(|view| view.contents.inventory.as_ref()) {
        Some(inventory) if packages.is_empty() && !inventory.modules.is_empty() => inventory.layout,
        _ => only_layout(source, packages.values().copied())?,
    };
    // Before the mirror is opened, which would create it.
    require_what_a_delta_lacks(source, &contents.views, folder)?;

    let mut mirror = Mirror::open(folder, layout, None, progress)?;
    let mut added = BTreeSet::new();
    for view in &contents.views {
        let lacking = lacking(view, &mirror, &added)?;
        let staged = view.extract(&lacking, &mirror.staging, &source.name)?;
        for artifact in lacking {
            mirror.adopt(&artifact, staged[&artifact.id].clone());
            added.insert(artifact.id);
        }
    }

    let mut inventory = mirror.inventory.clone();
    let mut added_packages = Vec::new();
    for (id, FoundPackage { package, .. }) in packages {
        let is_added = added.contains(&id.artifact_id());
        if is_added || inventory.packages.get(id).is_none_or(|old| knows_more(package, old)) {
            inventory.add(package.clone());
        }
        if is_added {
            added_packages.push(id.clone());
        }
    }
    require_evidence_kept(&inventory, folder)?;
    let mut added_modules = Vec::from_iter(contents.modules.iter().cloned());
    added_modules.retain(|pin| added.contains(&pin.artifact().id));
    inventory.modules.extend(contents.modules.iter());
    warn_of_higher_versions(&contents.modules, &inventory.modules, progress);
    let listed = Vec::from_iter(inventory.artifacts().map(|artifact| artifact.id));
    mirror.commit(inventory, Transaction::default())?;
    warn_of_others_work(&mirror, listed, progress)?;
    let cli_config = cli_config::render(&std::path::absolute(folder)?.to_string_lossy());
    Ok(Copied {
        packages: added_packages,
        modules: added_modules,
        cli_config: Some(cli_config),
        ..Copied::default()
    })
}

/// The new inventory would no longer list what is lost.
fn require_evidence_kept(inventory: &Inventory, folder: &Path) -> Result<()> {
    let mut lost = inventory.lost_evidence.clone();
    lost.retain(|id| inventory.packages[id].evidence.is_none());
    ensure!(
        lost.is_empty(),
        problem!("{} has lost the signatures of {}", folder.display(), listing(lost))
            .hint("nothing was copied; first copy a release that has those, or use a new directory")
            .verdict()
    );
    Ok(())
}

/// People do remove old versions from a directory, and add their own. The new inventory and indexes
/// go by what is there.
fn warn_of_others_work(
    mirror: &Mirror,
    mut listed: Vec<ArtifactId>,
    progress: &Progress,
) -> Result<()> {
    let kept = BTreeSet::from_iter(mirror.inventory.artifacts().map(|artifact| artifact.id));
    listed.retain(|id| !kept.contains(id));
    if !listed.is_empty() {
        let names = long_listing(listed);
        progress.warn(&format!(
            "the directory has lost these, and its inventory no longer lists them: {names}"
        ));
    }
    let mut unlisted = mirror.present()?;
    unlisted.retain(|id, _| !mirror.inventory.packages.contains_key(id));
    if !unlisted.is_empty() {
        let names = long_listing(unlisted.keys());
        progress.warn(&format!(
            "the directory also serves these, which tfbake did not put there: {names}"
        ));
    }
    Ok(())
}

/// A module has no lock file, so the copy of an earlier release is no rollback.
fn warn_of_higher_versions(copied: &ModulePins, all: &ModulePins, progress: &Progress) {
    for pin in all.iter().filter(|pin| pin.id.kind == ModuleKind::Registry && !copied.contains(pin))
    {
        let versions = copied.of_source(pin.id.kind, &pin.id.source);
        if versions.iter().any(|other| other.version() < pin.version()) {
            progress.warn(&format!(
                "the directory also has the module {}, which init takes wherever a constraint \
                 allows it; to roll back, copy to a new directory",
                pin.id
            ));
        }
    }
}

fn only_layout<'a>(
    source: &Target,
    mut packages: impl Iterator<Item = &'a FoundPackage>,
) -> Result<Layout> {
    let first = packages.next().ok_or_else(|| problem!("{} holds no providers", source.name))?;
    ensure!(
        packages.all(|found| found.layout == first.layout),
        "{} mixes the packed and unpacked layouts, and a directory has one",
        source.name
    );
    Ok(first.layout)
}

fn require_what_a_delta_lacks(source: &Target, views: &[View], folder: &Path) -> Result<()> {
    let TargetKind::Image(image, Some(delta)) = &source.kind else { return Ok(()) };
    let mut there = BTreeSet::new();
    if folder.exists() {
        let contents = Contents::of_folder(folder, Depth::Inventory)?;
        there.extend(contents.artifacts().map(|artifact| artifact.id));
    }
    let mut missing = 0;
    for view in views {
        for artifact in view.contents.artifacts() {
            let is_carried = |layer| image.store.has(layer).unwrap_or(false);
            if !there.contains(&artifact.id)
                && !view.layers_of(&artifact).into_iter().all(is_carried)
            {
                missing += 1;
            }
        }
    }
    if missing > 0 {
        let problem = delta.unmet(&folder.display().to_string(), missing);
        return Err(problem.hint("copy that image there first").into());
    }
    Ok(())
}

/// The view's artifacts that the mirror neither holds nor has been given.
fn lacking(view: &View, mirror: &Mirror, added: &BTreeSet<ArtifactId>) -> Result<Vec<Artifact>> {
    let if_lacking = |found: &FoundPackage| {
        let artifact = found.artifact();
        if added.contains(&artifact.id) || mirror.holds(&found.package)? {
            return Ok(None);
        }
        Ok(Some(artifact))
    };
    let packages = error::all(view.contents.packages.values().map(if_lacking))?;
    let mut lacking: Vec<Artifact> = packages.into_iter().flatten().collect();
    for pin in view.contents.modules() {
        if !added.contains(&pin.artifact().id) && !mirror.holds_module(pin)? {
            lacking.push(pin.artifact());
        }
    }
    Ok(lacking)
}

/// What the directory knows of a package is kept, unless the source knows more.
fn knows_more(new: &Package, old: &Package) -> bool {
    (new.evidence.is_some(), &new.pin.trust) > (old.evidence.is_some(), &old.pin.trust)
}
