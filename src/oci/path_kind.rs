//! What is at a path of an image, as far as it matters to a file that is put there.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, bail};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::Access;

/// Linux has the same limit.
const MOST_LINK_HOPS: usize = 40;

/// As text, it is such as `folder 0:0 755`, `link usr/bin` or `absent`.
#[derive(Clone, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub enum PathKind {
    Absent,
    /// Its access is `None` where the layers have only what is in it.
    Folder(Option<Access>),
    Program,
    /// This is any other file, also a special one.
    File,
    /// This is a symbolic link, with its target as it is written.
    Link(PathBuf),
}

impl PathKind {
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder(_))
    }
}

/// Follows every link on the way. `kind_of` tells what is at a path, with no link followed.
pub fn real_path<E>(
    path: &Path,
    kind_of: &impl Fn(&Path) -> Result<PathKind, E>,
) -> Result<PathBuf, E> {
    let mut real = PathBuf::from("/");
    follow(path, kind_of, &mut real, &mut { MOST_LINK_HOPS })?;
    Ok(real)
}

fn follow<E>(
    path: &Path,
    kind_of: &impl Fn(&Path) -> Result<PathKind, E>,
    real: &mut PathBuf,
    hops_left: &mut usize,
) -> Result<(), E> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if real.parent().is_none() => {}
            Component::ParentDir if kind_of(real)?.is_folder() => drop(real.pop()),
            // Nothing is at a path with `..` in it, as Linux gets no further either.
            part => real.push(part),
        }
        if let PathKind::Link(target) = kind_of(real)?
            && *hops_left > 0
        {
            *hops_left -= 1;
            real.pop();
            follow(&target, kind_of, real, hops_left)?;
        }
    }
    Ok(())
}

impl fmt::Display for PathKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("absent"),
            Self::Folder(None) => f.write_str("folder"),
            Self::Folder(Some(Access { uid, gid, mode })) => {
                write!(f, "folder {uid}:{gid} {mode:o}")
            }
            Self::Program => f.write_str("program"),
            Self::File => f.write_str("file"),
            Self::Link(target) => write!(f, "link {}", target.display()),
        }
    }
}

impl FromStr for PathKind {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(target) = text.strip_prefix("link ") {
            return Ok(Self::Link(target.into()));
        }
        Ok(match text.split([' ', ':']).collect::<Vec<_>>()[..] {
            ["absent"] => Self::Absent,
            ["folder"] => Self::Folder(None),
            ["folder", uid, gid, mode] => Self::Folder(Some(Access {
                uid: uid.parse()?,
                gid: gid.parse()?,
                mode: u32::from_str_radix(mode, 8)?,
            })),
            ["program"] => Self::Program,
            ["file"] => Self::File,
            _ => bail!("{text:?} is not absent, folder, program, file or link"),
        })
    }
}
