//! Runs in the image, with its own environment and no network, what the units' jobs will run. The
//! configurations are generated, so nothing of the repository runs and no secret is needed.

mod baked_tools;
mod case;
mod script;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use self::case::{Action, Case};
use self::script::Transcript;
use super::ContainerEngine;
use super::container::LoadedImage;
use crate::net;
use crate::oci::{Bundle, ImagePlatform};
use crate::scan::Scan;
use crate::support::error::{self, Problem, problem};
use crate::support::phrase::{count, listing};
use crate::support::progress::Progress;
use crate::tool::{Installed, ToolPin, Tools};

/// Each case comes with what it stands for: units, or a module.
type Cases = BTreeMap<Case, BTreeSet<String>>;

/// `tools` are those that its base is said to have.
pub fn prove(
    container_engine: &ContainerEngine,
    image: &Bundle,
    platform: &ImagePlatform,
    tools: &Tools,
    baked: &[&ToolPin],
    scan: &Scan,
    progress: &Progress,
) -> Result<()> {
    let cases = cases(scan, progress);
    let number_of =
        |is_it: fn(&Action) -> bool| cases.keys().filter(|case| is_it(&case.action)).count();
    let modules = number_of(Action::is_for_a_module);
    let mut subjects =
        count(number_of(|action| matches!(action, Action::StartProviders(_))), "provider set");
    if modules > 0 {
        subjects += &format!(" and {}", count(modules, "module"));
    }
    progress
        .note(&format!("Proving {subjects} in {container_engine} on {platform}, with no network"));

    progress.note(&format!("Loading the image into {container_engine}"));
    let image = container_engine.load(image, platform)?;
    let mut unhidden = tools.clone();
    unhidden.0.retain(|tool, _| !baked.iter().any(|pin| pin.id.name.known() == Some(*tool)));
    let mut failures = try_tools(&image, &unhidden, platform, progress)?;
    failures.extend(baked_tools::try_all(&image, baked, progress)?);
    failures.extend(try_cases(&image, &cases, platform, progress)?);
    error::none(failures)?;

    let mut proved = "Proved: every provider installs and starts".to_owned();
    if number_of(|action| *action == Action::TerragruntInit) > 0 {
        proved += "; `terragrunt init` works";
    }
    if modules > 0 {
        proved += "; every module installs";
    }
    if !baked.is_empty() {
        proved += "; every baked tool starts";
    }
    progress.note(&proved);
    Ok(())
}

fn cases(scan: &Scan, progress: &Progress) -> Cases {
    let mut cases = Cases::new();
    let mut unproved = BTreeSet::new();
    for extra in &scan.extra_providers {
        cases.entry(Case::of_extra_provider(extra)).or_default().insert(extra.file.to_string());
    }
    for unit in &scan.units {
        let mut add = |case, subject| cases.entry(case).or_default().insert(subject);
        add(Case::of_providers(unit), unit.path.clone());
        if unit.toolchain.has_terragrunt {
            match Case::of_terragrunt(unit) {
                Some(case) => {
                    add(case, unit.path.clone());
                }
                None => unproved.extend(unit.toolchain.binary.as_ref().map(|binary| &binary.place)),
            }
        }
        for module in &unit.modules {
            if let (Some(pin), Some(call)) = (module.pins.first(), &module.call) {
                add(Case::of_module(call, unit), format!("the module {}", pin.id));
            }
        }
        let settings = unit.toolchain.constraints.iter().map(|constraint| &constraint.setting);
        unproved.extend(
            settings.filter(|setting| setting.text.is_none()).map(|setting| &setting.place),
        );
    }
    if !unproved.is_empty() {
        progress.warn(&format!(
            "not proved: the settings at {}, which a scan cannot know or which name a program of the \
             repository",
            listing(unproved)
        ));
    }
    cases
}

fn failure(problem: Problem) -> Problem {
    problem.or_hint("nothing was pushed or tagged").verdict()
}

fn try_tools(
    image: &LoadedImage,
    claimed: &Tools,
    platform: &ImagePlatform,
    progress: &Progress,
) -> Result<Vec<Problem>> {
    let found = image.tools(&Vec::from_iter(claimed.0.keys().copied()))?;
    let mut failures = Vec::new();
    for (tool, claim) in &claimed.0 {
        match found.get(*tool) {
            Some(real) if real == claim => {}
            None | Some(Installed::Unnumbered) => {
                progress.warn(&format!(
                    "not proved: that {tool} is {claim}, because it does not print a version"
                ));
            }
            Some(real) => failures.push(failure(
                problem!("{tool} is recorded as {claim}, but in the {platform} image it is {real}")
                    .hint(
                        "fix [image.tools] in tfbake.toml, and run `tfbake mirror --upgrade-base`",
                    ),
            )),
        }
    }
    Ok(failures)
}

fn try_cases(
    image: &LoadedImage,
    cases: &Cases,
    platform: &ImagePlatform,
    progress: &Progress,
) -> Result<Vec<Problem>> {
    let mut transcript = Transcript::default();
    let mut waiting = cases.iter().zip(1..);
    let mut announce_next = || {
        if let Some(((case, subjects), number)) = waiting.next() {
            let (program, subjects) = (case.action.program(), listing(subjects));
            progress.note(&format!("[{number}/{}] {program} for {subjects}", cases.len()));
        }
    };
    announce_next();
    let ending = image.run("sh", "-s", &script::render(cases.keys()), |line| {
        if transcript.push(line) {
            announce_next();
        }
    })?;
    let mut errors = BTreeMap::<_, BTreeSet<&String>>::new();
    for ((case, subjects), step) in cases.iter().zip(&transcript.steps) {
        // Terragrunt only fails again where its engine has.
        let is_news = |subject: &&String| {
            case.action != Action::TerragruntInit
                || !errors.values().any(|failed| failed.contains(subject))
        };
        let failed: Vec<&String> = subjects.iter().filter(is_news).collect();
        if !step.has_passed && !failed.is_empty() {
            errors.entry((case.action.program(), step.error())).or_default().extend(failed);
        }
    }
    let mut failures = Vec::new();
    for ((program, error), subjects) in errors {
        failures.push(failure(problem!(
            "in the {platform} image, with no network, {program} fails for {}:\n{}",
            listing(subjects),
            net::redact(&error)
        )));
    }
    if transcript.steps.len() < cases.len() {
        let said = transcript.rest + &ending.stderr;
        let hint = "--prove needs sh, cat, mkdir and rm in the image, and a container engine that \
                    can run its platform";
        let problem = problem!(
            "the proof in the {platform} image stopped early ({}):\n{}",
            ending.status,
            net::redact(said.trim())
        );
        failures.push(problem.hint(hint));
    }
    Ok(failures)
}
