//! Takes artifacts out of a mirror, and checks them on the way.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::View;
use super::layers::within;
use super::view::{InImage, Storage};
use crate::artifact::{Artifact, ArtifactId, ContentHash, H1, Hashing, Sha256};
use crate::error::{self, problem};
use crate::files::{self, Staging};
use crate::mirror::contents::ArtifactPlace;
use crate::oci::Digest;
use crate::oci::layer::{self, Change};
use crate::phrase::listing;
use crate::{limits, parallel};

/// One artifact on its way into a staging folder.
struct Extraction<'a> {
    artifact: &'a Artifact,
    staged: PathBuf,
    /// Of each file so far, by its path inside the artifact.
    hashes: BTreeMap<String, Sha256>,
}

impl Extraction<'_> {
    fn add(&mut self, inner: &str, executable: bool, content: &mut dyn Read) -> Result<()> {
        ensure!(
            inner.is_empty() || files::is_contained(inner),
            "{inner:?} is not a usable file name"
        );
        let path = files::resolve(&self.staged, inner);
        let mut file = Hashing::new(files::create(&path)?);
        let size = files::copy(&mut content.take(limits::UNPACKED_BYTES + 1), &mut file)?;
        ensure!(size <= limits::UNPACKED_BYTES, files::too_large(limits::UNPACKED_BYTES));
        files::set_mode(&path, executable && self.artifact.is_folder())?;
        self.hashes.insert(inner.to_owned(), file.hash());
        Ok(file.inner.sync_data()?)
    }

    fn finish(self) -> Result<(ArtifactId, PathBuf)> {
        let Artifact { id, content, .. } = self.artifact;
        let hint = "`tfbake verify` shows all that is wrong with the source";
        let found = match self.hashes.get("") {
            Some(file) => ContentHash::File(*file),
            None if self.artifact.is_folder() => ContentHash::Folder(H1::of(self.hashes)),
            None => {
                let problem = problem!("{id} has the wrong bytes: expected {content}, got nothing");
                return Err(problem.hint(hint).verdict().into());
            }
        };
        if let Err(wrong) = content.verify(found) {
            let problem = problem!("{id} has the wrong bytes: {wrong}").hint(hint);
            return Err(problem.caused_by(*wrong).verdict().into());
        }
        Ok((id.clone(), self.staged))
    }
}

impl View {
    /// Writes each artifact into `staging`, and returns where. `source` is for messages.
    pub fn extract(
        &self,
        wanted: &[Artifact],
        staging: &Staging,
        source: &str,
    ) -> Result<BTreeMap<ArtifactId, PathBuf>> {
        // Those that share their layers, as in an image from a Dockerfile, share one pass over them.
        let mut batches = BTreeMap::<Vec<Digest>, Vec<&Artifact>>::new();
        for artifact in wanted {
            let layers = self.layers_of(artifact).iter().map(|layer| layer.digest).collect();
            batches.entry(layers).or_default().push(artifact);
        }
        let batches: Vec<Vec<&Artifact>> = batches.into_values().collect();
        let extracted = parallel::map(&batches, |batch| {
            let mut extractions = Vec::new();
            for artifact in batch {
                let staged = staging.fresh_path();
                extractions.push(Extraction { artifact, staged, hashes: BTreeMap::new() });
            }
            let names = listing(batch.iter().map(|artifact| &artifact.id));
            let filled = match &self.storage {
                Storage::Folder(folder) => self.fill_from_folder(folder, &mut extractions),
                Storage::Image(image) => self.fill_from_layers(image, &mut extractions),
            };
            filled.with_context(|| format!("cannot take {names} from {source}"))?;
            error::all(extractions.into_iter().map(Extraction::finish))
        });
        Ok(error::all(extracted)?.into_iter().flatten().collect())
    }

    fn fill_from_folder(&self, folder: &Path, extractions: &mut [Extraction]) -> Result<()> {
        for extraction in extractions {
            for (path, inner, node) in self.contents.files_of(extraction.artifact) {
                extraction.add(inner, node.executable, &mut files::open(&folder.join(path))?)?;
            }
        }
        Ok(())
    }

    /// All of the artifacts lie in the same layers.
    fn fill_from_layers(&self, image: &InImage, extractions: &mut [Extraction]) -> Result<()> {
        let places: Vec<ArtifactPlace> = extractions
            .iter()
            .map(|extraction| self.contents.place_of(extraction.artifact))
            .collect();
        for descriptor in self.layers_of(extractions[0].artifact) {
            layer::read(&*image.store, descriptor, &mut |path, change| {
                let Change::File { executable, content, .. } = change else { return Ok(()) };
                let Some(path) = within(&image.roots, path) else { return Ok(()) };
                for (extraction, place) in extractions.iter_mut().zip(&places) {
                    if let Some(inner) = place.inner_path(path) {
                        return extraction.add(inner, executable, content);
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
