//! What a local chart or a local kustomization names in its own YAML file.

use std::collections::BTreeSet;
use std::path::Path;

use super::address::{download_from, names_a_host};
use super::{Download, DownloadKind};
use crate::hcl::Place;
use crate::hcl::functions::decode_yaml;
use crate::hcl::values::{Members, Value};
use crate::scan::disk::Disk;
use crate::scan::terragrunt::Workspace;
use crate::support::{files, limits};

const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// These are the files that one argument leads to. Their downloads have that argument's place.
pub struct Manifests<'a> {
    pub disk: &'a Disk,
    pub workspace: &'a Workspace,
    pub place: &'a Place,
}

fn items<'v>(members: &'v Members, name: &str) -> &'v [Value] {
    members.get(name).and_then(|value| value.as_items().ok()).unwrap_or_default()
}

impl Manifests<'_> {
    /// Returns the dependencies of the chart in this folder.
    pub fn of_chart(&self, folder: &Path) -> Vec<Download> {
        match self.read(folder, &["Chart.yaml"]) {
            Some(Ok(chart)) => self.charts(items(&chart, "dependencies"), "repository"),
            _ => vec![Download::unknown(DownloadKind::Chart, self.place.clone())],
        }
    }

    /// Returns the remote bases and the charts of this folder, and of the local bases that it names.
    pub fn of_kustomization(&self, folder: &Path) -> Vec<Download> {
        let mut found = Vec::new();
        let mut seen = BTreeSet::new();
        let mut waiting = vec![folder.to_owned()];
        while let Some(folder) = waiting.pop().filter(|_| seen.len() < limits::MODULES_PER_UNIT) {
            let is_new = seen.insert(self.disk.canonical(&folder));
            let manifest = match self.read(&folder, &KUSTOMIZATION_FILES).filter(|_| is_new) {
                Some(Ok(manifest)) => manifest,
                Some(Err(())) => {
                    found.push(Download::unknown(DownloadKind::Kustomization, self.place.clone()));
                    continue;
                }
                None => continue,
            };
            found.extend(self.charts(items(&manifest, "helmCharts"), "repo"));
            let bases = ["resources", "components", "bases"].map(|name| items(&manifest, name));
            for base in bases.into_iter().flatten().filter_map(|base| base.to_str().ok()) {
                let path = files::resolve(&folder, &base);
                if names_a_host(&base) && !self.disk.exists(&path) {
                    found.extend(download_from(DownloadKind::Kustomization, &base, self.place));
                } else {
                    waiting.push(path);
                }
            }
        }
        found
    }

    /// Returns `None` where the folder has no such file, and an error for one that cannot be read.
    fn read(&self, folder: &Path, names: &[&str]) -> Option<Result<Members, ()>> {
        let mut contents = self.workspace.list(self.disk, folder).ok()?;
        let content = names.iter().find_map(|name| contents.remove(*name))?;
        let value = content.text(self.disk).ok().and_then(|text| decode_yaml(&text));
        Some(value.and_then(|value| value.as_members().ok().cloned()).ok_or(()))
    }

    /// Each entry has a `name`, a `version` and, unless it is local, its repository under this key.
    fn charts(&self, entries: &[Value], key: &str) -> Vec<Download> {
        let chart = |entry: &Value| {
            let text = |name: &str| entry.as_members().ok()?.get(name)?.to_str().ok();
            let repository = text(key).filter(|repository| !repository.is_empty())?;
            let download = download_from(DownloadKind::Chart, &repository, self.place)?;
            Some(Download { chart: text("name"), version: text("version"), ..download })
        };
        entries.iter().filter_map(chart).collect()
    }
}
