//! The user's own files in the image: `--add SOURCE:DESTINATION`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result};
use serde_with::DeserializeFromStr;

use super::layer::{Content, Files};
use super::{Base, ImagePath};
use crate::error::{Problem, problem};
use crate::files;
use crate::net::WrittenUrl;
use crate::oci::layer::{self, Change};

/// In most distributions these are links into `/usr`, and a folder written over one breaks the image.
const OFTEN_LINKS: [&str; 6] = ["/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr/sbin"];

/// An addition is a file or folder of the user's, and its place in the image.
#[derive(Clone, DeserializeFromStr)]
pub struct Addition {
    pub source: PathBuf,
    destination: ImagePath,
    /// Whether the destination ended in a slash, and so is the folder to put a file in.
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

/// `reserved` is what tfbake writes itself.
pub fn files(
    additions: &[Addition],
    base: Option<&Base>,
    reserved: [&ImagePath; 2],
) -> Result<Files> {
    let mut layer = Files::default();
    for Addition { source, destination, is_into } in additions {
        let mut add = || {
            let mut root = PathBuf::from(through_links(destination.as_str(), base)?);
            if *is_into
                && !source.is_dir()
                && let Some(name) = source.file_name()
            {
                root.push(name);
            }
            for entry in walkdir::WalkDir::new(source).follow_links(true).sort_by_file_name() {
                let entry = entry.map_err(|error| problem!("{error}"))?;
                let path: ImagePath = files::resolve(&root, entry.path().strip_prefix(source)?)
                    .to_string_lossy()
                    .parse()?;
                let found = entry.metadata()?;
                let collides = |own: &&ImagePath| {
                    Path::new(path.as_str()).starts_with(own.as_str())
                        || (!found.is_dir() && Path::new(own.as_str()).starts_with(path.as_str()))
                };
                if let Some(own) = reserved.into_iter().find(collides) {
                    return Err(problem!("tfbake writes {own} itself")
                        .hint("choose another destination; a provider belongs in a [[source]]")
                        .into());
                }
                anyhow::ensure!(
                    found.is_dir() || found.is_file(),
                    "{} is neither a file nor a folder",
                    entry.path().display()
                );
                let file = Content::File {
                    path: entry.into_path(),
                    size: found.len(),
                    executable: files::is_executable(found.mode()),
                };
                layer.add(path.as_str(), if found.is_dir() { Content::Folder } else { file })?;
            }
            anyhow::Ok(())
        };
        add().with_context(|| format!("cannot add {}", source.display()))?;
    }
    Ok(layer)
}

/// The one case for which the base's layers are read.
fn through_links(destination: &str, base: Option<&Base>) -> Result<String> {
    let suspect = OFTEN_LINKS.into_iter().find(|link| Path::new(destination).starts_with(link));
    let (Some(suspect), Some(base)) = (suspect, base) else { return Ok(destination.to_owned()) };
    let mut real = suspect.to_owned();
    for (descriptor, _) in &base.variant.layers {
        layer::read(&*base.image.store, descriptor, &mut |path, change| {
            match change {
                Change::Symlink(target) if path == suspect => real = target,
                Change::File { .. } if Path::new(path).starts_with(suspect) => {
                    real = suspect.to_owned()
                }
                _ => {}
            }
            Ok(())
        })?;
    }
    Ok(real + &destination[suspect.len()..])
}
