//! State that is in the repository. `init` installs its providers too, whatever the configuration
//! says.

use std::collections::BTreeSet;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use super::backend::BackendSources;
use super::state_file::{installed_for_state, providers};
use crate::hcl::Cause;
use crate::hcl::values::text;
use crate::provider::{Address, Constraint};
use crate::scan::reading::Reading;
use crate::scan::terragrunt::{Content, Workspace};
use crate::support::files;

const STATE_FILE: &str = "terraform.tfstate";
const WORKSPACES: &str = "terraform.tfstate.d";

/// This is where a local backend keeps its state.
struct LocalBackend {
    paths: BTreeSet<String>,
    workspace_folders: BTreeSet<String>,
}

impl Reading<'_> {
    /// The default file counts under any backend, since `init` offers to move it there. So does
    /// every workspace, since the job may select any.
    pub fn local_state(&mut self, sources: BackendSources) {
        let (workspace, disk) = (sources.workspace, self.evaluator.disk);
        let backend = self.local_backend(sources);
        let mut paths: Vec<PathBuf> =
            backend.paths.iter().flat_map(|path| self.matching_files(workspace, path)).collect();
        let copies = workspace.earlier_copies(disk);
        paths.extend(copies.iter().map(|folder| folder.join(STATE_FILE)));
        for folder in backend.workspace_folders.iter().map(|folder| workspace.resolve(folder)) {
            let layers = workspace.folders(&folder).into_iter().filter(|layer| !disk.lacks(layer));
            for listing in layers.flat_map(|layer| disk.list(&layer)) {
                let names = listing.iter().filter(|(_, kind)| !kind.is_file());
                paths.extend(names.map(|(name, _)| folder.join(name).join(STATE_FILE)));
            }
        }
        let mut found = Vec::new();
        for content in paths.iter().filter_map(|path| workspace.file(disk, path)) {
            let place = disk.start(content.path());
            match self.providers_in(&content) {
                Ok(addresses) => {
                    found.extend(addresses.into_iter().map(|address| (address, place.clone())))
                }
                Err(reason) => self.fail(Cause::new(
                    place,
                    format!("the state's providers cannot be known: {reason}"),
                )),
            }
        }
        for (address, place) in found {
            let is_named = self.findings.providers.contains_key(&address);
            let installed = |engine| installed_for_state(&address, is_named, engine);
            let own = installed(self.engine);
            let has_default_host = own != installed(self.engine.other());
            self.require(&own, &Constraint::default(), place, true);
            if has_default_host {
                self.note_default_host(&own);
            }
        }
    }

    /// An unknown part of the name may be anything. An unknown folder is taken for one outside the
    /// repository, as remote state is.
    fn matching_files(&self, workspace: &Workspace, written: &str) -> Vec<PathBuf> {
        let path = workspace.resolve(written);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !text::has_hole(&name) {
            return vec![path];
        }
        let folder = files::parent(&path);
        let contents = workspace.list(self.evaluator.disk, folder).unwrap_or_default();
        let is_match =
            |found: &&String| found.ends_with(".tfstate") && text::may_become(&name, found);
        contents.keys().filter(is_match).map(|found| folder.join(found)).collect()
    }

    fn local_backend(&mut self, sources: BackendSources) -> LocalBackend {
        let settings = self.backend_settings("local", sources);
        let mut values = |name: &str, default: &str| {
            let given = settings.values(name, &mut self.evaluator);
            let texts = given.iter().filter_map(|value| Some(value.to_text().ok()?.string.clone()));
            texts.chain([default.to_owned()]).collect()
        };
        LocalBackend {
            paths: values("path", STATE_FILE),
            workspace_folders: values("workspace_dir", WORKSPACES),
        }
    }

    fn providers_in(&self, content: &Content) -> Result<BTreeSet<Address>, String> {
        match content {
            Content::OnDisk(path) => providers_in_file(&self.evaluator.disk.real(path)),
            Content::Generated(_, text) => providers(text.string.as_bytes()),
        }
    }
}

fn providers_in_file(path: &Path) -> Result<BTreeSet<Address>, String> {
    // Opening a pipe would wait for ever.
    if !path.is_file() {
        return Err("it is not a regular file".to_owned());
    }
    providers(BufReader::new(std::fs::File::open(path).map_err(|error| error.to_string())?))
}
