//! The pins by which each command reads remote modules.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::{LockOptions, Project, Services, SourceKind};
use crate::artifact::ArtifactPin;
use crate::fetch::module::{Branches, ModuleStore, Pinning, Unpinned};
use crate::inspect::{Location, Target, TargetContents, TargetKind, TargetSource};
use crate::lock::{self, Lock, LockMode, PinChange};
use crate::mirror::inventory::Inventory;
use crate::module::ModulePins;
use crate::support::progress::Progress;

/// Returns the pinning of a command that neither makes pins nor judges them.
pub fn as_locked(project: &Project, lock: &Lock, services: &Services) -> Pinning {
    let mut pinning = without_pins(project, Unpinned::Fetch, services);
    if project.modules.bakes() {
        pinning.pins = project.modules.without_reachable(lock.modules());
    }
    pinning
}

/// Returns the pinning of `check`, to which a module is what the target has.
pub fn of_target(
    project: &Project,
    location: &Location,
    target: &Target,
    contents: &TargetContents,
    own_lock: &Lock,
    services: &Services,
) -> Pinning {
    let is_lock = matches!(target.kind, TargetKind::Lock(_));
    if is_lock && !project.modules.bakes() {
        return without_pins(project, Unpinned::Fetch, services);
    }
    let mut pinning = without_pins(project, Unpinned::Report, services);
    warn_of_doubtful_modules(&target.name, contents, own_lock, &services.progress);
    pinning.pins = contents.modules();
    pinning.holder = target.name.clone();
    if !is_lock {
        let store = TargetSource::new(location.clone(), services.registries.clone());
        pinning.stores.insert(0, Arc::new(store));
    }
    pinning
}

/// Returns the pinning of a run that makes a mirror.
pub fn for_run(
    project: &Project,
    lock: &Lock,
    options: &LockOptions,
    services: &Services,
) -> Result<Pinning> {
    if !project.modules.bakes() {
        return Ok(without_pins(project, Unpinned::Fetch, services));
    }
    let unpinned = match options.lock_mode {
        LockMode::Update => Unpinned::Pin,
        LockMode::Locked => Unpinned::Report,
    };
    let locked = lock.modules();
    let mut pinning = without_pins(project, unpinned, services);
    if project.modules.mode.is_none() {
        pinning.branches = Branches::PinnedIn(locked.clone());
    }
    let mut pins = ModulePins::default();
    if project.offline && unpinned == Unpinned::Pin {
        pins = Inventory::of_folder(&project.mirror.path)?.unwrap_or_default().artifacts.modules();
        pins.retain(|pin| !locked.has_other_version(pin));
    }
    pins.extend(locked.iter());
    if !project.offline {
        pinning.followed =
            locked.iter().filter(|pin| pin.is_branch).map(|pin| pin.id.clone()).collect();
    }
    if let Some(existing) = &options.pin_from {
        let in_use = existing.modules()?;
        pins.retain(|pin| !in_use.has_other_version(pin));
        pins.extend(in_use.iter());
        pinning.followed.retain(|id| in_use.get(id).is_none());
        pinning.stores.push(existing.clone());
    }
    pinning.earlier = pins.clone();
    pins.retain(|pin| pin.names_its_commit() || !options.upgrades_module(&pin.id));
    pinning.followed.retain(|id| pins.get(id).is_some());
    pinning.pins = project.modules.without_reachable(pins);
    Ok(pinning)
}

/// Returns the targets that may have a copy of what is pinned: the project's mirror, and its sources.
pub fn copies(project: &Project, services: &Services) -> Vec<Arc<TargetSource>> {
    let mut locations = vec![Location::Path(project.mirror.path.clone())];
    for source in &project.providers.sources {
        if let SourceKind::Target(location) = &source.kind {
            locations.push(location.clone());
        }
    }
    let open = |location| Arc::new(TargetSource::new(location, services.registries.clone()));
    locations.into_iter().map(open).collect()
}

fn without_pins(project: &Project, unpinned: Unpinned, services: &Services) -> Pinning {
    let stores =
        copies(project, services).into_iter().map(|it| it as Arc<dyn ModuleStore>).collect();
    Pinning {
        pins: ModulePins::default(),
        unpinned,
        holder: lock::FILE_NAME.to_owned(),
        reachable_hosts: project.modules.fetched_from(),
        branches: Branches::Any,
        followed: BTreeSet::new(),
        earlier: ModulePins::default(),
        includes: project.modules.includes.clone(),
        stores,
    }
}

/// Warns of the modules that the target has damaged, or with other content than the lock pins.
fn warn_of_doubtful_modules(
    target: &str,
    contents: &TargetContents,
    lock: &Lock,
    progress: &Progress,
) {
    for change in PinChange::between(&contents.pins, lock.pins()) {
        if let PinChange::Moved { new: ArtifactPin::Module(_), .. } = change {
            progress.warn(&format!(
                "{} differs from {target}: {}",
                lock::FILE_NAME,
                change.label()
            ));
        }
    }
    for (id, damage) in contents.damaged_modules() {
        progress.warn(&format!("in {target}, the module {id} is unusable: {damage}"));
    }
}
