//! The JSON files that let a packed mirror be served as a network mirror, byte for byte as
//! `terraform providers mirror` writes them.
//!
//! <https://developer.hashicorp.com/terraform/internals/provider-network-mirror-protocol>

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::provider::PackageId;
use crate::support::hash::H1;

/// Returns the path of the index that lists the provider's versions.
pub fn provider_path(id: &PackageId) -> String {
    format!("{}/index.json", id.address)
}

/// Returns the path of the index that lists the version's platforms.
pub fn version_path(id: &PackageId) -> String {
    format!("{}/{}.json", id.address, id.version)
}

pub fn documents(packages: &BTreeMap<PackageId, H1>) -> BTreeMap<String, Value> {
    let mut documents = BTreeMap::<String, Value>::new();
    for (id, h1) in packages {
        let provider = documents.entry(provider_path(id)).or_default();
        provider["versions"][id.version.to_string()] = json!({});
        let version = documents.entry(version_path(id)).or_default();
        version["archives"][id.platform.to_string()] =
            json!({ "hashes": [h1], "url": id.zip_name() });
    }
    documents
}

pub fn files(
    packages: &BTreeMap<PackageId, H1>,
) -> impl Iterator<Item = (String, Vec<u8>)> + use<> {
    documents(packages)
        .into_iter()
        .map(|(path, document)| (path, format!("{document:#}").into_bytes()))
}

/// Tells whether a path in the mirror is where an index lies: `HOST/NAMESPACE/TYPE/*.json`.
pub fn is_index(path: &str) -> bool {
    path.ends_with(".json") && path.split('/').count() == 4
}
