//! Finds the real program behind one of the launcher's links.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::variables::Variables;
use super::{OWN_NAME, own_binary};
use crate::support::files;
use crate::tool::Tool;

/// This is what Docker sets where an image has no PATH.
pub const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// This error says that there is no such program, except for the launcher's own link.
#[derive(Debug, thiserror::Error)]
#[error("{0} is not on PATH")]
pub struct NotOnPath(String);

/// A name with a slash in it is taken as it is.
pub fn real_program(name: &OsStr, variables: &Variables) -> Result<PathBuf, NotOnPath> {
    if name.as_encoded_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    let own = own_binary();
    let tfbake = Some(OsStr::new(OWN_NAME));
    let is_real = |candidate: &PathBuf| {
        let Ok(real) = candidate.canonicalize() else { return false };
        let is_executable =
            real.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0);
        // `tfbake exec` inside an image meets the image's launcher, which would hand back to it.
        let is_link = real == own || real.file_name() == tfbake;
        is_executable && (!is_link || Some(name) == tfbake)
    };
    let mut candidates = folders(variables).map(|folder| folder.join(name));
    candidates.find(is_real).ok_or_else(|| NotOnPath(name.to_string_lossy().into_owned()))
}

fn folders(variables: &Variables) -> impl Iterator<Item = PathBuf> {
    let folders = std::env::split_paths(variables.get("PATH").unwrap_or(DEFAULT_PATH.as_ref()));
    folders.map(|folder| Path::new(".").join(folder))
}

pub fn tool_at(path: &Path) -> Option<Tool> {
    Tool::of_program(path, &path.canonicalize().unwrap_or_default())
}

/// Tells whether tfbake, started under this name, is to launch a program of that name.
pub fn stands_for_a_tool(name: &str) -> bool {
    let is_link_to_one = || {
        let real = real_program(name.as_ref(), &Variables::of_process());
        real.is_ok_and(|path| tool_at(&path).is_some())
    };
    Tool::of_name(name.as_ref()).is_some() || (name != OWN_NAME && is_link_to_one())
}

/// Returns every name under which PATH has terraform, tofu or terragrunt.
pub fn names_of_tools(variables: &Variables) -> BTreeSet<OsString> {
    let mut names = BTreeSet::new();
    for entry in folders(variables).flat_map(|folder| files::entries(&folder)) {
        let (path, name) = (entry.path(), entry.file_name());
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        let tool = if is_link { tool_at(&path) } else { Tool::of_name(&path) };
        if tool.is_some() && real_program(&name, variables).is_ok_and(|it| tool_at(&it).is_some()) {
            names.insert(name);
        }
    }
    names
}
