//! What `build --locked` would say of the lock, worked out from the files alone.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde::Serialize;

use super::{Actions, Project, Services, baking};
use crate::files;
use crate::lock::{Lock, LockMode};
use crate::provider::Address;
use crate::resolve::{self, Keep, Need, Rules};
use crate::scan::Unit;

/// The drift of a lock is the entries that a run without `--locked` would write otherwise.
#[derive(Default, Serialize)]
pub struct LockDrift {
    pub added: BTreeSet<String>,
    pub removed: BTreeSet<String>,
    /// The flags with which `mirror` mends it.
    #[serde(skip)]
    pub flags: String,
}

impl LockDrift {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }
}

impl Project {
    pub fn lock_drift(&self, lock: &Lock, services: &Services) -> Result<LockDrift> {
        let actions = Actions { lock_mode: LockMode::Locked, ..Actions::default() };
        let units =
            self.scan_for_units(self.pinning_for_run(lock, &actions, services)?, services)?.units;
        let lacking = baking::lacking_modules(&units);
        // What a module without a pin needs is not known, and so neither is what would go.
        let keep = if lacking.is_empty() {
            actions.keep(self, &units, services)
        } else {
            Keep::Everything
        };

        let mut drift = self.package_drift(lock, &units, keep)?;
        drift.added.extend(lacking.iter().map(|module| format!("module {module}")));
        let next = self.next_module_pins(lock, &baking::pins_of(&units), keep);
        for pin in lock.modules.iter().filter(|pin| !next.contains(pin)) {
            drift.removed.insert(format!("module {}", pin.id));
        }

        for addition in
            self.customisation.additions.iter().filter(|addition| !addition.source.exists())
        {
            let source = files::relative(&addition.source, &self.working_folder);
            services.progress.warn(&format!(
                "{source} is under add and does not exist, so build will fail unless it is made \
                 first"
            ));
        }

        let pinned = lock.base_pin();
        match &self.bases.of_run {
            Some(base)
                if !self.bases.is_trial()
                    && base.reference() != pinned.map(|pin| &pin.reference) =>
            {
                drift.added.extend(base.reference().map(|reference| format!("base {reference}")));
                drift.removed.extend(pinned.map(|pin| format!("base {pin}")));
                drift.flags = " --upgrade-base".to_owned();
            }
            Some(_) => {}
            None => services.progress.note(
                "The base's pin is not checked, as neither tfbake.toml nor --base names a base.",
            ),
        }
        Ok(drift)
    }

    fn package_drift(&self, lock: &Lock, units: &[Unit], keep: Keep) -> Result<LockDrift> {
        let known = resolve::versions_of(lock.pins().map(|pin| &pin.id));
        // A need that contradicts itself is a gap of its own, and says nothing about the lock.
        let (sound, unsound): (Vec<Need>, Vec<Need>) =
            resolve::needs(units).partition(|need| need.contradiction().is_none());
        let (answered, open): (Vec<Need>, Vec<Need>) = sound
            .into_iter()
            .partition(|need| need.valid_pin().is_some() || need.highest_in(&known).is_some());
        let rules = Rules {
            known: &known,
            keep,
            is_upgraded: &|_| false,
            newest: &|address, _| bail!("the lock has no version of {address}"),
            moves_unit_pins: false,
        };
        let mut selection = resolve::select(answered.iter().copied(), &rules)?;
        if keep == Keep::LastVersions {
            // A provider that is about to get a version does not keep its last one.
            let unanswered = &addresses(&open) - &addresses(&answered);
            selection.versions.retain(|address, _| !unanswered.contains(address));
        }

        let mut drift = LockDrift::default();
        for Need { requirement, .. } in open {
            drift.added.insert(format!(
                "{} {}",
                requirement.address,
                requirement.constraint.or_any()
            ));
        }
        for id in selection.packages(&self.platforms) {
            let Some(pin) = lock.get(&id) else {
                drift.added.insert(id.to_string());
                continue;
            };
            if self.require_signature && !pin.trust.is_signed() {
                drift.added.insert(format!("a signature for {id}"));
            }
        }
        let undecided = addresses(&unsound);
        for pin in lock.pins() {
            if !selection.has(&pin.id) && !undecided.contains(&pin.id.address) {
                drift.removed.insert(pin.id.to_string());
            }
        }
        Ok(drift)
    }
}

fn addresses<'a>(needs: &[Need<'a>]) -> BTreeSet<&'a Address> {
    needs.iter().map(|need| &need.requirement.address).collect()
}
