//! Gets the packages of a selection, each with the policy and the blame of its own units.

use anyhow::Result;

use super::obtain::Obtained;
use super::{PackageFinder, PackageRequest, Wanted};
use crate::fetch::provider::Policy;
use crate::project::LockOptions;
use crate::provider::{Layout, PackageId};
use crate::resolve::{Selection, blame};
use crate::support::error::problem;
use crate::support::progress::Progress;

pub struct PackageFetcher<'a> {
    pub finder: PackageFinder<'a>,
    pub selection: &'a Selection<'a>,
    pub layout: Layout,
    /// This is the policy for a package that is not being upgraded.
    pub policy: Policy,
    pub options: &'a LockOptions,
    pub progress: &'a Progress,
}

impl PackageFetcher<'_> {
    pub fn policy_for(&self, id: &PackageId) -> Policy {
        Policy { is_upgrade: self.options.upgrades(&id.address), ..self.policy }
    }

    pub fn obtain(&self, id: &PackageId, wanted: Wanted) -> Result<Obtained> {
        let users = self.selection.users(id);
        if self.layout == Layout::Packed && !id.can_be_packed() {
            let problem = problem!(
                "the engines cannot find a version with capital letters in a packed mirror"
            )
            .hint("use --layout unpacked, or another version");
            return Err(blame(problem, &id.to_string(), &users).into());
        }
        let request = PackageRequest { id, users: &users, policy: self.policy_for(id), wanted };
        Ok(self.finder.obtain(request).map_err(|error| blame(error, &id.to_string(), &users))?)
    }
}
