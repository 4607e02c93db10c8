//! One `versions.tf` that covers every unit.

use std::collections::BTreeSet;

use anyhow::Result;

use super::need::needs;
use super::{Need, blame, by_address};
use crate::provider::{Address, Constraint, Engine, hcl_string};
use crate::scan::Scan;
use crate::support::error::{self, problem};

pub fn versions_tf(scan: &Scan, engines: &[Engine]) -> Result<String> {
    let mut names = BTreeSet::new();
    let entries = error::all(by_address(needs(scan)).iter().map(|(address, needs)| {
        let constraint = joint_constraint(address, needs)?;
        let name = local_name(address, &names);
        names.insert(name.clone());
        let source = match engines {
            [engine] => hcl_string(&address.short(*engine)),
            _ => hcl_string(&address.to_string()),
        };
        let fields = if constraint.is_any() {
            format!("source = {source}")
        } else {
            format!("source  = {source}\n      version = {}", hcl_string(&constraint.to_string()))
        };
        Ok(format!("    {name} = {{\n      {fields}\n    }}\n"))
    }))?;
    Ok(format!("terraform {{\n  required_providers {{\n{}  }}\n}}\n", entries.concat()))
}

/// One module can ask for one version of a provider, so that one must suit every unit and its pin.
fn joint_constraint(address: &Address, needs: &[Need]) -> Result<Constraint> {
    let mut constraint = Constraint::default();
    let mut pins = BTreeSet::new();
    for need in needs {
        constraint.and(&need.requirement.constraint);
        if let Some((locked, file)) = need.pin() {
            constraint.and(&locked.version.to_string().parse()?);
            pins.insert(format!("\nlocked at {} by {file}", locked.version));
        }
    }
    if constraint.is_satisfiable() {
        return Ok(constraint);
    }
    let pins = String::from_iter(pins);
    let problem =
        problem!("one versions.tf cannot express this, as no version suits every unit{pins}")
            .hint("`tfbake mirror` gives each unit its own version");
    Err(blame(problem, &address.to_string(), needs).into())
}

fn local_name(address: &Address, taken: &BTreeSet<String>) -> String {
    let Address { namespace, name, .. } = address;
    for natural in [name.to_string(), format!("{namespace}-{name}")] {
        if natural.starts_with(char::is_alphabetic)
            && natural != "terraform"
            && !taken.contains(&natural)
        {
            return natural;
        }
    }
    let mut numbered = (2..).map(|number| format!("p{name}-{number}"));
    numbered.find(|numbered| !taken.contains(numbered)).unwrap_or_default()
}
