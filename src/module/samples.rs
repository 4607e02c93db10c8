//! Pins of modules, for the tables of the tests.

use super::{ModuleId, ModuleKind, ModulePin, ModulePins, RepositoryPaths};
use crate::support::hash::Sha256;

/// Makes the pin of a registry's module from `NAME VERSION`, with any further words for its bytes.
pub fn pin(text: &str) -> ModulePin {
    let words: Vec<&str> = text.split(' ').collect();
    let source = format!("registry.example/acme/{}/any", words[0]);
    let id = ModuleId { kind: ModuleKind::Registry, source, revision: words[1].to_owned() };
    ModulePin {
        id,
        commit: None,
        is_branch: false,
        discovery: Default::default(),
        subfolder: String::new(),
        folders: RepositoryPaths::whole(),
        absent: RepositoryPaths::default(),
        digest: None,
        manifest: Vec::new(),
        sha256: Sha256::of(text),
        size: 1,
    }
}

pub fn pins(texts: &[&str]) -> ModulePins {
    Vec::from_iter(texts.iter().map(|text| pin(text))).iter().collect()
}
