//! What a TARGET or DESTINATION argument names.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde_with::DeserializeFromStr;

use crate::net::WrittenUrl;
use crate::oci::Reference;
use crate::oci::archive::{self, VolumeSet};
use crate::support::error::{Problem, problem};
use crate::support::files;

/// These are skopeo's names for what tfbake reads as an archive, and for what it cannot read.
const ARCHIVE_TRANSPORTS: [&str; 3] = ["oci", "oci-archive", "docker-archive"];
const OTHER_TRANSPORTS: [&str; 6] =
    ["containers-storage", "dir", "docker-daemon", "ostree", "sif", "tarball"];
const COMPRESSED_ENDINGS: [&str; 10] = [
    ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst", ".tzst", ".tar.lz4",
    ".zip",
];

/// A location is where a target is, as the user writes it.
#[derive(Clone, DeserializeFromStr)]
pub enum Location {
    /// This is a directory, an archive or a lock.
    Path(PathBuf),
    /// This is an archive in one of skopeo's spellings, such as `oci:DIRECTORY:TAG`.
    Archive {
        transport: &'static str,
        path: PathBuf,
        image: Option<String>,
    },
    Registry(Reference),
    /// This is `REGISTRY/PREFIX`.
    OciMirror(String),
}

#[derive(PartialEq)]
pub enum PathKind {
    Folder,
    OciLayout,
    Archive,
    Lock,
}

impl PathKind {
    /// Goes by what is there, and otherwise by the name.
    pub fn of(path: &Path) -> Self {
        let name = path.to_string_lossy().to_lowercase();
        if archive::is_layout_directory(path) {
            Self::OciLayout
        } else if path.is_dir() {
            Self::Folder
        } else if name.ends_with(".lock") {
            Self::Lock
        } else if path.exists() || has_archive_name(path) {
            Self::Archive
        } else {
            Self::Folder
        }
    }

    /// Tells the kind of a path that is to be read, where a lock may come through a pipe or under
    /// any name.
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
    path.to_string_lossy().to_lowercase().ends_with(".tar")
        || has_compressed_name(path)
        || VolumeSet::of_part(path).is_some()
}

pub fn has_compressed_name(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    COMPRESSED_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Splits off a first word such as `oci`, if it is one of these.
fn split_transport<'a>(text: &'a str, known: &[&'static str]) -> Option<(&'static str, &'a str)> {
    let (first, rest) = text.split_once(':')?;
    let transport = known.iter().find(|transport| **transport == first)?;
    (!rest.starts_with("//")).then_some((transport, rest))
}

/// Refuses a path to write that skopeo would read as something else than a file of that name.
pub fn require_no_transport(path: &str) -> Result<(), Problem> {
    match split_transport(path, &[&ARCHIVE_TRANSPORTS[..], &OTHER_TRANSPORTS].concat()) {
        Some((transport, _)) => Err(problem!("tfbake does not write to {transport}:").hint(
            "name a .tar file, which skopeo reads both as oci-archive: and as docker-archive:; \
             --tag names the image in it",
        )),
        None => Ok(()),
    }
}

impl Location {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Path(path) | Self::Archive { path, .. } => Some(path),
            Self::Registry(_) | Self::OciMirror(_) => None,
        }
    }

    pub fn relative_to(mut self, folder: &Path) -> Self {
        if let Self::Path(path) | Self::Archive { path, .. } = &mut self {
            *path = folder.join(&path);
        }
        self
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
                return Err(problem!("a name cannot contain a login; use `docker login`"));
            }
            return Ok(Self::OciMirror(prefix.trim_end_matches('/').to_owned()));
        }
        let known = "give a directory, a .tar file or docker://REGISTRY/NAME:TAG";
        if let Some((transport, _)) = split_transport(text, &OTHER_TRANSPORTS) {
            return Err(problem!("{transport}: is not supported; {known}"));
        }
        let archive = split_transport(text, &ARCHIVE_TRANSPORTS);
        // In `oci:DIRECTORY:@1`, the `@` ends no login.
        if is_name_with_login(archive.map_or(text, |_| text.split(":@").next().unwrap_or(text))) {
            return Err(problem!(
                "it looks like a URL or an image with a login: {known}; start a \
                 path with ./"
            ));
        }
        if let Some((transport, rest)) = archive {
            let (path, image) = rest.split_once(':').unwrap_or((rest, ""));
            if path.is_empty() {
                return Err(problem!("a path must follow {transport}:"));
            }
            let image = (!image.is_empty()).then(|| image.to_owned());
            return Ok(Self::Archive { transport, path: path.into(), image });
        }
        match text.split_once("://") {
            Some((scheme, _)) => Err(problem!("{scheme}:// is not supported; {known}")),
            None if text.is_empty() => Err(problem!("the name is empty")),
            None => Ok(Self::Path(files::or_standard_input(text.as_ref()))),
        }
    }
}

/// Tells whether it is like `USER:PASSWORD@HOST/NAME:TAG`, which would be printed and created if it
/// passed for a path.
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
            Self::Archive { transport, path, image } => {
                write!(f, "{transport}:{}", path.display())?;
                image.iter().try_for_each(|image| write!(f, ":{image}"))
            }
            Self::Registry(reference) => write!(f, "docker://{reference}"),
            Self::OciMirror(prefix) => write!(f, "oci-mirror://{prefix}"),
        }
    }
}
