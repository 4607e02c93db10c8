//! The part of a repository that is carried.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::support::phrase::long_listing;
use crate::support::{files, limits};

const EVERYTHING: &str = "**";

/// These are paths from the top of a repository, each with all that lies below it. Most are
/// folders. In a path, `*` stands for any part of a name, and `**` for any number of folders.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RepositoryPaths(BTreeSet<String>);

/// The position of a path says where it lies, seen from some folders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Position {
    Outside,
    /// It is on the way to one of them.
    Above,
    Inside,
}

impl RepositoryPaths {
    pub fn whole() -> Self {
        Self::of("")
    }

    /// An empty path is the top.
    pub fn of(path: &str) -> Self {
        Self::from_iter([path])
    }

    /// Returns the folder that what follows a source's `//` certainly is in.
    pub fn path_of_subfolder(subfolder: &str) -> String {
        let mut names = Vec::new();
        for name in subfolder.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop()),
                _ if name.contains('*') || !files::is_contained(name) => break,
                _ => names.push(name),
            }
        }
        names.join("/")
    }

    pub fn is_whole(&self) -> bool {
        self.0.contains(EVERYTHING)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Tells whether these are more than one unit may use.
    pub fn is_past_limit(&self) -> bool {
        self.0.len() > limits::CARRIED_PATHS
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Keeps no path that another covers, so that the same part always reads the same.
    pub fn insert(&mut self, path: &str) {
        let path = if path.is_empty() { EVERYTHING } else { path.trim_end_matches("/**") };
        if !self.covers(path) {
            self.0.retain(|other| position(path, other) != Position::Inside);
            self.0.insert(path.to_owned());
        }
    }

    pub fn add(&mut self, other: &Self) {
        other.iter().for_each(|path| self.insert(path));
    }

    pub fn position_of(&self, path: &str) -> Position {
        self.iter().map(|own| position(own, path)).max().unwrap_or(Position::Outside)
    }

    pub fn covers(&self, path: &str) -> bool {
        self.position_of(path) == Position::Inside
    }

    pub fn covers_all(&self, other: &Self) -> bool {
        other.iter().all(|path| self.covers(path))
    }

    /// Tells whether one of the paths is spelled with this one at its start.
    pub fn passes_through(&self, path: &Path) -> bool {
        self.iter().any(|own| Path::new(own).starts_with(path))
    }

    /// Returns the paths that lead to none of these files.
    pub fn absent_from(&self, files: &[impl AsRef<Path>]) -> Self {
        let is_inside =
            |own: &str, file: &Path| position(own, &file.to_string_lossy()) == Position::Inside;
        self.iter().filter(|own| !files.iter().any(|file| is_inside(own, file.as_ref()))).collect()
    }

    /// Returns the paths that `other` does not cover.
    pub fn without(&self, other: &Self) -> Self {
        self.iter().filter(|path| !other.covers(path)).collect()
    }

    pub fn is_well_formed(&self) -> bool {
        self.iter().all(files::is_contained)
    }
}

impl<'a> FromIterator<&'a str> for RepositoryPaths {
    fn from_iter<T: IntoIterator<Item = &'a str>>(paths: T) -> Self {
        let mut folders = Self::default();
        paths.into_iter().for_each(|path| folders.insert(path));
        folders
    }
}

impl fmt::Display for RepositoryPaths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_whole() {
            return f.write_str("the whole repository");
        }
        f.write_str(&long_listing(self.iter()))
    }
}

fn position(pattern: &str, path: &str) -> Position {
    let first_and_rest = |text| str::split_once(text, '/').unwrap_or((text, ""));
    let ((wanted, later), (name, deeper)) = (first_and_rest(pattern), first_and_rest(path));
    if pattern.is_empty() || pattern == EVERYTHING {
        Position::Inside
    } else if path.is_empty() {
        Position::Above
    } else if wanted == EVERYTHING {
        position(later, path).max(position(pattern, deeper))
    } else if name != EVERYTHING && fits(wanted, name) {
        position(later, deeper)
    } else {
        Position::Outside
    }
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, later)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = later.rsplit_once('*').unwrap_or(("", later));
    let mut rest = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    for piece in middle.split('*') {
        rest = rest.and_then(|rest| Some(rest.split_once(piece)?.1));
    }
    rest.is_some()
}

#[cfg(test)]
mod tests {
    use super::Position::{Above, Inside, Outside};
    use super::*;

    #[test]
    fn a_path_lies_inside_above_or_outside() {
        for (pattern, path, expected) in [
            ("a/b", "a/b/c", Inside),
            ("a/b", "a", Above),
            ("a/b", "", Above),
            ("a/b", "a/bc", Outside),
            ("", "a", Inside),
            ("*.tf", "main.tf", Inside),
            ("*.tf", "a/main.tf", Outside),
            ("a*b*a", "aba", Inside),
            ("a*a", "a", Outside),
            ("**/*.json", "a/b/c.json", Inside),
            ("**/*.json", "c.json", Inside),
            ("**/*.json", "a/b", Above),
            ("a/*", "a/**/b", Outside),
        ] {
            assert_eq!(
                RepositoryPaths::of(pattern).position_of(path),
                expected,
                "{path} from {pattern}"
            );
        }
    }

    #[test]
    fn a_part_reads_the_same_in_any_order() {
        let mut paths = ["a/b", "a/**", "c/*.sh", "c/run.sh", "d"];
        for _ in paths {
            assert_eq!(RepositoryPaths::from_iter(paths).to_string(), "a, c/*.sh, d");
            paths.rotate_left(1);
        }
        assert!(RepositoryPaths::from_iter(["a", "**"]).is_whole());
        assert_eq!(RepositoryPaths::path_of_subfolder("./a/../b//c/*/d"), "b/c");
    }
}
