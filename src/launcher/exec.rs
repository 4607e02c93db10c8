//! `tfbake exec`: what the image would give a program, from a mirror directory.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::baked_modules::MIRROR_VARIABLE;
use super::session::Session;
use super::{DEFAULT_PATH, PROGRAMS, program, search};

/// `mirror` is absolute.
pub fn exec(mirror: &Path, program: &OsStr, arguments: &[OsString]) -> Result<ExitCode> {
    let mut session = Session::new();
    session.variables.set(MIRROR_VARIABLE, mirror);
    session.variables.set("CHECKPOINT_DISABLE", "1");

    // Terragrunt chooses its engine by which it finds, so no link may stand for a missing one.
    let mut installed = PROGRAMS.to_vec();
    installed.retain(|name| search::real_program(name.as_ref(), &session.variables).is_ok());
    let links = session.link("bin", &installed)?;
    session.variables.set("PATH", session.variables.list_with("PATH", &links, DEFAULT_PATH));
    program::launch(program, arguments, session)
}
