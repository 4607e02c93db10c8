//! Compares a unit's version constraints, and the features that it uses, with the tools of the runner.

use super::baked_tools::bake;
use super::engine::{self, Pick};
use super::findings::{Finding, GapKind, Unchecked};
use super::{Findings, Runtime};
use crate::provider::{Engine, Version};
use crate::scan::{ConstraintKey, ToolConstraint, Toolchain, Unit};
use crate::support::go_version::{self, Undecided};
use crate::tool::{Feature, FeatureOrigin, Installed, Tool, ToolId};

const RECORD: &str = "run `tfbake mirror` where Docker or Podman can run the base\n\
     or set the version under [image.tools] in tfbake.toml, or bake it with [[tool]]";
const OFFICIAL: &str = "build on a base with an official release of it";

pub struct ToolCheck<'a> {
    pub runtime: &'a Runtime,
    /// These are those of the project. Each folder is one unit for each of them.
    pub engines: &'a [Engine],
}

enum Answer {
    Met,
    Unmet(Finding),
    Unknown(Unchecked),
}

impl ToolCheck<'_> {
    pub fn judge(&self, unit: &Unit, findings: &mut Findings) {
        if self.runtime.has_no_tools() {
            let reason = "the tools, because the base has no terraform, tofu or terragrunt";
            let fix = "bake them with [[tool]] in tfbake.toml, or set the versions that are installed \
                 later under [image.tools]";
            return findings.unchecked(Unchecked::new(reason, fix), &unit.path, []);
        }
        let pick = engine::pick(unit, self.runtime);
        let is_judged_as_other = pick
            .engine
            .is_some_and(|engine| engine != unit.engine && self.engines.contains(&engine));
        if is_judged_as_other {
            return;
        }
        let binary = unit.toolchain.binary.as_ref().map(|binary| binary.place.clone());
        if let Some(finding) = engine::judge(unit, &pick, self.runtime) {
            return findings.gap(finding, &unit.path, binary);
        }
        if let Some(unchecked) = engine::unchecked(unit, &pick, self.runtime, self.engines) {
            findings.unchecked(unchecked, &unit.path, binary);
        }
        let Toolchain { constraints, features, .. } = &unit.toolchain;
        let of_constraints =
            constraints.iter().map(|it| (self.answer(it, unit, &pick), &it.setting.place));
        let of_features = features.iter().map(|(it, place)| (self.has(*it, &pick), place));
        for (answer, place) in of_constraints.chain(of_features) {
            let place = [place.clone()];
            match answer {
                Answer::Met => {}
                Answer::Unmet(finding) => findings.gap(finding, &unit.path, place),
                Answer::Unknown(unchecked) => findings.unchecked(unchecked, &unit.path, place),
            }
        }
    }

    /// Returns what the job runs as this program, which for its engine may be a further version.
    fn installed(&self, tool: Tool, pick: &Pick) -> Option<Installed> {
        let picked = self.picked(pick).filter(|id| id.name.known() == Some(tool));
        let version = picked.and_then(|id| id.version.numbered());
        version.map(Installed::Version).or_else(|| self.runtime.tools.get(tool).cloned())
    }

    /// Returns the baked tool that the pick names by its version.
    fn picked(&self, pick: &Pick) -> Option<&ToolId> {
        self.runtime.baked_as(pick.own_program.as_ref()?)
    }

    /// Returns the command of a baked version that meets all of the unit's constraints.
    fn command_that_serves(&self, unit: &Unit, tool: Tool) -> Option<String> {
        let engine = tool.engine().unwrap_or(unit.engine);
        let serves = |id: &&ToolId| {
            let mut own = unit.toolchain.constraints.iter().filter(|it| it.subject(engine) == tool);
            id.version.numbered().is_some_and(|version| !own.any(|it| it.rules_out(tool, &version)))
        };
        self.runtime.baked_versions(tool).into_iter().find(serves).map(ToolId::versioned_command)
    }

    fn has(&self, feature: Feature, pick: &Pick) -> Answer {
        let FeatureOrigin { name, tool, since, experiment } = feature.origin();
        let since = Version::stable(since);
        let unknown = |reason: String, fix: &str| {
            let subject = format!("{name}, which needs {tool} {since} or later, because {reason}");
            Answer::Unknown(Unchecked::new(&subject, fix))
        };
        let version = match self.installed(tool, pick) {
            Some(Installed::Version(version)) => version,
            Some(Installed::Unnumbered) => {
                return unknown(format!("{tool} was built without its version number"), OFFICIAL);
            }
            Some(Installed::Absent) | None => {
                return unknown(format!("the version of {tool} is not known"), RECORD);
            }
        };
        let fix = format!(
            "build on a base with {tool} {since} or later, or {}",
            bake(tool, Some(&format!(">= {since}")), self.runtime)
        );
        match experiment {
            _ if version.numbers >= since.numbers => Answer::Met,
            Some((experiment, first)) if version.numbers >= first => {
                unknown(format!("{version} has it only with --experiment {experiment}"), &fix)
            }
            _ => {
                let detail = format!("the runner has {tool} {version}");
                let subject = format!("{name} needs {tool} {since}");
                Answer::Unmet(Finding::new(GapKind::ToolVersion, &subject, detail, fix))
            }
        }
    }

    fn answer(&self, constraint: &ToolConstraint, unit: &Unit, pick: &Pick) -> Answer {
        let key = constraint.key;
        let unknown = |reason: &str, fix: &str| {
            Answer::Unknown(Unchecked::new(&format!("{}, as {reason}", key.name()), fix))
        };
        let tool = match pick.engine {
            _ if key == ConstraintKey::TerragruntVersionConstraint => Tool::Terragrunt,
            Some(engine) if pick.is_on_path || self.picked(pick).is_some() => engine.into(),
            _ => return unknown("Terragrunt's engine is not the one on PATH", engine::PROVE),
        };
        let installed = self.installed(tool, pick);
        let version = match &installed {
            // The programs go by their numbers alone, also as prereleases.
            Some(Installed::Version(version)) => Version::stable(version.numbers),
            Some(Installed::Unnumbered) => Version::stable([0; 3]),
            Some(Installed::Absent) | None => {
                return unknown(&format!("the version of {tool} is not known"), RECORD);
            }
        };
        if !constraint.is_heeded_by(tool, &version) {
            return Answer::Met;
        }
        let Some(text) = &constraint.setting.text else {
            return unknown(
                "a scan cannot know its value",
                "write the value in the file, or set its variable",
            );
        };
        let is_unnumbered = installed == Some(Installed::Unnumbered);
        match go_version::check(&version.to_string(), text) {
            Err(Undecided::Unsupported(_)) => {
                unknown("tfbake cannot read it", "write terms such as \">= 1.5, < 2.0\"")
            }
            Err(Undecided::Malformed(_)) => refused(key, tool, "is not a version constraint"),
            Ok(_) if !key.is_terragrunts() && go_version::names_a_prerelease(text) => {
                refused(key, tool, "names a prerelease")
            }
            Ok(true) if is_unnumbered => unknown(
                "terragrunt was built without its version number, and reports 0.0.0",
                OFFICIAL,
            ),
            Ok(true) => Answer::Met,
            Ok(false) => {
                let mut detail = format!("the runner has {tool} {version}");
                if is_unnumbered {
                    detail += ", because it was built without its version number";
                }
                let fix = match self.command_that_serves(unit, tool) {
                    Some(command) if unit.toolchain.has_terragrunt && tool != Tool::Terragrunt => {
                        format!(
                            "set terraform_binary = \"{command}\" for the unit, and no TG_TF_PATH in the job"
                        )
                    }
                    // Which name the job types is in no file that a scan reads.
                    Some(command) => {
                        let reason = format!(
                            "{tool} {version} does not meet it, and the job must run {command}"
                        );
                        return unknown(
                            &reason,
                            "make the job run that command; Atlantis does so by itself",
                        );
                    }
                    None => format!(
                        "change the constraint, or {}",
                        bake(tool, Some(text), self.runtime)
                    ),
                };
                let subject = format!("{} {}", key.name(), text.trim());
                Answer::Unmet(Finding::new(GapKind::ToolVersion, &subject, detail, fix))
            }
        }
    }
}

/// The text is not shown, as one that is no constraint may be anything.
fn refused(key: ConstraintKey, tool: Tool, fault: &str) -> Answer {
    let program = if key.is_terragrunts() { Tool::Terragrunt } else { tool };
    let detail = format!("it {fault}, which {program} refuses");
    let fix = "write terms such as \">= 1.5, < 2.0\"".to_owned();
    Answer::Unmet(Finding::new(GapKind::ToolVersion, key.name(), detail, fix))
}
