//! Whether an image's launcher is still there to serve the modules.

use std::path::{Path, PathBuf};

use super::{LayerReader, commands};
use crate::image::LayerRole;
use crate::launcher::{BINARY, LINK_FOLDER, MIRROR_LINK, OWN_NAME, PROFILE};
use crate::mirror::contents::Contents;
use crate::mirror::inventory::LauncherRecord;
use crate::oci::{Changeset, DiffId, FileTree};
use crate::support::files;
use crate::tool::{COMMAND_FOLDER, Tool};

/// All of the launcher is at or below these.
pub fn paths() -> [PathBuf; 2] {
    [files::parent(Path::new(BINARY)).to_owned(), PROFILE.into()]
}

pub fn is_touched_by(layer: &Changeset) -> bool {
    paths().iter().any(|path| layer.touches(path))
}

impl LayerReader<'_> {
    /// Returns why the engines would not get baked modules. `roots` are the mirror's.
    pub(super) fn launcher_fault(
        &self,
        files: &FileTree,
        roots: &[PathBuf],
        contents: &Contents,
    ) -> Option<String> {
        let is_read = |position: usize| self.stack.changesets.contains_key(&position);
        let has_read_its_layer = match &self.roles {
            Some(roles) => roles.positions(LayerRole::Launcher).into_iter().all(is_read),
            None => (0..self.platform_image.layers.len()).all(is_read),
        };
        let bypass = bypass(self.platform_image.variable("PATH").unwrap_or_default(), files);
        bypass
            .or_else(|| damage(files, roots).filter(|_| has_read_its_layer))
            .or_else(|| self.replacement(files, contents.inventory.as_ref()?.launcher?))
    }

    /// Says how the launcher differs from the one that the inventory records.
    fn replacement(&self, files: &FileTree, recorded: LauncherRecord) -> Option<String> {
        let found = files.file(Path::new(BINARY)).and_then(|file| file.hash);
        if let Some(found) = found.filter(|found| *found != recorded.sha256) {
            return Some(format!(
                "the launcher {BINARY} has been replaced: expected sha256:{}, got sha256:{found}",
                recorded.sha256
            ));
        }
        let position = self.roles.as_ref()?.start_of(LayerRole::Launcher);
        let (_, found) = &self.platform_image.layers[position];
        let expected = DiffId(recorded.layer);
        (*found != expected).then(|| {
            format!("the launcher's layer has been replaced: expected {expected}, got {found}")
        })
    }
}

fn bypass(path_variable: &str, files: &FileTree) -> Option<String> {
    let plain = Tool::OF_JOB.map(|tool| Path::new(tool.program()));
    let linked = links(files).filter_map(|link| link.file_name().map(Path::new));
    let names = Vec::from_iter(linked.chain(plain));
    // A baked tool's layer may be unread.
    let mut before = path_variable.split(':').take_while(|folder| *folder != LINK_FOLDER);
    if let Some(folder) = before.find(|folder| folder.ends_with(COMMAND_FOLDER)) {
        return Some(format!("the image's PATH leads to {folder} before the launcher"));
    }
    commands::bypass(path_variable.split(':'), LINK_FOLDER.as_ref(), "the launcher", &names, files)
}

/// Returns the launcher's links for the tools.
fn links(files: &FileTree) -> impl Iterator<Item = &PathBuf> {
    let paths = files.within(LINK_FOLDER.as_ref()).map(|(path, _)| path);
    paths.filter(|path| files::parent(path) == Path::new(LINK_FOLDER) && !path.ends_with(OWN_NAME))
}

fn damage(files: &FileTree, roots: &[PathBuf]) -> Option<String> {
    let binary = Path::new(BINARY);
    if !files.has_program(binary) {
        return Some(format!("the launcher {BINARY} is missing, or is not a program"));
    }
    if !roots.contains(&files.real_path(Path::new(MIRROR_LINK))) {
        return Some(format!("the launcher's link {MIRROR_LINK} does not lead to the mirror"));
    }
    if links(files).next().is_none() {
        return Some(format!("the launcher has no links in {LINK_FOLDER}"));
    }
    let astray = links(files).find(|link| files.real_path(link) != files.real_path(binary))?;
    Some(format!("{} does not lead to the launcher", astray.display()))
}
