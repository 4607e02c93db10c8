//! Reads an image's layers, and keeps what the mirror's files show as they go by.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::launcher;
use crate::mirror::tree::{self, FileInfo, FileLocation, Node, Tree};
use crate::net::DownloadFailed;
use crate::oci::file_tree::{File, FileOrigin};
use crate::oci::{BlobMissing, Changeset, PlatformImage, Store};
use crate::support::error::{Problem, find};
use crate::support::scratch::ScratchFailed;
use crate::support::{files, limits, parallel};

/// This says what a file of a layer is read as.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReadAs {
    CliConfig,
    /// This is a file of the mirror, with its path there.
    InMirror(String),
}

type Sightings = BTreeMap<(FileOrigin, ReadAs), FileInfo>;

/// A stack is those layers of an image that have been read.
pub struct Stack<'a> {
    store: &'a dyn Store,
    platform_image: &'a PlatformImage,
    /// This is where the CLI config and the mirror most likely lie. Elsewhere they cost a second
    /// reading.
    likely_configs: Vec<PathBuf>,
    likely_roots: Vec<PathBuf>,
    /// From this position on, every file is hashed. Below it, only the launcher is.
    pub hashed_from: usize,
    /// These are the positions of those that a delta leaves out, which are skipped.
    pub left_out: BTreeSet<usize>,
    pub changesets: BTreeMap<usize, Changeset>,
    /// These are the ones that could not be read, through a fault of their own.
    pub damaged: BTreeMap<usize, Problem>,
    sightings: Sightings,
}

/// Tells whether the failure is the layer's own, and not this machine's or the network's.
fn is_damage(error: &anyhow::Error) -> bool {
    if find::<BlobMissing>(error).is_some() {
        return true;
    }
    find::<ScratchFailed>(error).is_none() && find::<DownloadFailed>(error).is_none()
}

impl ReadAs {
    fn read(&self, content: &mut dyn Read) -> Result<FileInfo> {
        match self {
            Self::InMirror(path) => FileInfo::in_stream(path, content),
            Self::CliConfig => {
                Ok(FileInfo::Metadata(files::read_limited(content, limits::CONFIG_FILE_BYTES)?))
            }
        }
    }
}

impl<'a> Stack<'a> {
    pub fn new(
        store: &'a dyn Store,
        platform_image: &'a PlatformImage,
        likely_configs: Vec<PathBuf>,
        likely_roots: Vec<PathBuf>,
    ) -> Self {
        Self {
            store,
            platform_image,
            likely_configs,
            likely_roots,
            hashed_from: usize::MAX,
            left_out: BTreeSet::new(),
            changesets: BTreeMap::new(),
            damaged: BTreeMap::new(),
            sightings: Sightings::new(),
        }
    }

    /// Reads those of the layers that have not been read.
    pub fn read(&mut self, positions: impl IntoIterator<Item = usize>) -> Result<()> {
        let is_new = |position: &usize| {
            !self.left_out.contains(position)
                && !self.changesets.contains_key(position)
                && !self.damaged.contains_key(position)
        };
        let positions: Vec<usize> = positions.into_iter().filter(is_new).collect();
        let outcomes = parallel::map(&positions, |position| {
            self.read_layer(*position, |origin| self.likely_role(&origin.path))
        });
        for (position, outcome) in positions.into_iter().zip(outcomes) {
            match outcome {
                Ok((changeset, sightings)) => {
                    self.changesets.insert(position, changeset);
                    self.sightings.extend(sightings);
                }
                Err(error) if is_damage(&error) => {
                    self.damaged.insert(position, Problem::wrap(error));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn likely_role(&self, path: &Path) -> Option<ReadAs> {
        if self.likely_configs.iter().any(|config| config == path) {
            return Some(ReadAs::CliConfig);
        }
        let inner = self.likely_roots.iter().find_map(|root| path.strip_prefix(root).ok())?;
        let inner = inner.to_string_lossy();
        tree::is_worth_reading(&inner).then(|| ReadAs::InMirror(inner.into_owned()))
    }

    fn read_layer(
        &self,
        position: usize,
        role_of: impl Fn(&FileOrigin) -> Option<ReadAs>,
    ) -> Result<(Changeset, Sightings)> {
        let layer = &self.platform_image.layers[position];
        let mut sightings = Sightings::new();
        let mut metadata_bytes = 0;
        let look = |entry, path: &Path, content: &mut dyn Read| {
            let origin = FileOrigin { layer: position, entry, path: path.to_owned() };
            let Some(role) = role_of(&origin) else {
                return if position < self.hashed_from && path != Path::new(launcher::BINARY) {
                    Ok(None)
                } else {
                    Ok(Some(files::hash(content)?))
                };
            };
            let info = role.read(content)?;
            metadata_bytes += info.metadata().unwrap_or_default().len() as u64;
            tree::require_small_metadata(metadata_bytes)?;
            let hash = info.file_hash();
            sightings.insert((origin, role), info);
            Ok(hash)
        };
        let changeset =
            parallel::on_a_core(layer.0.size, || Changeset::read(self.store, layer, look))?;
        Ok((changeset, sightings))
    }

    /// Reads the layers again for the files that lay elsewhere than was likely, or have a second
    /// name.
    fn catch_up(&mut self, mut wanted: Vec<(FileOrigin, ReadAs)>) -> Result<()> {
        for _ in 0..limits::NESTING {
            wanted.retain(|sighting| !self.sightings.contains_key(sighting));
            if wanted.is_empty() {
                return Ok(());
            }
            let mut by_layer = BTreeMap::<usize, BTreeMap<&FileOrigin, &ReadAs>>::new();
            for (origin, role) in &wanted {
                by_layer.entry(origin.layer).or_default().insert(origin, role);
            }
            let by_layer = Vec::from_iter(by_layer);
            let outcomes = parallel::map(&by_layer, |(position, roles)| {
                self.read_layer(*position, |origin| roles.get(origin).copied().cloned())
            });
            for outcome in outcomes {
                self.sightings.extend(outcome?.1);
            }
        }
        anyhow::bail!("a file of the mirror has more names than the limit of {}", limits::NESTING)
    }

    pub fn cli_config_bytes(&mut self, file: &File) -> Result<Vec<u8>> {
        let sighting = (file.origin.clone(), ReadAs::CliConfig);
        self.catch_up(vec![sighting.clone()])?;
        Ok(self.sightings[&sighting].metadata().context("it was not read")?.to_vec())
    }

    /// `files` come by their paths in the mirror.
    pub fn mirror_tree(&mut self, files: BTreeMap<String, &File>) -> Result<Tree> {
        let sighting =
            |path: &str, file: &File| (file.origin.clone(), ReadAs::InMirror(path.to_owned()));
        let metadata = files.iter().filter(|(path, _)| tree::is_metadata(path));
        tree::require_small_metadata(metadata.map(|(_, file)| file.size).sum())?;
        let worth_reading = files.iter().filter(|(path, _)| tree::is_worth_reading(path));
        self.catch_up(worth_reading.map(|(path, file)| sighting(path, file)).collect())?;
        let mut tree = Tree::new();
        for (path, file) in files {
            let node = Node {
                size: file.size,
                executable: file.is_executable(),
                location: FileLocation::Layer(file.origin.clone()),
                info: self
                    .sightings
                    .get(&sighting(&path, file))
                    .cloned()
                    .unwrap_or(FileInfo::Nothing),
            };
            tree.insert(path, node);
        }
        Ok(tree)
    }
}
