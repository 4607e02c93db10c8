//! The lock that a run would write, as far as that is known before any package is fetched.
//! `mirror` and `build` complete it, and `--locked` compares it with the stored one.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::{LockOptions, Project, Services, ToolPlan, choose_versions, modules};
use crate::artifact::ArtifactPin;
use crate::fetch::provider::Sources;
use crate::hcl::{Place, Places};
use crate::image::BaseName;
use crate::lock::locked::Staleness;
use crate::lock::{Lock, LockMode, LockedBase};
use crate::mirror::Mirror;
use crate::module::ModulePins;
use crate::oci::Reference;
use crate::project::{conflicts, has_seen_all};
use crate::provider::{Address, PackageId};
use crate::resolve::{self, Keep, Need, Selection};
use crate::scan::Scan;

/// The next lock is the versions, modules and tools that a run has chosen, beside the lock that it found.
pub struct NextLock<'a> {
    pub previous: &'a Lock,
    pub selection: Selection<'a>,
    /// This is the selection, on every platform.
    pub ids: Vec<PackageId>,
    /// These are the modules that the units need.
    pub used_modules: ModulePins,
    /// These are the used ones, and the ones that stay although no unit needs them.
    pub modules: ModulePins,
    pub tools: ToolPlan<'a>,
    pub keep: Keep,
    /// These two are what the units need and `--locked` forbids looking up.
    unpinned_providers: BTreeSet<String>,
    unpinned_modules: BTreeSet<String>,
    /// These are carried although no unit uses them, which `--locked` forbids changing.
    spare_paths: BTreeSet<String>,
    launcher_images: Vec<Reference>,
}

impl<'a> NextLock<'a> {
    /// Under `--locked` this asks no source.
    pub fn new(
        project: &Project,
        options: &LockOptions,
        scan: &'a Scan,
        previous: &'a Lock,
        mirror: Option<&Mirror>,
        sources: &Sources,
        services: &Services,
    ) -> Result<Self> {
        let units = &scan.units;
        let used_modules = modules::used_pins(units, options)?;
        let unpinned_modules = modules::lacking_modules(units);
        // What a module without a pin needs is not known, so nothing can be dropped.
        let is_complete =
            unpinned_modules.is_empty() && has_seen_all(&project.scope, units, services);
        let keep = match (is_complete, options.prune) {
            (false, _) => Keep::Everything,
            (true, false) => Keep::LastVersions,
            (true, true) => Keep::Nothing,
        };
        if is_complete && project.modules.bakes() {
            modules::warn_of_idle_includes(&project.modules, &used_modules, &services.progress);
        }
        let known = resolve::versions_of(previous.packages().map(|pin| &pin.id));
        let is_unpinned = |need: &Need| {
            options.lock_mode == LockMode::Locked
                && need.contradiction().is_none()
                && need.valid_pin().is_none()
                && need.highest_in(&known).is_none()
        };
        let (unpinned_needs, needs): (Vec<Need>, Vec<Need>) =
            resolve::needs(scan).partition(is_unpinned);
        let mut selection = choose_versions(&needs, previous, mirror, sources, options, keep)
            .map_err(|error| conflicts::with_exclusion(error, &project.scope, units))?;
        if keep == Keep::LastVersions {
            // A provider that is about to get another version does not keep its last one.
            let replaced = &addresses(&unpinned_needs) - &addresses(&needs);
            selection.versions.retain(|address, _| !replaced.contains(address));
        }

        Ok(Self {
            previous,
            ids: selection.packages(&project.platforms),
            selection,
            modules: modules::next_pins(&project.modules, previous.modules(), &used_modules, keep),
            used_modules,
            tools: ToolPlan::default(),
            keep,
            unpinned_providers: describe(&unpinned_needs),
            unpinned_modules,
            spare_paths: if is_complete { modules::spare_paths(units) } else { BTreeSet::new() },
            launcher_images: project
                .runner
                .image
                .customisation
                .launcher
                .images()
                .cloned()
                .collect(),
        })
    }

    pub fn with_tools(self, tools: ToolPlan<'a>) -> Self {
        Self { tools, ..self }
    }

    /// Completes the lock with the pins of the run's artifacts. Pins for platforms that the run was
    /// not asked about stay with their version, until `--prune`.
    pub fn with(&self, pins: impl Iterator<Item = ArtifactPin>, base: Option<LockedBase>) -> Lock {
        let mut next = Lock::new(base);
        for pin in self.modules.iter() {
            next.insert(ArtifactPin::Module(pin.clone()));
        }
        for pin in self.previous.packages() {
            if self.keep != Keep::Nothing && self.selection.has(&pin.id) {
                next.insert(ArtifactPin::Package(pin.clone()));
            }
        }
        for pin in self.previous.pins().tools().filter_map(|pin| self.tools.kept(pin)) {
            let is_wanted = self.tools.wanted.iter().any(|wanted| wanted.id == pin.id);
            if self.keep != Keep::Nothing || is_wanted {
                next.insert(ArtifactPin::Tool(pin));
            }
        }
        for pin in pins {
            next.insert(pin);
        }
        next
    }

    /// Tells how the stored lock is out of date. `base` is the one that it must pin, if any must;
    /// the launcher's images must then have their pins too.
    pub fn staleness(&self, base: Option<&BaseName>, require_signature: bool) -> Staleness {
        let previous = self.previous;
        let stale_base = base.filter(|base| !base.is_pinned_in(previous));
        let kept_base = previous.base.clone().filter(|_| stale_base.is_none());
        let pins = self.ids.iter().filter_map(|id| previous.pins().get(&id.into()));
        let next = self.with(pins.cloned(), kept_base);

        let mut stale = Staleness::between(previous, &next);
        stale.added.extend(self.unpinned_providers.iter().cloned());
        stale.added.extend(self.unpinned_modules.iter().map(|module| format!("module {module}")));
        stale.removed.extend(self.spare_paths.iter().cloned());
        self.tools.add_staleness(&mut stale, require_signature);
        stale.has_unpinned_module = !self.unpinned_modules.is_empty();
        if let Some(BaseName::Image(reference)) = stale_base {
            stale.added.insert(format!("base {reference}"));
        }
        if base.is_some() {
            let name = |image| format!("launcher docker://{image}");
            let wanted = BTreeSet::from_iter(self.launcher_images.iter().map(name));
            let pinned =
                BTreeSet::from_iter(previous.launchers.iter().map(|it| name(&it.image.reference)));
            stale.added.extend(&wanted - &pinned);
            stale.removed.extend(&pinned - &wanted);
        }
        for id in &self.ids {
            let Some(pin) = previous.package(id) else {
                stale.added.insert(id.to_string());
                continue;
            };
            if require_signature && !pin.trust.is_signed() {
                stale.added.insert(format!("a signature for {id}"));
            }
            if previous.is_edited(id) {
                let trust = &pin.trust;
                stale.changed.insert(format!(
                    "{id} ({trust}), whose entry was changed after tfbake wrote it"
                ));
            }
        }
        stale
    }
}

/// Returns one entry for each requirement, however many units share it.
fn describe(needs: &[Need]) -> BTreeSet<String> {
    let mut places = BTreeMap::<String, BTreeSet<&Place>>::new();
    for Need { requirement, .. } in needs {
        let name = format!("{} {}", requirement.address, requirement.constraint.or_any());
        let own = requirement.origins.iter().map(|origin| &origin.place);
        places.entry(name).or_default().extend(own);
    }
    places.into_iter().map(|(name, places)| format!("{name} ({})", Places::of(places))).collect()
}

fn addresses<'a>(needs: &[Need<'a>]) -> BTreeSet<&'a Address> {
    needs.iter().map(|need| &need.requirement.address).collect()
}
