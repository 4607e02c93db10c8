//! Which modules a run bakes, and what the lock is to say of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{LockOptions, Project, Services, SourceKind};
use crate::artifact::ArtifactPin;
use crate::fetch::module::{Branches, ModuleStore, Pinning, ReachableHosts, Unpinned};
use crate::inspect::{Location, Target, TargetContents, TargetKind, TargetSource};
use crate::lock::{self, Lock, LockMode, PinChange};
use crate::mirror::inventory::Inventory;
use crate::module::ModulePins;
use crate::resolve::Keep;
use crate::scan::{RemoteModule, Unit};
use crate::support::error::problem;
use crate::support::progress::Progress;

/// The module mode says whether remote modules go into the mirror.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ModuleMode {
    /// Pin them in the lock, and serve them from the mirror
    Bake,
    /// Read them for their providers; runners fetch them
    Skip,
}

impl Project {
    pub fn bakes(&self) -> bool {
        self.module_mode != Some(ModuleMode::Skip)
    }

    /// Gives the hosts from which runners fetch modules themselves.
    pub fn module_hosts(&self) -> ReachableHosts {
        if self.bakes() { self.reachable_hosts.clone() } else { ReachableHosts::All }
    }

    /// For a command that neither makes pins nor judges them.
    pub fn pinning_as_locked(&self, lock: &Lock, services: &Services) -> Pinning {
        let mut pinning = self.pinning(Unpinned::Fetch, services);
        if self.bakes() {
            pinning.pins = self.without_reachable(lock.modules());
        }
        pinning
    }

    /// For `check`, to which a module is what the target has.
    pub fn pinning_of_target(
        &self,
        location: &Location,
        target: &Target,
        contents: &TargetContents,
        own_lock: &Lock,
        services: &Services,
    ) -> Pinning {
        let is_lock = matches!(target.kind, TargetKind::Lock(_));
        if is_lock && !self.bakes() {
            return self.pinning(Unpinned::Fetch, services);
        }
        let mut pinning = self.pinning(Unpinned::Report, services);
        warn_of_doubtful_modules(&target.name, contents, own_lock, &services.progress);
        pinning.pins = contents.modules();
        pinning.holder = target.name.clone();
        if !is_lock {
            let store = TargetSource::new(location.clone(), services.registries.clone());
            pinning.stores.insert(0, Arc::new(store));
        }
        pinning
    }

    /// For a run that makes a mirror.
    pub fn pinning_for_run(
        &self,
        lock: &Lock,
        lock_options: &LockOptions,
        services: &Services,
    ) -> Result<Pinning> {
        if !self.bakes() {
            return Ok(self.pinning(Unpinned::Fetch, services));
        }
        let unpinned = match lock_options.lock_mode {
            LockMode::Update => Unpinned::Pin,
            LockMode::Locked => Unpinned::Report,
        };
        let mut pinning = self.pinning(unpinned, services);
        if self.module_mode.is_none() {
            pinning.branches = Branches::PinnedIn(lock.modules());
        }
        let mut pins = ModulePins::default();
        if self.offline && unpinned == Unpinned::Pin {
            pins = Inventory::of_folder(&self.mirror_path)?.unwrap_or_default().artifacts.modules();
            pins.retain(|pin| !lock.modules().has_other_version(pin));
        }
        pins.extend(lock.modules().iter());
        if let Some(existing) = &lock_options.pin_from {
            let in_use = existing.modules()?;
            pins.retain(|pin| !in_use.has_other_version(pin));
            pins.extend(in_use.iter());
            pinning.stores.push(existing.clone());
        }
        pins.retain(|pin| pin.names_its_commit() || !lock_options.upgrades_module(&pin.id));
        pinning.pins = self.without_reachable(pins);
        Ok(pinning)
    }

    /// With no pins yet.
    fn pinning(&self, unpinned: Unpinned, services: &Services) -> Pinning {
        let own_mirror = Location::Path(self.mirror_path.clone());
        let mut stores: Vec<Arc<dyn ModuleStore>> =
            vec![Arc::new(TargetSource::new(own_mirror, services.registries.clone()))];
        for source in &self.sources {
            if let SourceKind::Target(location) = &source.kind {
                stores.push(Arc::new(TargetSource::new(
                    location.clone(),
                    services.registries.clone(),
                )));
            }
        }
        Pinning {
            pins: ModulePins::default(),
            unpinned,
            holder: lock::FILE_NAME.to_owned(),
            reachable_hosts: self.module_hosts(),
            branches: Branches::Any,
            stores,
        }
    }

    fn without_reachable(&self, mut pins: ModulePins) -> ModulePins {
        pins.retain(|pin| !self.reachable_hosts.contains(pin.id.host()));
        pins
    }

    /// `used` are the pins that the units need.
    pub fn next_module_pins(&self, previous: &Lock, used: &ModulePins, keep: Keep) -> ModulePins {
        let mut next = previous.modules();
        if self.bakes() {
            next = self.without_reachable(next);
        }
        next.retain(|pin| match keep {
            Keep::Everything => true,
            Keep::LastVersions => used.of_source(pin.id.kind, &pin.id.source).is_empty(),
            Keep::Nothing => false,
        });
        next.extend(used.iter());
        next
    }
}

/// Those that the target has damaged, or with other content than the lock pins.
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

fn modules_of(units: &[Unit]) -> impl Iterator<Item = &RemoteModule> {
    units.iter().flat_map(|unit| &unit.modules)
}

/// Those that should be baked and have no pin, by their sources and places.
pub fn lacking_modules(units: &[Unit]) -> BTreeSet<String> {
    let lacking = modules_of(units).filter(|module| module.lack.is_some());
    lacking.map(|module| format!("{} ({})", module.source, module.place)).collect()
}

pub fn pins_of(units: &[Unit]) -> ModulePins {
    modules_of(units).flat_map(|module| &module.pins).collect()
}

/// The pins that the units need, once it is clear that they can be baked together.
pub fn used_pins(units: &[Unit], lock_options: &LockOptions) -> Result<ModulePins> {
    let used = pins_of(units);
    for selector in &lock_options.upgrade_modules {
        ensure!(
            used.iter().any(|pin| selector.matches(&pin.id)),
            problem!("--upgrade-module names {selector}, and no such module is baked here")
                .hint("give a source as a unit or tfbake.lock has it")
        );
    }
    used.require_refs_apart()?;
    Ok(used)
}
