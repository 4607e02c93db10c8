//! Whether an image's launcher is still there to serve the modules.

use std::path::{Path, PathBuf};

use crate::files;
use crate::launcher::{BINARY, LINK_FOLDER, MIRROR_LINK, PROFILE, PROGRAMS};
use crate::oci::FileTree;

/// All of the launcher lies at or below these.
pub fn paths() -> [PathBuf; 2] {
    [files::parent(Path::new(BINARY)).to_owned(), PROFILE.into()]
}

/// `roots` are the mirror's.
pub fn damage(files: &FileTree, roots: &[PathBuf]) -> Option<String> {
    let binary = Path::new(BINARY);
    if !files.has_program(binary) {
        return Some(format!("the launcher {BINARY} is missing, or is not a program"));
    }
    if !roots.contains(&files.real_path(Path::new(MIRROR_LINK))) {
        return Some(format!("the launcher's link {MIRROR_LINK} does not lead to the mirror"));
    }
    let mut links = PROGRAMS.map(|name| Path::new(LINK_FOLDER).join(name)).to_vec();
    links.retain(|link| files.get(link).is_some());
    if links.is_empty() {
        return Some(format!("the launcher has no links in {LINK_FOLDER}"));
    }
    let astray = links.iter().find(|link| files.real_path(link) != files.real_path(binary))?;
    Some(format!("{} does not lead to the launcher", astray.display()))
}
