//! One build of one provider version: its name, its hashes, and why it is trusted.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_with::base64::Base64;

use super::{Address, Hash, Version};
use crate::support::content_hash::ContentHash;
use crate::support::error::{Problem, problem};
use crate::support::hash::{H1, Sha256};
use crate::support::platform::Platform;
use crate::support::zips::Zip;

/// The layout of a mirror says whether it keeps packages as zips or as folders.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    #[default]
    Packed,
    Unpacked,
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Packed { "packed" } else { "unpacked" })
    }
}

/// This names a package: one provider, at one version, for one platform.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PackageId {
    pub address: Address,
    pub version: Version,
    pub platform: Platform,
}

impl PackageId {
    pub fn new(address: &Address, version: &Version, platform: &Platform) -> Self {
        Self { address: address.clone(), version: version.clone(), platform: platform.clone() }
    }

    pub fn zip_name(&self) -> String {
        format!("terraform-provider-{}_{}_{}.zip", self.address.name, self.version, self.platform)
    }

    /// Returns where a filesystem mirror keeps the zip or the folder.
    pub fn path(&self, layout: Layout) -> String {
        match layout {
            Layout::Packed => format!("{}/{}", self.address, self.zip_name()),
            Layout::Unpacked => format!("{}/{}/{}", self.address, self.version, self.platform),
        }
    }

    /// Returns the package that the engines would see in a file of a mirror. For the unpacked
    /// layout, also the file's path inside the package.
    pub fn from_path(path: &str) -> Option<(Self, Option<&str>)> {
        let parts: Vec<&str> = path.splitn(6, '/').collect();
        let address: Address = parts.get(..3)?.join("/").parse().ok()?;
        let id = |version: &str, platform: &str| {
            Some(Self::new(&address, &version.parse().ok()?, &platform.parse().ok()?))
        };
        match parts[3..] {
            [version, platform, inner] => Some((id(version, platform)?, Some(inner))),
            [file] => {
                let file = file.to_lowercase();
                let stem = file
                    .strip_prefix(&format!("terraform-provider-{}_", address.name))?
                    .strip_suffix(".zip")?;
                let (version, platform) = stem.split_once('_')?;
                Some((id(version, platform)?, None))
            }
            _ => None,
        }
    }

    /// The engines lower-case a zip's name before they parse it, so they never find `1.0.0-RC1`
    /// there.
    pub fn can_be_packed(&self) -> bool {
        !self.version.to_string().contains(char::is_uppercase)
    }

    /// Tells whether the engines would take this file of the package for the provider's program.
    pub fn is_program_name(&self, path: &str) -> bool {
        let rest = path
            .strip_prefix("terraform-provider-")
            .and_then(|rest| rest.strip_prefix(&*self.address.name));
        !path.contains('/')
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
    }

    /// Fails unless the engines could start the package. `files` is in name order, each with whether
    /// it is executable.
    pub fn require_program<'a>(
        &self,
        mut files: impl Iterator<Item = (&'a str, bool)>,
    ) -> Result<(), Problem> {
        match files.find(|(path, _)| self.is_program_name(path)) {
            Some((_, executable)) if executable || self.platform.os == "windows" => Ok(()),
            Some((path, _)) => Err(problem!("its program {path} is not executable")),
            None => Err(problem!(
                "it has no program terraform-provider-{} at its top",
                self.address.name
            )),
        }
    }
}

impl fmt::Display for PackageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.address, self.version, self.platform)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hashes {
    /// This is the hash of the zip. It is unknown in a lock's entry for a repacked zip, and for a
    /// foreign unpacked folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zh: Option<Sha256>,
    /// This is the hash of the download, where that had to be repacked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original: Option<Sha256>,
    pub h1: H1,
    /// It is set where it differs, as it does when the zip has entries for folders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub h1_unpacked: Option<H1>,
}

impl Hashes {
    /// Inflates the zip. `zh` is the hash of the file itself, which the caller has from reading it.
    pub fn of_zip(path: &Path, zh: Sha256) -> Result<Self> {
        Self::of_inflated_zip(path, zh, &BTreeMap::new())
    }

    /// Inflates only the files that `known` has no hash for.
    pub fn of_inflated_zip(
        path: &Path,
        zh: Sha256,
        known: &BTreeMap<String, Sha256>,
    ) -> Result<Self> {
        let (h1, unpacked) = Zip::package(path)?.h1(known)?;
        let h1_unpacked = (unpacked != h1).then_some(unpacked);
        Ok(Self { zh: Some(zh), original: None, h1, h1_unpacked })
    }

    pub fn h1_in(&self, layout: Layout) -> H1 {
        match (layout, self.h1_unpacked) {
            (Layout::Unpacked, Some(h1)) => h1,
            _ => self.h1,
        }
    }

    /// Returns the hash of the file as its publisher released it.
    pub fn published(&self) -> Option<Sha256> {
        self.original.or(self.zh)
    }

    /// Returns the hashes that a pin compares a package with. A repacked zip's own hash is no part
    /// of it.
    pub fn as_published(&self) -> ContentHash {
        match self.published() {
            Some(file) => ContentHash::Zip(file, self.h1),
            None => ContentHash::Folder(self.h1),
        }
    }

    /// Returns what a mirror of this layout stores. A package that was never seen as a zip stays a
    /// folder.
    pub fn as_stored(&self, layout: Layout) -> ContentHash {
        match (layout, self.zh) {
            (Layout::Packed, Some(zh)) => ContentHash::Zip(zh, self.h1),
            _ => ContentHash::Folder(self.h1_in(Layout::Unpacked)),
        }
    }

    /// Tells whether the hash names this package, in any of its forms.
    pub fn includes(&self, hash: &Hash) -> bool {
        match hash {
            Hash::H1(h1) => *h1 == self.h1 || Some(*h1) == self.h1_unpacked,
            Hash::Zh(zh) => [self.zh, self.original].contains(&Some(*zh)),
            Hash::Other(_) => false,
        }
    }

    /// Tells whether both describe one package, whichever compressor repacked it.
    pub fn is_same_package(&self, other: &Self) -> bool {
        if self.h1_in(Layout::Unpacked) != other.h1_in(Layout::Unpacked) {
            return false;
        }
        // A copy of a repacked zip may not know what it was made from.
        let are_comparable = self.original.is_some() == other.original.is_some();
        match (self.published(), other.published()) {
            (Some(ours), Some(theirs)) if are_comparable => ours == theirs,
            _ => true,
        }
    }

    /// Tells whether `init` takes the package from a mirror of this layout, given a lock file's
    /// hashes.
    pub fn satisfy(&self, locked: &[Hash], layout: Layout) -> bool {
        // A folder cannot be checked against a zh:, so with no h1: it is installed unchecked.
        let is_checked = match layout {
            Layout::Packed => locked.iter().any(Hash::has_known_scheme),
            Layout::Unpacked => locked.iter().any(Hash::is_h1),
        };
        let zip_is_listed =
            layout == Layout::Packed && self.zh.is_some_and(|zh| locked.contains(&Hash::Zh(zh)));
        !is_checked || zip_is_listed || locked.contains(&Hash::H1(self.h1_in(layout)))
    }
}

impl fmt::Display for Hashes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_published().fmt(f)
    }
}

/// This is the fingerprint of an OpenPGP primary key, in upper-case hex.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct KeyFingerprint(pub String);

impl KeyFingerprint {
    /// Returns its last 16 digits, which are the key's id as the engines print it.
    pub fn short(&self) -> &str {
        self.0.char_indices().nth_back(15).map_or(&self.0, |(start, _)| &self.0[start..])
    }
}

/// The trust of a package is why its bytes were accepted. The weakest comes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "trust", rename_all = "kebab-case")]
pub enum Trust {
    FirstUse,
    /// The hash came from the repository, and not from the server that sent the bytes.
    KnownHash,
    Signed {
        key: KeyFingerprint,
    },
}

impl Trust {
    pub fn is_signed(&self) -> bool {
        matches!(self, Self::Signed { .. })
    }
}

impl fmt::Display for Trust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FirstUse => f.write_str("trusted on first use"),
            Self::KnownHash => f.write_str("matched to a known hash"),
            Self::Signed { key } => write!(f, "signed by key {}", key.0),
        }
    }
}

/// A pin is what `tfbake.lock` and a mirror's inventory record of a package.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    #[serde(flatten)]
    pub id: PackageId,
    #[serde(flatten)]
    pub hashes: Hashes,
    #[serde(flatten)]
    pub trust: Trust,
}

impl Pin {
    /// Tells whether these are the hashes of the pinned package.
    pub fn matches(&self, found: &Hashes) -> bool {
        self.hashes.as_published().verify(found.as_published()).is_ok()
    }
}

/// Evidence is what a publisher signed, kept so that the signature can be checked again with no
/// network.
#[serde_with::serde_as]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    /// This is the package's name in the list.
    pub filename: String,
    #[serde_as(as = "Base64")]
    pub checksums: Vec<u8>,
    #[serde_as(as = "Base64")]
    pub signature: Vec<u8>,
    /// This is the signer's public key, armored.
    #[serde_as(as = "Base64")]
    pub key: Vec<u8>,
}

impl Evidence {
    /// Hashes all its parts.
    pub fn hash(&self) -> Sha256 {
        let [list, signature, key] = [&self.checksums, &self.signature, &self.key].map(Sha256::of);
        Sha256::of(format!("{list} {signature} {key} {}", self.filename))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    pub pin: Pin,
    /// This is the size of the zip, or 0 where there is none.
    pub size: u64,
    pub evidence: Option<Evidence>,
}

impl Package {
    /// Tells whether its evidence is signed by another key than the pin names.
    pub fn has_other_signer_than(&self, pin: &Pin) -> bool {
        let are_signed = self.pin.trust.is_signed() && pin.trust.is_signed();
        are_signed && self.evidence.is_some() && self.pin.trust != pin.trust
    }

    pub fn id(&self) -> &PackageId {
        &self.pin.id
    }

    pub fn hashes(&self) -> &Hashes {
        &self.pin.hashes
    }
}
