//! What the lock and the inventory say of modules.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_with::As;
use serde_with::base64::Base64;

use super::{
    DEFAULT_BRANCH, Discovery, FOLDER, ModuleId, ModuleKind, ObjectId, RepositoryPaths,
    is_ref_name, zip_layer,
};
use crate::oci::{Digest, RawManifest};
use crate::provider::Version;
use crate::support::files;
use crate::support::hash::Sha256;

/// A module pin says which file answers when `init` asks for a module.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModulePin {
    #[serde(flatten)]
    pub id: ModuleId,
    /// It is set wherever the files came from git, also by way of a registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<ObjectId>,
    /// It tells whether its ref is a branch. A pin of the second format does not know.
    #[serde(default, rename = "branch", skip_serializing_if = "std::ops::Not::not")]
    pub is_branch: bool,
    /// This is where in the file a registry or a page has said that the module is.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subfolder: String,
    /// This is what the file has of the commit.
    #[serde(default = "RepositoryPaths::whole", skip_serializing_if = "RepositoryPaths::is_whole")]
    pub folders: RepositoryPaths,
    /// These paths are in use too, and the commit has no file there.
    #[serde(default, skip_serializing_if = "RepositoryPaths::is_empty")]
    pub absent: RepositoryPaths,
    /// This is what a private registry has said of its services. A pin before the fourth format has
    /// none.
    #[serde(default, skip_serializing_if = "Discovery::is_empty")]
    pub discovery: Discovery,
    /// This is the digest of an `oci://` module's manifest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    /// `init` holds the manifest against that digest, so its very bytes are kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "As::<Base64>")]
    pub manifest: Vec<u8>,
    pub sha256: Sha256,
    pub size: u64,
}

/// These are the pins of one lock or one mirror, with one for each module.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModulePins(BTreeMap<ModuleId, ModulePin>);

impl ModulePin {
    /// Returns its path in a mirror. Other bytes get another name, so that merging two mirrors
    /// cannot mix them up.
    pub fn path(&self) -> String {
        let unique = Sha256::of(format!("{} {}", self.id, self.sha256)).to_string();
        let last_name = self.id.source.rsplit('/').next().unwrap_or_default();
        let (name, ending) = match self.id.kind {
            ModuleKind::Git => (last_name, ".pack"),
            ModuleKind::Registry => {
                (self.id.source.split('/').nth(2).unwrap_or_default(), ".tar.gz")
            }
            ModuleKind::Archive => (last_name, ""),
            ModuleKind::Page => (last_name, ".tar.gz"),
            ModuleKind::Oci => (last_name, ".zip"),
        };
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
        format!("{FOLDER}/{unique:.16}-{name:.40}{ending}")
    }

    pub fn short_hash(&self) -> String {
        Digest(self.sha256).short()
    }

    /// Returns its commit or its digest, or else its hash.
    pub fn short_content(&self) -> String {
        match (self.commit, self.digest) {
            (Some(commit), _) => format!("{:.12}", commit.to_string()),
            (_, Some(digest)) => digest.short(),
            _ => self.short_hash(),
        }
    }

    /// Returns the version of a registry's module.
    pub fn version(&self) -> Option<Version> {
        self.id.revision.parse().ok()
    }

    /// Tells whether its revision is its commit, which nothing can move.
    pub fn names_its_commit(&self) -> bool {
        self.commit.is_some_and(|commit| commit.to_string() == self.id.revision)
    }

    /// Returns the paths for which the file is as good as the repository.
    pub fn paths(&self) -> RepositoryPaths {
        self.folders.iter().chain(self.absent.iter()).collect()
    }

    /// Tells whether the two have one commit, and other paths of it.
    pub fn is_other_part_of(&self, other: &Self) -> bool {
        self.commit == other.commit && self.paths() != other.paths()
    }

    /// Returns what a directory loses of this pin's commit where `next` takes its place.
    pub fn lost_to(&self, next: &Self) -> Option<RepositoryPaths> {
        let lost = self.folders.without(&next.paths());
        (self.commit == next.commit && !lost.is_empty()).then_some(lost)
    }

    /// Says where its branch stands, if it has one.
    pub fn branch_note(&self) -> Option<String> {
        let has_no_ref = self.id.kind == ModuleKind::Git && self.id.revision == DEFAULT_BRANCH;
        let note =
            || format!("the module {} is a branch, baked at {}", self.id, self.short_content());
        (self.is_branch || has_no_ref).then(note)
    }

    /// Says that a path is not carried. `holder` is what has the pin.
    pub fn lack_of(&self, path: &str, holder: &str) -> String {
        let path = RepositoryPaths::of(path);
        format!("{} is needed with {path}, and {holder} has only {}", self.id, self.folders)
    }

    fn manifest_names_its_file(&self) -> bool {
        let Ok(manifest) = RawManifest::parse(self.manifest.clone()) else { return false };
        self.digest == Some(manifest.digest)
            && self.id.revision.parse().ok().is_none_or(|named: Digest| named == manifest.digest)
            && zip_layer(&manifest)
                .is_ok_and(|it| (it.digest.0, it.size) == (self.sha256, self.size))
    }

    /// The launcher hands these words to git and to the engines.
    fn is_well_formed(&self) -> bool {
        let ModuleId { kind, source, revision } = &self.id;
        let fits_kind = match kind {
            ModuleKind::Git => self.commit.is_some() && is_ref_name(revision),
            ModuleKind::Registry => self.version().is_some() && source.split('/').count() == 4,
            ModuleKind::Archive | ModuleKind::Page => source.contains("://"),
            ModuleKind::Oci => source.starts_with("oci://") && self.manifest_names_its_file(),
        };
        fits_kind
            && !format!("{source}{revision}").contains(|c: char| c.is_control() || c == ' ')
            && (self.subfolder.is_empty() || files::is_contained(&self.subfolder))
            && self.paths().is_well_formed()
            && (self.folders.is_whole() || self.commit.is_some())
    }
}

impl ModulePins {
    pub fn checked(pins: impl IntoIterator<Item = ModulePin>) -> Result<Self> {
        let mut checked = Self::default();
        for pin in pins {
            let name = pin.id.to_string();
            ensure!(pin.is_well_formed(), "the entry of the module {name:?} is malformed");
            ensure!(checked.get(&pin.id).is_none(), "the module {name} is listed twice");
            checked.insert(pin);
        }
        Ok(checked)
    }

    pub fn get(&self, id: &ModuleId) -> Option<&ModulePin> {
        self.0.get(id)
    }

    pub fn contains(&self, pin: &ModulePin) -> bool {
        self.get(&pin.id) == Some(pin)
    }

    pub fn iter(&self) -> impl Iterator<Item = &ModulePin> {
        self.0.values()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns each revision of one source.
    pub fn of_source(&self, kind: ModuleKind, source: &str) -> Vec<&ModulePin> {
        let first = ModuleId { kind, source: source.to_owned(), revision: String::new() };
        let from_first = self.0.range(&first..).map(|(_, pin)| pin);
        from_first.take_while(|pin| pin.id.has_source_of(&first)).collect()
    }

    /// Tells whether another version of a registry's module is pinned. `init` takes the highest
    /// that it is offered, so two compete.
    pub fn has_other_version(&self, pin: &ModulePin) -> bool {
        pin.id.kind == ModuleKind::Registry
            && self.of_source(pin.id.kind, &pin.id.source).iter().any(|other| other.id != pin.id)
    }

    /// Tells whether the helper answers in the place of this HTTP origin.
    pub fn has_origin(&self, origin: &str) -> bool {
        self.iter().any(|pin| pin.id.origin().is_some_and(|own| own == origin))
    }

    /// Returns what the helper announces for this origin, if that is a baked registry.
    pub fn discovery_of(&self, origin: &str) -> Option<Discovery> {
        let is_its = |pin: &&ModulePin| {
            pin.id.kind == ModuleKind::Registry && pin.id.origin().as_deref() == Some(origin)
        };
        let mut copies = self.iter().filter(is_its).map(|pin| &pin.discovery);
        let mut all = copies.next()?.clone();
        copies.for_each(|copy| all.overlay(copy));
        Some(if all.is_empty() { Discovery::usual() } else { all })
    }

    /// Tells whether a request for the module ends at the launcher, be it pinned or not.
    pub fn intercepts(&self, id: &ModuleId) -> bool {
        match id.origin() {
            Some(origin) => self.has_origin(&origin),
            None => !self.of_source(id.kind, &id.source).is_empty(),
        }
    }

    /// It takes the place of an earlier pin of the same module.
    pub fn insert(&mut self, pin: ModulePin) {
        self.0.insert(pin.id.clone(), pin);
    }

    pub fn retain(&mut self, keep: impl Fn(&ModulePin) -> bool) {
        self.0.retain(|_, pin| keep(pin));
    }
}

impl<'a> Extend<&'a ModulePin> for ModulePins {
    fn extend<T: IntoIterator<Item = &'a ModulePin>>(&mut self, pins: T) {
        for pin in pins {
            self.insert(pin.clone());
        }
    }
}

impl<'a> FromIterator<&'a ModulePin> for ModulePins {
    fn from_iter<T: IntoIterator<Item = &'a ModulePin>>(pins: T) -> Self {
        let mut all = Self::default();
        all.extend(pins);
        all
    }
}
