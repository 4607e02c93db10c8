//! Tells the user what a committed run has moved, and what may still go wrong.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::NextLock;
use super::plan::Plan;
use crate::artifact::ArtifactPin;
use crate::fetch::provider::Sources;
use crate::lock::{Lock, PinChange, SignerChange};
use crate::mirror::Mirror;
use crate::project::left_out::warn_of_standby;
use crate::project::{LockOptions, narrowing};
use crate::provider::PackageId;
use crate::resolve::{Choice, Keep, Selection};
use crate::scan::{Requirement, Unit};
use crate::support::parallel;
use crate::support::phrase::listing;
use crate::support::progress::Progress;

/// Notes each version and module that has moved, warns of each new signer, and returns them all.
pub fn moves(next: &NextLock, lock: &Lock, progress: &Progress) -> Vec<String> {
    let mut moves = next.selection.moves();
    let mut new_signers = Vec::new();
    for change in PinChange::between(next.previous.pins(), lock.pins()) {
        match &change {
            PinChange::Moved { old: ArtifactPin::Package(old), new: ArtifactPin::Package(new) } => {
                new_signers.extend(SignerChange::between(old, new).map(|it| it.to_string()));
            }
            PinChange::Replaced { .. } | PinChange::Moved { .. } => moves.push(change.label()),
            PinChange::Added { .. } | PinChange::Removed { .. } => {}
        }
    }
    for moved in &moves {
        progress.note(moved);
    }
    for change in &new_signers {
        progress.warn(&format!("{change}\ncheck that the new key is the publisher's"));
    }
    [moves, new_signers].concat()
}

/// Names the repositories that cross whole only because this run may not narrow their pins.
pub fn note_whole_repositories(units: &[Unit], progress: &Progress) {
    for (pin, _) in narrowing::spare_pins(units).iter().filter(|(pin, _)| pin.folders.is_whole()) {
        progress.note(&format!(
            "module {} carries the whole repository; to carry only the folders in use, run \
             `tfbake lock` on the whole project",
            pin.id
        ));
    }
}

pub fn warn_of_risks(
    plan: &Plan,
    options: &LockOptions,
    standby: &[Unit],
    mirror: Option<&Mirror>,
    progress: &Progress,
) -> Result<()> {
    let Plan { next, sources, .. } = plan;
    warn_of_held_versions(&next.selection, sources, options, progress);
    if options.prune && next.keep == Keep::Everything {
        progress.warn(
            "nothing was pruned: this run did not scan the whole project, or a unit is unresolved",
        );
    }
    if let Some(mirror) = mirror {
        for id in mirror.present()?.keys() {
            warn_if_it_shadows(id, &next.selection, mirror, progress);
        }
    }
    warn_of_standby(standby, &next.ids, &next.used_modules, progress);
    Ok(())
}

/// An upgrade leaves a unit's own lock file alone, and must not seem to have found nothing newer.
fn warn_of_held_versions(
    selection: &Selection,
    sources: &Sources,
    options: &LockOptions,
    progress: &Progress,
) {
    let mut held = BTreeMap::<_, BTreeSet<&str>>::new();
    for Choice { need, version, .. } in &selection.choices {
        let Requirement { address, constraint, .. } = need.requirement;
        if options.upgrades(address)
            && let Some((_, file)) = need.pin()
        {
            held.entry((address, version, constraint)).or_default().insert(file);
        }
    }
    let held = Vec::from_iter(held);
    let newest = parallel::map(&held, |((address, _, constraint), _)| {
        sources.newest(address, constraint, true)
    });
    let mut lines = String::new();
    for (((address, version, _), files), newest) in held.iter().zip(newest) {
        let newer = match newest {
            Ok(newest) if newest > **version => format!("{newest} is allowed"),
            Ok(_) => continue,
            Err(error) => format!("newer versions are not known ({error:#})"),
        };
        lines += &format!("\n{address} stays at {version} because of {}; {newer}", listing(files));
    }
    if !lines.is_empty() {
        progress.warn(&format!(
            "the units' own lock files hold these back:{lines}\n\
             run `tfbake lock-units --upgrade`, and then this command again"
        ));
    }
}

/// The directory may hold more than the selection, and `init` takes the highest match it finds.
fn warn_if_it_shadows(id: &PackageId, selection: &Selection, mirror: &Mirror, progress: &Progress) {
    if selection.has(id) {
        return;
    }
    let is_shadowed = |choice: &&Choice| {
        id.version > choice.version
            && choice.need.requirement.constraint.allows(&id.version)
            && choice.need.pin().is_none()
    };
    let choices = selection.choices_for(&id.address);
    let Some(choice) = choices.iter().find(is_shadowed) else { return };
    let fix = if mirror.inventory.package(id).is_some() {
        "to remove it, pass --prune"
    } else {
        "tfbake did not put it there, so remove it yourself"
    };
    progress.warn(&format!(
        "the mirror directory also has {id}, which `terraform init` will use for {} instead of \
         {}\n\
         {fix}",
        choice.need.asker, choice.version
    ));
}
