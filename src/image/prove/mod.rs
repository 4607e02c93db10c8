//! Runs the image's own engine, with no network, on each distinct set of requirements. The
//! configurations are generated, so nothing of the repository runs and no secret is needed.

mod engine;
mod script;

use std::collections::BTreeMap;

use anyhow::Result;

pub use self::engine::ContainerEngine;
use self::script::{RequirementSet, Transcript};
use crate::error::{self, problem};
use crate::oci::{Bundle, ImagePlatform};
use crate::phrase::{count, listing};
use crate::progress::Progress;
use crate::scan::Unit;

pub fn prove(
    container_engine: &ContainerEngine,
    image: &Bundle,
    platform: &ImagePlatform,
    units: &[Unit],
    progress: &Progress,
) -> Result<()> {
    let sets = requirement_sets(units);
    let Some(lightest) = sets.iter().min_by_key(|(set, _)| set.weight()) else { return Ok(()) };
    progress.note(&format!(
        "Proving {} in {container_engine} on {platform}, with no network",
        count(sets.len(), "requirement set")
    ));
    let script = script::render(sets.iter().map(|(set, _)| set), &lightest.0);
    let output = container_engine.run_script(image, platform, &script)?;
    let transcript = Transcript::parse(&String::from_utf8_lossy(&output.stdout));

    let mut failures = Vec::new();
    for step in &transcript.steps {
        let (program, units) = match step.set.and_then(|index| sets.get(index)) {
            Some((set, units)) => (set.engine.program(), units),
            None => ("terragrunt", &lightest.1),
        };
        if !step.has_passed {
            let problem = problem!(
                "in the {platform} image, with no network, {program} fails for {}:\n{}",
                listing(units),
                step.output.trim()
            );
            failures.push(problem.hint("nothing was pushed or tagged").verdict());
        } else if step.set.is_none() {
            progress.note("terragrunt initialises too");
        }
    }
    if !transcript.has_ended {
        let said = transcript.rest + &String::from_utf8_lossy(&output.stderr);
        let hint = "--prove needs sh, cat, mkdir and rm in the image, and an engine that can run \
                    its platform";
        failures.push(
            problem!("the {platform} image could not run the proof:\n{}", said.trim()).hint(hint),
        );
    }
    error::none(failures)?;
    progress.note("Proved: every set initialises, and its providers start");
    Ok(())
}

/// Each with the paths of the units that have it.
fn requirement_sets(units: &[Unit]) -> Vec<(RequirementSet, Vec<&str>)> {
    let mut sets = BTreeMap::<RequirementSet, Vec<&str>>::new();
    for unit in units {
        sets.entry(RequirementSet::of(unit)).or_default().push(&unit.path);
    }
    sets.into_iter().collect()
}
