//! Constraints on the versions of programs, whose rules are not those of providers.
//!
//! <https://github.com/hashicorp/go-version>

use std::cmp::Ordering;

/// This says why a constraint has no answer, with the thing that is at fault.
#[derive(Debug, PartialEq)]
pub enum Undecided {
    /// The real programs refuse it.
    Malformed(&'static str),
    /// They may take it, and tfbake cannot tell how.
    Unsupported(&'static str),
}

pub fn check(version: &str, constraint: &str) -> Result<bool, Undecided> {
    let version = Version::parse(version)?;
    let mut holds = true;
    for term in constraint.split(',') {
        let (operator, bound) = parse_term(term)?;
        holds &= version.meets(operator, &bound)?;
    }
    Ok(holds)
}

pub fn names_a_prerelease(constraint: &str) -> bool {
    let mut terms = constraint.split(',').filter_map(|term| parse_term(term).ok());
    terms.any(|(_, bound)| bound.prerelease.is_some())
}

fn parse_term(term: &str) -> Result<(&str, Version), Undecided> {
    let term = term.trim_ascii();
    let (operator, bound) = term.split_at(term.find(|c| !"<>=!~".contains(c)).unwrap_or(0));
    Ok((operator, Version::parse(bound.trim_ascii())?))
}

struct Version {
    /// It has as many as were written.
    numbers: Vec<i64>,
    prerelease: Option<String>,
}

impl Version {
    fn parse(text: &str) -> Result<Self, Undecided> {
        let text = text.strip_prefix('v').unwrap_or(text);
        if !text.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(Undecided::Malformed("a version"));
        }
        let (text, build) = text.split_once('+').map_or((text, None), |(a, b)| (a, Some(b)));
        let (text, prerelease) = text.split_once('-').map_or((text, None), |(a, b)| (a, Some(b)));
        let is_identifier = |part: &str| {
            !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
        };
        let mut labels = build.iter().chain(&prerelease).flat_map(|label| label.split('.'));
        match text.split('.').map(str::parse).collect::<Result<Vec<i64>, _>>() {
            Ok(numbers) if numbers.len() <= 3 && labels.all(is_identifier) => {
                Ok(Self { numbers, prerelease: prerelease.map(str::to_owned) })
            }
            _ => Err(Undecided::Unsupported("a version of this form")),
        }
    }

    fn padded(&self) -> [i64; 3] {
        [0, 1, 2].map(|index| self.numbers.get(index).copied().unwrap_or(0))
    }

    fn compare(&self, other: &Self) -> Result<Ordering, Undecided> {
        match (self.padded().cmp(&other.padded()), &self.prerelease, &other.prerelease) {
            (Ordering::Equal, Some(own), Some(other)) if own != other => {
                Err(Undecided::Unsupported("the order of two prereleases"))
            }
            (order, own, other) => Ok(order.then(own.is_none().cmp(&other.is_none()))),
        }
    }

    fn meets(&self, operator: &str, bound: &Self) -> Result<bool, Undecided> {
        let order = self.compare(bound)?;
        // A range holds a prerelease only where its bound is a prerelease of the same numbers.
        let is_eligible = self.prerelease.is_none()
            || (bound.prerelease.is_some() && self.padded() == bound.padded());
        Ok(match operator {
            "" | "=" => order.is_eq(),
            "!=" => order.is_ne(),
            ">" => is_eligible && order.is_gt(),
            ">=" => is_eligible && order.is_ge(),
            "<" => is_eligible && order.is_lt(),
            "<=" => is_eligible && order.is_le(),
            "~>" => {
                let fixed = bound.numbers.len() - 1;
                is_eligible
                    && self.prerelease.is_some() == bound.prerelease.is_some()
                    && order.is_ge()
                    && self.padded()[..fixed] == bound.padded()[..fixed]
            }
            _ => return Err(Undecided::Malformed("a constraint")),
        })
    }
}
