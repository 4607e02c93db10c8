//! Whether a target has the tools that `[[tool]]` asks for.

use super::findings::{Finding, Findings, GapKind};
use super::{Check, Runtime};
use crate::artifact::ArtifactId;
use crate::resolve::ToolEntry;
use crate::support::phrase::listing;
use crate::support::platform::Platform;
use crate::tool::{Installed, Tool, ToolVersion, VersionRule};

/// Returns the lines that bake the program, to end a fix with. `version` is a constraint.
pub fn bake(tool: Tool, version: Option<&str>, runtime: &Runtime) -> String {
    let is_baked = runtime.baked.contains_key(tool.program());
    let action = if is_baked { "change its [[tool]] to have" } else { "bake it, with" };
    let mut lines = format!("{action} this in tfbake.toml:\n[[tool]]\nname = \"{tool}\"");
    if let Some(version) = version.map(str::trim) {
        // To the engines a bare 1.9 is 1.9.0, which the setting wants spelt out.
        let operator = if VersionRule::of_setting(version).is_ok() { "" } else { "= " };
        lines += &format!("\nversion = {}", toml::Value::from(format!("{operator}{version}")));
    }
    lines
}

pub fn judge(check: &Check, findings: &mut Findings) {
    let rebuild = check.rebuild;
    for view in &check.contents.views {
        let mut faults =
            Vec::from_iter(view.image().and_then(|image| image.commands_fault.clone()));
        for (id, damage) in &view.contents.damage {
            if matches!(id, ArtifactId::Tool(id) if check.platforms.contains(&id.platform)) {
                faults.push(damage.problem(id).message);
            }
        }
        for fault in faults {
            let fix = format!("do not change the mirror or PATH in the image, or {rebuild}");
            let finding = Finding::new(GapKind::MissingTool, "a baked tool", fault, fix);
            for unit in &check.scan.units {
                findings.gap(finding.clone(), &unit.path, []);
            }
        }
    }
    for entry in check.settings.tools {
        let rules = entry.rules();
        for platform in check.platforms {
            let held = versions_held(check, entry, platform);
            for rule in rules.iter().filter(|rule| !held.iter().any(|it| rule.allows(it))) {
                let subject = format!("{} {rule} for {platform}", entry.name);
                let detail = match &held[..] {
                    [] => "a [[tool]] asks for it, but the job does not get that baked tool"
                        .to_owned(),
                    _ => format!("a [[tool]] asks for it, but the target has {}", listing(&held)),
                };
                let finding =
                    Finding::new(GapKind::MissingTool, &subject, detail, rebuild.to_string());
                findings.gap(finding, &entry.place.file, [entry.place.clone()]);
            }
        }
    }
}

fn versions_held(check: &Check, entry: &ToolEntry, platform: &Platform) -> Vec<ToolVersion> {
    let Some(runtime) = check.runtimes.get(platform) else {
        let ids = check.contents.pins.tools().map(|pin| &pin.id);
        let own = ids.filter(|id| id.name == entry.name && id.platform == *platform);
        return own.map(|id| id.version.clone()).collect();
    };
    let baked = runtime.baked.values().filter(|id| id.name == entry.name);
    let mut held = Vec::from_iter(baked.map(|id| id.version.clone()));
    // A runner from before the [[tool]] may have that version in its base.
    held.extend(installed(entry, runtime).filter(|_| check.is_of_an_image));
    held.sort();
    held.dedup();
    held
}

fn installed(entry: &ToolEntry, runtime: &Runtime) -> Option<ToolVersion> {
    match runtime.tools.get(entry.name.known()?)? {
        Installed::Version(version) => Some(version.clone().into()),
        Installed::Unnumbered | Installed::Absent => None,
    }
}
