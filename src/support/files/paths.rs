//! Paths, worked out by their names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Joins `base` with `path`, and resolves `.` and `..` by name and not through the disk.
pub fn resolve(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    let mut joined = PathBuf::with_capacity(base.as_os_str().len() + 1 + path.as_os_str().len());
    joined.push(base);
    joined.push(path);
    if is_resolved(&joined) {
        return joined;
    }
    let mut resolved = PathBuf::with_capacity(joined.capacity());
    for part in joined.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => {
                resolved.pop();
            }
            other => resolved.push(other),
        }
    }
    resolved
}

/// Does what `Path::strip_prefix` does for two paths as `resolve` gives them, several times as
/// fast.
pub fn below<'p>(path: &'p Path, folder: &Path) -> Option<&'p Path> {
    let folder = folder.as_os_str().as_bytes();
    let inner = match path.as_os_str().as_bytes().strip_prefix(folder)? {
        [b'/', inner @ ..] => inner,
        inner if inner.is_empty() || folder == b"/" => inner,
        _ => return None,
    };
    Some(Path::new(OsStr::from_bytes(inner)))
}

/// Tells whether `resolve` would leave the path as it is. A scan has dozens for each unit, and most
/// are.
fn is_resolved(path: &Path) -> bool {
    let bytes = path.as_os_str().as_bytes();
    let is_odd = |slash: usize| matches!(bytes.get(slash + 1), None | Some(b'.' | b'/'));
    bytes.starts_with(b"/") && !memchr::memchr_iter(b'/', bytes).any(is_odd)
}

/// Returns the way from the folder `from` to `path`; both are absolute.
pub fn relative(path: &Path, from: &Path) -> String {
    let way = match below(path, from) {
        Some(inner) if is_resolved(path) && from.is_absolute() => inner.to_owned(),
        _ => pathdiff::diff_paths(path, from).unwrap_or_else(|| path.to_owned()),
    };
    if way.as_os_str().is_empty() { ".".to_owned() } else { way.to_string_lossy().into_owned() }
}

/// Tells whether a slash-separated name from outside stays inside the folder that it is joined to.
pub fn is_contained(name: &str) -> bool {
    !name.contains(|c: char| c == '\\' || c.is_control())
        && name.split('/').all(|part| !matches!(part, "" | "." | ".."))
}

/// Tells whether one of the two paths is at or below the other.
pub fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

/// Returns the nearest folder at or above `folder` that is the top of a git work tree.
pub fn repository_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|candidate| candidate.join(".git").exists())
}

pub fn is_licence_file(name: &str) -> bool {
    let name = name.to_uppercase();
    let starts = ["LICENSE", "LICENCE", "COPYING", "UNLICENSE"];
    starts.iter().any(|start| name.starts_with(start)) && !name.contains('/')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(16), failure_persistence: None, cases: 2000, ..Config::default() })]

        #[test]
        fn the_quick_ways_with_paths_agree_with_the_slow(path in "/[ab./]{0,7}", folder in "/[ab./]{0,4}") {
            let (path, folder) = (Path::new(&path), Path::new(&folder));
            let slow = pathdiff::diff_paths(path, folder).unwrap_or_else(|| path.to_owned());
            let slow = if slow.as_os_str().is_empty() { ".".into() } else { slow };
            prop_assert_eq!(relative(path, folder), slow.to_str().unwrap());

            // A last "." rules the quick way out.
            let resolved = resolve(path, "");
            prop_assert_eq!(resolve(Path::new(""), path).into_os_string(), resolve(path, ".").into_os_string());
            let folder = resolve(folder, "");
            prop_assert_eq!(below(&resolved, &folder), resolved.strip_prefix(&folder).ok());
        }
    }
}
