//! Where the links in a repository's files lead.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use walkdir::WalkDir;

use super::RepositoryPaths;
use crate::support::files;

/// These are the links that stay in a repository, each with its target. Both start at the top.
pub struct Links(BTreeMap<String, String>);

impl Links {
    /// A target need not be there, as the folder may have only a part of the repository.
    pub fn find(top: &Path) -> Self {
        let mut links = BTreeMap::new();
        for entry in WalkDir::new(top).into_iter().flatten().filter(|it| it.path_is_symlink()) {
            let name = files::relative(entry.path(), top);
            let target = entry.path().read_link().ok().and_then(|it| within(folder_of(&name), &it));
            links.extend(
                target.map(|target| (name.clone(), RepositoryPaths::path_of_subfolder(&target))),
            );
        }
        Self(links)
    }

    /// Returns those that are in the folders, or on the way to one.
    pub fn met_by<'a>(
        &'a self,
        folders: &'a RepositoryPaths,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        let links = self.0.iter().map(|(link, target)| (link.as_str(), target.as_str()));
        links.filter(|(link, _)| folders.covers(link) || folders.passes_through(link.as_ref()))
    }
}

/// Returns the folder that has this path of a repository. It is empty for the top.
pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Returns where a relative path leads from a repository's `folder`, unless it leaves the repository.
pub fn within(folder: &str, relative: &Path) -> Option<String> {
    let mut names = Vec::from_iter(folder.split_terminator('/').map(str::to_owned));
    for part in relative.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(names.pop()?),
            Component::Normal(name) => names.push(name.to_string_lossy().into_owned()),
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(names.join("/"))
}
