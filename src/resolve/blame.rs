//! Ties a provider's failure to the files and lines that asked for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::Need;
use crate::fetch::provider::{NoMatch, NotPublished};
use crate::hcl::Place;
use crate::support::error::{Problem, find};
use crate::support::phrase::{count, listing};

/// These are shared out among the constraints, each of which is shown at least once.
const MOST_PLACES: usize = 12;

/// This cause says that the units in these folders have constraints which rule each other out.
#[derive(Debug, thiserror::Error)]
#[error("the constraints conflict")]
pub struct Conflict(pub BTreeSet<PathBuf>);

pub fn blame(error: impl Into<anyhow::Error>, subject: &str, needs: &[Need]) -> Problem {
    let error = error.into();
    let is_unpublished = find::<NotPublished>(&error).is_some();
    let has_no_match = find::<NoMatch>(&error).is_some();
    let mut problem = Problem::wrap(error);
    problem.message = format!("{subject}: {}", problem.message);

    let mut sides = BTreeMap::<String, BTreeMap<&Place, Vec<&str>>>::new();
    for need in needs {
        for origin in &need.requirement.origins {
            let how = if origin.is_declared || !origin.constraint.is_any() {
                format!("required as {}", origin.constraint.or_any())
            } else {
                "implied".to_owned()
            };
            sides.entry(how).or_default().entry(&origin.place).or_default().push(need.asker);
        }
    }
    let shown = (MOST_PLACES / sides.len().max(1)).max(1);
    for (how, places) in &sides {
        for (place, units) in places.iter().take(shown) {
            problem.message += &format!("\n{how} at {place}, for {}", listing(units));
        }
        if places.len() > shown {
            problem.message += &format!("\n{how} in {}", count(places.len() - shown, "more place"));
        }
    }
    if has_no_match && sides.len() > 1 {
        let folders = needs.iter().filter_map(|need| need.folder().cloned());
        return problem.caused_by(Conflict(folders.collect()));
    }
    let Some(need) = needs.first() else {
        problem.message += "\n\
             no unit needs it any more; it is kept because a state may need it; --prune removes \
             it";
        return problem;
    };
    if !is_unpublished {
        return problem;
    }
    if needs.iter().flat_map(|need| &need.requirement.origins).any(|origin| origin.is_declared) {
        return problem.hint(
            "check the source address\n\
             for a provider that is in no registry, add a [[source]] to tfbake.toml",
        );
    }
    let name = &need.requirement.address.name;
    let declared_elsewhere = need
        .unit
        .iter()
        .flat_map(|unit| &unit.providers)
        .map(|other| &other.address)
        .find(|other| other.name == *name && **other != need.requirement.address);
    let source = declared_elsewhere
        .map_or_else(|| format!("NAMESPACE/{name}"), |address| address.short(need.engine));
    problem.hint(format!(
        "the module does not declare this name, so it means hashicorp/{name}\n\
         add this to the module of that file:\n\
         terraform {{\n  required_providers {{\n    {name} = {{\n      source = \"{source}\"\n    \
         }}\n  }}\n\
         }}"
    ))
}
