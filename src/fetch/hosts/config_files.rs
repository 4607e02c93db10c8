//! Which files of the CLI config an engine reads.

use std::path::{Path, PathBuf};

use crate::provider::Engine;
use crate::support::environment::Environment;
use crate::support::files;

pub const CONFIG_VARIABLE: &str = "TF_CLI_CONFIG_FILE";
/// The engines read this one only while the other is unset.
pub const OLD_CONFIG_VARIABLE: &str = "TERRAFORM_CONFIG";
/// An image with a launcher names its own CLI config here too, as a job may overwrite that file.
pub const IMAGE_CONFIG_VARIABLE: &str = "TFBAKE_LAUNCHER_CLI_CONFIG";
/// This is the first line of every CLI config that tfbake writes.
pub const OWN_CONFIG_MARK: &str = "# Written by tfbake.";

/// These are the files of one job.
pub struct ConfigFiles {
    /// A variable names this file, which hides all the usual ones from an engine.
    pub named: Option<PathBuf>,
    /// It tells whether the named file is tfbake's, and not the job's choice.
    pub is_named_by_tfbake: bool,
    /// The engine would read these without the named one. Later ones win.
    usual: Vec<PathBuf>,
    /// These are the user's own, for credentials helpers and for providers.
    pub plugin_folders: Vec<PathBuf>,
}

impl ConfigFiles {
    pub fn of(environment: &Environment, engines: &[Engine]) -> Self {
        let by_old_name = environment.path(OLD_CONFIG_VARIABLE);
        let named = environment.path(CONFIG_VARIABLE).or(by_old_name.clone());
        let is_named_by_tfbake = named.as_ref().is_some_and(|named| {
            environment.path(IMAGE_CONFIG_VARIABLE).as_ref() == Some(named) || is_marked(named)
        });
        let home = |name: &str| environment.path("HOME").map(|home| home.join(name));
        let xdg =
            |variable: &str, name: &str| environment.path(variable).map(|folder| folder.join(name));
        let first_present = |candidates: Vec<Option<PathBuf>>| {
            candidates.into_iter().flatten().find(|it| it.exists() && named.as_ref() != Some(it))
        };
        let mut mains = vec![home(".terraformrc")];
        let mut folders = vec![home(".terraform.d")];
        let mut plugin_folders = vec![home(".terraform.d/plugins")];
        if engines.contains(&Engine::OpenTofu) {
            mains.insert(usize::from(engines[0] != Engine::OpenTofu), home(".tofurc"));
            mains.push(xdg("XDG_CONFIG_HOME", "opentofu/tofurc"));
            folders.push(xdg("XDG_CONFIG_HOME", "opentofu"));
            plugin_folders.push(xdg("XDG_DATA_HOME", "opentofu/plugins"));
        }
        let in_folder =
            first_present(folders).map(|folder| files::entries(&folder)).unwrap_or_default();
        let is_config = |path: &PathBuf| {
            [".tfrc", ".tfrc.json"].iter().any(|suffix| path.to_string_lossy().ends_with(suffix))
        };
        let mut extras: Vec<PathBuf> =
            in_folder.iter().map(|entry| entry.path()).filter(is_config).collect();
        extras.sort();
        let usual = match by_old_name.filter(|path| named.as_ref() != Some(path)) {
            Some(path) => vec![path],
            None => first_present(mains).into_iter().chain(extras).collect(),
        };
        let plugin_folders = plugin_folders.into_iter().flatten().collect();
        Self { named, is_named_by_tfbake, usual, plugin_folders }
    }

    /// Returns those that an engine reads by itself.
    pub fn of_engine(&self) -> Vec<PathBuf> {
        self.named.clone().map_or_else(|| self.usual.clone(), |named| vec![named])
    }

    /// Also returns those that tfbake's own file hides.
    pub fn with_hidden(&self) -> Vec<PathBuf> {
        let hidden = if self.is_named_by_tfbake { &self.usual[..] } else { &[] };
        [&self.of_engine(), hidden].concat()
    }
}

/// It does not read a pipe, which gives its text only once.
fn is_marked(path: &Path) -> bool {
    files::read_text(path).is_ok_and(|text| text.starts_with(OWN_CONFIG_MARK))
}
