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
    /// These are the tool's pins that may stay.
    pins: Vec<&'a ToolPin>,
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
            let earlier = earlier_pins(entry, project, options, previous, mirror)?;
            let stays = !options.upgrades_tool(&entry.name);
            let chooser = Chooser {
                needs: ToolNeeds::new(entry, units, &version_files)?,
                pins: earlier.iter().filter(|_| stays).collect(),
                fetcher: (options.lock_mode == LockMode::Update).then_some(fetcher),
            };
            let mut plan = Self::default();
            for (version, is_default) in chooser.versions(&mut plan.unpinned)? {
                for platform in &project.platforms {
                    let (name, version) = (entry.name.clone(), version.clone());
                    let id = ToolId { name, version, platform: platform.clone() };
                    let pin = previous.tool(&id).or(earlier.iter().find(|pin| pin.id == id));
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

/// Returns what the project has been using: that of `--pin-from`, the lock's, or offline the mirror's.
fn earlier_pins(
    entry: &ToolEntry,
    project: &Project,
    options: &LockOptions,
    previous: &Lock,
    mirror: Option<&Mirror>,
) -> Result<Vec<ToolPin>> {
    let own = |pins: &mut dyn Iterator<Item = &ToolPin>| {
        Vec::from_iter(pins.filter(|pin| pin.id.name == entry.name).cloned())
    };
    let mut pins = Vec::new();
    if let Some(existing) = &options.pin_from {
        pins = own(&mut existing.opened()?.pins.tools());
    }
    if pins.is_empty() {
        pins = own(&mut previous.pins().tools());
    }
    if let Some(mirror) =
        mirror.filter(|_| project.offline && options.lock_mode == LockMode::Update)
    {
        pins.extend(own(&mut mirror.inventory.artifacts.tools()));
    }
    Ok(pins)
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
        let is_accepted = |pin: &&ToolPin| needs.accepts(position, &pin.id.version, further);
        if let Some(version) =
            needs.pinned_for(position, self.pins.iter().copied().filter(is_accepted))
        {
            return Ok(Some(version.clone()));
        }
        let Some(fetcher) = self.fetcher else { return Ok(None) };
        Ok(Some(needs.choose(position, &releases(needs, fetcher)?, further)?))
    }
}

fn releases(needs: &ToolNeeds, fetcher: &ToolFetcher) -> Result<BTreeSet<Version>> {
    let name = &needs.entry.name;
    let listed = fetcher.versions(&needs.entry.source).and_then(|releases| {
        ensure!(!releases.is_empty(), "its source has no list of them");
        Ok(releases)
    });
    let listed = listed.with_context(|| format!("cannot list the releases of {name}"));
    listed.map_err(|error| needs.asking(error::Problem::wrap(error)).into())
}
