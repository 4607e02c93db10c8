//! The paths that a text names, be it a command, a script or a template.

use std::sync::LazyLock;

use regex::Regex;

use crate::hcl::values::text;

/// For a search, `path.module` is this, the number of an excerpt, and the module's path in that.
pub const ANCHOR: &str = "/tfbake-excerpt-";

/// By these a script names its own file.
const OWN_FILE: [&str; 4] = ["$0", "BASH_SOURCE", "__file__", "__filename"];

/// These bring the ways in which programs join a path to one form, with `$` for what is computed.
static JOINS: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
    let rules = [
        // $(dirname "$0")/x
        (r#"\)["']?/"#, ") $$/"),
        // "$DIR"/x
        (r#"(\$\w+|\})"/"#, "$1/"),
        // x/"$NAME", and "x/" + name
        (r#"/["'](\$|\s*\+)"#, "/$$"),
    ];
    rules.map(|(pattern, form)| (regex(pattern), form))
});

/// These do the same for `join(here, "..", "x", name)`.
static LISTS: LazyLock<[(Regex, &str); 2]> = LazyLock::new(|| {
    [(regex(r#"["']\s*[,/]\s*["']"#), "/"), (regex(r#"["']\s*[,/]\s*\w"#), "/$$")]
});

/// This is a path in quotes, which may have spaces.
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?:^|[\s=(,\[])["']([^"'\s]*\.\./[^"']*[^"'\s])["']"#));
static PARENTS: LazyLock<Regex> = LazyLock::new(|| regex(r"\bdirname\b|\.parent(?:s\[(\d)\])?"));

#[derive(Clone, Debug, PartialEq)]
pub enum Reference {
    /// This is a path from the top of the excerpt with this number.
    Anchored(usize, String),
    /// This is a path with `..` in it, from wherever its reader starts.
    Climbing(String),
    /// This is a path without `..`, which starts at `./` or at a computed folder.
    Beside(String),
    /// This is any other word, which may be a file's name.
    Word(String),
    /// This is the top of the repository, as git tells it.
    Top,
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Tells whether a name in a path is computed, or has what no carried name can have.
pub fn is_unknown(name: &str) -> bool {
    text::has_hole(name) || name.contains(|c: char| c.is_control() || "$%{}\\".contains(c))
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
        // What is computed at the start is taken for the reader's own folder.
        let start = before.iter().rposition(|name| is_unknown(name)).map(|at| at + 1);
        let rest = names[start.unwrap_or(0)..].join("/");
        match (first_climb, start) {
            _ if path.starts_with('/') && start.is_none() => Self::Word(path.to_owned()),
            (Some(_), _) => Self::Climbing(rest),
            (None, Some(_)) if !rest.is_empty() => Self::Beside(rest),
            (None, None) if path.starts_with("./") => Self::Beside(rest),
            (None, _) => Self::Word(path.to_owned()),
        }
    }

    /// Tells whether it can lead out of the folder that it starts in.
    pub fn can_leave(&self) -> bool {
        !matches!(self, Self::Beside(_) | Self::Word(_))
    }
}

/// Returns each with its line, from 1. Comments are skipped.
pub fn in_text(text: &str) -> Vec<(u32, Reference)> {
    let mut found = Vec::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        found.extend(in_line(without_comment(line)).into_iter().map(|it| (number, it)));
    }
    found
}

fn without_comment(line: &str) -> &str {
    let line = line.trim();
    if ["#", "//", "/*", "* ", "REM "].iter().any(|start| line.starts_with(start)) {
        return "";
    }
    let starts = [" # ", " // "].into_iter().flat_map(|mark| line.match_indices(mark));
    let is_outside_quotes = |at: &usize| line[..*at].matches(['"', '\'']).count().is_multiple_of(2);
    &line[..starts.map(|(at, _)| at).filter(is_outside_quotes).min().unwrap_or(line.len())]
}

fn in_line(written: &str) -> Vec<Reference> {
    let has_quoted_climb = written.contains(r#""..""#) || written.contains("'..'");
    let lists = if has_quoted_climb { &LISTS[..] } else { &[] };
    let joins = if written.contains('/') { &JOINS[..] } else { &[] };
    let mut line = written.to_owned();
    for (pattern, form) in lists.iter().chain(joins) {
        line = pattern.replace_all(&line, *form).into_owned();
    }

    let mut found = Vec::new();
    let mut previous = "";
    let is_separator = |c: char| c.is_whitespace() || "\"'`()[]<>=,;:|&@".contains(c);
    for word in line.split(is_separator).filter(|word| !word.is_empty()) {
        // Two dots alone are more often prose.
        if word != ".." || has_quoted_climb || ["cd", "pushd", "-C"].contains(&previous) {
            found.push(Reference::of_path(word));
        }
        previous = word;
    }
    if line.contains("../") {
        let quoted = QUOTED.captures_iter(&line).map(|it| it.extract::<1>().1[0]);
        found.extend(quoted.filter(|it| it.contains(' ')).map(Reference::of_path));
    }
    found.extend(climb_from_own_file(written));
    found.extend(line.contains("--show-toplevel").then_some(Reference::Top));
    found
}

/// Finds `dirname $(dirname $0)` and `Path(__file__).parent.parent`.
fn climb_from_own_file(line: &str) -> Option<Reference> {
    let own_files: usize = OWN_FILE.iter().map(|name| line.matches(name).count()).sum();
    if own_files == 0 {
        return None;
    }
    let index = |step: regex::Captures| step.get(1).and_then(|it| it.as_str().parse().ok());
    let steps: usize = PARENTS.captures_iter(line).map(|step| 1 + index(step).unwrap_or(0)).sum();
    // The first step leads to the file's own folder.
    let climbs = steps.checked_sub(own_files).filter(|climbs| *climbs > 0)?;
    Some(Reference::Climbing("../".repeat(climbs)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ways_out_of_a_folder_are_found_and_prose_is_not() {
        for (line, expected) in [
            ("cat ../a/b.json | jq .", &["../a/b.json"][..]),
            (r#"source "$(dirname "$0")/../lib.sh""#, &["../lib.sh"]),
            (r#"cat "$DIR"/../a "${BASH_SOURCE%/*}/b/../../c""#, &["../a", "b/../../c"]),
            (r#"cp ../a/"$name".json --to=../b"#, &["../a/$name", "../b"]),
            (r#"cat "../my folder/a""#, &["../my", "../my folder/a"]),
            ("cd .. && make", &[".."]),
            (r#"open(os.path.join(here, "..", "a", "b.json"))"#, &["../a/b.json"]),
            ("join(here, '..', 'a', name)", &["../a/$ame"]),
            ("Path(__file__).resolve().parent.parent", &["../"]),
            ("Path(__file__).parents[2]", &["../../"]),
            (r#"cd "$(dirname "$0")"; ls "$(dirname "$0")""#, &[]),
            ("echo wait .. {1..5} ... https://a.example/../b /etc/../c", &[]),
            ("# see ../docs", &[]),
            ("make # in ../docs", &[]),
            ("echo 'a # b' ../c", &["../c"]),
        ] {
            let found = in_text(line).into_iter().filter(|(_, it)| it.can_leave());
            let expected = expected.iter().map(|path| (1, Reference::Climbing((*path).to_owned())));
            assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{line}");
        }
    }
}
