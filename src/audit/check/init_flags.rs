//! The flags that a runner's own variables give to every `init`. Those of the job are the scan's to read.

use std::path::Path;

use super::{Finding, GapKind, Runtime};
use crate::files;
use crate::scan::{ARGUMENT_VARIABLES, Unit};

/// These are the values of the two flags that can stop `init` whatever the mirror holds.
#[derive(Default)]
pub struct InitFlags {
    plugin_folders: Vec<String>,
    lockfile: Option<String>,
}

impl InitFlags {
    pub fn of(runtime: &Runtime) -> Self {
        let mut flags = Self::default();
        for text in ARGUMENT_VARIABLES.iter().filter_map(|name| runtime.variables.get(name)) {
            let mut words = shlex::split(text).unwrap_or_default().into_iter();
            while let Some(word) = words.next() {
                let flag = word.trim_start_matches('-');
                let (name, value) = flag.split_once('=').unzip();
                let mut value = || value.map(str::to_owned).or_else(|| words.next());
                match name.unwrap_or(flag) {
                    "plugin-dir" => {
                        flags.plugin_folders.extend(value().filter(|folder| !folder.is_empty()))
                    }
                    "lockfile" => flags.lockfile = value(),
                    _ => {}
                }
            }
        }
        flags
    }

    /// For a unit that has providers.
    pub fn judge(&self, unit: &Unit, runtime: &Runtime) -> Option<Finding> {
        let is_mirror = |folder: &String| {
            runtime.mirror_paths.contains(&files::resolve(Path::new("/"), folder))
        };
        if !self.plugin_folders.is_empty() && !self.plugin_folders.iter().any(is_mirror) {
            let detail =
                "the runner's TF_CLI_ARGS give init a -plugin-dir, and it then looks nowhere else";
            let fix = "take that flag out of TF_CLI_ARGS and TF_CLI_ARGS_init";
            return Some(Finding::new(
                GapKind::CliConfig,
                "any provider",
                detail.to_owned(),
                fix.to_owned(),
            ));
        }
        let locked = unit.lock.as_ref().map(|lock| &lock.pins.0);
        let mut addresses = unit.providers.iter().map(|requirement| &requirement.address);
        let unlocked =
            addresses.find(|address| locked.is_none_or(|locked| !locked.contains_key(address)))?;
        if self.lockfile.as_deref() != Some("readonly") || !unit.folder.is_absolute() {
            return None;
        }
        let detail =
            "the runner's TF_CLI_ARGS give init -lockfile=readonly, so it may not add that";
        let fix = "run `tfbake lock-units`";
        Some(Finding::new(
            GapKind::LockFile,
            &format!("it lacks {unlocked}"),
            detail.to_owned(),
            fix.to_owned(),
        ))
    }
}
