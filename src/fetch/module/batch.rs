//! Fetches many modules side by side.

use std::sync::Arc;

use super::FetchedModule;
use super::baker::{BakeRequest, Baker};
use super::fetcher::Fetcher;
use super::pinning::ModuleStore;
use super::remote::Remote;
use crate::module::{ModulePin, ModulePins, RepositoryPaths};
use crate::support::error::Problem;
use crate::support::parallel;

/// Modules are small, so a batch's time is that of its round trips.
const WORKERS: usize = 48;

/// A batch is all that one pass of the scan has lacked.
#[derive(Default)]
pub struct FetchBatch {
    pub unbaked: Vec<(Remote, RepositoryPaths)>,
    /// These are pins of branches, each with a source that names it.
    pub branches: Vec<(Remote, ModulePin)>,
    /// Each comes with the module that needs it.
    pub bakes: Vec<(Remote, BakeRequest)>,
}

type Outcomes<T> = Vec<Result<T, Problem>>;

impl FetchBatch {
    pub fn is_empty(&self) -> bool {
        self.unbaked.is_empty() && self.branches.is_empty() && self.bakes.is_empty()
    }

    pub fn has(&self, remote: &Remote) -> bool {
        self.unbaked.iter().any(|(other, _)| other == remote)
            || self.bakes.iter().any(|(user, _)| user == remote)
    }

    /// The threads of a pass ask in any order, which must not show in a message or a pin.
    pub fn in_order(mut self) -> Self {
        self.unbaked.sort_by_cached_key(|(remote, _)| remote.to_string());
        self.branches.sort_by_cached_key(|(remote, pin)| (pin.id.clone(), remote.to_string()));
        self.branches.dedup_by(|(_, one), (_, other)| one.id == other.id);
        self.bakes.sort_by_cached_key(|(user, bake)| (user.to_string(), bake.request.id.clone()));
        self
    }

    /// Returns the pins whose branches have moved on.
    pub fn moved_branches(&self, fetcher: &Fetcher) -> ModulePins {
        let if_moved = |(remote, pin): &(Remote, ModulePin)| {
            fetcher.has_moved(remote, pin).then(|| pin.clone())
        };
        parallel::map_on(WORKERS, &self.branches, if_moved).iter().flatten().collect()
    }

    /// Returns an outcome for each unbaked module, and one for each bake request.
    pub fn run(
        &self,
        fetcher: &Fetcher,
        stores: &[Arc<dyn ModuleStore>],
    ) -> (Outcomes<FetchedModule>, Outcomes<ModulePin>) {
        let baker = Baker { fetcher, stores };
        let fetched = in_two_steps(
            &self.unbaked,
            |(remote, _)| fetcher.resolve(remote).inspect(|resolved| fetcher.announce(resolved)),
            |(remote, folders), resolved| {
                Ok(FetchedModule::new(fetcher.fetch(remote, resolved, folders)?, &fetcher.cache))
            },
        );
        let pins = in_two_steps(
            &self.bakes,
            |(_, bake)| baker.prepare(bake),
            |(_, bake), prepared| baker.finish(bake, prepared),
        );
        (fetched, pins)
    }
}

/// Every source is resolved before any download starts, so a repository is asked once for all its
/// refs.
fn in_two_steps<Item: Sync, Resolved: Send + Sync, Done: Send>(
    items: &[Item],
    resolve: impl Fn(&Item) -> anyhow::Result<Resolved> + Sync,
    download: impl Fn(&Item, &Resolved) -> anyhow::Result<Done> + Sync,
) -> Outcomes<Done> {
    let resolved =
        parallel::map_on(WORKERS, items, |item| (item, resolve(item).map_err(Problem::wrap)));
    parallel::map_on(WORKERS, &resolved, |(item, resolved)| {
        download(item, resolved.as_ref().map_err(Problem::clone)?).map_err(Problem::wrap)
    })
}
