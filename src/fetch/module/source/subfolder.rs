//! The part of a source after `//`.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use crate::module::RepositoryPaths;
use crate::support::files;

/// A subfolder says where in its package a module is.
#[derive(Clone)]
pub enum Subfolder {
    Exact(String),
    /// Wherever go-getter looks the folder up, it is a pattern of Go's, and must have one match.
    Pattern(String),
}

impl Subfolder {
    pub fn text(&self) -> &str {
        let (Self::Exact(text) | Self::Pattern(text)) = self;
        text.trim_matches('/')
    }

    /// Returns what must be carried of a repository, so that a runner finds the same folder.
    pub fn carried_path(&self) -> String {
        if let Self::Exact(text) = self {
            return RepositoryPaths::path_of_subfolder(text);
        }
        // Carried paths know only `*`, and to them `**` is any number of folders.
        let names = self.names().into_iter().map(|name| {
            let is_too_special = name.contains(['[', '\\']) || name.contains("**");
            if is_too_special { "*" } else { name }
        });
        let usable = names.take_while(|name| files::is_contained(name));
        Vec::from_iter(usable).join("/")
    }

    /// Tells whether it would also match the `.git` of a clone.
    pub fn matches_git_folder(&self) -> bool {
        matches!(self.names()[..], [name] if self.matcher(name).is_some_and(|it| it.is_match(".git")))
    }

    pub fn find_in(&self, package: &Path) -> Result<PathBuf, String> {
        let text = self.text();
        let mut matches = vec![files::resolve(package, "")];
        for name in self.names() {
            let matcher = self.matcher(name);
            let inside = |folder: PathBuf| match &matcher {
                None => vec![folder.join(name)],
                Some(matcher) => {
                    let names = files::entries(&folder).into_iter().map(|it| it.file_name());
                    names.filter(|it| matcher.is_match(it)).map(|it| folder.join(it)).collect()
                }
            };
            matches = matches.into_iter().flat_map(inside).collect();
            matches.retain(|path| name != ".." && path.symlink_metadata().is_ok());
        }
        match &matches[..] {
            [folder] if folder.is_dir() => Ok(folder.clone()),
            [] | [_] => Err(format!("the module has no folder {text:?}")),
            _ => Err(format!("{text:?} has {} matches in the module, and not one", matches.len())),
        }
    }

    /// A `..` is left only at the start, where it leads out of the package.
    fn names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for name in self.text().split('/') {
            match name {
                "" | "." => {}
                ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
                _ => names.push(name),
            }
        }
        names
    }

    /// Returns `None` for a name that stands for itself.
    fn matcher(&self, name: &str) -> Option<GlobMatcher> {
        if matches!(self, Self::Exact(_)) || !name.contains(['*', '[', '\\']) {
            return None;
        }
        // Go has no alternatives in braces, and negates a class only with ^.
        let pattern = name.replace('{', "\\{").replace('}', "\\}").replace("[!", "[/!");
        let glob = GlobBuilder::new(&pattern).backslash_escape(true).build().ok()?;
        Some(glob.compile_matcher())
    }
}
