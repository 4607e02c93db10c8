//! Ties a provider's failure to the files and lines that asked for it.

use std::collections::BTreeMap;

use super::Need;
use crate::error::{Problem, find};
use crate::phrase::listing;
use crate::scan::Origin;
use crate::source::NotPublished;

const MOST_ORIGINS: usize = 12;

pub fn blame(error: impl Into<anyhow::Error>, subject: &str, needs: &[Need]) -> Problem {
    let error = error.into();
    let is_unpublished = find::<NotPublished>(&error).is_some();
    let mut problem = Problem::wrap(error);
    let mut origins = BTreeMap::<_, (&Origin, Vec<&str>)>::new();
    for need in needs {
        for origin in &need.requirement.origins {
            origins
                .entry((&origin.place, &origin.constraint))
                .or_insert((origin, Vec::new()))
                .1
                .push(&need.unit.path);
        }
    }
    problem.message = format!("{subject}: {}", problem.message);
    for (origin, units) in origins.values().take(MOST_ORIGINS) {
        let how = if origin.is_declared {
            format!("required as {}", origin.constraint.or_any())
        } else {
            "implied".to_owned()
        };
        problem.message += &format!("\n{how} at {}, for {}", origin.place, listing(units));
    }
    if origins.len() > MOST_ORIGINS {
        problem.message += &format!("\nand in {} more places", origins.len() - MOST_ORIGINS);
    }
    let Some(need) = needs.first() else {
        problem.message +=
            "\nno unit needs it any more; it is kept for the state's sake, and --prune drops it";
        return problem;
    };
    if !is_unpublished {
        return problem;
    }
    if origins.values().any(|(origin, _)| origin.is_declared) {
        return problem.hint(
            "check the source address; for a provider that is in no registry, add a [[source]] \
             to tfbake.toml",
        );
    }
    let name = &need.requirement.address.name;
    let declared_elsewhere = need
        .unit
        .providers
        .iter()
        .map(|other| &other.address)
        .find(|other| other.name == *name && **other != need.requirement.address);
    let source = declared_elsewhere
        .map_or_else(|| format!("NAMESPACE/{name}"), |address| address.short(need.unit.engine));
    problem.hint(format!(
        "a name that its own module does not declare means hashicorp/{name}. Add this to the module of that file:\n\
         terraform {{\n  required_providers {{\n    {name} = {{\n      source = \"{source}\"\n    }}\n  }}\n}}"
    ))
}
