//! How a baked commit gets into a clone.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, ensure};

use super::WRAPPER_NAME;
use crate::launcher::baked_modules::BakedModules;
use crate::launcher::search;
use crate::launcher::variables::Variables;
use crate::module::pack::Pack;
use crate::module::{DEFAULT_BRANCH, ModulePin, ObjectId};
use crate::support::files;

/// It is not `main`, which would then be answered although it was never pinned.
pub const HEAD_BRANCH: &str = "refs/heads/tfbake-head";

pub fn head_branch_name() -> &'static str {
    HEAD_BRANCH.trim_start_matches("refs/heads/")
}

/// An offer is a commit under a name, with the pin whose pack has it.
pub struct Offer<'a> {
    pub name: String,
    pub commit: ObjectId,
    pub pin: &'a ModulePin,
    pub is_submodule: bool,
}

impl<'a> Offer<'a> {
    /// A ref is offered as a tag, since git finds a tag by any name, such as `origin/main`.
    pub fn of(pin: &'a ModulePin, baked: &BakedModules) -> Result<Self> {
        let name = match pin.id.revision.as_str() {
            DEFAULT_BRANCH => HEAD_BRANCH.to_owned(),
            revision => format!("refs/tags/{revision}"),
        };
        let commit = Pack::top_commit(pin, &baked.path_of(pin))?;
        Ok(Self { name, commit, pin, is_submodule: false })
    }

    /// Puts the commit and its files into the `repository`, which is a folder such as `.git`.
    pub fn hand_over(
        &self,
        repository: &Path,
        baked: &BakedModules,
        variables: &Variables,
    ) -> Result<()> {
        let scratch = tempfile::tempdir_in(repository)?;
        let mut pack = baked.verified_file(self.pin)?;
        if !self.is_submodule {
            pack = without_submodules(self.pin, pack, scratch.path())?;
        }
        let mut git = variables.command(&search::real_program(WRAPPER_NAME.as_ref(), variables)?);
        git.args(["index-pack", "--stdin"]).env("GIT_DIR", repository);
        let status = git.stdin(files::open(&pack)?).stdout(Stdio::null()).status()?;
        ensure!(status.success(), "git refuses the pack of {}", self.pin.id);
        self.mark_as_shallow(repository)
    }

    /// Tells git that the commit's parents are absent on purpose.
    pub fn mark_as_shallow(&self, repository: &Path) -> Result<()> {
        let mut list =
            File::options().create(true).append(true).open(repository.join("shallow"))?;
        Ok(writeln!(list, "{}", self.commit)?)
    }
}

/// Terragrunt's store would take a submodule's commit for a file, and lose the folder.
fn without_submodules(pin: &ModulePin, path: PathBuf, scratch: &Path) -> Result<PathBuf> {
    let mut pack = Pack::open(pin, &path)?;
    if pack.commits().len() == 1 {
        return Ok(path);
    }
    let alone = scratch.join(path.file_name().unwrap_or_default());
    pack.write_without_submodules(&alone)?;
    Ok(alone)
}
