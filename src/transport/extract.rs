//! Takes packages out of a target, and checks them on the way.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::layers::within;
use super::{Form, Target, View};
use crate::artifact::{ContentHash, H1, Hashing, Sha256};
use crate::error::{self, problem};
use crate::files::{self, Staging};
use crate::mirror::contents::Held;
use crate::oci::Descriptor;
use crate::oci::layer::{self, Change};
use crate::phrase::listing;
use crate::provider::Layout;
use crate::{limits, parallel};

/// The part of a mirror path that lies in the package: empty for a zip.
fn inner<'p>(held: &Held, path: &'p str) -> Option<&'p str> {
    let rest = path.strip_prefix(&held.path)?;
    if held.layout == Layout::Packed {
        rest.is_empty().then_some(rest)
    } else {
        rest.strip_prefix('/')
    }
}

impl View {
    /// The layers that hold the package, lowest first.
    pub fn layers_of(&self, held: &Held) -> Vec<&Descriptor> {
        let positions: BTreeSet<usize> = self
            .contents
            .tree
            .iter()
            .filter(|(path, _)| inner(held, path).is_some())
            .filter_map(|(_, node)| node.layer)
            .collect();
        self.variant
            .iter()
            .flat_map(|variant| positions.iter().map(|position| &variant.layers[*position].0))
            .collect()
    }
}

struct Extraction<'a> {
    held: &'a Held,
    path: PathBuf,
    hashes: BTreeMap<String, Sha256>,
}

impl Extraction<'_> {
    fn add(&mut self, inner: &str, executable: bool, content: &mut dyn Read) -> Result<()> {
        ensure!(
            inner.is_empty() || files::is_contained(inner),
            "{inner:?} is not a usable file name"
        );
        let path = files::resolve(&self.path, inner);
        let mut file = Hashing::new(files::create(&path)?);
        ensure!(
            files::copy(&mut content.take(limits::UNPACKED_BYTES + 1), &mut file)?
                <= limits::UNPACKED_BYTES,
            files::too_large(limits::UNPACKED_BYTES)
        );
        files::set_mode(&path, executable && !inner.is_empty())?;
        self.hashes.insert(inner.to_owned(), file.hash());
        Ok(file.inner.sync_data()?)
    }

    fn finish(self) -> Result<PathBuf> {
        let artifact = self.held.package.artifact(self.held.layout);
        let found = match self.hashes.get("") {
            Some(file) if !artifact.is_folder() => ContentHash::File(*file),
            _ => ContentHash::Folder(H1::of(self.hashes)),
        };
        if let Err(wrong) = artifact.content.verify(found) {
            let problem = problem!("{} has the wrong bytes: {wrong}", artifact.id)
                .hint("`tfbake verify` shows all that is wrong with the source");
            return Err(problem.caused_by(*wrong).verdict().into());
        }
        Ok(self.path)
    }
}

impl Target {
    /// Writes each package into `staging`, as a zip or a folder, and returns where.
    pub fn extract<'a>(
        &self,
        view: &View,
        wanted: &[&'a Held],
        staging: &Staging,
    ) -> Result<Vec<(&'a Held, PathBuf)>> {
        // Packages that share their layers, as in an image from a Dockerfile, share one pass over them.
        let mut batches = BTreeMap::<Vec<_>, Vec<&Held>>::new();
        for held in wanted {
            batches
                .entry(view.layers_of(held).iter().map(|layer| layer.digest).collect())
                .or_default()
                .push(held);
        }
        let batches: Vec<Vec<&Held>> = batches.into_values().collect();
        let run = |batch: &Vec<&'a Held>| {
            let mut extractions: Vec<Extraction> = batch
                .iter()
                .map(|held| Extraction {
                    held,
                    path: staging.fresh_path(),
                    hashes: BTreeMap::new(),
                })
                .collect();
            let names = listing(batch.iter().map(|held| held.package.id()));
            self.fill(view, &mut extractions)
                .with_context(|| format!("cannot take {names} from {}", self.name))?;
            error::all(
                extractions
                    .into_iter()
                    .map(|extraction| Ok((extraction.held, extraction.finish()?))),
            )
        };
        Ok(error::all(parallel::map(&batches, run))?.concat())
    }

    fn fill(&self, view: &View, extractions: &mut [Extraction]) -> Result<()> {
        match &self.form {
            Form::Lock(_) => bail!("a lock holds no packages"),
            Form::Folder(folder) => {
                for (path, node) in &view.contents.tree {
                    if let Some((inner, extraction)) = owner(extractions, path) {
                        extraction.add(
                            inner,
                            node.executable,
                            &mut files::open(&folder.join(path))?,
                        )?;
                    }
                }
            }
            Form::Image(image, _) => {
                for descriptor in view.layers_of(extractions[0].held) {
                    layer::read(&*image.store, descriptor, &mut |path, change| match (
                        within(&view.roots, path).and_then(|path| owner(extractions, path)),
                        change,
                    ) {
                        (Some((inner, extraction)), Change::File { executable, content, .. }) => {
                            extraction.add(inner, executable, content)
                        }
                        _ => Ok(()),
                    })?;
                }
            }
        }
        Ok(())
    }
}

fn owner<'e, 'h, 'p>(
    extractions: &'e mut [Extraction<'h>],
    path: &'p str,
) -> Option<(&'p str, &'e mut Extraction<'h>)> {
    extractions.iter_mut().find_map(|extraction| Some((inner(extraction.held, path)?, extraction)))
}
