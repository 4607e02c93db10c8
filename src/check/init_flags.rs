//! The flags that a runner's own variables give to every `init`. Those of the job are the scan's to read.

use std::path::Path;

use super::Runtime;
use super::findings::{Finding, GapKind};
use crate::scan::ARGUMENT_VARIABLES;
use crate::support::files;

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

    pub fn has_readonly_lock(&self) -> bool {
        self.lockfile.as_deref() == Some("readonly")
    }

    /// Returns what stops every unit that has a provider.
    pub fn judge(&self, runtime: &Runtime) -> Option<Finding> {
        let is_mirror = |folder: &String| {
            runtime.mirror_paths.contains(&files::resolve(Path::new("/"), folder))
        };
        if self.plugin_folders.is_empty() || self.plugin_folders.iter().any(is_mirror) {
            return None;
        }
        let detail = "the runner's TF_CLI_ARGS give `terraform init` a -plugin-dir, and it then looks \
             nowhere else";
        let fix = "remove that flag from TF_CLI_ARGS and TF_CLI_ARGS_init";
        Some(Finding::new(GapKind::CliConfig, "any provider", detail.to_owned(), fix.to_owned()))
    }
}
