//! Finds the real program behind one of the launcher's links.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::variables::Variables;
use super::{BINARY, own_binary};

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
    let tfbake = Path::new(BINARY).file_name();
    let is_real = |candidate: &PathBuf| {
        let Ok(real) = candidate.canonicalize() else { return false };
        let is_executable =
            real.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0);
        // `tfbake exec` inside an image meets the image's launcher, which would hand back to it.
        let is_link = real == own || real.file_name() == tfbake;
        is_executable && (!is_link || Some(name) == tfbake)
    };
    let folders = std::env::split_paths(variables.get("PATH").unwrap_or(DEFAULT_PATH.as_ref()));
    let mut candidates = folders.map(|folder| Path::new(".").join(folder).join(name));
    candidates.find(is_real).ok_or_else(|| NotOnPath(name.to_string_lossy().into_owned()))
}
