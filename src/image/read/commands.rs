//! Whether an image's PATH still leads to its baked tools.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::LayerReader;
use crate::launcher::{DEFAULT_PATH, LINK_FOLDER};
use crate::mirror::contents::Contents;
use crate::oci::FileTree;
use crate::tool::COMMAND_FOLDER;

impl LayerReader<'_> {
    /// Returns why a job would get other programs than the inventory lists.
    pub(super) fn commands_fault(&self, files: &FileTree, contents: &Contents) -> Option<String> {
        let mirror = Path::new(&self.labels.as_ref()?.mirror_path);
        let folder = mirror.join(COMMAND_FOLDER);
        let mut programs = BTreeMap::<PathBuf, PathBuf>::new();
        for pin in contents.inventory.as_ref()?.artifacts.tools() {
            let program = mirror.join(pin.program_path());
            programs.extend(pin.commands().iter().map(|name| (folder.join(name), program.clone())));
        }
        let mut present = files.within(&folder).skip(1).map(|(path, _)| path);
        if let Some(stray) = present.find(|path| !programs.contains_key(*path)) {
            return Some(format!("{} is not a baked tool", stray.display()));
        }
        let is_astray = |(link, program): &(&PathBuf, &PathBuf)| {
            files.real_path(link) != files.real_path(program)
        };
        if let Some((link, _)) = programs.iter().find(is_astray) {
            return Some(format!("{} does not lead to the baked tool", link.display()));
        }
        // An image for another system only carries its mirror, and has no PATH.
        if programs.is_empty() || !self.platform_image.platform.platform().is_linux() {
            return None;
        }
        let names =
            Vec::from_iter(programs.keys().filter_map(|link| link.file_name().map(Path::new)));
        let path_variable = self.platform_image.variable("PATH").unwrap_or_default();
        let folders = path_variable.split(':').filter(|folder| *folder != LINK_FOLDER);
        bypass(folders, &folder, "the baked tools", &names, files)
    }
}

/// Says how these folders of PATH get around `own`, which has `what` under these names. They may
/// after a Dockerfile's `ENV PATH`.
pub(super) fn bypass<'a>(
    folders: impl Iterator<Item = &'a str>,
    own: &Path,
    what: &str,
    names: &[&Path],
    files: &FileTree,
) -> Option<String> {
    let fault = format!("the image's PATH does not lead to {what} in {}", own.display());
    for folder in folders {
        if Path::new(folder) == own {
            return None;
        }
        // An engine most likely is in one of the system's folders, whose layer may be unread.
        let is_usual = DEFAULT_PATH.split(':').any(|usual| usual == folder);
        if is_usual || names.iter().any(|name| files.has_program(&Path::new(folder).join(name))) {
            return Some(format!("{fault}, but to {folder} first"));
        }
    }
    Some(fault)
}
