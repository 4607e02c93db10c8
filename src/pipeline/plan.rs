//! What a run has decided before it fetches a package, and the commit of that once all have passed.

use std::collections::BTreeSet;

use anyhow::Result;

use super::obtain::Obtained;
use super::packages::StagedPackages;
use super::release::StartedRelease;
use super::{Actions, Goal, Project, Services, baking, base, choose, runtimes, warn_of_standby};
use crate::audit::check::Runtime;
use crate::baked::{ModuleChange, ModulePin, ModulePins};
use crate::image::{self, Demands, Runner};
use crate::lock::{Lock, LockFile, LockedBase, PinChanges, SignerChange};
use crate::mirror::inventory::Inventory;
use crate::mirror::{Mirror, cli_config};
use crate::policy::locked::{self, LockChange};
use crate::provider::{Address, PackageId, Pin};
use crate::resolve::{Choice, Keep, Selection};
use crate::scan::{Scan, Unit};
use crate::source::Sources;
use crate::transaction::Transaction;
use crate::{error, parallel};

/// A plan is a run with its versions chosen, and with its base and its tags looked up.
pub struct Plan<'a> {
    pub project: &'a Project,
    pub actions: &'a Actions,
    pub services: &'a Services,
    pub sources: Sources,
    /// The lock as the run found it.
    pub previous: Lock,
    pub selection: Selection<'a>,
    /// The selection, on every platform.
    pub ids: Vec<PackageId>,
    /// Those that the units need.
    pub modules: ModulePins,
    /// What the lock is to say.
    pub base: Option<LockedBase>,
    /// `None` for a run that makes no image.
    pub release: Option<StartedRelease<'a>>,
    keep: Keep,
}

impl<'a> Plan<'a> {
    pub fn new(
        project: &'a Project,
        actions: &'a Actions,
        goal: &Goal<'a>,
        units: &'a [Unit],
        lock_file: &LockFile,
        mirror: Option<&Mirror>,
        services: &'a Services,
    ) -> Result<Self> {
        if lock_file.stored.is_none() {
            locked::allow(actions.lock_mode, LockChange::Create)?;
        }
        let modules = baking::used_pins(units, actions)?;
        let previous = lock_file.stored.clone().unwrap_or_default();
        let mut sources = project.sources(units, services);
        if let Some(existing) = &actions.pin_from {
            sources.last_resort = Some(existing.clone());
        }
        let keep = actions.keep(project, units, services);

        let select = || choose::versions(units, &previous, mirror, &sources, actions, keep);
        let look_up = || match goal {
            Goal::Image(release) => {
                let demands = Demands {
                    modules: modules.clone(),
                    engine_for_terragrunt: image::engine_for_terragrunt(units, &project.engines),
                };
                let started = release.start(project, &demands, &previous, actions, services)?;
                let pin = if project.bases.is_trial() { &previous.base } else { &started.base };
                Ok((pin.clone(), Some(started)))
            }
            Goal::Mirror if actions.upgrade_base => {
                let name = base::to_renew(project.bases.of_run.as_ref(), &previous)?;
                let found = base::find(&name, project, &previous, actions, services)?;
                Ok((found.map(|found| found.locked), None))
            }
            Goal::Mirror => Ok((previous.base.clone(), None)),
        };
        let (selection, looked_up) = parallel::join(select, look_up);
        let (selection, (base, release)) = error::both(selection, looked_up)?;

        let ids = selection.packages(&project.platforms);
        let plan = Self {
            project,
            actions,
            services,
            sources,
            previous,
            selection,
            ids,
            modules,
            base,
            release,
            keep,
        };
        // What `--locked` is bound to refuse is refused before anything is downloaded.
        plan.next_lock(plan.ids.iter().filter_map(|id| plan.previous.get(id)))?;
        Ok(plan)
    }

    fn next_module_pins(&self) -> ModulePins {
        self.project.next_module_pins(&self.previous, &self.modules, self.keep)
    }

    /// Pins for platforms that this run was not asked about stay with their version, until `--prune`.
    fn next_lock<'p>(&self, pins: impl Iterator<Item = &'p Pin>) -> Result<Lock> {
        let mut next = Lock::new(self.base.clone());
        next.modules = self.next_module_pins();
        for pin in self.previous.pins() {
            if self.keep != Keep::Nothing && self.selection.has(&pin.id) {
                next.insert(pin.clone());
            }
        }
        for pin in pins {
            next.insert(pin.clone());
        }
        locked::allow_next(self.actions.lock_mode, &self.previous, &next, &self.ids)?;
        Ok(next)
    }

    /// Gives the changes, if the lock's file has changed. The lock is given up here, so that a run on
    /// another mirror need not wait for this one's push.
    pub fn commit(
        &self,
        staged: &StagedPackages,
        mirror: Option<&mut Mirror>,
        lock_file: LockFile,
    ) -> Result<Option<PinChanges>> {
        let packages = &staged.packages;
        let mut lock = self.next_lock(packages.iter().map(|obtained| &obtained.pin))?;
        self.add_layer_pins(&mut lock, &staged.layer_pins);
        let dropped = self.dropped_providers(mirror.as_deref());

        let mut beside = Transaction::default();
        if mirror.is_some() {
            cli_config::write_beside(
                &self.project.mirror_path,
                &mut beside,
                &self.services.progress,
            )?;
        }
        let lock_changed = lock_file.write(&lock, &mut beside)?;
        match mirror {
            Some(mirror) => mirror.commit(self.next_inventory(mirror, packages, &lock), beside)?,
            None => beside.commit()?,
        }
        if !dropped.is_empty() {
            let lines: String = dropped.iter().map(|address| format!("\n{address}")).collect();
            self.services.progress.warn(&format!(
                "--prune has dropped every version of these providers, and init fails for a state that \
                 still has their resources:{lines}\n`tfbake check --state` tells; a [[provider]] in \
                 tfbake.toml brings one back"
            ));
        }
        Ok(lock_changed.then(|| PinChanges::between(&self.previous, &lock)))
    }

    fn next_inventory(&self, mirror: &Mirror, packages: &[Obtained], lock: &Lock) -> Inventory {
        let mut inventory = mirror.inventory.clone();
        for obtained in packages {
            inventory.add(obtained.package.clone());
        }
        if self.keep == Keep::Nothing {
            inventory.packages.retain(|id, _| lock.get(id).is_some());
        }
        inventory.modules.retain(|pin| self.keeps_in_mirror(pin, lock));
        inventory.modules.extend(self.modules.iter());
        inventory
    }

    /// Those of which the lock and the mirror are about to lose the last version.
    fn dropped_providers(&self, mirror: Option<&Mirror>) -> BTreeSet<Address> {
        if self.keep != Keep::Nothing {
            return BTreeSet::new();
        }
        let mut before: Vec<&PackageId> = self.previous.pins().map(|pin| &pin.id).collect();
        if let Some(mirror) = mirror {
            before.extend(mirror.inventory.packages.keys());
        }
        let addresses = before.iter().map(|id| &id.address);
        addresses
            .filter(|address| !self.selection.versions.contains_key(*address))
            .cloned()
            .collect()
    }

    /// A module that the lock never had may be another project's, and stays while it is in no one's way.
    fn keeps_in_mirror(&self, pin: &ModulePin, lock: &Lock) -> bool {
        if lock.modules.contains(pin) {
            return true;
        }
        let is_in_the_way = self.previous.modules.get(&pin.id).is_some()
            || lock.modules.has_other_version(pin)
            || self.project.reachable_hosts.contains(pin.id.host());
        self.keep != Keep::Nothing && !(is_in_the_way && self.project.bakes(&self.previous))
    }

    /// Tells the user what has moved, and what may still go wrong. Gives the moves.
    pub fn report(
        &self,
        scan: &Scan,
        packages: &[Obtained],
        mirror: Option<&Mirror>,
    ) -> Result<Vec<String>> {
        let progress = &self.services.progress;
        let mut moves = self.selection.moves();
        for change in ModuleChange::between(&self.previous.modules, &self.next_module_pins()) {
            if let ModuleChange::Replaced { .. } | ModuleChange::Moved { .. } = change {
                moves.push(format!("module {change}"));
            }
        }
        for moved in &moves {
            progress.note(moved);
        }
        for Obtained { pin, .. } in packages {
            let earlier = self.previous.get(&pin.id);
            let Some(change) = earlier.and_then(|old| SignerChange::between(old, pin)) else {
                continue;
            };
            progress.warn(&format!("{change}; make sure that it is the publisher's"));
            moves.push(change.to_string());
        }
        choose::warn_of_held_versions(&self.selection, &self.sources, self.actions, progress);
        if self.actions.prune && self.keep == Keep::Everything {
            progress.warn(
                "nothing was pruned: this run has not seen the whole project, or a unit is \
                 unresolved",
            );
        }
        if let Some(mirror) = mirror {
            for id in mirror.present()?.keys() {
                self.warn_if_it_shadows(id, mirror);
            }
        }
        warn_of_standby(&scan.standby, &self.ids, &self.modules, progress);
        for runtime in self.runtimes(&scan.units) {
            self.project.warn_of_runtime(&runtime, &scan.units, self.services);
        }
        Ok(moves)
    }

    fn runtimes(&self, units: &[Unit]) -> Vec<Runtime> {
        let Self { project, services, .. } = self;
        if let Some(release) = &self.release {
            let runtime = |runner: &Runner| Runtime {
                mirror_paths: vec![runner.mirror_path().to_owned()],
                ..Runtime::new(
                    runner.tools.clone(),
                    runtimes::in_job(&runner.environment(), services),
                )
            };
            let runners = release.runners.iter().filter(|runner| runner.platform.is_linux());
            return runners.map(runtime).collect();
        }
        project
            .platforms
            .iter()
            .map(|platform| project.planned_runtime(self.base.as_ref(), platform, units, services))
            .collect()
    }

    /// The directory may hold more than the selection, and `init` takes the highest match it finds.
    fn warn_if_it_shadows(&self, id: &PackageId, mirror: &Mirror) {
        if self.selection.has(id) {
            return;
        }
        let is_shadowed = |choice: &&Choice| {
            id.version > choice.version
                && choice.need.requirement.constraint.allows(&id.version)
                && choice.need.unit.pin(&id.address).is_none()
        };
        let choices = self.selection.choices_for(&id.address);
        let Some(choice) = choices.iter().find(is_shadowed) else { return };
        let cure = if mirror.inventory.packages.contains_key(id) {
            "--prune removes it"
        } else {
            "tfbake did not put it there"
        };
        self.services.progress.warn(&format!(
            "the mirror directory also has {id}, which init will take for {} in place of {}; \
             {cure}",
            choice.need.unit.path, choice.version
        ));
    }
}
