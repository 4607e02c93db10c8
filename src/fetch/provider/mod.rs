//! Where packages come from. Every kind of source answers the same two questions; `routes` picks
//! the sources to ask, `fetch` asks them, and `download` verifies what they give.

mod directory;
mod download;
mod fetch;
mod implied;
pub mod keys;
mod network_mirror;
pub mod policy;
mod registry;
mod repack;
mod routes;
pub mod signature;
mod vendor;

use std::path::Path;

use anyhow::Result;

pub use self::fetch::{DownloadSink, Fetched, Inflate, SourceRequest};
pub use self::implied::ImpliedFolders;
pub use self::network_mirror::NetworkMirror;
pub use self::policy::Policy;
pub use self::repack::is_program;
pub use self::routes::{NoMatch, NotPublished, Route, Sources};
pub use self::vendor::{Vendor, VendorFiles};
use crate::provider::{Address, Evidence, Hash, Hashes, PackageId, Trust, Version};
use crate::support::error::Problem;
use crate::support::hash::Sha256;

pub trait Source: Send + Sync {
    /// Names the source in messages, with no secret.
    fn name(&self, address: &Address) -> String;

    /// Returns none where the source does not know the provider.
    fn versions(&self, address: &Address) -> Result<Vec<Version>>;

    /// Fails with `Absent` where the source does not claim to have the package.
    fn offer(&self, id: &PackageId) -> Result<Offer<'_>>;

    /// Tells whether it has nothing but copies of what other sources once gave.
    fn has_only_copies(&self) -> bool {
        false
    }

    /// Tells whether `--offline` may use it.
    fn is_local(&self) -> bool {
        false
    }
}

type Retrieve<'a> = Box<dyn Fn(&Path) -> Result<()> + 'a>;

/// An offer is what a source says of a package before its bytes are fetched.
pub struct Offer<'a> {
    /// It writes the package at the given path: a zip, or a bare program.
    pub retrieve: Retrieve<'a>,
    /// The package must match one of these, if there are any.
    pub hashes: Vec<Hash>,
    pub trust: Trust,
    pub evidence: Option<Evidence>,
    /// It is set where the source holds a repacked copy.
    pub original: Option<Sha256>,
    /// It is set where the source's own records deny these bytes, which only a pin can overrule.
    pub damage: Option<Problem>,
}

impl<'a> Offer<'a> {
    pub fn unsigned(hashes: Vec<Hash>, retrieve: impl Fn(&Path) -> Result<()> + 'a) -> Self {
        Self {
            retrieve: Box::new(retrieve),
            hashes,
            trust: Trust::FirstUse,
            evidence: None,
            original: None,
            damage: None,
        }
    }

    fn zh(&self) -> Option<Sha256> {
        self.hashes.iter().find_map(|hash| match hash {
            Hash::Zh(zh) => Some(*zh),
            _ => None,
        })
    }

    /// Tells whether a file of this hash needs no further proof that it is the one offered.
    fn admits_file(&self, zh: Sha256) -> bool {
        self.hashes.is_empty() || self.hashes.contains(&Hash::Zh(zh))
    }

    /// Tells whether one of the offered hashes is among the package's.
    fn names(&self, package: &Hashes) -> bool {
        self.hashes.iter().any(|hash| package.includes(hash))
    }
}

/// This error says why a source does not have a package, which is no fault of the source.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Absent(pub String);

impl Absent {
    /// `published` is the platforms that the source has of this version.
    pub fn among(id: &PackageId, published: Vec<String>) -> anyhow::Error {
        let why = match published.as_slice() {
            [] => format!("it does not have version {}", id.version),
            _ => format!(
                "version {} was not built for {}, only for {}",
                id.version,
                id.platform,
                published.join(", ")
            ),
        };
        Self(why).into()
    }
}

/// Unparsable entries are skipped, as Terraform does.
fn parse_versions<'a>(texts: impl IntoIterator<Item = &'a String>) -> Vec<Version> {
    texts.into_iter().filter_map(|text| text.parse().ok()).collect()
}
