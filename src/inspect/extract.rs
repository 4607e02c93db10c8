//! Takes artifacts out of a mirror, and checks them on the way.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::View;
use super::view::Storage;
use crate::artifact::{Artifact, ArtifactId};
use crate::image::read::InImage;
use crate::mirror::ArtifactCopy;
use crate::mirror::contents::ArtifactPlace;
use crate::oci::file_tree::FileOrigin;
use crate::oci::{EntryKind, layer};
use crate::support::error::{self, problem};
use crate::support::files::{self, Staging};
use crate::support::phrase::listing;
use crate::support::{limits, parallel};

/// This is one artifact on its way into a staging folder.
struct Extraction<'a> {
    artifact: &'a Artifact,
    copy: ArtifactCopy,
}

/// This is one of the names, in the artifacts, of a layer's file.
#[derive(Clone)]
struct Use {
    /// This is its position among the extractions.
    index: usize,
    inner: String,
    executable: bool,
}

impl Extraction<'_> {
    /// Returns the path of the new file.
    fn add(&mut self, inner: &str, executable: bool, content: &mut dyn Read) -> Result<PathBuf> {
        self.copy.add(inner, executable && self.artifact.is_folder(), |out| {
            let size = files::copy(&mut content.take(limits::UNPACKED_BYTES + 1), out)?;
            ensure!(size <= limits::UNPACKED_BYTES, files::too_large(limits::UNPACKED_BYTES));
            Ok(())
        })?;
        self.copy.path_of(inner).context("an extraction is staged")
    }

    fn finish(self) -> Result<(ArtifactId, PathBuf)> {
        let (artifact, content) = (self.artifact, self.artifact.content());
        let hint = "`tfbake verify` shows all that is wrong with the source";
        if self.copy.hashes.is_empty() && !self.artifact.is_folder() {
            let problem =
                problem!("{artifact} has the wrong bytes: expected {content}, got nothing");
            return Err(problem.hint(hint).verdict().into());
        }
        if let Err(wrong) = content.verify(self.copy.content()) {
            let problem = problem!("{artifact} has the wrong bytes: {wrong}").hint(hint);
            return Err(problem.caused_by(*wrong).verdict().into());
        }
        Ok((artifact.id(), self.copy.keep()?.context("an extraction is staged")?))
    }
}

impl View {
    /// Groups the artifacts that share their layers, as in an image from a Dockerfile, so that one
    /// pass serves them.
    pub fn batches(&self, artifacts: &[Artifact]) -> Vec<Vec<Artifact>> {
        let mut batches = BTreeMap::<BTreeSet<usize>, Vec<Artifact>>::new();
        for artifact in artifacts {
            batches.entry(self.positions_of(artifact)).or_default().push(artifact.clone());
        }
        batches.into_values().collect()
    }

    /// Writes each artifact into `staging`, and returns where. `source` is for messages.
    pub fn extract(
        &self,
        wanted: &[Artifact],
        staging: &Staging,
        source: &str,
    ) -> Result<BTreeMap<ArtifactId, PathBuf>> {
        let extracted = parallel::map(&self.batches(wanted), |batch| {
            let mut extractions = Vec::new();
            for artifact in batch {
                let copy = ArtifactCopy::new(Some(staging.fresh_path()));
                extractions.push(Extraction { artifact, copy });
            }
            let names = listing(batch);
            let filled = match &self.storage {
                Storage::Folder(folder) => self.fill_from_folder(folder, &mut extractions),
                Storage::Image(image) => self.fill_from_layers(image, &mut extractions),
            };
            filled.with_context(|| format!("cannot take {names} from {source}"))?;
            error::all(extractions.into_iter().map(Extraction::finish))
        });
        Ok(error::all(extracted)?.into_iter().flatten().collect())
    }

    pub fn extract_to(&self, artifact: &Artifact, path: &Path, source: &str) -> Result<()> {
        let staging = Staging::new(files::parent(path))?;
        let staged = self.extract(std::slice::from_ref(artifact), &staging, source)?;
        files::publish(&staged[&artifact.id()], path)
    }

    fn fill_from_folder(&self, folder: &Path, extractions: &mut [Extraction]) -> Result<()> {
        for extraction in extractions {
            for (path, inner, node) in self.contents.files_of(extraction.artifact) {
                extraction.add(inner, node.executable, &mut files::open(&folder.join(path))?)?;
            }
        }
        Ok(())
    }

    /// All of the artifacts are in the same layers.
    fn fill_from_layers(&self, image: &InImage, extractions: &mut [Extraction]) -> Result<()> {
        let mut uses = BTreeMap::<&FileOrigin, Vec<Use>>::new();
        let mut unread = BTreeMap::<usize, ArtifactPlace>::new();
        for (index, Extraction { artifact, .. }) in extractions.iter().enumerate() {
            for (_, inner, node) in self.contents.files_of(artifact) {
                match node.origin() {
                    Some(origin) => {
                        let wanted =
                            Use { index, inner: inner.to_owned(), executable: node.executable };
                        uses.entry(origin).or_default().push(wanted);
                    }
                    None => _ = unread.insert(index, self.contents.place_of(artifact)),
                }
            }
        }
        for position in self.positions_of(extractions[0].artifact) {
            let (descriptor, _) = &image.platform_image.layers[position];
            layer::read(&*image.store, descriptor, &mut |number, entry, content| {
                if entry.kind != EntryKind::File {
                    return Ok(());
                }
                let origin = FileOrigin { layer: position, entry: number, path: entry.path() };
                let mut wanted = uses.get(&origin).cloned().unwrap_or_default();
                let in_mirror =
                    image.roots.iter().find_map(|root| origin.path.strip_prefix(root).ok());
                for (index, place) in &unread {
                    if let Some(inner) = in_mirror.and_then(|path| place.inner_path(path.to_str()?))
                    {
                        let executable = files::is_executable(entry.access.mode);
                        wanted.push(Use { index: *index, inner: inner.to_owned(), executable });
                    }
                }
                let Some((first, others)) = wanted.split_first() else { return Ok(()) };
                let copy = extractions[first.index].add(&first.inner, first.executable, content)?;
                for Use { index, inner, executable } in others {
                    extractions[*index].add(inner, *executable, &mut files::open(&copy)?)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
