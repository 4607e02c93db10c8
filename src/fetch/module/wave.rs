//! Fetches many modules side by side.

use std::sync::Arc;

use super::FetchedModule;
use super::baker::{Baker, Order};
use super::fetcher::Fetcher;
use super::pinning::Shelf;
use super::remote::Remote;
use crate::module::ModulePin;
use crate::support::error::Problem;
use crate::support::parallel;

/// Modules are small, so a wave's time is that of its round trips.
const WORKERS: usize = 48;

/// A wave is all that one pass of the scan has lacked.
#[derive(Default)]
pub struct Wave {
    pub unbaked: Vec<Remote>,
    /// Each with the module that needs it.
    pub orders: Vec<(Remote, Order)>,
}

type Outcomes<T> = Vec<Result<T, Problem>>;

impl Wave {
    /// The threads of a pass ask in any order, which must not show in a message or a pin.
    pub fn in_order(mut self) -> Self {
        self.unbaked.sort_by_cached_key(Remote::to_string);
        self.orders
            .sort_by_cached_key(|(user, order)| (user.to_string(), order.request.id.clone()));
        self
    }

    /// Gives an outcome for each unbaked module, and one for each order.
    pub fn run(
        &self,
        fetcher: &Fetcher,
        shelves: &[Arc<dyn Shelf>],
    ) -> (Outcomes<FetchedModule>, Outcomes<ModulePin>) {
        let baker = Baker { fetcher, shelves };
        let fetched = in_two_steps(
            &self.unbaked,
            |remote| fetcher.trace(remote).inspect(|trail| fetcher.announce(trail)),
            |remote, trail| Ok(FetchedModule::new(fetcher.fetch(remote, trail)?, &fetcher.cache)),
        );
        let pins = in_two_steps(
            &self.orders,
            |(_, order)| baker.prepare(order),
            |(_, order), prepared| baker.finish(order, prepared),
        );
        (fetched, pins)
    }
}

/// Every trail is known before any download starts, so a repository is asked once for all its refs.
fn in_two_steps<Item: Sync, Traced: Send + Sync, Done: Send>(
    items: &[Item],
    trace: impl Fn(&Item) -> anyhow::Result<Traced> + Sync,
    download: impl Fn(&Item, &Traced) -> anyhow::Result<Done> + Sync,
) -> Outcomes<Done> {
    let traced =
        parallel::map_on(WORKERS, items, |item| (item, trace(item).map_err(Problem::wrap)));
    parallel::map_on(WORKERS, &traced, |(item, traced)| {
        download(item, traced.as_ref().map_err(Problem::clone)?).map_err(Problem::wrap)
    })
}
