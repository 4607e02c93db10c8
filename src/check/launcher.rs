//! What the launcher changes for a unit's job, or what the job misses without it. `module` judges
//! baked modules.

use super::findings::{Finding, Findings, GapKind, Unchecked};
use super::runtime::Launcher;
use super::{Check, CheckSettings, Runtime};
use crate::fetch::hosts::CONFIG_VARIABLE;
use crate::launcher::{LINK_FOLDER, READ_ANOTHER_VARIABLE, may_change};
use crate::scan::Unit;
use crate::tool::terragrunt;

pub fn judge(check: &Check, unit: &Unit, runtime: &Runtime, findings: &mut Findings) {
    judge_lack(unit, runtime, check.settings, findings);
    let changed = unit.toolchain.named_variables.iter().filter(|(name, _)| may_change(name));
    for (name, place) in changed.filter(|_| is_terragrunts_proxy(check, runtime)) {
        let detail =
            "the launcher gives Terragrunt its own value, so get_env does not read the job's";
        let finding = Finding::new(
            GapKind::ChangedVariable,
            name,
            detail.into(),
            READ_ANOTHER_VARIABLE.into(),
        );
        findings.gap(finding, &unit.path, [place.clone()]);
    }
}

fn is_terragrunts_proxy(check: &Check, runtime: &Runtime) -> bool {
    let has_baked_host = check.contents.modules().iter().any(|pin| pin.id.origin().is_some());
    runtime.launcher != Launcher::Absent
        && (has_baked_host || terragrunt::has_cache_server(&runtime.variables))
}

fn judge_lack(unit: &Unit, runtime: &Runtime, settings: &CheckSettings, findings: &mut Findings) {
    let fix = match runtime.launcher {
        Launcher::InForce => return,
        Launcher::Outdated => "build the runner again with this tfbake".to_owned(),
        Launcher::OffPath => {
            format!("do not change the launcher, and keep {LINK_FOLDER} first on PATH")
        }
        Launcher::Absent => "build the runner with launcher = true under [image]".to_owned(),
    };
    if let Some(place) = &unit.toolchain.backend_on_baked_host
        && runtime.launcher == Launcher::Outdated
    {
        let detail = "its host's modules are baked, and this runner's launcher is too old to forward \
             other requests";
        let finding =
            Finding::new(GapKind::Launcher, "the state backend", detail.into(), fix.clone());
        findings.gap(finding, &unit.path, [place.clone()]);
    }

    let mut hosts = terragrunt::cached_registries(&runtime.variables);
    hosts.retain(|host| !settings.reachable_hosts.contains(&host.to_ascii()));
    if let Some(host) = hosts.first().filter(|_| unit.toolchain.has_terragrunt) {
        let detail = format!("Terragrunt's cache server asks {host}, and may fail or hang");
        let fix = format!("{fix}, or turn TG_PROVIDER_CACHE off");
        findings.gap(
            Finding::new(GapKind::Launcher, "TG_PROVIDER_CACHE", detail, fix),
            &unit.path,
            [],
        );
    }

    let hides_logins = runtime.variables.get(CONFIG_VARIABLE).is_some();
    let is_declined = settings.customisation.launcher.is_wanted == Some(false);
    if unit.may_need_login() && hides_logins && !is_declined {
        let reason = "the job's logins, because the runner hides those in ~/.terraformrc";
        let fix = format!("{fix}\nif every login is in TF_TOKEN_*, set launcher = false instead");
        findings.unchecked(Unchecked::new(reason, &fix), &unit.path, []);
    }
}
