//! What a TARGET or DESTINATION argument names.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde_with::DeserializeFromStr;

use crate::error::{Problem, problem};
use crate::files;
use crate::net::WrittenUrl;
use crate::oci::Reference;
use crate::oci::archive::VolumeSet;

/// A location is where a target is, as the user writes it.
#[derive(Clone, DeserializeFromStr)]
pub enum Location {
    /// A directory, an archive or a lock.
    Path(PathBuf),
    Registry(Reference),
    /// `REGISTRY/PREFIX`.
    OciMirror(String),
}

/// The kind of a path is what tfbake takes to be there.
#[derive(PartialEq)]
pub enum PathKind {
    Folder,
    Archive,
    Lock,
}

impl PathKind {
    /// By what is there, and else by the name.
    pub fn of(path: &Path) -> Self {
        let name = path.to_string_lossy().to_lowercase();
        if path.is_dir() {
            Self::Folder
        } else if name.ends_with(".lock") {
            Self::Lock
        } else if path.exists() || has_archive_name(path) {
            Self::Archive
        } else {
            Self::Folder
        }
    }

    /// For a path that is to be read, where a lock may come through a pipe or under any name.
    pub fn of_input(path: &Path) -> Self {
        match Self::of(path) {
            Self::Archive
                if !has_archive_name(path) && (!path.is_file() || files::is_text(path)) =>
            {
                Self::Lock
            }
            kind => kind,
        }
    }
}

fn has_archive_name(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    [".tar", ".tar.gz", ".tgz"].iter().any(|ending| name.ends_with(ending))
        || VolumeSet::of_part(path).is_some()
}

impl Location {
    pub fn relative_to(self, folder: &Path) -> Self {
        if let Self::Path(path) = self { Self::Path(folder.join(path)) } else { self }
    }
}

impl FromStr for Location {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if let Some(reference) = text.strip_prefix("docker://") {
            return reference.parse().map(Self::Registry);
        }
        if let Some(prefix) = text.strip_prefix("oci-mirror://") {
            if prefix.contains('@') {
                return Err(problem!("a name cannot hold a login; `docker login` stores one"));
            }
            return Ok(Self::OciMirror(prefix.trim_end_matches('/').to_owned()));
        }
        let known = "give a directory, a .tar file or docker://REGISTRY/NAME:TAG";
        if is_name_with_login(text) {
            return Err(problem!(
                "it looks like a URL or an image with a login: {known}; start a \
                 path with ./"
            ));
        }
        match text.split_once("://") {
            Some((scheme, _)) => Err(problem!("{scheme}:// is not known here: {known}")),
            None if text.is_empty() => Err(problem!("the name is empty")),
            None => Ok(Self::Path(files::or_standard_input(text.as_ref()))),
        }
    }
}

/// Such as `USER:PASSWORD@HOST/NAME:TAG`, which would be printed and created if it passed for a
/// path.
fn is_name_with_login(text: &str) -> bool {
    let has_password = text
        .split_once('@')
        .is_some_and(|(login, _)| login.split('/').next().unwrap_or_default().contains(':'));
    let has_token = text.contains('/') && WrittenUrl::new(text).has_login();
    (has_password || has_token) && !text.starts_with('.') && !Path::new(text).exists()
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Registry(reference) => write!(f, "docker://{reference}"),
            Self::OciMirror(prefix) => write!(f, "oci-mirror://{prefix}"),
        }
    }
}
