//! Those of Terragrunt's own functions that look at nothing but their arguments.

use std::cmp::Ordering;

use super::{Args, Function, Input, MANY, deep_merge};
use crate::scan::values::{Answer, Failure, Members, Value};

pub const FUNCTIONS: &[Function] = &[
    Function::new("deep_merge", 0..=MANY, |args| {
        let mut merged = Value::from(Members::new());
        for arg in args.0.iter().filter(|arg| !arg.is_null()) {
            arg.as_members()?;
            merged = deep_merge(&merged, &arg.without_types())?;
        }
        Ok(merged)
    })
    .taking(Input::Partial),
    Function::new("constraint_check", 2..=2, constraint_check),
    Function::new("get_terraform_commands_that_need_vars", 0..=0, |_| {
        Ok(Value::strings(["apply", "console", "destroy", "import", "plan", "push", "refresh"]))
    }),
    Function::new("get_terraform_commands_that_need_locking", 0..=0, |_| {
        Ok(Value::strings(["apply", "destroy", "import", "plan", "refresh", "taint", "untaint"]))
    }),
    Function::new("get_terraform_commands_that_need_input", 0..=0, |_| {
        Ok(Value::strings(["apply", "import", "init", "plan", "refresh"]))
    }),
    Function::new("get_terraform_commands_that_need_parallelism", 0..=0, |_| {
        Ok(Value::strings(["apply", "plan", "destroy"]))
    }),
];

/// By the rules of <https://github.com/hashicorp/go-version>, which are not those of providers.
fn constraint_check(args: Args) -> Answer<Value> {
    let version = Version::parse(&args.text(0)?)?;
    let mut holds = true;
    for term in args.text(1)?.split(',') {
        let term = term.trim_ascii();
        let (operator, bound) = term.split_at(term.find(|c| !"<>=!~".contains(c)).unwrap_or(0));
        holds &= version.meets(operator, &Version::parse(bound.trim_ascii())?)?;
    }
    Ok(holds.into())
}

struct Version {
    /// As many as were written.
    numbers: Vec<i64>,
    prerelease: Option<String>,
}

impl Version {
    fn parse(text: &str) -> Answer<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        if !text.starts_with(|c: char| c.is_ascii_digit()) {
            return Err("a version is malformed".into());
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
            _ => Err(Failure::unsure("a version of this form")),
        }
    }

    fn padded(&self) -> [i64; 3] {
        [0, 1, 2].map(|index| self.numbers.get(index).copied().unwrap_or(0))
    }

    fn compare(&self, other: &Self) -> Answer<Ordering> {
        match (self.padded().cmp(&other.padded()), &self.prerelease, &other.prerelease) {
            (Ordering::Equal, Some(own), Some(other)) if own != other => {
                Err(Failure::unsure("the order of two prereleases"))
            }
            (order, own, other) => Ok(order.then(own.is_none().cmp(&other.is_none()))),
        }
    }

    fn meets(&self, operator: &str, bound: &Self) -> Answer<bool> {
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
            _ => return Err("a constraint is malformed".into()),
        })
    }
}
