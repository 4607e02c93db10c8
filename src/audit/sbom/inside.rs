//! Looks inside the artifacts. Each passes through the temporary folder, a few at a
//! time.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::go_build::{self, GoModule};
use super::licence::Licence;
use crate::artifact::{Artifact, ArtifactId};
use crate::fetch::module;
use crate::fetch::provider::is_program;
use crate::inspect::{Target, TargetContents, View};
use crate::module::ModulePin;
use crate::support::files::is_licence_file;
use crate::support::scratch::{self, ScratchFile};
use crate::support::zips::Zip;
use crate::support::{error, files, limits, parallel};

/// The inside of an artifact is what a scanner would find there, could it look.
#[derive(Default)]
pub struct Inside {
    pub licences: Vec<Licence>,
    /// These are the modules of all its Go programs.
    pub go_modules: BTreeSet<GoModule>,
}

/// Looks inside each artifact whose bytes the target has.
pub fn read_all(
    target: &Target,
    contents: &TargetContents,
) -> Result<BTreeMap<ArtifactId, Inside>> {
    let mut seen = BTreeSet::new();
    let mut batches: Vec<(&View, Vec<Artifact>)> = Vec::new();
    for view in &contents.views {
        let mut wanted = Vec::from_iter(view.contents.artifacts.iter().cloned());
        wanted.retain(|artifact| {
            let is_here =
                !view.layers_of(artifact).into_iter().any(|layer| target.leaves_out(layer));
            is_here && seen.insert(artifact.id())
        });
        match view.image() {
            Some(_) => batches.extend(view.batches(&wanted).into_iter().map(|batch| (view, batch))),
            None => batches.extend(wanted.into_iter().map(|artifact| (view, vec![artifact]))),
        }
    }
    let read = parallel::map(&batches, |(view, batch)| {
        let size = batch.iter().filter_map(Artifact::size).sum();
        parallel::on_a_core(size, || read_batch(view, batch, &target.name))
    });
    Ok(error::all(read)?.into_iter().flatten().collect())
}

fn read_batch(view: &View, batch: &[Artifact], source: &str) -> Result<Vec<(ArtifactId, Inside)>> {
    let scratch = scratch::folder()?;
    let mut insides = Vec::new();
    let paths = view.extract(batch, &scratch, source)?;
    for artifact in batch {
        let path = &paths[&artifact.id()];
        let inside = match artifact {
            Artifact::Package(_) if artifact.is_folder() => of_folder(path),
            Artifact::Package(_) => of_zip(path),
            Artifact::Tool(_) => of_folder(path),
            Artifact::Module(pin) => of_module(pin, path, &scratch.fresh_path()),
        };
        insides.push((
            artifact.id(),
            inside.with_context(|| format!("cannot look inside {artifact}"))?,
        ));
    }
    Ok(insides)
}

fn of_zip(path: &Path) -> Result<Inside> {
    let mut zip = Zip::package(path)?;
    let mut inside = Inside::default();
    for entry in zip.files() {
        if is_licence_file(&entry.path) || is_program(&zip.first_bytes(&entry)?) {
            let mut copy = ScratchFile::create()?;
            zip.read(&entry, &mut copy)?;
            inside.add(&entry.path, &copy.path)?;
        }
    }
    Ok(inside)
}

fn of_folder(folder: &Path) -> Result<Inside> {
    let mut inside = Inside::default();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            inside.add(&files::relative(entry.path(), folder), entry.path())?;
        }
    }
    Ok(inside)
}

/// A module in a subfolder has its own licence, or else that of the whole.
fn of_module(pin: &ModulePin, file: &Path, folder: &Path) -> Result<Inside> {
    module::unpack_alone(pin, file, folder)?;
    let whole = folder.canonicalize()?;
    let own = whole.join(&pin.subfolder).canonicalize().ok();
    let mut inside = Inside::default();
    for folder in
        own.iter().flat_map(|own| own.ancestors()).take_while(|above| above.starts_with(&whole))
    {
        for entry in WalkDir::new(folder).max_depth(1).sort_by_file_name() {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy();
            if entry.file_type().is_file() && is_licence_file(&name) {
                inside.add(&name, entry.path())?;
            }
        }
        if !inside.licences.is_empty() {
            break;
        }
    }
    Ok(inside)
}

impl Inside {
    fn add(&mut self, name: &str, path: &Path) -> Result<()> {
        let file = files::open(path)?;
        if !is_licence_file(name) {
            self.go_modules.extend(go_build::modules_of(&file).unwrap_or_default());
            return Ok(());
        }
        let room = limits::LICENCE_BYTES.saturating_sub(self.licence_bytes());
        let mut text = Vec::new();
        file.take(room + 1).read_to_end(&mut text)?;
        if text.len() as u64 > room {
            text = b"(too long to be shown)".to_vec();
        }
        self.licences.push(Licence::of(name, &text));
        Ok(())
    }

    fn licence_bytes(&self) -> u64 {
        let size = |licence: &Licence| match licence {
            Licence::Known(_) => 0,
            Licence::Other { text, .. } => text.len() as u64,
        };
        self.licences.iter().map(size).sum()
    }
}
