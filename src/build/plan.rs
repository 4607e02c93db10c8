//! What a run has decided before it fetches a package, and the commit of that once all have passed.

use std::collections::BTreeSet;

use anyhow::Result;

use super::base_tools::{ToolRecorder, constrained_tools};
use super::next_lock::NextLock;
use super::obtain::Obtained;
use super::packages::StagedPackages;
use super::release::StartedRelease;
use super::{Goal, LockOptions, Project, Services, base, choose, modules};
use crate::artifact::Artifact;
use crate::check::warn_of_cache_server;
use crate::fetch::provider::Sources;
use crate::image::write::{ImageInputs, engine_for_terragrunt};
use crate::lock::locked::{self, Staleness};
use crate::lock::{Lock, LockDiff, LockFile, LockMode, LockedBase, PinChange, SignerChange};
use crate::mirror::inventory::Inventory;
use crate::mirror::{Mirror, cli_config};
use crate::module::ModulePin;
use crate::project::left_out::warn_of_standby;
use crate::project::open_sources;
use crate::provider::{Address, PackageId};
use crate::resolve::{Choice, Keep};
use crate::scan::{Scan, Unit};
use crate::support::transaction::Transaction;
use crate::support::{error, parallel};
use crate::tool::Tool;

/// A plan is a run with its versions chosen, and with its base and its tags looked up.
pub struct Plan<'a> {
    pub project: &'a Project,
    pub lock_options: &'a LockOptions,
    pub services: &'a Services,
    pub sources: Sources,
    pub next: NextLock<'a>,
    /// What the lock is to say.
    pub base: Option<LockedBase>,
    /// `None` for a run that makes no image.
    pub release: Option<StartedRelease<'a>>,
}

impl<'a> Plan<'a> {
    pub fn new(
        project: &'a Project,
        lock_options: &'a LockOptions,
        goal: &Goal<'a>,
        scan: &'a Scan,
        previous: &'a Lock,
        mirror: Option<&Mirror>,
        services: &'a Services,
    ) -> Result<Self> {
        let units = &scan.units;
        let mut sources = open_sources(project, scan, services);
        if let Some(existing) = &lock_options.pin_from {
            sources.last_resort = Some(existing.clone());
        }
        let choose =
            || NextLock::new(project, lock_options, scan, previous, mirror, &sources, services);
        let recorder = ToolRecorder {
            wanted: tools_to_record(project, lock_options, goal, units),
            project,
            lock_options,
            services,
        };
        let look_up = || match goal {
            Goal::Image(release) => {
                let inputs = ImageInputs {
                    modules: modules::pins_of(units),
                    engine_for_terragrunt: engine_for_terragrunt(units, &project.scope.engines),
                };
                let started = release.start(&inputs, previous, &recorder)?;
                let pin =
                    if project.runner.bases.is_trial() { &previous.base } else { &started.base };
                Ok((pin.clone(), Some(started)))
            }
            Goal::Mirror => Ok((base::pin_without_building(previous, &recorder)?, None)),
        };
        let (next, (base, release)) = match lock_options.lock_mode {
            LockMode::Update => {
                let (next, looked_up) = parallel::join(choose, look_up);
                error::both(next, looked_up)?
            }
            LockMode::Locked => {
                let next = choose()?;
                // A mirror is whole without the base's pin.
                let base = project.runner.bases.to_pin().filter(|_| matches!(goal, Goal::Image(_)));
                locked::require_unchanged(
                    &next.staleness(base, project.providers.require_signature),
                )?;
                (next, look_up()?)
            }
        };
        Ok(Self { project, lock_options, services, sources, next, base, release })
    }

    /// Gives the lock to write, now that every package has its pin.
    pub fn finished_lock(&self, staged: &StagedPackages) -> Result<Lock> {
        let pins = staged.packages.iter().map(|obtained| &obtained.pin);
        let mut lock = self.next.with(pins, self.base.clone());
        if self.lock_options.lock_mode == LockMode::Locked {
            // A package's source may have shown another signer.
            locked::require_unchanged(&Staleness::between(self.next.previous, &lock))?;
        }
        self.add_layer_pins(&mut lock, &staged.layer_pins);
        Ok(lock)
    }

    /// Gives the changes, if the lock's file has changed. The lock is given up here, so that a run on
    /// another mirror need not wait for this one's push.
    pub fn commit(
        &self,
        lock: &Lock,
        packages: &[Obtained],
        mirror: Option<&mut Mirror>,
        lock_file: LockFile,
    ) -> Result<Option<LockDiff>> {
        let dropped = self.dropped_providers(mirror.as_deref());

        let mut beside = Transaction::default();
        if mirror.is_some() {
            cli_config::write_beside(
                &self.project.mirror.path,
                &mut beside,
                &self.services.progress,
            )?;
        }
        let lock_changed = lock_file.write(lock, &mut beside)?;
        match mirror {
            Some(mirror) => mirror.commit(self.next_inventory(mirror, packages, lock), beside)?,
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
        Ok(lock_changed.then(|| LockDiff::between(self.next.previous, lock)))
    }

    fn next_inventory(&self, mirror: &Mirror, packages: &[Obtained], lock: &Lock) -> Inventory {
        let mut inventory = mirror.inventory.clone();
        inventory.artifacts.retain(|artifact| match artifact {
            Artifact::Package(stored) => {
                self.next.keep != Keep::Nothing || lock.package(stored.package.id()).is_some()
            }
            Artifact::Module(pin) => self.keeps_in_mirror(pin, lock),
        });
        let layout = inventory.layout;
        inventory
            .artifacts
            .extend(packages.iter().map(|it| Artifact::package(&it.package, layout)));
        inventory.artifacts.extend(self.next.used_modules.iter().map(Artifact::module));
        inventory
    }

    /// Those of which the lock and the mirror are about to lose the last version.
    fn dropped_providers(&self, mirror: Option<&Mirror>) -> BTreeSet<Address> {
        if self.next.keep != Keep::Nothing {
            return BTreeSet::new();
        }
        let mut before: Vec<&PackageId> =
            self.next.previous.packages().map(|pin| &pin.id).collect();
        if let Some(mirror) = mirror {
            before.extend(mirror.inventory.artifacts.package_ids());
        }
        let addresses = before.iter().map(|id| &id.address);
        addresses
            .filter(|address| !self.next.selection.versions.contains_key(*address))
            .cloned()
            .collect()
    }

    /// A module that the lock never had may be another project's, and stays while it is in no one's way.
    fn keeps_in_mirror(&self, pin: &ModulePin, lock: &Lock) -> bool {
        if lock.modules().contains(pin) {
            return true;
        }
        let is_in_the_way = self.next.previous.modules().get(&pin.id).is_some()
            || lock.modules().has_other_version(pin)
            || self.project.modules.reachable_hosts.contains(pin.id.host());
        self.next.keep != Keep::Nothing && !(is_in_the_way && self.project.modules.bakes())
    }

    /// Tells the user what has moved, and what may still go wrong. Gives the moves.
    pub fn report(
        &self,
        scan: &Scan,
        packages: &[Obtained],
        mirror: Option<&Mirror>,
    ) -> Result<Vec<String>> {
        let progress = &self.services.progress;
        let mut moves = self.next.selection.moves();
        let next = self.next.with([].into_iter(), None);
        for change in PinChange::between(self.next.previous.pins(), next.pins()) {
            if let PinChange::Replaced { .. } | PinChange::Moved { .. } = change {
                moves.push(change.label());
            }
        }
        for moved in &moves {
            progress.note(moved);
        }
        for Obtained { pin, .. } in packages {
            let earlier = self.next.previous.package(&pin.id);
            let Some(change) = earlier.and_then(|old| SignerChange::between(old, pin)) else {
                continue;
            };
            progress.warn(&format!("{change}; make sure that it is the publisher's"));
            moves.push(change.to_string());
        }
        choose::warn_of_held_versions(
            &self.next.selection,
            &self.sources,
            self.lock_options,
            progress,
        );
        if self.lock_options.prune && self.next.keep == Keep::Everything {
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
        warn_of_standby(&scan.standby, &self.next.ids, &self.next.used_modules, progress);
        warn_of_cache_server(
            &self.project.check_settings(scan),
            &self.services.environment,
            progress,
        );
        Ok(moves)
    }

    /// The directory may hold more than the selection, and `init` takes the highest match it finds.
    fn warn_if_it_shadows(&self, id: &PackageId, mirror: &Mirror) {
        if self.next.selection.has(id) {
            return;
        }
        let is_shadowed = |choice: &&Choice| {
            id.version > choice.version
                && choice.need.requirement.constraint.allows(&id.version)
                && choice.need.unit.pin(&id.address).is_none()
        };
        let choices = self.next.selection.choices_for(&id.address);
        let Some(choice) = choices.iter().find(is_shadowed) else { return };
        let cure = if mirror.inventory.package(id).is_some() {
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

/// A plain build downloads no base, and a record that the lock will not keep is not worth one.
fn tools_to_record(
    project: &Project,
    lock_options: &LockOptions,
    goal: &Goal,
    units: &[Unit],
) -> BTreeSet<Tool> {
    let is_plain_build = matches!(goal, Goal::Image(release) if release.prover.is_none());
    if is_plain_build
        || lock_options.lock_mode == LockMode::Locked
        || project.runner.bases.is_trial()
    {
        return BTreeSet::new();
    }
    constrained_tools(units)
}
