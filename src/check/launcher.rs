//! What a unit's job misses in a runner that has no launcher. `module` judges baked modules.

use super::findings::{Finding, Findings, GapKind, Unchecked};
use super::runtime::Launcher;
use super::{CheckSettings, Runtime};
use crate::image::write::LauncherNeed;
use crate::launcher::LINK_FOLDER;
use crate::scan::Unit;
use crate::tool::terragrunt;

pub fn judge(unit: &Unit, runtime: &Runtime, settings: &CheckSettings, findings: &mut Findings) {
    let fix = match runtime.launcher {
        Launcher::InForce => return,
        Launcher::OffPath => format!("put {LINK_FOLDER} first on PATH"),
        Launcher::Absent => "build the runner with launcher = true under [image]".to_owned(),
    };
    match LauncherNeed::of(unit, &runtime.variables) {
        Some(LauncherNeed::CacheServer) => {
            let mut hosts = terragrunt::cached_registries(&runtime.variables);
            hosts.retain(|host| !settings.reachable_hosts.contains(&host.to_ascii()));
            let Some(host) = hosts.first() else { return };
            let detail = format!(
                "without the launcher, Terragrunt's cache server asks {host}, and may fail or hang"
            );
            let fix = format!("{fix}, or turn TG_PROVIDER_CACHE off");
            let finding = Finding::new(GapKind::CacheServer, "TG_PROVIDER_CACHE", detail, fix);
            findings.gap(finding, &unit.path, []);
        }
        Some(LauncherNeed::Login) if settings.customisation.launcher.is_wanted != Some(false) => {
            let reason =
                "the job's logins, as the runner hides ~/.terraformrc without the launcher";
            let fix = format!("{fix} or, with every login in TF_TOKEN_*, set launcher = false");
            findings.unchecked(Unchecked::new(reason, &fix), &unit.path, []);
        }
        _ => {}
    }
}
