//! Which tools the next lock pins.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::{LockOptions, Project};
use crate::fetch::tool::ToolFetcher;
use crate::lock::locked::Staleness;
use crate::lock::{Lock, LockMode};
use crate::mirror::Mirror;
use crate::provider::Version;
use crate::resolve::{ToolEntry, ToolNeeds};
use crate::scan::Unit;
use crate::support::error::{self, problem};
use crate::support::parallel;
use crate::support::phrase::listing;
use crate::tool::{ToolId, ToolPin, ToolVersion};

/// A tool plan is the releases that a run has chosen.
#[derive(Default)]
pub struct ToolPlan<'a> {
    pub wanted: Vec<WantedTool<'a>>,
    /// These are what the settings ask for, and `--locked` forbids looking up.
    unpinned: BTreeSet<String>,
}

/// A wanted tool is one release for one of the run's platforms.
pub struct WantedTool<'a> {
    pub entry: &'a ToolEntry,
    pub id: ToolId,
    pub is_default: bool,
    /// Its bytes must be those of this pin, unless the settings give another checksum.
    pub earlier: Option<ToolPin>,
    /// It tells whether the settings give that pin its trust, so that no source need be asked.
    pub is_settled: bool,
}

/// A chooser chooses the versions of one tool.
struct Chooser<'a> {
    needs: ToolNeeds<'a>,
    /// These are the tool's pins, whose versions stay unless it `upgrades`.
    pins: &'a [&'a ToolPin],
    upgrades: bool,
    /// It is `None` under `--locked`.
    fetcher: Option<&'a ToolFetcher>,
}

impl<'a> ToolPlan<'a> {
    /// Under `--locked` this asks no source.
    pub fn new(
        project: &'a Project,
        options: &LockOptions,
        units: &[Unit],
        previous: &Lock,
        mirror: Option<&Mirror>,
        fetcher: &ToolFetcher,
    ) -> Result<Self> {
        for name in &options.upgrade_tools {
            ensure!(
                project.tools.iter().any(|entry| entry.name == *name),
                problem!("--upgrade-tool names {name}, and tfbake.toml has no such [[tool]]")
                    .hint(format!("it has {}", listing(project.tools.iter().map(|it| &it.name))))
            );
        }
        let version_files = project.version_files();
        let plans = parallel::map(&project.tools, |entry| {
            let own = own_pins(entry, project, options, previous, mirror);
            // Nothing ties another target's files to a signed archive, so it gives only versions.
            let in_use = match &options.pin_from {
                Some(existing) => pins_of(entry, existing.opened()?.pins.tools()),
                None => Vec::new(),
            };
            let chooser = Chooser {
                needs: ToolNeeds::new(entry, units, &version_files)?,
                pins: if in_use.is_empty() { &own } else { &in_use },
                upgrades: options.upgrades_tool(&entry.name),
                fetcher: (options.lock_mode == LockMode::Update).then_some(fetcher),
            };
            let mut plan = Self::default();
            for (version, is_default) in chooser.versions(&mut plan.unpinned)? {
                for platform in &project.platforms {
                    let (name, version) = (entry.name.clone(), version.clone());
                    let id = ToolId { name, version, platform: platform.clone() };
                    let pin = own.iter().copied().find(|pin| pin.id == id);
                    plan.wanted.push(WantedTool::new(entry, id, is_default, pin)?);
                }
            }
            Ok(plan)
        });
        let mut all = Self::default();
        for plan in error::all(plans)? {
            all.wanted.extend(plan.wanted);
            all.unpinned.extend(plan.unpinned);
        }
        Ok(all)
    }

    /// Returns the pin as the next lock has it, if its version stays.
    pub fn kept(&self, pin: &ToolPin) -> Option<ToolPin> {
        let is_same = |wanted: &&WantedTool| {
            (&wanted.id.name, &wanted.id.version) == (&pin.id.name, &pin.id.version)
        };
        let is_default = self.wanted.iter().find(is_same)?.is_default;
        Some(ToolPin { is_default, ..pin.clone() })
    }

    /// Adds what a comparison of pins cannot show.
    pub fn add_staleness(&self, stale: &mut Staleness, require_signature: bool) {
        stale.added.extend(self.unpinned.iter().cloned());
        for WantedTool { id, earlier, is_settled, .. } in &self.wanted {
            let Some(ToolPin { trust, .. }) = earlier else {
                stale.added.insert(format!("tool {id}"));
                continue;
            };
            if !is_settled {
                stale.changed.insert(format!(
                    "tool {id} ({trust}), for which its [[tool]] has another key or checksum"
                ));
            } else if require_signature && !trust.is_signed() {
                stale.added.insert(format!("a signature for the tool {id}"));
            }
        }
    }
}

impl<'a> WantedTool<'a> {
    fn new(
        entry: &'a ToolEntry,
        id: ToolId,
        is_default: bool,
        pin: Option<&ToolPin>,
    ) -> Result<Self> {
        let is_settled = pin.map_or(Ok(false), |pin| entry.source.vouches_for(pin))?;
        let earlier = pin.map(|pin| ToolPin { is_default, ..pin.clone() });
        Ok(Self { entry, id, is_default, earlier, is_settled })
    }

    /// Returns the earlier pin, if it is what the lock is to say.
    pub fn settled_pin(&self) -> Option<&ToolPin> {
        self.earlier.as_ref().filter(|_| self.is_settled)
    }
}

/// Returns the lock's pins and then, offline, those of the project's mirror.
fn own_pins<'p>(
    entry: &ToolEntry,
    project: &Project,
    options: &LockOptions,
    previous: &'p Lock,
    mirror: Option<&'p Mirror>,
) -> Vec<&'p ToolPin> {
    let mirror = mirror.filter(|_| project.offline && options.lock_mode == LockMode::Update);
    let in_mirror = mirror.into_iter().flat_map(|mirror| mirror.inventory.artifacts.tools());
    pins_of(entry, previous.pins().tools().chain(in_mirror))
}

fn pins_of<'p>(entry: &ToolEntry, all: impl Iterator<Item = &'p ToolPin>) -> Vec<&'p ToolPin> {
    all.filter(|pin| pin.id.name == entry.name).collect()
}

impl Chooser<'_> {
    /// Returns each version once, with whether it has the plain name.
    fn versions(&self, unpinned: &mut BTreeSet<String>) -> Result<Vec<(ToolVersion, bool)>> {
        let mut further = Vec::new();
        let mut default = None;
        // The first comes last, as it need not serve the units that a further one serves.
        for position in (0..self.needs.demands.len()).rev() {
            match self.version(position, &further)? {
                Some(version) if position == 0 => default = Some(version),
                Some(version) => further.push(version),
                None => {
                    let ToolNeeds { entry, demands, .. } = &self.needs;
                    let mut terms = demands[position].terms();
                    terms.extend(
                        self.pins.first().map(|_| "a version that every unit allows".into()),
                    );
                    let terms =
                        if terms.is_empty() { entry.place.to_string() } else { listing(terms) };
                    unpinned.insert(format!("tool {} ({terms})", entry.name));
                }
            }
        }
        let all = BTreeSet::from_iter(further.into_iter().chain(default.clone()));
        Ok(all.into_iter().map(|version| (version.clone(), Some(version) == default)).collect())
    }

    /// Returns `None` where only a source could tell.
    fn version(&self, position: usize, further: &[ToolVersion]) -> Result<Option<ToolVersion>> {
        let needs = &self.needs;
        if let Some(version) = needs.demands[position].only_version() {
            return Ok(Some(version.clone()));
        }
        let stays =
            |pin: &&ToolPin| !self.upgrades && needs.accepts(position, &pin.id.version, further);
        if let Some(version) = needs.pinned_for(position, self.pins.iter().copied().filter(stays)) {
            return Ok(Some(version.clone()));
        }
        let Some(fetcher) = self.fetcher else { return Ok(None) };
        // A list is not signed, and one that hides the pinned release must not lead to an older one.
        let mut releases = releases(needs, fetcher)?;
        releases.extend(self.pins.iter().filter_map(|pin| pin.id.version.numbered()));
        Ok(Some(needs.choose(position, &releases, further)?))
    }
}

fn releases(needs: &ToolNeeds, fetcher: &ToolFetcher) -> Result<BTreeSet<Version>> {
    let name = &needs.entry.name;
    let listed = fetcher.versions(&needs.entry.source).and_then(|releases| {
        ensure!(!releases.is_empty(), "its source has no list of releases");
        Ok(releases)
    });
    let listed = listed.with_context(|| format!("cannot list the releases of {name}"));
    listed.map_err(|error| needs.asking(error::Problem::wrap(error)).into())
}
