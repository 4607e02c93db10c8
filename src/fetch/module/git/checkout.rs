//! A commit with all its submodules, as `init` gets it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::GitSource;
use super::repository::{FetchedCommit, Namer, Repositories};
use crate::module::ObjectId;
use crate::net::WrittenUrl;
use crate::support::{files, limits};

const SUBMODULE_MODE: &str = "160000";

/// A checkout is a fetched commit, and the commits of its submodules at any depth.
pub struct Checkout {
    /// The top comes first, and each submodule after the repository that has it.
    pub(super) parts: Vec<Part>,
}

/// A part is one repository's share of a checkout.
pub(super) struct Part {
    /// This is its path from the top, for which it is empty.
    pub folder: String,
    pub commit: FetchedCommit,
    pub entries: Vec<TreeEntry>,
}

pub(super) struct TreeEntry {
    pub path: String,
    pub id: ObjectId,
    pub is_submodule: bool,
    /// Only a file or a link has one.
    pub size: Option<u64>,
}

/// This is what `.gitmodules` says of one submodule, by each setting's name.
type Settings = BTreeMap<String, String>;

impl Checkout {
    pub fn fetch(source: &GitSource, repositories: &Repositories) -> Result<Self> {
        let top = Part::list(String::new(), repositories.fetch(source, Namer::User)?)?;
        let mut checkout = Self { parts: vec![top] };
        let mut next = 0;
        while let Some(part) = checkout.parts.get(next) {
            for (folder, submodule) in part.submodules(source)? {
                let commit = repositories
                    .fetch(&submodule, Namer::Repository)
                    .with_context(|| format!("its submodule {folder}"))?;
                checkout.parts.push(Part::list(folder, commit)?);
                checkout.require_within_limits()?;
            }
            next += 1;
        }
        checkout.require_within_limits()?;
        Ok(checkout)
    }

    fn require_within_limits(&self) -> Result<()> {
        let entries = || self.parts.iter().flat_map(|part| &part.entries);
        let size: u64 = entries().filter_map(|entry| entry.size).sum();
        ensure!(size <= limits::MODULE_BYTES, files::too_large(limits::MODULE_BYTES));
        ensure!(
            entries().count() <= limits::ARCHIVE_ENTRIES,
            "it has more than the limit of {} files",
            limits::ARCHIVE_ENTRIES
        );
        Ok(())
    }

    pub fn submodule_urls(&self) -> impl Iterator<Item = &WrittenUrl> {
        self.parts[1..].iter().map(|part| &part.commit.url)
    }

    /// Makes `folder`, with no `.git` in it. Git gets a scratch file at `index`.
    pub fn write_files(&self, folder: &Path, index: &Path) -> Result<()> {
        files::create_folder(folder)?;
        let top = folder.canonicalize()?;
        for part in &self.parts {
            // Git has made each submodule's folder, unless a link has the same name.
            let own = top.join(&part.folder).canonicalize()?;
            ensure!(own.starts_with(&top), "its submodule {} lies outside it", part.folder);
            let git = part.commit.git();
            let commit = part.commit.id.to_string();
            let mut command = git.command(&["read-tree", "--no-recurse-submodules", "--reset"]);
            command.args(["-u", &commit]).env("GIT_WORK_TREE", own).env("GIT_INDEX_FILE", index);
            git.output(&mut command)?;
            std::fs::remove_file(index)?;
        }
        Ok(())
    }
}

impl Part {
    fn list(folder: String, commit: FetchedCommit) -> Result<Self> {
        let id = commit.id.to_string();
        let listing = commit.git().run(&["ls-tree", "-r", "-t", "-z", "--long", &id])?;
        let entries: Option<_> = listing.split_terminator('\0').map(TreeEntry::parse).collect();
        Ok(Self { folder, commit, entries: entries.context("cannot read git's list of files")? })
    }

    /// Returns the entry's path from the top of the checkout.
    pub fn path_of(&self, entry: &TreeEntry) -> String {
        Path::new(&self.folder).join(&entry.path).to_string_lossy().into_owned()
    }

    /// Returns those that `git submodule update` fetches, each with its folder.
    fn submodules(&self, top: &GitSource) -> Result<Vec<(String, GitSource)>> {
        let entries: Vec<_> = self.entries.iter().filter(|entry| entry.is_submodule).collect();
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let listed = self.listed_submodules();
        let mut submodules = Vec::new();
        for entry in entries {
            let folder = self.path_of(entry);
            let missing = || format!("its submodule {folder} has no URL in .gitmodules");
            let mut all = listed.values();
            let settings = all.find(|settings| settings.get("path") == Some(&entry.path));
            let settings = settings.with_context(missing)?;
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

    /// Returns the submodules by name. A `.gitmodules` that git cannot read lists none.
    fn listed_submodules(&self) -> BTreeMap<String, Settings> {
        let file = format!("{}:.gitmodules", self.commit.id);
        let args = ["config", "--no-includes", "--blob", &file, "--null", "--list"];
        let mut listed = BTreeMap::<String, Settings>::new();
        for line in self.commit.git().run(&args).unwrap_or_default().split('\0') {
            if let Some((key, value)) = line.split_once('\n')
                && let Some(key) = key.strip_prefix("submodule.")
                && let Some((name, setting)) = key.rsplit_once('.')
            {
                let settings = listed.entry(name.to_owned()).or_default();
                settings.insert(setting.to_owned(), value.to_owned());
            }
        }
        listed
    }
}

impl TreeEntry {
    /// Parses `MODE TYPE ID SIZE`, a tab and the path.
    fn parse(line: &str) -> Option<Self> {
        let (facts, path) = line.split_once('\t')?;
        let [mode, _, id, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            path: path.to_owned(),
            id: id.parse().ok()?,
            is_submodule: mode == SUBMODULE_MODE,
            size: size.parse().ok(),
        })
    }
}

/// A URL that starts with `./` or `../` starts at the parent's own, which counts as a folder.
fn submodule_url(parent: &str, written: &str) -> String {
    if !written.starts_with("./") && !written.starts_with("../") {
        return written.to_owned();
    }
    let mut base = parent.trim_end_matches('/');
    let mut separator = "/";
    let mut rest = written;
    loop {
        if let Some(after) = rest.strip_prefix("./") {
            rest = after;
        } else if let Some(after) = rest.strip_prefix("../")
            && let Some(at) = base.rfind('/').or(base.rfind(':'))
        {
            separator = &base[at..=at];
            base = &base[..at];
            rest = after;
        } else {
            return format!("{base}{separator}{rest}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::submodule_url;

    #[test]
    fn a_relative_submodule_starts_at_its_parent() {
        for (parent, written, url) in [
            ("https://git.example/org/net.git", "../lib.git", "https://git.example/org/lib.git"),
            ("https://git.example/org/net/", "../../a/b", "https://git.example/a/b"),
            ("https://git.example/org/net", "./lib", "https://git.example/org/net/lib"),
            ("me@git.example:net.git", "../lib.git", "me@git.example:lib.git"),
            ("/srv/git/net", "../lib", "/srv/git/lib"),
            ("https://git.example/org/net", "git@other.example:lib", "git@other.example:lib"),
        ] {
            assert_eq!(submodule_url(parent, written), url);
        }
    }
}
