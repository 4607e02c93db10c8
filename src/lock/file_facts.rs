//! What a build needs to know of the base's files, so that it need not download the base.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::oci::{Digest, PathKind};
use crate::support::hash::Sha256;
use crate::support::platform::Platform;

/// The file facts are the answers to a build's questions about one platform of a base.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileFacts {
    pub paths: BTreeMap<String, PathKind>,
    /// Each has the paths that were found, by the folder that was searched.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub searches: BTreeMap<Search, BTreeMap<String, Vec<String>>>,
}

/// A search is what a build looks for in a folder of the base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Search {
    /// These are all names of terraform, tofu and terragrunt in the folder itself.
    Tools,
    /// These are the files below the folder that no mirror would have.
    ForeignFiles,
    /// These are the links below the folder.
    Links,
}

/// Sealed facts are tied to their base, so that an edit or a bad merge voids them.
#[derive(Serialize, Deserialize)]
pub struct SealedFacts {
    seal: Sha256,
    #[serde(flatten)]
    facts: FileFacts,
}

impl FileFacts {
    /// Returns a path or a folder about which the two give different answers.
    pub fn contradiction_with<'a>(&'a self, other: &Self) -> Option<&'a str> {
        let in_searches = self
            .searches
            .iter()
            .find_map(|(search, found)| first_difference(found, other.searches.get(search)?));
        first_difference(&self.paths, &other.paths).or(in_searches)
    }

    pub fn sealed(&self, base: Digest, platform: &Platform) -> SealedFacts {
        let seal = Sha256::of(serde_json::json!([base, platform, self]).to_string());
        SealedFacts { seal, facts: self.clone() }
    }
}

impl SealedFacts {
    /// Returns `None` unless they are as tfbake wrote them for this base.
    pub fn opened(self, base: Digest, platform: &Platform) -> Option<FileFacts> {
        (self.facts.sealed(base, platform).seal == self.seal).then_some(self.facts)
    }
}

fn first_difference<'a, T: PartialEq>(
    one: &'a BTreeMap<String, T>,
    other: &BTreeMap<String, T>,
) -> Option<&'a str> {
    let (path, _) = one.iter().find(|(path, own)| other.get(*path).is_some_and(|it| it != *own))?;
    Some(path)
}
