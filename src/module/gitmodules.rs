//! What a repository's `.gitmodules` says of its submodules.

use std::collections::BTreeMap;
use std::path::Path;

/// These are one submodule's settings, by their names.
type Settings = BTreeMap<String, String>;

/// These are the submodules, by their names.
pub struct Gitmodules(BTreeMap<String, Settings>);

impl Gitmodules {
    /// Reads what `git config --null --list` prints of the file.
    pub fn parse(listing: &str) -> Self {
        let mut listed = BTreeMap::<String, Settings>::new();
        for line in listing.split('\0') {
            if let Some((key, value)) = line.split_once('\n')
                && let Some(key) = key.strip_prefix("submodule.")
                && let Some((name, setting)) = key.rsplit_once('.')
            {
                let settings = listed.entry(name.to_owned()).or_default();
                settings.insert(setting.to_owned(), value.to_owned());
            }
        }
        Self(listed)
    }

    /// Returns the settings of the submodule in this folder.
    pub fn at(&self, folder: &Path) -> Option<&Settings> {
        self.0.values().find(|settings| settings.get("path").is_some_and(|it| folder == it))
    }

    /// Returns the folder and the URL of each, as they are written.
    pub fn urls(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.values().filter_map(|settings| settings.get("path").zip(settings.get("url")))
    }
}

/// A URL that starts with `./` or `../` starts at the parent's own, which counts as a folder.
pub fn submodule_url(parent: &str, written: &str) -> String {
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
