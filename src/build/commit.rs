//! The fifth stage: the mirror, its CLI config and the lock change as one.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::NextLock;
use super::fetch::FetchedArtifacts;
use super::plan::Plan;
use crate::artifact::{Artifact, Artifacts};
use crate::lock::locked::{self, Staleness};
use crate::lock::{Lock, LockDiff, LockFile, LockMode};
use crate::mirror::{Mirror, cli_config};
use crate::module::ModulePins;
use crate::project::ModuleSettings;
use crate::provider::{Address, Pin};
use crate::resolve::Keep;
use crate::support::error::problem;
use crate::support::progress::Progress;
use crate::support::transaction::Transaction;

/// Returns the lock to write, now that every artifact has its pin. `is_trial` is set for a build on
/// another base than the project's, which only adds pins of layers.
pub fn finished_lock(
    plan: &Plan,
    fetched: &FetchedArtifacts,
    mode: LockMode,
    is_trial: bool,
) -> Result<Lock> {
    let previous = plan.next.previous;
    let mut lock = plan.next.with(fetched.pins.iter().cloned(), plan.base.clone());
    lock.launchers.clone_from(&plan.launchers);
    if mode == LockMode::Locked {
        // A package's source may have shown another signer.
        locked::require_unchanged(&Staleness::between(previous, &lock))?;
        lock.layers = previous.layers.clone();
        lock.file_layers = previous.file_layers.clone();
        return Ok(lock);
    }
    let kept = |pin: &Pin| Some((pin.id.clone(), previous.layer_of(pin)?.clone()));
    lock.layers = lock.packages().filter_map(kept).collect();
    for (id, layer) in &fetched.layer_pins {
        if !is_trial || !lock.layers.contains_key(id) {
            lock.layers.insert(id.clone(), layer.clone());
        }
    }
    lock.file_layers.clone_from(&previous.file_layers);
    for (id, layer) in &fetched.file_layer_pins {
        if !is_trial || !lock.file_layers.contains_key(id) {
            lock.file_layers.insert(id.clone(), layer.clone());
        }
    }
    lock.drop_spare_file_layers();
    Ok(lock)
}

/// Returns the changes, if the lock's file has changed. The file is given up here, so that a run on
/// another mirror need not wait for this one's push.
pub fn commit(
    next: &NextLock,
    lock: &Lock,
    lock_file: LockFile,
    artifacts: &Artifacts,
    mirror: Option<&mut Mirror>,
    settings: &ModuleSettings,
    progress: &Progress,
) -> Result<Option<LockDiff>> {
    let dropped = dropped_providers(next, mirror.as_deref());
    let mut beside = Transaction::default();
    if let Some(mirror) = &mirror {
        mind_others_folders(next, mirror, progress)?;
        cli_config::write_beside(mirror.folder(), &mut beside, progress)?;
    }
    let lock_changed = lock_file.write(lock, &mut beside)?;
    match mirror {
        Some(mirror) => {
            let retention = Retention::new(next.previous, lock, next.keep, settings);
            let mut inventory = mirror.inventory.clone();
            inventory.artifacts.retain(|artifact| retention.keeps(artifact));
            inventory.artifacts.extend(artifacts.iter().cloned());
            inventory.artifacts.take_defaults_of(artifacts);
            mirror.commit(inventory, beside)?;
        }
        None => beside.commit()?,
    }

    if !dropped.is_empty() {
        let lines: String = dropped.iter().map(|address| format!("\n{address}")).collect();
        progress.warn(&format!(
            "--prune removed every version of these providers:{lines}\n\
             `terraform init` fails if a state still has their resources; test that with `tfbake check \
             --state`\n\
             to get a provider back, list it under [[provider]] in tfbake.toml"
        ));
    }
    Ok(lock_changed.then(|| LockDiff::between(next.previous, lock)))
}

/// A directory has one pin for each ref. One that the lock never had may be another project's, or
/// that of an earlier lock.
fn mind_others_folders(next: &NextLock, mirror: &Mirror, progress: &Progress) -> Result<()> {
    let mut others = mirror.inventory.artifacts.modules();
    let previous = next.previous.modules();
    others.retain(|pin| next.keep != Keep::Nothing && !previous.contains(pin));
    for held in others.iter() {
        let Some(own) = next.used_modules.get(&held.id) else { continue };
        let Some(lost) = held.lost_to(own) else { continue };
        let loss = format!("the mirror directory has {lost} of {}, and this run does not", held.id);
        let fix = "if another project uses the directory, give each project its own directory, or the \
             same folders with [[module]] include";
        ensure!(
            held.paths().covers_all(&own.paths()),
            problem!("{loss}").hint(format!("{fix}\nto remove them anyway, pass --prune"))
        );
        progress.warn(&format!("{loss}, so that is removed\n{fix}"));
    }
    Ok(())
}

/// Returns the providers of which the lock and the mirror are about to lose the last version.
fn dropped_providers(next: &NextLock, mirror: Option<&Mirror>) -> BTreeSet<Address> {
    if next.keep != Keep::Nothing {
        return BTreeSet::new();
    }
    let in_mirror = mirror.into_iter().flat_map(|mirror| mirror.inventory.artifacts.package_ids());
    let before = next.previous.packages().map(|pin| &pin.id).chain(in_mirror);
    let addresses = before.map(|id| &id.address);
    addresses.filter(|address| !next.selection.versions.contains_key(*address)).cloned().collect()
}

/// Retention decides which of a mirror directory's artifacts stay. One that the lock never had may
/// be another project's, and stays until `--prune` unless it is in the way.
struct Retention<'a> {
    previous: &'a Lock,
    lock: &'a Lock,
    locked_modules: ModulePins,
    keep: Keep,
    settings: &'a ModuleSettings,
}

impl<'a> Retention<'a> {
    fn new(previous: &'a Lock, lock: &'a Lock, keep: Keep, settings: &'a ModuleSettings) -> Self {
        Self { previous, lock, locked_modules: lock.modules(), keep, settings }
    }

    fn keeps(&self, artifact: &Artifact) -> bool {
        let id = artifact.id();
        let Some(pin) = artifact.as_module() else {
            return self.keep != Keep::Nothing || self.lock.pins().get(&id).is_some();
        };
        if self.locked_modules.contains(pin) {
            return true;
        }
        // The launcher would go on serving it, in place of what the units are meant to get.
        let is_in_the_way = self.previous.pins().get(&id).is_some()
            || self.locked_modules.has_other_version(pin)
            || self.settings.reachable_hosts.contains(pin.id.host());
        self.keep != Keep::Nothing && !(is_in_the_way && self.settings.bakes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fetch::module::ReachableHosts;
    use crate::lock::samples::lock;
    use crate::module::samples::pin;
    use crate::project::ModuleMode::{Bake, Skip};
    use crate::provider::Layout;
    use crate::provider::samples::signed;
    use crate::resolve::Keep::{LastVersions, Nothing};

    #[test]
    fn a_mirror_keeps_what_the_lock_lacks_until_it_is_pruned_or_in_the_way() {
        let package = Artifact::package(&signed(), Layout::Packed);
        let module = Artifact::Module(pin("net 1.0.0").into());
        for (artifact, previous, next, keep, mode, reachable, stays) in [
            (&package, &["signed"][..], &[][..], LastVersions, Bake, "", true),
            (&package, &[], &[], Nothing, Bake, "", false),
            (&package, &[], &["signed"], Nothing, Bake, "", true),
            (&module, &[], &["net 1.0.0"], Nothing, Bake, "", true),
            (&module, &[], &[], LastVersions, Bake, "", true),
            (&module, &[], &[], Nothing, Bake, "", false),
            (&module, &["net 1.0.0"], &[], LastVersions, Bake, "", false),
            (&module, &[], &["net 2.0.0"], LastVersions, Bake, "", false),
            (&module, &[], &[], LastVersions, Bake, "registry.example", false),
            (&module, &["net 1.0.0"], &[], LastVersions, Skip, "", true),
        ] {
            let reachable_hosts = ReachableHosts::Listed(vec![reachable.to_owned()]);
            let settings =
                ModuleSettings { mode: Some(mode), reachable_hosts, includes: Vec::new() };
            let kept =
                Retention::new(&lock(previous), &lock(next), keep, &settings).keeps(artifact);
            assert_eq!(kept, stays, "{artifact}, from {previous:?} to {next:?}");
        }
    }
}
