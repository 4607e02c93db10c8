//! Provider version constraints.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::Version;
use crate::support::error::{Problem, problem};

/// A constraint is a set of terms that must all hold. The default has none, and allows any version
/// but a prerelease. It displays in the canonical form that lock files require.
///
/// <https://developer.hashicorp.com/terraform/language/expressions/version-constraints>
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    SerializeDisplay,
    DeserializeFromStr,
)]
pub struct Constraint(Arc<BTreeSet<Term>>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Term {
    version: Version,
    operator: Operator,
}

/// These are in the order that breaks ties in a lock file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Operator {
    Above,
    AtLeast,
    Exactly,
    WithinMinor,
    WithinMajor,
    AtMost,
    Below,
    Not,
}

/// Longer symbols come first, so that the first prefix that fits is the whole operator.
const SYMBOLS: [(&str, Operator); 7] = [
    (">=", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("!=", Operator::Not),
    ("~>", Operator::WithinMinor),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Exactly),
];

impl Constraint {
    pub fn is_any(&self) -> bool {
        self.0.is_empty()
    }

    pub fn and(&mut self, other: &Self) {
        // Thousands of units share one parent's terms.
        if self.is_any() {
            self.0 = other.0.clone();
        } else if !other.0.is_subset(&self.0) {
            Arc::make_mut(&mut self.0).extend(other.0.iter().cloned());
        }
    }

    pub fn allows(&self, version: &Version) -> bool {
        let is_named = || {
            self.0.iter().any(|term| term.operator == Operator::Exactly && term.version == *version)
        };
        *version != Version::stable([0; 3])
            && (!version.is_prerelease() || is_named())
            && self.0.iter().all(|term| term.holds_for(version))
    }

    pub fn highest<'a>(
        &self,
        versions: impl IntoIterator<Item = &'a Version>,
    ) -> Option<&'a Version> {
        versions.into_iter().filter(|version| self.allows(version)).max()
    }

    /// Tells whether any version could satisfy every term, published or not. If one can, so can one
    /// that is at or just above a term's own version.
    pub fn is_satisfiable(&self) -> bool {
        let successor = |[major, minor, patch]: [u64; 3], step| {
            Version::stable([major, minor, patch.saturating_add(step)])
        };
        let near = self.versions().flat_map(|version| {
            [version.clone(), successor(version.numbers, 0), successor(version.numbers, 1)]
        });
        near.chain([successor([0; 3], 1)]).any(|candidate| self.allows(&candidate))
    }

    /// Returns the versions that the terms name, lowest first.
    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.0.iter().map(|term| &term.version)
    }

    pub fn or_any(&self) -> String {
        if self.is_any() { "(any version)".to_owned() } else { self.to_string() }
    }
}

impl Term {
    fn parse(text: &str) -> Option<Self> {
        let with_symbol = SYMBOLS
            .iter()
            .find_map(|(symbol, operator)| Some((*operator, text.strip_prefix(symbol)?)));
        let (operator, rest) = with_symbol.unwrap_or((Operator::Exactly, text));
        let (version, numbers) = Version::parse_counting(rest.strip_prefix(' ').unwrap_or(rest))?;
        let operator = if operator == Operator::WithinMinor && numbers < 3 {
            Operator::WithinMajor
        } else {
            operator
        };
        Some(Self { version, operator })
    }

    fn holds_for(&self, version: &Version) -> bool {
        let order = version.precedence(&self.version);
        let [major, minor, _] = self.version.numbers;
        let is_below = |ceiling| version.precedence(&Version::stable(ceiling)).is_lt();
        match self.operator {
            Operator::Above => order.is_gt(),
            Operator::AtLeast => order.is_ge(),
            Operator::Exactly => *version == self.version,
            Operator::WithinMinor => order.is_ge() && is_below([major, minor.saturating_add(1), 0]),
            Operator::WithinMajor => order.is_ge() && is_below([major.saturating_add(1), 0, 0]),
            Operator::AtMost => order.is_le(),
            Operator::Below => order.is_lt(),
            Operator::Not => *version != self.version,
        }
    }
}

impl FromStr for Constraint {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let terms = text.split(',').map(|term| Term::parse(term.trim())).collect::<Option<_>>();
        terms.map(Arc::new).map(Self).ok_or_else(|| {
            problem!(
                "invalid version constraint {text:?}: write terms such as \"~> 1.2\" or \">= \
                 1.0, < 2.0\", with no v prefix"
            )
        })
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Term { version, operator }) in self.0.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            let (written_as, numbers) = if *operator == Operator::WithinMajor {
                (Operator::WithinMinor, 2)
            } else {
                (*operator, 3)
            };
            if let Some((symbol, _)) = SYMBOLS
                .iter()
                .find(|(_, known)| *known == written_as && *known != Operator::Exactly)
            {
                write!(f, "{symbol} ")?;
            }
            version.write(numbers, f)?;
        }
        Ok(())
    }
}
