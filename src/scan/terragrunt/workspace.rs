//! The folder that the engine would run in: the module, then the unit's own files, then the
//! generated ones. Nothing is copied or written.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Cause;
use super::copy::{self, CopyFilter};
use crate::hcl::values::Text;
use crate::provider::Engine;
use crate::scan::carried::Excerpt;
use crate::scan::disk::Disk;
use crate::scan::file::File;
use crate::support::files;

pub const CACHE_FOLDER: &str = ".terragrunt-cache";

/// A workspace is the folder in which the engine runs, with what Terragrunt copies and generates
/// there.
pub struct Workspace {
    pub folder: PathBuf,
    copy: Option<WorkingCopy>,
    /// It is `None` for a file that is removed.
    pub generated: BTreeMap<PathBuf, Option<Arc<Text>>>,
}

/// This is what Terragrunt copies into its cache.
struct WorkingCopy {
    source: Located,
    unit: PathBuf,
    filter: CopyFilter,
}

/// This is a folder on disk whose files show in the workspace.
struct FolderLayer<'w> {
    folder: PathBuf,
    /// This is the folder that is copied, and how. It is `None` where all is there.
    filtered: Option<(&'w Path, &'w CopyFilter)>,
}

/// This says where a relative module source leads.
pub enum Way {
    Inside,
    /// It leads out of Terragrunt's copy, and from its cache to this place on disk.
    Outside(PathBuf),
}

/// The content of a workspace's file is on the disk, or is generated.
#[derive(Clone)]
pub enum Content {
    OnDisk(PathBuf),
    Generated(PathBuf, Arc<Text>),
}

impl Content {
    pub fn path(&self) -> &Path {
        let (Self::OnDisk(path) | Self::Generated(path, _)) = self;
        path
    }

    pub fn parse(&self, disk: &Disk) -> Result<Arc<File>, Cause> {
        match self {
            Self::OnDisk(path) => disk.file(path),
            Self::Generated(path, text) => disk.generated_file(path, text),
        }
    }

    pub fn text(&self, disk: &Disk) -> Result<Arc<str>, Cause> {
        match self {
            Self::OnDisk(path) => disk.text(path),
            Self::Generated(_, text) => Ok(text.string.as_str().into()),
        }
    }
}

impl Workspace {
    pub fn plain(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), copy: None, generated: BTreeMap::new() }
    }

    pub fn copied(source: Located, unit: &Path, filter: CopyFilter) -> Self {
        let folder = source.folder.clone();
        Self {
            folder,
            copy: Some(WorkingCopy { source, unit: unit.to_owned(), filter }),
            generated: BTreeMap::new(),
        }
    }

    pub fn excerpt(&self) -> Option<&Arc<Excerpt>> {
        self.copy.as_ref()?.source.excerpt.as_ref()
    }

    /// Where the engine runs, unless Terragrunt makes a copy for it.
    pub fn real_folder(&self) -> Option<PathBuf> {
        self.copy.is_none().then(|| self.folder.clone())
    }

    /// Tells whether Terragrunt copies the unit's folder and nothing else.
    pub fn is_own_source(&self) -> bool {
        self.copy.as_ref().is_some_and(|copy| copy.source.package == copy.unit)
    }

    /// Tells whether the folder is a part of the copy, in which a link has become a folder.
    pub fn is_copied(&self, folder: &Path) -> bool {
        self.copy.as_ref().is_some_and(|copy| {
            let is_in_cache = |inner: &Path| inner.starts_with(CACHE_FOLDER);
            files::below(folder, &copy.source.package).is_some()
                && !files::below(folder, &copy.unit).is_some_and(is_in_cache)
        })
    }

    /// Only what the source names before its `//` is copied.
    pub fn way(&self, from: &Path, relative: &str) -> Way {
        let Some(copy) = &self.copy else { return Way::Inside };
        if !relative.starts_with('/') && !relative.contains("..") {
            return Way::Inside;
        }
        let Ok(within) = from.strip_prefix(&copy.source.package) else { return Way::Inside };
        // The two names are hashes.
        let cache = copy.unit.join(CACHE_FOLDER).join("-/-");
        let reached = files::resolve(&cache.join(within), relative);
        if reached.starts_with(&cache) { Way::Inside } else { Way::Outside(reached) }
    }

    /// Returns the folders in the unit's cache in which the engine has run before.
    pub fn earlier_copies(&self, disk: &Disk) -> Vec<PathBuf> {
        let Some(copy) = &self.copy else { return Vec::new() };
        let cache = copy.unit.join(CACHE_FOLDER);
        if !disk.is_listed(&cache) {
            return Vec::new();
        }
        let children = |folder: &PathBuf| -> Vec<PathBuf> {
            disk.list(folder).unwrap_or_default().keys().map(|name| folder.join(name)).collect()
        };
        let within = files::relative(&self.folder, &copy.source.package);
        children(&cache)
            .iter()
            .flat_map(children)
            .map(|top| files::resolve(&top, &within))
            .collect()
    }

    /// Returns the folders on disk whose files show in `folder`.
    pub fn folders(&self, folder: &Path) -> Vec<PathBuf> {
        self.layers(folder).into_iter().map(|layer| layer.folder).collect()
    }

    /// Returns the layers with the winning one last.
    fn layers(&self, folder: &Path) -> Vec<FolderLayer<'_>> {
        let WorkingCopy { source, unit, filter } = match &self.copy {
            Some(copy) if self.is_copied(folder) => copy,
            _ => return vec![FolderLayer { folder: folder.to_owned(), filtered: None }],
        };
        let filtered =
            if source.is_fetched { None } else { Some((source.package.as_path(), filter)) };
        let mut layers = vec![FolderLayer { folder: folder.to_owned(), filtered }];
        if let Some(within) = files::below(folder, &self.folder)
            && (source.package != *unit || source.folder != *unit)
        {
            layers.push(FolderLayer {
                folder: files::resolve(unit, within),
                filtered: Some((unit, filter)),
            });
        }
        layers
    }

    /// Returns where a generated file shows. One that is written to the unit's own folder is copied
    /// in with the rest of it, from the second run on.
    pub fn destination(&self, path: &str) -> PathBuf {
        let in_unit =
            self.copy.as_ref().and_then(|copy| Path::new(path).strip_prefix(&copy.unit).ok());
        files::resolve(&self.folder, in_unit.unwrap_or(path.as_ref()))
    }

    /// Returns what a path means to the engine, for which a relative one starts in its working
    /// folder.
    pub fn resolve(&self, path: &str) -> PathBuf {
        match self.way(&self.folder, path) {
            Way::Inside => files::resolve(&self.folder, path),
            Way::Outside(reached) => reached,
        }
    }

    pub fn file(&self, disk: &Disk, path: &Path) -> Option<Content> {
        self.list(disk, files::parent(path)).ok()?.remove(path.file_name()?.to_str()?)
    }

    /// Returns the files directly in `folder`.
    pub fn list(&self, disk: &Disk, folder: &Path) -> Result<BTreeMap<String, Content>, String> {
        let mut contents = BTreeMap::new();
        let mut exists = false;
        let mut failure = None;
        for layer in self.layers(folder) {
            // Only the first failure is told.
            if (exists || failure.is_some()) && disk.lacks(&layer.folder) {
                continue;
            }
            let listing = match disk.list(&layer.folder) {
                Ok(listing) => listing,
                Err(reason) if disk.exists(&layer.folder) => return Err(reason),
                Err(reason) => {
                    failure.get_or_insert(reason);
                    continue;
                }
            };
            for (name, _) in listing.iter().filter(|(_, kind)| kind.is_file()) {
                let path = layer.folder.join(name);
                if layer.shows(disk, &path) {
                    contents.insert(name.clone(), Content::OnDisk(path));
                }
            }
            if contents.is_empty() && !layer.shows(disk, &layer.folder) {
                failure = Some(copy::left_out(disk, &layer.folder));
            } else {
                exists = true;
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
        match failure {
            Some(reason) if !exists => Err(reason),
            _ => Ok(contents),
        }
    }
}

impl FolderLayer<'_> {
    fn shows(&self, disk: &Disk, path: &Path) -> bool {
        self.filtered.is_none_or(|(root, filter)| {
            filter.copies(disk, root, files::below(path, root).unwrap_or(path))
        })
    }
}

/// These are the endings of the files that an engine reads: Terraform's, then the one that OpenTofu
/// prefers.
#[derive(Clone, Copy)]
pub struct Endings([(&'static str, &'static str); 2]);

pub const CONFIGURATION: Endings = Endings([(".tf", ".tofu"), (".tf.json", ".tofu.json")]);
pub const TESTS: Endings =
    Endings([(".tftest.hcl", ".tofutest.hcl"), (".tftest.json", ".tofutest.json")]);

/// The engines read the tests in this folder of a root module, unless `-test-directory` names another.
pub const TEST_FOLDER: &str = "tests";

pub fn is_override(stem: &str) -> bool {
    stem == "override" || stem.ends_with("_override")
}

impl Endings {
    /// Returns those of both engines.
    pub fn all(self) -> impl Iterator<Item = &'static str> {
        self.0.into_iter().flat_map(|(terraforms, tofus)| [terraforms, tofus])
    }

    /// Returns the name without its ending, if `engine` reads such a file. Dot files are editors'
    /// leftovers.
    pub fn stem(self, name: &str, engine: Engine) -> Option<&str> {
        if name.starts_with('.') {
            return None;
        }
        for (terraforms, tofus) in self.0 {
            if let Some(stem) = name.strip_suffix(terraforms) {
                return Some(stem);
            }
            if engine == Engine::OpenTofu
                && let Some(stem) = name.strip_suffix(tofus)
            {
                return Some(stem);
            }
        }
        None
    }

    /// Selects the files that `engine` reads, in name order and each with its stem.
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
            let stem = self.stem(name, engine)?;
            if is_hidden(name) { None } else { Some((stem, content)) }
        })
    }
}

/// A located module is one whose source has led to a folder.
#[derive(Clone)]
pub struct Located {
    /// This is what the part of the source before `//` names.
    pub package: PathBuf,
    pub folder: PathBuf,
    pub is_fetched: bool,
    /// It is set where the folder is in a repository of which only a part is fetched.
    pub excerpt: Option<Arc<Excerpt>>,
}

impl Located {
    pub fn itself(folder: &Path) -> Self {
        Self {
            package: folder.to_owned(),
            folder: folder.to_owned(),
            is_fetched: false,
            excerpt: None,
        }
    }
}

/// Tells whether it is the name of a configuration file that only OpenTofu reads.
pub fn is_for_tofu(name: &str) -> bool {
    name.ends_with(".tofu") || name.ends_with(".tofu.json")
}

/// Tells whether either engine reads a file of this name as configuration.
pub fn is_configuration(name: &str) -> bool {
    CONFIGURATION.stem(name, Engine::OpenTofu).is_some()
}
