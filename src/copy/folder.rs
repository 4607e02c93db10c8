//! Adds what a target holds to a mirror directory.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::{Copied, Target, TargetKind, vetting};
use crate::artifact::{Artifact, ArtifactId, Artifacts};
use crate::inspect::{TargetContents, View};
use crate::mirror::contents::{Contents, Depth};
use crate::mirror::inventory::Inventory;
use crate::mirror::{self, Mirror, cli_config};
use crate::module::{ModuleKind, ModulePins};
use crate::provider::Layout;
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
    let contents = vetting::read_vetted(source)?;
    let artifacts = contents.stored();
    let layout = layout_of(source, &contents, &artifacts)?;
    // Before the mirror is opened, which would create it.
    require_what_a_delta_lacks(source, &contents.views, folder)?;

    let mut mirror = Mirror::open(folder, layout, None, progress)?;
    let mut added = BTreeSet::new();
    for view in &contents.views {
        let lacking = lacking(view, &artifacts, &mirror, &added)?;
        let staged = view.extract(&lacking, &mirror.staging, &source.name)?;
        for artifact in lacking {
            mirror.adopt(&artifact, staged[&artifact.id()].clone());
            added.insert(artifact.id());
        }
    }

    let mut inventory = mirror.inventory.clone();
    let mut copied = Copied::default();
    for artifact in artifacts.iter() {
        let is_added = added.contains(&artifact.id());
        if is_added
            || inventory.artifacts.get(&artifact.id()).is_none_or(|old| replaces(artifact, old))
        {
            inventory.artifacts.insert(artifact.clone());
        }
        if is_added {
            copied.added.add(artifact.pin(), |pin| pin.id);
        }
    }
    inventory.artifacts.take_defaults_of(&artifacts);
    require_evidence_kept(&inventory, folder)?;
    warn_of_higher_versions(&artifacts.modules(), &inventory.artifacts.modules(), progress);
    warn_of_lost_folders(&mirror.inventory.artifacts.modules(), &artifacts.modules(), progress);
    let listed = inventory.artifacts.clone();
    mirror.commit(inventory, Transaction::default())?;
    warn_of_others_work(&mirror, listed, progress)?;

    copied.cli_config = Some(cli_config::render(&std::path::absolute(folder)?.to_string_lossy()));
    Ok(copied)
}

/// The new inventory would no longer list what is lost.
fn require_evidence_kept(inventory: &Inventory, folder: &Path) -> Result<()> {
    let mut lost = inventory.lost_evidence.clone();
    lost.retain(|id| !inventory.artifacts.get(id).is_some_and(Artifact::has_evidence));
    ensure!(
        lost.is_empty(),
        problem!("{} no longer has the signatures of {}", folder.display(), listing(lost))
            .hint("nothing was copied; first copy a release that has those, or use a new directory")
            .verdict()
    );
    Ok(())
}

/// People do remove old versions from a directory, and add their own. The new inventory and indexes
/// go by what is there.
fn warn_of_others_work(mirror: &Mirror, listed: Artifacts, progress: &Progress) -> Result<()> {
    let kept = &mirror.inventory.artifacts;
    let lost = Vec::from_iter(listed.iter().filter(|artifact| kept.get(&artifact.id()).is_none()));
    if !lost.is_empty() {
        let names = long_listing(lost);
        progress.warn(&format!(
            "these are missing from the directory, and its inventory no longer lists them: \
             {names}"
        ));
    }
    let mut unlisted = mirror.present()?;
    unlisted.retain(|id, _| kept.package(id).is_none());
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
                "the directory also has the module {}, which `terraform init` uses wherever a \
                 constraint allows it\n\
                 to roll back, copy to a new directory",
                pin.id
            ));
        }
    }
}

/// A directory has one pin for each ref, with the folders of the last copy.
fn warn_of_lost_folders(held: &ModulePins, copied: &ModulePins, progress: &Progress) {
    for pin in held.iter() {
        if let Some(lost) = copied.get(&pin.id).and_then(|next| pin.lost_to(next)) {
            progress.warn(&format!(
                "the directory no longer has {lost} of the module {}\n\
                 if a unit still needs that, copy each release to its own directory",
                pin.id
            ));
        }
    }
}

fn layout_of(source: &Target, contents: &TargetContents, artifacts: &Artifacts) -> Result<Layout> {
    let mut packages = artifacts.packages();
    let Some(first) = packages.next() else {
        return match contents.views.first().and_then(|view| view.contents.inventory.as_ref()) {
            Some(inventory) if artifacts.iter().next().is_some() => Ok(inventory.layout),
            _ => bail!("{} contains no providers", source.name),
        };
    };
    ensure!(
        packages.all(|found| found.layout == first.layout),
        "{} mixes the packed and unpacked layouts, but a directory can have only one",
        source.name
    );
    Ok(first.layout)
}

fn require_what_a_delta_lacks(source: &Target, views: &[View], folder: &Path) -> Result<()> {
    let TargetKind::Image(image, Some(delta)) = &source.kind else { return Ok(()) };
    let mut there = BTreeSet::new();
    if folder.exists() {
        there = Contents::of_folder(folder, Depth::Inventory)?.artifacts.names();
    }
    let mut missing = 0;
    for view in views {
        for artifact in view.contents.artifacts.iter() {
            let is_carried = |layer| image.store.has(layer).unwrap_or(false);
            if !there.contains(&artifact.to_string())
                && !view.layers_of(artifact).into_iter().all(is_carried)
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

/// Returns the view's artifacts that the mirror neither holds nor has been given.
fn lacking(
    view: &View,
    chosen: &Artifacts,
    mirror: &Mirror,
    added: &BTreeSet<ArtifactId>,
) -> Result<Vec<Artifact>> {
    let if_lacking = |artifact: &Artifact| {
        // Two platforms' images may have other bytes under one id, and the inventory lists one.
        let is_chosen = chosen.get(&artifact.id()).is_some_and(|it| it.is_stored_as(artifact));
        let is_due = is_chosen && !added.contains(&artifact.id()) && !mirror.holds(artifact)?;
        Ok(is_due.then(|| artifact.clone()))
    };
    Ok(error::all(view.contents.artifacts.iter().map(if_lacking))?.into_iter().flatten().collect())
}

/// Tells whether the source's record takes the place of the directory's. What the directory knows
/// of a package is kept, unless the source knows more.
fn replaces(new: &Artifact, old: &Artifact) -> bool {
    let (Some(new), Some(old)) = (new.as_package(), old.as_package()) else { return true };
    let (new, old) = (&new.package, &old.package);
    (new.evidence.is_some(), &new.pin.trust) > (old.evidence.is_some(), &old.pin.trust)
}
