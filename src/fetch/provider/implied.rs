//! The folders in which the engines look for providers where no `provider_installation` is set.
//!
//! <https://developer.hashicorp.com/terraform/cli/config/config-file#implied-local-mirror-directories>

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::directory::Directory;
use super::{Route, Source};
use crate::fetch::hosts::CliConfig;
use crate::provider::{Address, Filter, Pattern};
use crate::support::progress::Progress;

/// It is below the folder in which an engine is started.
const VENDOR_FOLDER: &str = "terraform.d/plugins";

#[derive(Default)]
pub struct ImpliedFolders {
    /// It counts for every unit, as it does under `-chdir`.
    working_folder: PathBuf,
    /// These are the system's places for a program's data.
    data_folders: Vec<PathBuf>,
    /// These are the units' own, each with the providers that the unit needs.
    of_units: Vec<(PathBuf, Vec<Address>)>,
}

impl ImpliedFolders {
    pub fn new(working_folder: &Path, data_folders: Vec<PathBuf>) -> Self {
        Self { working_folder: working_folder.to_owned(), data_folders, of_units: Vec::new() }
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

fn patterns(addresses: &BTreeSet<Address>) -> Result<Vec<Pattern>> {
    addresses.iter().map(|address| Ok(address.to_string().parse()?)).collect()
}
