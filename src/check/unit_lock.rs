//! Whether `init` takes a unit's `.terraform.lock.hcl`, whatever the mirror holds.

use super::findings::{Finding, GapKind, Unchecked};
use super::{Check, Findings};
use crate::provider::Address;
use crate::scan::{ExtraProvider, Unit};

const LOCK_UNITS: &str = "run `tfbake lock-units`";

/// `is_readonly_in_runner` tells whether the runner's own variables give `-lockfile=readonly`.
pub fn judge(check: &Check, unit: &Unit, is_readonly_in_runner: bool, findings: &mut Findings) {
    if let Some(cause) = &unit.lock_refusal {
        let finding = Finding {
            kind: GapKind::LockFile,
            message: GapKind::LockFile.headline().to_owned(),
            detail: cause.reason.clone(),
            fix: format!("fix that file, or {LOCK_UNITS}"),
            provider: None,
        };
        return findings.gap(finding, &unit.path, [cause.place.clone()]);
    }
    let readonly = match &unit.readonly_lock {
        Some(_) => "`terraform init` runs with -lockfile=readonly",
        None if is_readonly_in_runner => {
            "the runner's TF_CLI_ARGS give `terraform init` -lockfile=readonly"
        }
        None => return,
    };
    let place = || unit.readonly_lock.clone();

    let is_locked = |address| unit.lock.as_ref().is_some_and(|it| it.pins.0.contains_key(address));
    for requirement in unit.providers.iter().filter(|it| !is_locked(&it.address)) {
        let subject = format!("it does not have {}", requirement.address);
        let detail = format!("{readonly}, so it may not add the entry");
        let finding = Finding::new(GapKind::LockFile, &subject, detail, LOCK_UNITS.to_owned());
        findings.gap(finding, &unit.path, place());
    }
    for address in unit.spare_lock_entries() {
        if unit.has_backend && is_in_a_state(check, address) {
            continue;
        }
        let is_declared = |extra: &ExtraProvider| extra.requirement.address == *address;
        if unit.has_backend && check.scan.extra_providers.iter().any(is_declared) {
            let reason = format!(
                "whether the state still has {address}, without which `terraform init` refuses \
                 the lock file's entry for it under -lockfile=readonly"
            );
            findings.unchecked(
                Unchecked::new(&reason, "give the state with --state"),
                &unit.path,
                place(),
            );
            continue;
        }
        let subject = format!("it has {address}, which the unit does not need");
        let detail = format!("{readonly}, so it may not remove the entry");
        let mut fix = "run `TF_CLI_ARGS_init=-lockfile=readonly tfbake lock-units`".to_owned();
        if unit.has_backend {
            fix += "\nif the state still has that provider, add a [[provider]] for it instead";
        }
        findings.gap(Finding::new(GapKind::LockFile, &subject, detail, fix), &unit.path, place());
    }
}

fn is_in_a_state(check: &Check, address: &Address) -> bool {
    check.states.iter().any(|state| state.providers.contains(address))
}
