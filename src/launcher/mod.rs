//! What runs inside the runner: tfbake under the names of other programs, so that their `init`
//! finds the baked modules and keeps the job's settings. It knows a mirror, and nothing of upstream.
//!
//! `docs/reference/launcher.md` explains it.

mod baked_modules;
mod baked_tools;
mod call;
mod cli_config;
pub mod exec;
mod git;
mod helper;
mod notes;
mod parts;
mod program;
mod search;
mod session;
mod supervisor;
mod variables;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

pub use self::cli_config::join_config;
pub use self::helper::{READ_ANOTHER_VARIABLE, may_change};
pub use self::search::DEFAULT_PATH;
use self::search::NotOnPath;
use self::session::Session;
use self::variables::Variables;
use crate::support::environment::Environment;
use crate::support::error;
use crate::support::progress::Progress;

pub const OWN_NAME: &str = "tfbake";

// Where the launcher is in an image.
pub const BINARY: &str = "/opt/tfbake/tfbake";
/// This is first on PATH. It has a link for each name of a tool, and one for tfbake itself.
pub const LINK_FOLDER: &str = "/opt/tfbake/bin";
pub const MIRROR_LINK: &str = "/opt/tfbake/mirror";
/// Its first argument is the program, by its path.
pub const LAUNCH_LINK: &str = "/opt/tfbake/tfbake-launch";
/// A login shell sets PATH anew, and then reads this.
pub const PROFILE: &str = "/etc/profile.d/tfbake.sh";

/// Every binary that has these formats has these bytes, by which another knows it. In a runner, it must
/// serve the mirror, and read the lock for `check`.
#[used]
pub static MARK: &[u8] = b"tfbake for locks of format 7 and mirrors of format 6";

// As shells have them.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Returns `None` where tfbake was started as itself.
pub fn run_if_linked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os();
    let own_name = PathBuf::from(arguments.next()?);
    let arguments: Vec<OsString> = arguments.collect();
    if let Some(outcome) = supervisor::run_role(&arguments) {
        return Some(outcome.unwrap_or_else(fail));
    }
    let outcome = match own_name.file_name()?.to_str()? {
        name if Path::new(LAUNCH_LINK).ends_with(name) => launch_first(&arguments),
        git::WRAPPER_NAME => git::wrap(arguments),
        git::REMOTE_NAME => git::serve_remote(&arguments),
        name if search::stands_for_a_tool(name) => {
            program::launch(name.as_ref(), &arguments, Session::new())
        }
        _ => return None,
    };
    Some(outcome.unwrap_or_else(fail))
}

/// Tells whether an engine that is started from here would be launched.
pub fn is_in_force(environment: &Environment) -> bool {
    let mut folders = environment.get("PATH").unwrap_or_default().split(':');
    environment.get(baked_modules::MIRROR_VARIABLE).is_some()
        || folders.any(|folder| folder == LINK_FOLDER)
}

/// Returns the program of this name that the launcher would start.
pub fn find_program(name: &str) -> Option<PathBuf> {
    search::real_program(name.as_ref(), &Variables::of_process()).ok()
}

fn launch_first(arguments: &[OsString]) -> Result<ExitCode> {
    let (program, rest) = arguments.split_first().context("name the program to launch")?;
    program::launch(program, rest, Session::new())
}

/// Tells the user why the real program was not started.
pub fn fail(error: anyhow::Error) -> ExitCode {
    let status = if error::find::<NotOnPath>(&error).is_some() { NOT_FOUND } else { CANNOT_RUN };
    let problem = error::Problem::wrap(error);
    let hint = problem.hint.as_ref().map(|hint| format!("\n{hint}")).unwrap_or_default();
    notes::print(&format!("{problem}{hint}"));
    ExitCode::from(status)
}

fn own_binary() -> PathBuf {
    // A container may lack /proc.
    std::env::current_exe().and_then(std::fs::canonicalize).unwrap_or(BINARY.into())
}

/// Says, outside an image, that a mirror directory's CLI config is not enough for its modules.
pub fn note_if_absent(mirror: &str, environment: &Environment, progress: &Progress) {
    if !is_in_force(environment) {
        progress.note(&format!(
            "To use these modules outside an image, run `tfbake exec --mirror {mirror} -- \
             PROGRAM`."
        ));
    }
}
