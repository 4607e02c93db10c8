//! Orders a module's tags, as people write them: `v1.2.0`, `s3-v1.2.0`, `vpc/1.2`, `2024-01-15`.

use std::sync::LazyLock;

use regex::Regex;

/// These words in front of a version name no module.
const GENERAL_PREFIXES: [&str; 5] = ["release", "releases", "rel", "version", "ver"];
const SEPARATORS: [char; 5] = ['-', '_', '/', '.', '@'];

static NUMBERS: LazyLock<Regex> = LazyLock::new(|| {
    let date = r"20\d\d[-_]\d\d?[-_]\d\d?([-_.T]\d+)*";
    Regex::new(&format!(r"(?-u){date}|\d+(\.\d+)+|\d+(_\d+)*")).expect("it is valid")
});
static PRERELEASE: LazyLock<Regex> = LazyLock::new(|| {
    let words = "a|alpha|b|beta|canary|dev|next|nightly|pre|preview|rc|snapshot|test";
    Regex::new(&format!(r"^[-_.]?({words})([^a-z]|$)")).expect("it is valid")
});

/// This is how a tag stands among the others of its repository.
#[derive(Debug, PartialEq)]
pub enum Standing<'a> {
    Newest,
    /// This is the newest tag of its kind.
    Behind(&'a str),
    NotKnown,
}

/// A release is a tag that has a version or a date in it.
struct Release<'a> {
    tag: &'a str,
    /// A repository may number each of its modules apart. This is the name before the numbers.
    series: String,
    numbers: Vec<u64>,
    is_dated: bool,
    /// This is what follows the numbers, without build metadata.
    suffix: String,
}

pub fn standing_of<'a>(tag: &str, tags: impl Iterator<Item = &'a str>) -> Standing<'a> {
    let Some(own) = Release::of(tag) else { return Standing::NotKnown };
    let mut others = Vec::from_iter(tags.filter(|other| *other != tag).filter_map(Release::of));
    others.retain(|other| other.series == own.series && !other.is_prerelease());
    let (ordered, unordered): (Vec<_>, Vec<_>) = others.iter().partition(|it| own.is_like(it));
    let newer = ordered.into_iter().filter(|other| own.is_behind(other));
    // Of `v2` and `v2.0.0`, the longer one stays where it is.
    match newer.max_by_key(|other| (other.padded(), other.numbers.len(), other.tag)) {
        Some(newest) => Standing::Behind(newest.tag),
        None if unordered.iter().any(|other| own.may_be_behind(other)) => Standing::NotKnown,
        None if own.is_prerelease() => Standing::NotKnown,
        None => Standing::Newest,
    }
}

impl<'a> Release<'a> {
    /// Takes the longest run of numbers, as a name such as `s3` or `k8s` has digits too.
    fn of(tag: &'a str) -> Option<Self> {
        let is_own_word = |start: usize| {
            let before = tag[..start].strip_suffix(['v', 'V']).unwrap_or(&tag[..start]);
            before.is_empty() || before.ends_with(SEPARATORS)
        };
        let runs = NUMBERS.find_iter(tag).map(|run| (run, numbers_in(run.as_str())));
        let runs = runs.filter(|(run, numbers)| numbers.len() > 1 || is_own_word(run.start()));
        let (run, numbers) = runs.reduce(|a, b| if b.1.len() > a.1.len() { b } else { a })?;

        let prefix = tag[..run.start()].to_lowercase();
        let prefix = if is_own_word(run.start()) { prefix.trim_end_matches('v') } else { &prefix };
        let words = prefix.split(SEPARATORS);
        let words = words.filter(|word| !word.is_empty() && !GENERAL_PREFIXES.contains(word));
        Some(Self {
            tag,
            series: Vec::from_iter(words).join("-"),
            is_dated: (2000..2100).contains(numbers.first()?),
            numbers,
            suffix: tag[run.end()..].split('+').next()?.to_lowercase(),
        })
    }

    fn is_prerelease(&self) -> bool {
        PRERELEASE.is_match(&self.suffix)
    }

    /// Tells whether the numbers alone say which of the two is newer.
    fn is_like(&self, other: &Self) -> bool {
        let suffix = if self.is_prerelease() { "" } else { &self.suffix };
        self.is_dated == other.is_dated && suffix == other.suffix
    }

    fn is_behind(&self, other: &Self) -> bool {
        (self.padded(), !self.is_prerelease()) < (other.padded(), true)
    }

    fn may_be_behind(&self, other: &Self) -> bool {
        self.is_dated != other.is_dated || self.padded() <= other.padded()
    }

    /// Returns its numbers so that `1.2` and `1.2.0` are equal.
    fn padded(&self) -> Vec<u64> {
        const MOST_NUMBERS: usize = 8;
        let mut numbers = self.numbers.clone();
        numbers.resize(MOST_NUMBERS, 0);
        numbers
    }
}

/// A date without separators, such as `20240115`, gives its year, month and day.
fn numbers_in(run: &str) -> Vec<u64> {
    let mut parts = Vec::from_iter(run.split(|c: char| !c.is_ascii_digit()));
    if let Some(&date) = parts.first().filter(|it| it.len() >= 8 && it.starts_with("20")) {
        parts.splice(..1, [&date[..4], &date[4..6], &date[6..8], &date[8..]]);
    }
    parts.into_iter().filter_map(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::Standing::{Behind, Newest, NotKnown};
    use super::*;

    #[test]
    fn a_tag_is_compared_with_those_of_its_own_series() {
        for (own, others, expected) in [
            ("v1.2.0", "v1.10.0 v2.0.0-rc1 s3/v4.0.0 latest", Behind("v1.10.0")),
            ("v1", "v1.10 v1.10.0", Behind("v1.10.0")),
            ("v1.10.0", "v1.2.0 v1 v2.0.0-rc1 s3/v4.0.0 latest", Newest),
            ("0.27.0", "v0.28.0", Behind("v0.28.0")),
            ("v0.27.0", "release-0.28", Behind("release-0.28")),
            ("v1.0.0", "1.0.0 v1.0.0+7", Newest),
            ("s3-v1.0.0", "s3-v1.1.0 ec2-v3.0.0 v9.0.0", Behind("s3-v1.1.0")),
            ("s3-v1", "s3/v2 s3-bucket-v3", Behind("s3/v2")),
            ("k8s-2-v1.0.0", "k8s-2-v1.0.1 k8s-3-v1.0.0", Behind("k8s-2-v1.0.1")),
            ("env1.0.0", "env1.1.0 en-2.0.0", Behind("env1.1.0")),
            ("net@1.0.0", "net@1.0.0.1", Behind("net@1.0.0.1")),
            ("v2.0.0-rc1", "v1.0.0 v2.0.0", Behind("v2.0.0")),
            ("1.0.0-aws", "1.1.0-aws 1.2.0-gcp", Behind("1.1.0-aws")),
            ("2024-01-15", "2023-12-31 2024-02-01", Behind("2024-02-01")),
            ("release-20240115", "release-20240115.2", Behind("release-20240115.2")),
            ("v2024.01.15", "v2024.1.9 2024-01-14", Newest),
            ("rel_1_2", "rel_1_10", Behind("rel_1_10")),
        ] {
            assert_eq!(standing_of(own, others.split(' ')), expected, "{own}");
        }
    }

    #[test]
    fn what_cannot_be_ordered_is_never_called_the_newest() {
        for (own, others) in [
            ("stable", "v1.0.0"),
            ("s3", "s4"),
            ("v1.0.0", "2024-01-15"),
            ("2024-01-15", "v1.0.0"),
            ("v1.0.0", "v1.0.0-hotfix"),
            ("v1.0.0-1", "v1.0.0-2"),
            ("v2.0.0-rc1", "v2.0.0-rc2"),
        ] {
            assert_eq!(standing_of(own, others.split(' ')), NotKnown, "{own}");
        }
    }
}
