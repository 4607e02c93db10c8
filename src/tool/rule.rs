//! Which versions of a program a setting or a version file takes.

use std::fmt;

use regex::Regex;

use super::{ToolVersion, parse_version};
use crate::provider::Version;
use crate::support::error::{Problem, problem};
use crate::support::go_version;

/// A version rule is one statement of the versions that will do.
#[derive(Clone, Default)]
pub struct VersionRule {
    range: Range,
    /// It tells whether the oldest that will do is wanted, and not the newest.
    pub takes_oldest: bool,
}

#[derive(Clone, Default)]
enum Range {
    #[default]
    Any,
    Exact(ToolVersion),
    Constraint(String),
    Pattern(Regex),
}

impl VersionRule {
    pub fn exact(version: ToolVersion) -> Self {
        Self::newest_in(Range::Exact(version))
    }

    fn newest_in(range: Range) -> Self {
        Self { range, takes_oldest: false }
    }

    /// Reads the `version` of a `[[tool]]`, which is written as `required_version` is.
    pub fn of_setting(text: &str) -> Result<Self, Problem> {
        let text = text.trim();
        // To the engines it is 1.9.0, and to version managers any 1.9.
        if let Some(prefix) = as_prefix(text) {
            let range = range_of_prefix(prefix);
            return Err(problem!(
                "{text:?} is not a full version: write all three numbers, or {range:?} for the \
                 newest that starts so"
            ));
        }
        Self::of_constraint(text).ok_or_else(|| {
            problem!("{text:?} is neither a version such as 1.9.8 nor a constraint such as ~> 1.9")
        })
    }

    /// Reads what tfenv, tenv, asdf and mise take. Returns `None` for what names no release.
    pub fn of_version_file(text: &str) -> Option<Self> {
        let matching = |pattern| Regex::new(pattern).ok().map(Range::Pattern);
        match text.split_once(':').unwrap_or((text, "")) {
            ("latest" | "latest-stable" | "latest-allowed" | "system", "") => Some(Self::default()),
            ("min-required", "") => Some(Self { range: Range::Any, takes_oldest: true }),
            ("latest", pattern) => Some(Self::newest_in(matching(pattern)?)),
            ("min", pattern) => Some(Self { range: matching(pattern)?, takes_oldest: true }),
            ("prefix", version) | (version, "") => match as_prefix(version) {
                Some(prefix) => Self::of_constraint(&range_of_prefix(prefix)),
                None => Self::of_constraint(version),
            },
            _ => None,
        }
    }

    fn of_constraint(text: &str) -> Option<Self> {
        if let Some(version) = parse_version(text.trim_start_matches('=').trim()) {
            return Some(Self::exact(version.into()));
        }
        go_version::check("0.0.0", text).ok()?;
        Some(Self::newest_in(Range::Constraint(text.to_owned())))
    }

    /// Returns the version that it names, for which no list of releases is needed.
    pub fn only_version(&self) -> Option<&ToolVersion> {
        if let Range::Exact(version) = &self.range { Some(version) } else { None }
    }

    pub fn allows(&self, version: &ToolVersion) -> bool {
        match &self.range {
            Range::Any => true,
            Range::Exact(own) => own == version,
            Range::Constraint(text) => go_version::check(version.as_str(), text) == Ok(true),
            Range::Pattern(pattern) => pattern.is_match(version.as_str()),
        }
    }

    /// Tells whether it may lead to a prerelease.
    pub fn names_prereleases(&self) -> bool {
        match &self.range {
            Range::Any | Range::Constraint(_) => false,
            Range::Exact(_) => true,
            Range::Pattern(pattern) => {
                ["alpha", "beta", "rc"].iter().any(|it| pattern.as_str().contains(it))
            }
        }
    }
}

/// Returns the numbers of a version that has fewer than three.
fn as_prefix(text: &str) -> Option<&str> {
    let numbers = text.strip_prefix('v').unwrap_or(text);
    let (version, count) = Version::parse_counting(numbers)?;
    (count < 3 && !version.is_prerelease()).then_some(numbers)
}

fn range_of_prefix(numbers: &str) -> String {
    format!("~> {numbers}.0")
}

impl fmt::Display for VersionRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.range {
            Range::Any if self.takes_oldest => f.write_str("min-required"),
            Range::Any => f.write_str("(any version)"),
            Range::Exact(version) => version.fmt(f),
            Range::Constraint(text) => f.write_str(text),
            Range::Pattern(pattern) => write!(f, "(a version that matches {pattern})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RELEASES: [&str; 5] = ["0.15.5", "1.9.0", "1.9.8", "1.10.5", "2.0.0"];

    fn allowed(rule: VersionRule) -> String {
        let is_allowed = |text: &&str| rule.allows(&text.parse().unwrap());
        Vec::from_iter(RELEASES.into_iter().filter(is_allowed)).join(" ")
    }

    #[test]
    fn a_version_file_is_read_as_its_managers_read_it() {
        for (text, expected) in [
            ("v1.9.8", Some("1.9.8")),
            ("1.9", Some("1.9.0 1.9.8")),
            ("prefix:1", Some("1.9.0 1.9.8 1.10.5")),
            ("~> 1.9", Some("1.9.0 1.9.8 1.10.5")),
            ("latest:^0\\.", Some("0.15.5")),
            ("latest-allowed", Some("0.15.5 1.9.0 1.9.8 1.10.5 2.0.0")),
            ("ref:main", None),
            ("latest:(", None),
            ("", None),
        ] {
            assert_eq!(
                VersionRule::of_version_file(text).map(allowed).as_deref(),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn a_setting_is_a_whole_version_or_a_constraint() {
        for (text, expected) in [
            ("= v1.9.8", Some("1.9.8")),
            ("= 1.9", Some("1.9.0")),
            (">= 1.9.1, < 2", Some("1.9.8 1.10.5")),
            ("1.9", None),
            ("latest", None),
        ] {
            assert_eq!(
                VersionRule::of_setting(text).ok().map(allowed).as_deref(),
                expected,
                "{text}"
            );
        }
    }
}
