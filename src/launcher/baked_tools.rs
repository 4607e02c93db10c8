//! Gives `tfbake exec` the programs that an image has on its PATH.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Result, ensure};

use super::DEFAULT_PATH;
use super::session::Session;
use crate::cache::hash_file;
use crate::support::error::{self, problem};
use crate::support::phrase::listing;
use crate::support::platform::Platform;
use crate::support::{files, parallel};
use crate::tool::ToolPin;

/// Puts this machine's builds of the `pins` first on PATH. Its own programs must not stand in for one.
pub fn put_on_path(pins: &[ToolPin], mirror: &Path, session: &mut Session) -> Result<()> {
    if pins.is_empty() {
        return Ok(());
    }
    let platform = Platform::of_this_machine();
    let own = Vec::from_iter(pins.iter().filter(|pin| pin.id.platform == platform));
    let mut lacking =
        BTreeSet::from_iter(pins.iter().filter(|it| it.is_default).map(|it| &it.id.name));
    lacking.retain(|name| !own.iter().any(|pin| pin.is_default && pin.id.name == **name));
    ensure!(
        lacking.is_empty(),
        problem!("no build of {} for {platform} is pinned", listing(lacking))
            .hint(format!("add {platform} to platforms in tfbake.toml, and run `tfbake mirror`"))
    );
    error::all(parallel::map(&own, |pin| require_whole(pin, mirror)))?;

    let folder = session.folder()?.join("tools");
    files::create_folder(&folder)?;
    for pin in own {
        for command in pin.commands() {
            symlink(mirror.join(pin.program_path()), folder.join(command))?;
        }
    }
    session.variables.set("PATH", session.variables.list_with("PATH", &folder, DEFAULT_PATH));
    Ok(())
}

/// Reads the program, so that no other bytes than the pinned ones are run.
fn require_whole(pin: &ToolPin, mirror: &Path) -> Result<()> {
    let path = mirror.join(pin.program_path());
    let expected = pin.files[&pin.id.file_name()].sha256;
    ensure!(
        path.exists() && hash_file(&path)? == expected && files::is_program_file(&path),
        problem!(
            "the mirror {} does not have the tool {}, or it is damaged",
            mirror.display(),
            pin.id
        )
        .hint("run `tfbake mirror`, or copy the release into it again")
    );
    Ok(())
}
