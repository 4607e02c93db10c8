//! Runs the image's own engine, with no network, on each distinct set of requirements and baked
//! module. The configurations are generated, so nothing of the repository runs and no secret is
//! needed.

mod script;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use self::script::{RequirementSet, Subject, Transcript};
use super::ContainerEngine;
use crate::baked::ModuleId;
use crate::error::{self, problem};
use crate::modules::ModuleCall;
use crate::net;
use crate::oci::{Bundle, ImagePlatform};
use crate::phrase::{count, listing};
use crate::progress::Progress;
use crate::provider::Engine;
use crate::scan::Unit;

/// One baked module, with an engine that installs it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ModuleCase<'a> {
    id: &'a ModuleId,
    engine: Engine,
    call: &'a ModuleCall,
}

pub fn prove(
    container_engine: &ContainerEngine,
    image: &Bundle,
    platform: &ImagePlatform,
    units: &[Unit],
    progress: &Progress,
) -> Result<()> {
    let sets = requirement_sets(units);
    let Some(lightest) = sets.iter().min_by_key(|(set, _)| set.weight()) else { return Ok(()) };
    let modules = baked_modules(units);
    let mut cases = count(sets.len(), "requirement set");
    if !modules.is_empty() {
        cases += &format!(" and {}", count(modules.len(), "module"));
    }
    progress.note(&format!("Proving {cases} in {container_engine} on {platform}, with no network"));
    let calls = modules.iter().map(|module| (module.engine, module.call));
    let script = script::render(sets.iter().map(|(set, _)| set), calls, &lightest.0);
    let output = container_engine.load(image, platform)?.run("sh", "-s", &script)?;
    let transcript = Transcript::parse(&String::from_utf8_lossy(&output.stdout));

    let mut failures = Vec::new();
    for step in &transcript.steps {
        let case = match step.subject {
            Subject::Set(index) => {
                sets.get(index).map(|(set, units)| (set.engine.program(), listing(units)))
            }
            Subject::Module(index) => modules
                .get(index)
                .map(|module| (module.engine.program(), format!("the module {}", module.id))),
            Subject::Terragrunt => Some(("terragrunt", listing(&lightest.1))),
        };
        let (program, what) = case.context("the proof's output is garbled")?;
        if !step.has_passed {
            let problem = problem!(
                "in the {platform} image, with no network, {program} fails for {what}:\n{}",
                net::redact(step.output.trim())
            );
            failures.push(problem.hint("nothing was pushed or tagged").verdict());
        } else if matches!(step.subject, Subject::Terragrunt) {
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
    let installs = if modules.is_empty() { "" } else { "; every module installs" };
    progress.note(&format!("Proved: every set initialises, and its providers start{installs}"));
    Ok(())
}

fn baked_modules(units: &[Unit]) -> Vec<ModuleCase<'_>> {
    let mut cases = BTreeSet::new();
    for unit in units {
        for module in &unit.modules {
            if let (Some(pin), Some(call)) = (module.pins.first(), &module.call) {
                cases.insert(ModuleCase { id: &pin.id, engine: unit.engine, call });
            }
        }
    }
    cases.into_iter().collect()
}

/// Each with the paths of the units that have it.
fn requirement_sets(units: &[Unit]) -> Vec<(RequirementSet, Vec<&str>)> {
    let mut sets = BTreeMap::<RequirementSet, Vec<&str>>::new();
    for unit in units {
        sets.entry(RequirementSet::of(unit)).or_default().push(&unit.path);
    }
    sets.into_iter().collect()
}
