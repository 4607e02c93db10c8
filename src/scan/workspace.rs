//! The folder that the engine would run in: the module, then the unit's own files, then the
//! generated ones. Nothing is copied or written.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::Cause;
use super::disk::{Disk, EntryKind, File};
use super::values::Text;
use crate::files;
use crate::provider::Engine;

pub struct Workspace {
    pub folder: PathBuf,
    /// The Terragrunt unit's folder, where it is not the module's.
    pub overlay: Option<PathBuf>,
    /// `None` for a file that is removed.
    pub generated: BTreeMap<PathBuf, Option<Rc<Text>>>,
}

#[derive(Clone)]
pub enum Content {
    OnDisk(PathBuf),
    Generated(PathBuf, Rc<Text>),
}

impl Content {
    pub fn path(&self) -> &Path {
        let (Self::OnDisk(path) | Self::Generated(path, _)) = self;
        path
    }

    pub fn parse(&self, disk: &Disk) -> Result<Rc<File>, Cause> {
        match self {
            Self::OnDisk(path) => disk.file(path),
            Self::Generated(path, text) => disk.generated_file(path, text),
        }
    }

    pub fn text(&self, disk: &Disk) -> Result<Rc<str>, Cause> {
        match self {
            Self::OnDisk(path) => disk.text(path),
            Self::Generated(_, text) => Ok(text.string.as_str().into()),
        }
    }
}

impl Workspace {
    pub fn plain(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), overlay: None, generated: BTreeMap::new() }
    }

    /// Where the engine runs, unless Terragrunt makes a copy for it.
    pub fn real_folder(&self) -> Option<PathBuf> {
        self.overlay.is_none().then(|| self.folder.clone())
    }

    /// The folders on disk whose files show in `folder`, the winning one last.
    pub fn layers(&self, folder: &Path) -> Vec<PathBuf> {
        let overlaid = self.overlay.as_ref().and_then(|overlay| {
            Some(files::resolve(overlay, folder.strip_prefix(&self.folder).ok()?))
        });
        [folder.to_owned()].into_iter().chain(overlaid).collect()
    }

    /// Where a generated file shows. One that is written to the unit's own folder is copied in with
    /// the rest of it, from the second run on.
    pub fn destination(&self, path: &str) -> PathBuf {
        let in_unit =
            self.overlay.as_ref().and_then(|unit| Path::new(path).strip_prefix(unit).ok());
        files::resolve(&self.folder, in_unit.unwrap_or(path.as_ref()))
    }

    pub fn file(&self, disk: &Disk, path: &Path) -> Option<Content> {
        self.list(disk, files::parent(path)).ok()?.remove(path.file_name()?.to_str()?)
    }

    /// The files directly in `folder`.
    pub fn list(&self, disk: &Disk, folder: &Path) -> Result<BTreeMap<String, Content>, String> {
        let (mut contents, mut failure, mut exists) = (BTreeMap::new(), None, false);
        for layer in self.layers(folder) {
            match disk.list(&layer) {
                Ok(listing) => {
                    exists = true;
                    let names = listing
                        .iter()
                        .filter(|(_, kind)| **kind == EntryKind::File)
                        .map(|(name, _)| name);
                    contents.extend(
                        names.map(|name| (name.clone(), Content::OnDisk(layer.join(name)))),
                    );
                }
                Err(reason) if disk.exists(&layer) => return Err(reason),
                Err(reason) => failure = failure.or(Some(reason)),
            }
        }
        for (path, text) in self.generated.iter().filter(|(path, _)| path.parent() == Some(folder))
        {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            exists = true;
            match text {
                Some(text) => contents.insert(name, Content::Generated(path.clone(), text.clone())),
                None => contents.remove(&name),
            };
        }
        failure.filter(|_| !exists).map_or(Ok(contents), Err)
    }
}

/// Which files an engine reads, by their endings: Terraform's, then the one that OpenTofu prefers.
#[derive(Clone, Copy)]
pub struct Endings([(&'static str, &'static str); 2]);

pub const CONFIGURATION: Endings = Endings([(".tf", ".tofu"), (".tf.json", ".tofu.json")]);
pub const TESTS: Endings =
    Endings([(".tftest.hcl", ".tofutest.hcl"), (".tftest.json", ".tofutest.json")]);

pub fn is_override(stem: &str) -> bool {
    stem == "override" || stem.ends_with("_override")
}

impl Endings {
    /// The name without its ending, if `engine` reads such a file. Dot files are editors' leftovers.
    pub fn stem(self, name: &str, engine: Engine) -> Option<&str> {
        let tofus = |ending| name.strip_suffix(ending).filter(|_| engine == Engine::OpenTofu);
        self.0
            .iter()
            .find_map(|(terraforms, tofu)| name.strip_suffix(terraforms).or_else(|| tofus(tofu)))
            .filter(|_| !name.starts_with('.'))
    }

    /// In name order, each with its stem.
    pub fn select(
        self,
        contents: &BTreeMap<String, Content>,
        engine: Engine,
    ) -> impl Iterator<Item = (&str, &Content)> {
        let is_hidden = move |name: &str| {
            let has_twin = |(terraforms, tofu): &(&str, &str)| {
                name.strip_suffix(terraforms)
                    .is_some_and(|stem| contents.contains_key(&format!("{stem}{tofu}")))
            };
            engine == Engine::OpenTofu && self.0.iter().any(has_twin)
        };
        contents.iter().filter_map(move |(name, content)| {
            Some((self.stem(name, engine).filter(|_| !is_hidden(name))?, content))
        })
    }
}
