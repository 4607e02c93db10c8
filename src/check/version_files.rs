//! The version files that a runner does not meet. No program reads them, so they stop no job; but
//! it then runs another version than its people do.

use std::collections::BTreeSet;

use super::baked_tools::bake;
use super::{Check, Runtime, engine};
use crate::scan::{Unit, VersionFiles};
use crate::tool::{Installed, Tool, ToolId, ToolVersion};

/// Returns a warning for each.
pub fn unmet(check: &Check) -> BTreeSet<String> {
    let mut warnings = BTreeSet::new();
    for runtime in check.runtimes.values() {
        for unit in &check.scan.units {
            let pick = engine::pick(unit, runtime);
            let engine = pick.engine.filter(|_| pick.is_on_path).map(Tool::from);
            let terragrunt = unit.toolchain.has_terragrunt.then_some(Tool::Terragrunt);
            for tool in engine.into_iter().chain(terragrunt) {
                warnings.extend(warning(unit, tool, runtime, &check.settings.version_files));
            }
        }
    }
    warnings
}

fn warning(unit: &Unit, tool: Tool, runtime: &Runtime, files: &VersionFiles) -> Option<String> {
    let Installed::Version(on_path) = runtime.tools.get(tool)? else { return None };
    let read = files.nearest(&unit.folder, tool).transpose()?;
    let (rule, place) = match read.and_then(|line| Ok((line.rule()?, line.place))) {
        Ok(found) => found,
        Err(error) => return Some(format!("not checked: a version file, because {error:#}")),
    };
    let on_path = ToolVersion::from(on_path.clone());
    if rule.allows(&on_path) {
        return None;
    }
    let further = runtime.baked_versions(tool).into_iter().find(|id| rule.allows(&id.version));
    let fix = if let Some(command) = further.map(ToolId::versioned_command) {
        format!(
            "make the job run {command} (with terraform_binary, for example), or change that file"
        )
    } else if runtime.baked.contains_key(tool.program()) {
        "remove version from its [[tool]], or make the two agree".to_owned()
    } else {
        format!("change that file, or {}", bake(tool, None, runtime))
    };
    Some(format!("{place} asks for {tool} {rule}, and the runner has {on_path}\n{fix}"))
}
