//! A word or a string that may be a path.

use crate::hcl::values::text;

/// For a search, `path.module` is this, the number of an excerpt, and the module's path in that.
pub const ANCHOR: &str = "/tfbake-excerpt-";

/// A setting with one of these in its name has a folder for its value.
const FOLDER_WORDS: [&str; 6] = ["dir", "path", "context", "cwd", "folder", "source"];

#[derive(Clone, Debug, PartialEq)]
pub enum Reference {
    /// This is a path from the top of the excerpt with this number.
    Anchored(usize, String),
    /// This is a path with `..` in it, from the folder in which its reader runs.
    Climbing(String),
    /// This is the same from a computed folder, which is taken for that of the file that has it.
    FromOwnFolder(String),
    /// This is a path without `..`, which starts at `./` or at a computed folder.
    Beside(String),
    /// This is any other word, which may be a file's name.
    Word(String),
    /// This is the top of the repository, as git tells it.
    Top,
}

impl Reference {
    /// Takes all of the text for one path.
    pub fn of_path(path: &str) -> Self {
        if let Some((_, anchored)) = path.split_once(ANCHOR) {
            let (number, rest) = anchored.split_once('/').unwrap_or((anchored, ""));
            if let Ok(number) = number.parse() {
                return Self::Anchored(number, rest.to_owned());
            }
        }
        let names = Vec::from_iter(path.split('/'));
        let first_climb = names.iter().position(|name| *name == "..");
        let before = &names[..first_climb.unwrap_or(1)];
        // "/.." is no use by itself, so something is put before it.
        let computed = before.iter().rposition(|name| is_unknown(name) || before == [""]);
        let rest = names[computed.map_or(0, |at| at + 1)..].join("/");
        match (first_climb, computed) {
            (Some(_), Some(_)) => Self::FromOwnFolder(rest),
            _ if path.starts_with('/') => Self::Word(path.to_owned()),
            (Some(_), None) => Self::Climbing(rest),
            (None, Some(_)) if !rest.is_empty() => Self::Beside(rest),
            (None, None) if path.starts_with("./") => Self::Beside(rest),
            (None, _) => Self::Word(path.to_owned()),
        }
    }

    /// Tells whether it can lead out of the folder that it starts in.
    pub fn can_leave(&self) -> bool {
        !matches!(self, Self::Beside(_) | Self::Word(_))
    }

    /// Tells whether it is `../` and no more, and nothing in its `surroundings` says that this is
    /// a folder. Such a text is more often what a validation or a firewall looks for.
    pub fn is_mere_dots(&self, surroundings: &str) -> bool {
        let surroundings = surroundings.to_ascii_lowercase();
        matches!(self, Self::Climbing(path) if path.trim_matches(['.', '/']).is_empty())
            && !FOLDER_WORDS.iter().any(|word| surroundings.contains(word))
    }
}

/// Tells whether a name in a path is computed, or has what no carried name can have.
pub fn is_unknown(name: &str) -> bool {
    text::has_hole(name) || name.contains(|c: char| c.is_control() || "$%{}\\".contains(c))
}
