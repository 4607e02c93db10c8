//! Whether `init` will get a remote module.

use super::Check;
use super::findings::{Finding, GapKind};
use super::runtime::Launcher;
use crate::artifact::ArtifactKind;
use crate::fetch::module::ReachableHosts;
use crate::launcher::LINK_FOLDER;
use crate::scan::{LIBRARIES, RemoteModule};
use crate::support::phrase::listing;

pub fn judge(check: &Check, module: &RemoteModule) -> Option<Finding> {
    let (detail, fix) = fault(check, module)?;
    Some(Finding::new(GapKind::RemoteModule, &module.source, detail, fix))
}

/// Returns the fault with its fix.
fn fault(check: &Check, module: &RemoteModule) -> Option<(String, String)> {
    let rebuild = check.rebuild;
    if let Some(lack) = &module.lack {
        let mut fix = rebuild.to_string();
        if let ReachableHosts::All = check.settings.module_hosts {
            // The launcher answers for a source of which anything is baked.
            fix = format!("to remove the baked modules, {}", rebuild.with(" --prune"));
        } else if module.place.file.split('/').any(|folder| LIBRARIES.contains(&folder)) {
            fix += "\nif this is a template, add its folder to exclude in tfbake.toml instead";
        } else if !check.contents.pins.has(ArtifactKind::Module) {
            fix += "\n\
                 if runners fetch their own modules, set modules = \"skip\" in tfbake.toml \
                 instead";
        }
        return Some((lack.clone(), fix));
    }
    let damaged = check.contents.damaged_modules();
    // The target has the pin, and the scan says why the file could not be fetched.
    if module.is_unavailable && damaged.is_empty() {
        return None;
    }
    if let Some(damage) = module.pins.iter().find_map(|pin| damaged.get(&pin.id)) {
        return Some((damage.to_string(), format!("copy the mirror again, or {rebuild}")));
    }
    if !module.pins.is_empty()
        && let Some(fault) = check.contents.launcher_fault()
    {
        let fix =
            format!("keep the launcher unchanged and first on PATH, or {rebuild} as the last step");
        return Some((format!("it is baked, but {fault}"), fix));
    }
    if !module.pins.is_empty()
        && check.runtimes.values().any(|runtime| runtime.launcher == Launcher::OffPath)
    {
        let detail = format!(
            "it is baked, but this job's PATH does not have the launcher's folder, \
                 {LINK_FOLDER}"
        );
        return Some((detail, "put that folder first on PATH".to_owned()));
    }
    let outside = module.hosts_outside(&check.settings.module_hosts);
    if outside.is_empty() {
        return None;
    }
    let (detail, fix) = if !module.can_be_baked {
        ("such a source cannot be baked", "copy the module into the repository".to_owned())
    } else {
        (
            "no baked copy of it can be used",
            format!("{rebuild}, and fix any error about this module"),
        )
    };
    Some((
        format!("{detail}, so `terraform init` fetches this from {}", listing(&outside)),
        format!(
            "{fix}\n\
             if runners can reach the host, put this in tfbake.toml instead:\n\
             reachable_hosts = {outside:?}"
        ),
    ))
}
