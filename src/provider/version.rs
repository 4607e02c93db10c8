//! Provider versions, in Terraform's order, which is not SemVer's.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::support::error::{Problem, problem};

/// A version is three numbers, and perhaps a prerelease and build metadata.
///
/// <https://github.com/apparentlymart/go-versions/blob/master/versions/version.go>
#[derive(Clone, Debug, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Version {
    pub numbers: [u64; 3],
    prerelease: Box<str>,
    build: Box<str>,
}

impl Version {
    pub fn stable(numbers: [u64; 3]) -> Self {
        Self { numbers, prerelease: Box::default(), build: Box::default() }
    }

    /// Also returns how many numbers were written, which decides how far `~>` reaches.
    pub fn parse_counting(text: &str) -> Option<(Self, usize)> {
        fn split_suffix(text: &str, mark: char) -> Option<(&str, &str)> {
            let is_identifier = |part: &str| {
                !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
            };
            match text.split_once(mark) {
                Some((_, suffix)) if !suffix.split('.').all(is_identifier) => None,
                split => Some(split.unwrap_or((text, ""))),
            }
        }
        let (rest, build) = split_suffix(text, '+')?;
        let (core, prerelease) = split_suffix(rest, '-')?;
        let mut numbers = [0; 3];
        for (index, part) in core.split('.').enumerate() {
            *numbers.get_mut(index)? = part.parse().ok()?;
        }
        Some((
            Self { numbers, prerelease: prerelease.into(), build: build.into() },
            core.split('.').count(),
        ))
    }

    pub fn is_prerelease(&self) -> bool {
        !self.prerelease.is_empty()
    }

    pub fn without_build(&self) -> Self {
        Self { build: Box::default(), ..self.clone() }
    }

    /// Returns the order that constraints use, in which build metadata does not count.
    pub fn precedence(&self, other: &Self) -> Ordering {
        let rank = |version: &Self| (version.numbers, !version.is_prerelease());
        rank(self).cmp(&rank(other)).then_with(|| self.identifiers().cmp(other.identifiers()))
    }

    /// A last identifier sorts below one that has a successor, whatever its text: rc1 < beta.2.
    fn identifiers(&self) -> impl Iterator<Item = (bool, usize, &str)> {
        let count = self.prerelease.split('.').count();
        self.prerelease.split('.').enumerate().map(move |(index, text)| {
            let is_number = text.bytes().all(|b| b.is_ascii_digit());
            (index + 1 < count, if is_number { text.len() } else { usize::MAX }, text)
        })
    }

    /// Writes only the first `count` numbers.
    pub(super) fn write(&self, count: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.numbers[0])?;
        for number in &self.numbers[1..count] {
            write!(f, ".{number}")?;
        }
        if self.is_prerelease() {
            write!(f, "-{}", self.prerelease)?;
        }
        if !self.build.is_empty() {
            write!(f, "+{}", self.build)?;
        }
        Ok(())
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.precedence(other).then_with(|| self.build.cmp(&other.build))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for Version {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let (version, _) = Self::parse_counting(text)
            .ok_or_else(|| problem!("{text:?} is not a version such as 1.2.3"))?;
        Ok(version)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(3, f)
    }
}
