//! The `?checksum=` of a module's archive.
//!
//! <https://github.com/hashicorp/go-getter#checksumming>

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pgp::crypto::hash::HashAlgorithm;

use crate::fetch::hosts::Hosts;
use crate::net::Url;
use crate::support::files;

/// Each comes with the length of its value, by which it is known where it is not named.
const ALGORITHMS: [(&str, usize, HashAlgorithm); 4] = [
    ("md5", 16, HashAlgorithm::Md5),
    ("sha1", 20, HashAlgorithm::Sha1),
    ("sha256", 32, HashAlgorithm::Sha256),
    ("sha512", 64, HashAlgorithm::Sha512),
];

/// The checksum source is where an archive's checksum is to be had.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum ChecksumSource {
    Given(Checksum),
    /// This is `file:URL`, a list as `sha256sum` and its kin write one.
    Listed(Url),
    /// This is such a list on this machine.
    ListedHere(PathBuf),
}

/// A checksum is the hash that an archive must have, by any of go-getter's algorithms.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Checksum {
    algorithm: HashAlgorithm,
    value: Vec<u8>,
}

impl ChecksumSource {
    pub fn parse(text: &str) -> Result<Self> {
        let checksum = match text.split_once(':') {
            Some(("file", path)) if path.starts_with('/') || path.starts_with("file://") => {
                return Ok(Self::ListedHere(path.trim_start_matches("file://").into()));
            }
            Some(("file", url)) => {
                return Ok(Self::Listed(
                    url.parse().context("its checksum file cannot be fetched")?,
                ));
            }
            Some((algorithm, value)) => Checksum::new(Some(algorithm), value),
            None => Checksum::new(None, text),
        };
        checksum
            .map(Self::Given)
            .context("its checksum is not an md5, sha1, sha256 or sha512 in hexadecimal")
    }

    pub fn checksum_of(&self, archive: &Url, hosts: &Hosts) -> Result<Checksum> {
        let (list, list_url) = match self {
            Self::Given(checksum) => return Ok(checksum.clone()),
            Self::Listed(url) => (hosts.page(url).map(|reply| reply.body), url),
            Self::ListedHere(path) => (files::read_bytes(path).map_err(Into::into), archive),
        };
        Checksum::from_list(&list.context("cannot read its checksum file")?, list_url, archive)
    }

    /// Returns the text for a key of the cache. It may hold a secret.
    pub fn expose(&self) -> String {
        match self {
            Self::Given(checksum) => hex::encode(&checksum.value),
            Self::ListedHere(path) => path.display().to_string(),
            Self::Listed(url) => format!("{:?}", url.expose_without_login()),
        }
    }
}

impl Checksum {
    fn new(named: Option<&str>, value: &str) -> Option<Self> {
        let value = hex::decode(value).ok()?;
        let (name, _, algorithm) =
            ALGORITHMS.into_iter().find(|(_, length, _)| *length == value.len())?;
        named
            .is_none_or(|named| named.eq_ignore_ascii_case(name))
            .then_some(Self { algorithm, value })
    }

    pub fn from_list(list: &[u8], list_url: &Url, archive: &Url) -> Result<Self> {
        Self::in_list(&String::from_utf8_lossy(list), list_url, archive)
            .context("its checksum file has no line for it")
    }

    /// Takes the checksum from the first line that names the archive, or that names no file. Paths
    /// in the list start at `list_url`.
    fn in_list(list: &str, list_url: &Url, archive: &Url) -> Option<Self> {
        let file = archive.path().rsplit('/').next()?;
        let names_archive = |name: &str| {
            name.trim_start_matches(['*', '?']) == file
                || list_url.join(name).is_some_and(|url| url.path() == archive.path())
        };
        list.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [value] => Self::new(None, value),
            [value, name] if names_archive(name) => Self::new(None, value),
            [algorithm, name, "=", value] if names_archive(name.trim_matches(['(', ')'])) => {
                Self::new(Some(algorithm), value)
            }
            _ => None,
        })
    }

    pub fn require_match(&self, archive: &Path) -> Result<()> {
        let mut hasher = self.algorithm.new_hasher()?;
        let mut reader = BufReader::new(files::open(archive)?);
        while let chunk @ [_, ..] = reader.fill_buf()? {
            hasher.update(chunk);
            let count = chunk.len();
            reader.consume(count);
        }
        let found = hasher.finalize();
        ensure!(
            *found == *self.value,
            "the archive has the wrong checksum: expected {}, got {}",
            hex::encode(&self.value),
            hex::encode(found)
        );
        Ok(())
    }
}
