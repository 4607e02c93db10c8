//! The paths that a text names, be it a command, a script or a template. Nothing is run or parsed:
//! this knows the usual ways in which shells, Python and JavaScript write a path.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::reference::Reference;

/// By these a script names its own file.
const OWN_FILE: [&str; 4] = ["$0", "BASH_SOURCE", "__file__", "__filename"];
/// For these, two dots alone are a folder. Elsewhere they are more often prose.
const TAKE_FOLDERS: [&str; 10] =
    ["cd", "pushd", "cp", "docker", "find", "ls", "make", "rsync", "tar", "zip"];

/// These bring the ways in which programs join a path to one form, with `$` for what is computed.
static JOINS: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
    [
        // $(dirname "$0")/x
        (regex(r#"\)["']?/"#), ") $$/"),
        // "$DIR"/x
        (regex(r#"(\$\w+|\})"/"#), "$1/"),
        // x/"$NAME", and "x/" + name
        (regex(r#"/["'](\$|\s*\+)"#), "/$$"),
        // ${RULES:-../x}
        (regex(r"\$\{\w+:?[-=](\.\.[^}]*)\}"), "$1"),
        // -f../x
        (regex(r"\s-\w\.\./"), " ../"),
    ]
});

/// These do the same for `join(here, "..", "x", name)`.
static LISTS: LazyLock<[(Regex, &str); 2]> = LazyLock::new(|| {
    [(regex(r#"["']\s*[,/]\s*["']"#), "/"), (regex(r#"["']\s*[,/]\s*\w+"#), "/$$")]
});

/// This is a path in quotes, which may have spaces.
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?:^|[\s=(,\[])["']([^"'\s]*\.\./[^"']*[^"'\s])["']"#));
static TO_PARENT: LazyLock<Regex> = LazyLock::new(|| regex(r"\bdirname\b|\.parent(?:s\[(\d)\])?"));
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:\w+\s+)?(\w+)\s*:?=(.*)"));
/// A template's engine evaluates this, also in what would be a comment of the result.
static READS_A_FILE: LazyLock<Regex> = LazyLock::new(|| regex(r"\$\{[^}]*file\w*\("));

/// A reader goes through one text, line by line.
struct Reader {
    /// This is where `cd` has led, as it was written. It is empty at the start.
    folder: String,
    /// These variables lead to the text's own file, each with the steps up from there.
    own_paths: HashMap<String, usize>,
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is valid")
}

/// Returns each with its line, from 1. `folder` is where a command runs, if that is known.
pub fn references(text: &str, folder: &str) -> Vec<(u32, Reference)> {
    let mut reader = Reader { folder: folder.to_owned(), own_paths: HashMap::new() };
    let mut found = Vec::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        found.extend(reader.line(without_comment(line)).into_iter().map(|it| (number, it)));
    }
    found
}

pub fn reads_a_file(line: &str) -> bool {
    READS_A_FILE.is_match(line)
}

fn without_comment(line: &str) -> &str {
    let line = line.trim();
    if reads_a_file(line) {
        return line;
    }
    if ["#", "//", "/*", "* ", "REM "].iter().any(|start| line.starts_with(start)) {
        return "";
    }
    let starts = [" # ", " // "].into_iter().flat_map(|mark| line.match_indices(mark));
    let is_outside_quotes = |at: &usize| line[..*at].matches(['"', '\'']).count().is_multiple_of(2);
    &line[..starts.map(|(at, _)| at).filter(is_outside_quotes).min().unwrap_or(line.len())]
}

impl Reader {
    fn line(&mut self, written: &str) -> Vec<Reference> {
        let mut line = written.replace("os.pardir", "'..'");
        let has_quoted_dots = line.contains(r#""..""#) || line.contains("'..'");
        let lists = if has_quoted_dots { &LISTS[..] } else { &[] };
        let joins = if line.contains('/') { &JOINS[..] } else { &[] };
        for (pattern, form) in lists.iter().chain(joins) {
            line = pattern.replace_all(&line, *form).into_owned();
        }

        let folder_before = self.folder.clone();
        let mut found = Vec::new();
        for command in line.split(';').flat_map(|it| it.split("&&")).flat_map(|it| it.split("||")) {
            found.extend(self.command(command, has_quoted_dots));
        }
        // A subshell's `cd` ends with it.
        if line.starts_with('(') {
            self.folder = folder_before;
        } else if line.starts_with("popd") || line.starts_with("cd -") {
            self.folder.clear();
        }
        found.extend(self.climb_from_own_file(written));
        found.extend(line.contains("--show-toplevel").then_some(Reference::Top));
        found
    }

    fn command(&mut self, command: &str, has_quoted_dots: bool) -> Vec<Reference> {
        let words = words(command);
        let Some(&program) = words.first() else { return Vec::new() };
        let only_prints = ["echo", "printf", "print"].contains(&program)
            && !command.replace(">&2", "").contains(['|', '>', '<', '`'])
            && command.matches('(').count() <= usize::from(program == "print");
        if only_prints {
            return Vec::new();
        }
        if ["cd", "pushd"].contains(&program) {
            let arguments = self::words(command.split('>').next().unwrap_or_default());
            let target = arguments.iter().rfind(|it| !it.bytes().all(|byte| byte.is_ascii_digit()));
            self.folder = self.path_from_folder(target.unwrap_or(&""));
            return vec![Reference::of_path(&self.folder)];
        }

        let takes_folders = has_quoted_dots
            || command.contains("=..")
            || words.iter().any(|it| TAKE_FOLDERS.contains(it));
        let mut paths = words;
        paths.retain(|word| *word != ".." || takes_folders);
        if command.contains("../") {
            let quoted = QUOTED.captures_iter(command).map(|it| it.extract::<1>().1[0]);
            paths.extend(quoted.filter(|it| it.contains(' ')));
        }
        let reference = |path| match Reference::of_path(path) {
            Reference::Climbing(path) => Reference::of_path(&self.path_from_folder(&path)),
            other => other,
        };
        paths.into_iter().map(reference).collect()
    }

    fn path_from_folder(&self, path: &str) -> String {
        let is_relative = !path.starts_with(['/', '$', '~', '%']);
        if is_relative && !self.folder.is_empty() {
            format!("{}/{path}", self.folder)
        } else {
            path.replace('~', "/home")
        }
    }

    /// Finds `dirname $(dirname $0)` and `Path(__file__).parent.parent`, also in several steps.
    fn climb_from_own_file(&mut self, line: &str) -> Option<Reference> {
        let (variable, value) = match ASSIGNMENT.captures(line).map(|it| it.extract()) {
            Some((_, [variable, value])) => (Some(variable), value),
            None => (None, line),
        };
        let own_files: usize = OWN_FILE.iter().map(|name| value.matches(name).count()).sum();
        let names = value.split(|c: char| !c.is_alphanumeric() && c != '_');
        let from_variable = names.filter_map(|name| self.own_paths.get(name)).max().copied();
        let before = from_variable.or((own_files > 0).then_some(0))?;
        let index = |step: regex::Captures| step.get(1).and_then(|it| it.as_str().parse().ok());
        let steps: usize =
            TO_PARENT.captures_iter(value).map(|it| 1 + index(it).unwrap_or(0)).sum();
        // Each further mention of the file has a first step of its own.
        let after = before + steps.saturating_sub(own_files.saturating_sub(1));
        // A variable that goes on with a path is followed as that path.
        if let Some(variable) = variable.filter(|_| !value.contains('/')) {
            self.own_paths.insert(variable.to_owned(), after);
        }
        // The first step leads to the file's own folder.
        (after > before.max(1)).then(|| Reference::FromOwnFolder("../".repeat(after - 1)))
    }
}

fn words(command: &str) -> Vec<&str> {
    let is_separator = |c: char| c.is_whitespace() || "\"'`()[]<>=,:|&@".contains(c);
    command.split(is_separator).filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ways_out_of_a_folder_are_found_and_prose_is_not() {
        for (text, expected) in [
            ("cat ../a/b.json | jq .", "../a/b.json"),
            (r#"source "$(dirname "$0")/../lib.sh""#, "$/../lib.sh"),
            (r#"cat "$DIR"/../a "${BASH_SOURCE%/*}/b/../../c""#, "$/../a, $/b/../../c"),
            (r#"cp ../a/"$name".json --to=../b -f../c"#, "../a/$name, ../b, ../c"),
            (r#"cat "${RULES:-../a}/b" "../my folder/a""#, "../a/b, ../my, ../my folder/a"),
            ("find .. -name a; UP=..", ".., .."),
            ("cd .. && cat a", ".."),
            ("cd app >/dev/null\ncd ..", "app/.."),
            ("cd \"$(dirname \"$0\")/src\" || exit\ncat ../../a", "$/src/../../a"),
            ("(cd app; make)\ncat ../a", "../a"),
            ("cd /opt/app; cat ../a", ""),
            (r#"open(os.path.join(here, "..", "a", "b.json"))"#, "../a/b.json"),
            ("join(here, os.pardir, 'a', name)", "../a/$"),
            (r#"open(here + "/../a")"#, "$/../a"),
            ("Path(__file__).resolve().parent.parent", "$/../"),
            ("Path(__file__).parents[2]", "$/../../"),
            ("HERE = Path(__file__).parent\nopen(HERE / 'a')\nopen(HERE.parent / 'a')", "$/../"),
            ("D=\"$(cd \"$(dirname \"$0\")\" && pwd)\"\nexport TOP=$(dirname $D)", "$/../"),
            (r#"cd "$(dirname "$0")"; ls "$(dirname "$0")""#, ""),
            ("wait .. {1..5} ... https://a.example/../b /etc/../c", ""),
            ("# see ../docs\nmake # in ../docs\necho \"see ../docs\" >&2", ""),
            ("grep 'a # b' ../a\necho $(cat ../b)", "../a, ../b"),
            ("# ${filemd5(\"${dir}/../a\")}", "$/../a"),
        ] {
            let shown = references(text, "").into_iter().filter_map(|(_, it)| match it {
                Reference::Climbing(path) => Some(path),
                Reference::FromOwnFolder(path) => Some(format!("$/{path}")),
                _ => None,
            });
            assert_eq!(Vec::from_iter(shown).join(", "), expected, "{text}");
        }
    }
}
