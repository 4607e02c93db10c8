//! The user's own files in the image: `--add SOURCE:DESTINATION`.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde_with::DeserializeFromStr;
use walkdir::WalkDir;

use super::placement::{Placement, place_for_file, place_for_folder};
use crate::image::ImagePath;
use crate::image::layer::{Files, LayerContent};
use crate::net::WrittenUrl;
use crate::support::error::{Problem, problem};
use crate::support::files;

/// An addition is a file or folder of the user's, and its place in the image.
#[derive(Clone, DeserializeFromStr)]
pub struct Addition {
    pub source: PathBuf,
    destination: ImagePath,
    /// It tells whether the destination ended in a slash, and so is the folder to put a file in.
    is_into: bool,
}

impl FromStr for Addition {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if WrittenUrl::new(text).is_url_with_login() {
            return Err(problem!("the source must be a file or a folder of this machine"));
        }
        let malformed = || {
            problem!(
                "{text:?} is not SOURCE:DESTINATION with an absolute destination, such as \
                 ca.pem:/etc/ssl/site-ca.pem"
            )
        };
        let (source, destination) =
            text.split_once(":/").filter(|(source, _)| !source.is_empty()).ok_or_else(malformed)?;
        Ok(Self {
            source: source.into(),
            destination: format!("/{destination}").parse()?,
            is_into: destination.ends_with('/'),
        })
    }
}

pub fn files(additions: &[Addition], placement: &Placement) -> Result<Files> {
    let mut layer = Files::default();
    for addition in additions {
        let added = addition.add_to(&mut layer, placement);
        added.with_context(|| format!("cannot add {}", addition.source.display()))?;
    }
    placement.keep_folders(&mut layer)?;
    Ok(layer)
}

impl Addition {
    /// Returns where the source itself goes.
    pub(super) fn root(&self) -> PathBuf {
        match self.source.file_name() {
            Some(name) if self.is_into && !self.source.is_dir() => {
                self.destination.as_ref().join(name)
            }
            _ => self.destination.as_ref().to_owned(),
        }
    }

    /// Tells whether it puts a file of this name anywhere into the image.
    pub(super) fn has_file(&self, name: &str) -> bool {
        if !self.source.is_dir() {
            return self.root().ends_with(name);
        }
        let mut entries = WalkDir::new(&self.source).follow_links(true).into_iter().flatten();
        entries.any(|entry| entry.file_type().is_file() && entry.file_name() == name)
    }

    fn add_to(&self, layer: &mut Files, placement: &Placement) -> Result<()> {
        let root = self.root();
        for entry in WalkDir::new(&self.source).follow_links(true).sort_by_file_name() {
            let entry = entry.map_err(|error| problem!("{error}"))?;
            let found = entry.metadata()?;
            ensure!(
                found.is_dir() || found.is_file(),
                "{} is neither a file nor a folder",
                entry.path().display()
            );
            let written = files::resolve(&root, entry.path().strip_prefix(&self.source)?);
            let (path, content) = if found.is_dir() {
                (place_for_folder(&written, &placement.base_files)?, LayerContent::Folder)
            } else {
                let executable = files::is_executable(found.mode());
                let file =
                    LayerContent::File { path: entry.into_path(), size: found.len(), executable };
                (place_for_file(&written, &placement.base_files)?, file)
            };
            for own in [&placement.mirror_path, &placement.cli_config_path] {
                let collides = path.as_ref().starts_with(own)
                    || (found.is_file() && own.as_ref().starts_with(&path));
                ensure!(
                    !collides,
                    problem!("tfbake writes {own} itself")
                        .hint("choose another destination; a provider belongs in a [[source]]")
                );
            }
            layer.add(path.as_str(), content)?;
        }
        Ok(())
    }
}
