//! Why a module that could be fetched is not baked.

use anyhow::{Result, ensure};

use crate::support::error::{Problem, problem};

/// <https://github.com/git-lfs/git-lfs/blob/main/docs/spec.md>
const LFS_POINTER_START: &[u8] = b"version https://git-lfs.github.com/spec/v1";
/// A pointer is shorter than this.
pub const LFS_POINTER_BYTES: u64 = 1024;

pub const INCLUDE_HINT: &str =
    "name the folders that have them with [[module]] include in tfbake.toml";

/// This cause says that a module fails by the rules of baking. No waiver covers that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
#[error("the module is not baked")]
pub enum Unbaked {
    /// It has no pin, and this run makes none.
    Missing,
    /// It cannot be carried faithfully.
    Refused,
    /// It is pinned, and its file is nowhere to be had.
    Unavailable,
    /// Its source no longer gives the pinned bytes.
    Altered,
}

/// This cause says that a module is in a kind of place that tfbake does not read.
#[derive(Debug, thiserror::Error)]
#[error("the module's source is not supported")]
pub struct Unsupported {
    pub host: Option<String>,
}

pub fn refuse(why: String) -> Problem {
    problem!("{why}, and so it cannot be baked")
        .hint(
            "change that, or copy the module into the repository\n\
             if runners can reach its host, add the host to reachable_hosts in tfbake.toml \
             instead",
        )
        .caused_by(Unbaked::Refused)
}

/// `revision` is `None` for a source without a ref.
pub fn refuse_branch(revision: Option<&str>, host: &str) -> Problem {
    let branch = match revision {
        Some(name) => format!("its ref {name} is a branch"),
        None => "it has no ref, and so follows the default branch".to_owned(),
    };
    problem!("{branch}, and an image would freeze it at today's commit")
        .hint(format!(
            "choose one:\n\
             - use a tag or a commit as the ref\n\
             - to bake the branch, set modules = \"bake\" in tfbake.toml, or pass --modules \
             bake\n\
             - if runners can reach its host, set reachable_hosts = [{host:?}]"
        ))
        .caused_by(Unbaked::Refused)
}

/// `start` is the file's first `LFS_POINTER_BYTES`.
pub fn refuse_lfs_pointer(path: &str, start: &[u8]) -> Result<()> {
    let is_pointer =
        (start.len() as u64) < LFS_POINTER_BYTES && start.starts_with(LFS_POINTER_START);
    ensure!(!is_pointer, refuse(format!("its file {path} is a Git LFS pointer")));
    Ok(())
}
