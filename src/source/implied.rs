//! The folders in which the engines look for providers where no `provider_installation` is set.
//!
//! <https://developer.hashicorp.com/terraform/cli/config/config-file#implied-local-mirror-directories>

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::directory::Directory;
use super::{Route, Source};
use crate::environment::Environment;
use crate::hosts::CliConfig;
use crate::progress::Progress;
use crate::provider::{Address, Filter, Pattern};

/// Below the folder in which an engine is started.
const VENDOR_FOLDER: &str = "terraform.d/plugins";

/// These are the implied folders of a project's runs of `init`.
#[derive(Default)]
pub struct ImpliedFolders {
    /// It counts for every unit, as it does under `-chdir`.
    working_folder: PathBuf,
    /// The system's places for a program's data.
    data_folders: Vec<PathBuf>,
    /// Each unit's own, with the providers that the unit needs.
    of_units: Vec<(PathBuf, Vec<Address>)>,
}

impl ImpliedFolders {
    pub fn new(working_folder: &Path, environment: &Environment) -> Self {
        Self {
            working_folder: working_folder.to_owned(),
            data_folders: data_folders(environment),
            of_units: Vec::new(),
        }
    }

    pub fn add_unit(&mut self, folder: &Path, providers: Vec<Address>) {
        self.of_units.push((folder.join(VENDOR_FOLDER), providers));
    }

    /// The registry is not asked for a provider that every unit finds in a folder.
    pub(super) fn routes(
        &self,
        config: &CliConfig,
        registry: Arc<dyn Source>,
        is_own_mirror: impl Fn(&Path) -> bool,
        progress: &Progress,
    ) -> Result<Vec<Route>> {
        let mut routes = Vec::new();
        let mut look_in = |folder: &Path, wanted: Option<&[Address]>| {
            if !folder.is_dir() || is_own_mirror(folder) {
                return anyhow::Ok(BTreeSet::new());
            }
            let directory = Directory::new(folder.to_owned());
            let mut found = directory.providers();
            found.retain(|address| wanted.is_none_or(|wanted| wanted.contains(address)));
            if !found.is_empty() {
                let filter = Filter { include: patterns(&found)?, exclude: Vec::new() };
                routes.push(Route { filter, source: Arc::new(directory), fallback: true });
            }
            Ok(found)
        };
        let mut local = BTreeSet::new();
        let mut lacking_somewhere = BTreeSet::new();
        for (folder, wanted) in &self.of_units {
            let found = look_in(folder, Some(wanted))?;
            lacking_somewhere.extend(wanted.iter().filter(|address| !found.contains(address)));
            local.extend(found);
        }
        for address in lacking_somewhere {
            if local.remove(address) {
                progress.warn(&format!(
                    "{address} is in the {VENDOR_FOLDER} of only some of the units that need it; \
                     in the mirror, their copies will serve the other units too"
                ));
            }
        }
        local.extend(look_in(&self.working_folder.join(VENDOR_FOLDER), None)?);
        for folder in config.plugin_folders.iter().chain(&self.data_folders) {
            local.extend(look_in(folder, None)?);
        }
        let filter = Filter { include: Vec::new(), exclude: patterns(&local)? };
        routes.push(Route { filter, source: registry, fallback: true });
        Ok(routes)
    }
}

fn data_folders(environment: &Environment) -> Vec<PathBuf> {
    let home = |name: &str| environment.path("HOME").map(|home| home.join(name));
    if cfg!(target_os = "macos") {
        let support = "Library/Application Support/io.terraform/plugins";
        return home(support).into_iter().chain([Path::new("/").join(support)]).collect();
    }
    let others = environment.get("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share");
    let mut folders = Vec::from_iter(environment.path("XDG_DATA_HOME").or(home(".local/share")));
    folders.extend(std::env::split_paths(others));
    folders.retain(|folder| folder.is_absolute());
    folders.iter().map(|folder| folder.join("terraform/plugins")).collect()
}

fn patterns(addresses: &BTreeSet<Address>) -> Result<Vec<Pattern>> {
    addresses.iter().map(|address| Ok(address.to_string().parse()?)).collect()
}
