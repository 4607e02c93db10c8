//! Some folders of a commit with their submodules, as `init` gets them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::GitSource;
use super::objects::ObjectReader;
use super::repository::{FetchedCommit, Namer, Repositories};
use crate::module::pack::partial::PartialFile;
use crate::module::pack::tree::{self, Mode, TreeEntry};
use crate::module::pack::{ObjectKind, Pack};
use crate::module::{
    Gitmodules, ModulePin, ObjectId, Position, RepositoryPaths, Tally, submodule_url,
};
use crate::net::WrittenUrl;
use crate::support::files;

/// It says how git writes the files of its own folder, and of those below.
const ATTRIBUTES_FILE: &str = ".gitattributes";

/// A checkout is what some folders have of a fetched commit, and of its submodules at any depth.
pub struct Checkout {
    /// This is the upstream commit.
    pub commit: ObjectId,
    pub folders: RepositoryPaths,
    /// The top comes first, and each submodule after the repository that has it.
    pub(super) parts: Vec<Part>,
}

/// A part is one repository's share of a checkout.
pub(super) struct Part {
    /// This is its path from the top, for which it is empty.
    pub folder: PathBuf,
    pub commit: FetchedCommit,
    pub tree: ObjectId,
    /// They are in git's order, with each folder before what it holds.
    pub entries: Vec<PartEntry>,
}

pub(super) struct PartEntry {
    /// It starts at the part's own top.
    pub path: PathBuf,
    pub mode: Mode,
    pub id: ObjectId,
}

/// A lister reads the trees of one checkout. A few trees can stand for any number of files, so it
/// counts each entry as it comes.
struct Lister<'a> {
    folders: &'a RepositoryPaths,
    tally: Tally,
    trees: HashMap<ObjectId, Rc<[TreeEntry]>>,
}

impl Checkout {
    pub fn fetch(
        source: &GitSource,
        folders: &RepositoryPaths,
        repositories: &Repositories,
    ) -> Result<Self> {
        let top = repositories.fetch(source, Namer::User)?;
        let fetch_submodule = |it: &GitSource| repositories.fetch(it, Namer::Repository);
        Self::list(source, top.id, top, folders, fetch_submodule)
    }

    /// Takes fewer folders from a pin's pack at `path`, which has its submodules too.
    pub fn of_pack(
        source: &GitSource,
        (pin, path): (&ModulePin, &Path),
        folders: &RepositoryPaths,
        repositories: &Repositories,
    ) -> Result<Self> {
        let top = repositories.load(source, path, Pack::top_commit(pin, path)?)?;
        let beside_it = |submodule: &GitSource| {
            Ok(FetchedCommit { id: submodule.revision_or_head().parse()?, ..top.clone() })
        };
        let upstream = pin.commit.context("its pin has no commit")?;
        Self::list(source, upstream, top.clone(), folders, beside_it)
    }

    fn list(
        source: &GitSource,
        commit: ObjectId,
        top: FetchedCommit,
        folders: &RepositoryPaths,
        fetch_submodule: impl Fn(&GitSource) -> Result<FetchedCommit>,
    ) -> Result<Self> {
        let mut lister = Lister { folders, tally: Tally::default(), trees: HashMap::new() };
        let mut parts = vec![lister.part(PathBuf::new(), top)?];
        let mut next = 0;
        while let Some(part) = parts.get(next) {
            for (folder, submodule) in part.submodules(source)? {
                lister.tally.add_submodule()?;
                let commit = fetch_submodule(&submodule)
                    .with_context(|| format!("its submodule {}", folder.display()))?;
                parts.push(lister.part(folder, commit)?);
            }
            next += 1;
        }
        for part in &parts {
            lister.tally.add_bytes(part.bytes()?)?;
        }
        Ok(Self { commit, folders: folders.clone(), parts })
    }

    /// Returns its files and links in order, each with its path from the top and its part's index.
    pub(super) fn files(&self) -> Vec<(PartialFile, usize)> {
        let mut files = Vec::new();
        for (index, part) in self.parts.iter().enumerate() {
            for &PartEntry { ref path, mode, id } in
                part.entries.iter().filter(|it| it.mode.is_blob())
            {
                files.push((PartialFile { path: part.folder.join(path), mode, id }, index));
            }
        }
        files.sort_by(|(one, _), (other, _)| one.path.cmp(&other.path));
        // Attributes on the way count only where they have a file to bear on.
        let is_used = |path: &Path| self.folders.covers(&path.to_string_lossy());
        let mut above_used = HashSet::new();
        for (file, _) in files.iter().filter(|(file, _)| is_used(&file.path)) {
            above_used.extend(file.path.ancestors().skip(1).map(Path::to_owned));
        }
        files.retain(|(PartialFile { path, mode, .. }, _)| {
            *mode == Mode::Link || path.parent().is_some_and(|it| above_used.contains(it))
        });
        files
    }

    /// Returns the paths among its folders at which it has no file.
    pub fn absent(&self) -> RepositoryPaths {
        if self.folders.is_whole() {
            return RepositoryPaths::default();
        }
        self.folders.absent_from(&Vec::from_iter(self.files().into_iter().map(|(it, _)| it.path)))
    }

    pub fn submodule_urls(&self) -> impl Iterator<Item = &WrittenUrl> {
        self.parts[1..].iter().map(|part| &part.commit.url)
    }

    /// Makes `folder`, with no `.git` in it. Git writes the files, as only it knows what their
    /// attributes do to them. It gets a scratch file at `index`.
    pub fn write_files(&self, folder: &Path, index: &Path) -> Result<()> {
        files::create_folder(folder)?;
        let top = folder.canonicalize()?;
        for part in &self.parts {
            // Git has made each submodule's folder, unless a link has the same name.
            let own = top.join(&part.folder).canonicalize()?;
            ensure!(own.starts_with(&top), "its submodule {:?} is outside it", part.folder);
            let git = part.commit.git();
            let in_folder = |args: &[&str]| {
                let mut command = git.command(args);
                command.env("GIT_WORK_TREE", &own).env("GIT_INDEX_FILE", index);
                command
            };
            git.feed(&mut in_folder(&["update-index", "-z", "--index-info"]), &part.index_info())?;
            git.output(&mut in_folder(&["checkout-index", "--all", "--force"]))?;
            files::absent_as_none(std::fs::remove_file(index))?;
        }
        Ok(())
    }
}

impl Lister<'_> {
    fn part(&mut self, folder: PathBuf, commit: FetchedCommit) -> Result<Part> {
        let mut objects = ObjectReader::start(commit.git())?;
        let tree = tree::tree_of(&objects.read_small(commit.id, ObjectKind::Commit)?)?;
        let mut part = Part { folder, commit, tree, entries: Vec::new() };
        self.list(tree, Path::new(""), &mut objects, &mut part)?;
        Ok(part)
    }

    fn list(
        &mut self,
        tree: ObjectId,
        folder: &Path,
        objects: &mut ObjectReader,
        part: &mut Part,
    ) -> Result<()> {
        for entry @ TreeEntry { mode, name, id } in self.entries_of(tree, objects)?.iter() {
            let path = folder.join(name);
            let from_top = part.folder.join(&path);
            if !self.wants(entry, &from_top) {
                continue;
            }
            entry.require_plain_name()?;
            self.tally.add_entry(&from_top)?;
            part.entries.push(PartEntry { path: path.clone(), mode: *mode, id: *id });
            if *mode == Mode::Folder {
                self.list(*id, &path, objects, part)?;
            }
        }
        Ok(())
    }

    fn wants(&self, entry: &TreeEntry, path: &Path) -> bool {
        match (self.folders.position_of(&path.to_string_lossy()), entry.mode) {
            (Position::Inside, _) | (Position::Above, Mode::Folder | Mode::Submodule) => true,
            (_, Mode::Link) => self.folders.passes_through(path),
            (_, mode) => mode.is_blob() && entry.name == ATTRIBUTES_FILE,
        }
    }

    fn entries_of(&mut self, id: ObjectId, objects: &mut ObjectReader) -> Result<Rc<[TreeEntry]>> {
        if let Some(entries) = self.trees.get(&id) {
            return Ok(entries.clone());
        }
        let entries = tree::entries_of(&objects.read_small(id, ObjectKind::Tree)?, id.format())?;
        Ok(self.trees.entry(id).or_insert(entries.into()).clone())
    }
}

impl Part {
    /// Returns the size of its files, without reading them.
    fn bytes(&self) -> Result<u64> {
        let blobs = self.entries.iter().filter(|entry| entry.mode.is_blob());
        let ids: String = blobs.map(|entry| format!("{}\n", entry.id)).collect();
        let git = self.commit.git();
        let mut command = git.command(&["cat-file", "--buffer", "--batch-check=%(objectsize)"]);
        let sizes = git.feed(&mut command, ids.as_bytes())?;
        Ok(sizes.lines().filter_map(|size| size.parse().ok()).fold(0, u64::saturating_add))
    }

    /// Lists all but its folders, as `git update-index` takes them.
    fn index_info(&self) -> Vec<u8> {
        let mut info = Vec::new();
        for PartEntry { path, mode, id } in &self.entries {
            if *mode != Mode::Folder {
                info.extend(format!("{:o} {id}\t", *mode as u32).as_bytes());
                info.extend(path.as_os_str().as_encoded_bytes());
                info.push(0);
            }
        }
        info
    }

    /// Returns those that `git submodule update` fetches, each with its folder.
    fn submodules(&self, top: &GitSource) -> Result<Vec<(PathBuf, GitSource)>> {
        let entries: Vec<_> = self.entries.iter().filter(|it| it.mode == Mode::Submodule).collect();
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let listed = self.listed_submodules();
        let mut submodules = Vec::new();
        for entry in entries {
            let folder = self.folder.join(&entry.path);
            let missing =
                || format!("its submodule {} has no URL in .gitmodules", folder.display());
            let settings = listed.at(&entry.path).with_context(missing)?;
            if settings.get("update").is_some_and(|way| way == "none") {
                continue;
            }
            let url = settings.get("url").with_context(missing)?;
            let source = GitSource {
                url: WrittenUrl::new(submodule_url(self.commit.url.expose(), url)),
                revision: Some(entry.id.to_string()),
                ..top.clone()
            };
            submodules.push((folder, source));
        }
        Ok(submodules)
    }

    /// A `.gitmodules` that git cannot read lists none.
    fn listed_submodules(&self) -> Gitmodules {
        let file = format!("{}:.gitmodules", self.commit.id);
        let args = ["config", "--no-includes", "--blob", &file, "--null", "--list"];
        Gitmodules::parse(&self.commit.git().run(&args).unwrap_or_default())
    }
}
