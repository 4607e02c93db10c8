//! Verified packages, fetched modules, and facts that are slow to compute. Any part of it may
//! vanish or be damaged between runs, and is then made again.

mod at_rest;
mod upkeep;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::at_rest::{Damaged, VerifiedFile, hash_file};
pub use self::upkeep::Usage;
use crate::artifact::{Artifact, OwnFile};
use crate::provider::{Hashes, Package, PackageId};
use crate::support::error::Problem;
use crate::support::file_lock::{FileLock, Sharing};
use crate::support::files::{self, Staging};
use crate::support::hash::Sha256;
use crate::support::parallel::{self, TryOnce};
use crate::support::progress::Progress;

/// All that tfbake owns is in this folder, so that a cache in a shared place harms nothing else.
const STORE: &str = "store-v1";
const PACKAGES: &str = "packages";
const MODULES: &str = "modules";
/// It has the files of artifacts other than packages, by their hashes.
const FILES: &str = "module-files";
const REPOSITORIES: &str = "repositories";
const FACTS: &str = "facts";
/// Backup tools, and tfbake's own walk, skip a folder that has this file.
///
/// <https://bford.info/cachedir/>
pub const TAG_FILE: &str = "CACHEDIR.TAG";
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

/// The cache is the folder in which runs keep what they have downloaded and computed.
#[derive(Clone)]
pub struct Cache(Arc<Shared>);

struct Shared {
    folder: PathBuf,
    progress: Progress,
    in_use: TryOnce<(Staging, FileLock)>,
}

impl Cache {
    /// Touches nothing until it is used.
    pub fn new(folder: PathBuf, progress: Progress) -> Self {
        Self(Arc::new(Shared { folder, progress, in_use: TryOnce::default() }))
    }

    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    fn path(&self, part: &str) -> PathBuf {
        self.0.folder.join(STORE).join(part)
    }

    /// Starts using the cache: from here on `tfbake cache --prune` waits for this run.
    pub fn staging(&self) -> Result<&Staging> {
        let enter = || {
            let lock = FileLock::on_file(
                &self.path("lock"),
                Sharing::Shared,
                "the cache",
                &self.0.progress,
            )?;
            let staging = Staging::new(&self.path(""))?;
            staging.write(&self.path(TAG_FILE), TAG.as_bytes())?;
            Ok((staging, lock))
        };
        let hint = "set TFBAKE_CACHE_DIR to a folder that you can write";
        let (staging, _lock) = self
            .0
            .in_use
            .get(|| enter().map_err(|error| Problem::wrap(error).or_hint(hint).into()))?;
        Ok(staging)
    }

    fn fact_path(&self, key: &str) -> PathBuf {
        self.path(FACTS).join(Sha256::of(key).to_string())
    }

    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let text = fs::read_to_string(self.fact_path(key)).ok()?;
        let (_, json) = text
            .split_once('\n')
            .filter(|(seal, json)| *seal == Sha256::of(format!("{key}{json}")).to_string())?;
        serde_json::from_str(json).ok()
    }

    /// Each fact is sealed with its hash, since a wrong one could end up in a lock or an image.
    pub fn remember(&self, key: &str, fact: &impl Serialize) -> Result<()> {
        let staged = self.staging()?.fresh_path();
        let json = serde_json::to_string(fact)?;
        std::io::Write::write_all(
            &mut files::create(&staged)?,
            format!("{}\n{json}", Sha256::of(format!("{key}{json}"))).as_bytes(),
        )?;
        files::publish(&staged, &self.fact_path(key))
    }

    pub fn remembered<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(fact) = self.recall(key) {
            return Ok(fact);
        }
        let fact = compute()?;
        self.remember(key, &fact).map(|()| fact)
    }

    /// Returns the package that came of a download with this hash, if its zip is here and whole.
    pub fn package(&self, id: &PackageId, published: Sha256) -> Option<(Package, VerifiedFile)> {
        let package: Package = self.recall(&package_key(id, published))?;
        let zh = package.hashes().zh?;
        let path = self.zip_path(zh);
        if let Some(zip) = self.verified(&path, zh) {
            return Some((package, zip));
        }
        if fs::remove_file(path).is_ok() {
            self.0
                .progress
                .warn(&format!("the cache's copy of {id} is damaged; it will be replaced"));
        }
        None
    }

    /// Takes in a zip from `staging` that has passed every check.
    pub fn admit_zip(&self, staged: &Path, zh: Sha256) -> Result<VerifiedFile> {
        let path = self.zip_path(zh);
        files::publish(staged, &path)?;
        self.vouch_for(&path, zh)
    }

    /// Returns what inflating the zip shows. A package's record may have that from a lock alone,
    /// and one project's lock must not speak for another's.
    pub fn inflated(&self, zip: &VerifiedFile) -> Result<Hashes> {
        self.remembered(&hashes_key(zip.hash), || {
            zip.confirm()?;
            parallel::on_a_core(zip.size, || Hashes::of_zip(&zip.path, zip.hash))
        })
    }

    /// Remembers the hashes of a zip that the caller has inflated itself.
    pub fn remember_inflated(&self, zip: &VerifiedFile, hashes: &Hashes) -> Result<()> {
        self.remember(&hashes_key(zip.hash), hashes)
    }

    pub fn record(&self, package: &Package) -> Result<()> {
        let Some(published) = package.hashes().published() else { return Ok(()) };
        self.remember(&package_key(package.id(), published), package)
    }

    fn zip_path(&self, zh: Sha256) -> PathBuf {
        self.path(PACKAGES).join(format!("{zh}.zip"))
    }

    fn file_path(&self, hash: Sha256) -> PathBuf {
        self.path(FILES).join(hash.to_string())
    }

    /// Returns the file that has this hash, if it is here and whole.
    pub fn file(&self, hash: Sha256) -> Option<VerifiedFile> {
        self.verified(&self.file_path(hash), hash)
    }

    /// Returns an artifact's files, which an earlier stage of the run has put here.
    pub fn files_of(&self, artifact: &Artifact) -> Result<Vec<(OwnFile, VerifiedFile)>> {
        let lost = || format!("the cache no longer has the {}; run again", artifact.id().label());
        let mut files = Vec::new();
        for own in artifact.own_files() {
            let cached = self.file(own.sha256).with_context(lost)?;
            files.push((own, cached));
        }
        Ok(files)
    }

    /// Takes in a file from `staging`.
    pub fn admit_file(&self, staged: &Path) -> Result<VerifiedFile> {
        let hash = hash_file(staged)?;
        let path = self.file_path(hash);
        files::publish(staged, &path)?;
        self.vouch_for(&path, hash)
    }

    /// Returns where the objects of a git repository are. The key may hold a secret.
    pub fn repository_path(&self, key: &str) -> PathBuf {
        self.path(REPOSITORIES).join(Sha256::of(key).to_string())
    }

    /// Returns where a fetched module with this content is.
    pub fn module_path(&self, content: Sha256) -> PathBuf {
        self.path(MODULES).join(content.to_string())
    }
}

fn package_key(id: &PackageId, published: Sha256) -> String {
    format!("package {id} {published}")
}

fn hashes_key(zh: Sha256) -> String {
    format!("hashes {zh}")
}
