//! Units' lock files under `-lockfile=readonly`, which `init` may not change.

use crate::support::Lab;
use crate::support::job::widget;

const READONLY: (&str, &str) = ("TF_CLI_ARGS_init", "-lockfile=readonly");
const BACKEND: &str = "terraform {\n  backend \"http\" {}\n}\n";

/// Its unit has locked tls too, and no longer needs that.
fn with_a_spare_entry() -> Lab {
    let lab = Lab::requiring(&[("acme/widget", "1.0.0"), ("hashicorp/tls", "4.1.0")]);
    lab.tfbake("lock-units").ok();
    lab.write("unit/main.tf", widget("1.0.0"));
    lab.tfbake("mirror").ok();
    lab
}

#[test]
fn an_entry_too_many_fails_check_as_it_fails_init() {
    needs!("terraform");
    let lab = with_a_spare_entry();
    let init = || lab.offline("terraform", "init -lockfile=readonly").within("unit");
    let check = || lab.tfbake("check").env(READONLY.0, READONLY.1);
    let build = "build --base scratch --tag registry.example/a:v1";
    lab.tfbake("check").ok();
    init().exits(1).says("Provider dependency changes detected");
    check().exits(1).prints("it has registry.terraform.io/hashicorp/tls");
    let said = lab.tfbake(&format!("{build} --env {}={}", READONLY.0, READONLY.1)).exits(1);
    said.prints("it has registry.terraform.io/hashicorp/tls");

    lab.tfbake("lock-units").ok().says("Removed registry.terraform.io/hashicorp/tls");
    check().ok();
    init().ok();
    lab.write("unit/main.tf", "");
    check().exits(1).prints("acme/widget");
    lab.tfbake("lock-units").ok();
    init().ok();
}

#[test]
fn a_remote_state_may_still_need_the_entry() {
    let lab = with_a_spare_entry();
    lab.write("unit/backend.tf", BACKEND);
    let check = |flags: &str| lab.tfbake(&format!("check {flags}")).env(READONLY.0, READONLY.1);
    check("").exits(1).prints("add a [[provider]]");
    let lock_units = || lab.tfbake("lock-units").env(READONLY.0, READONLY.1).ok();
    let whole = lab.read("unit/.terraform.lock.hcl");
    lab.tfbake("lock-units").ok().prints("1 unchanged");
    lock_units().says("Removed");
    lab.write("unit/.terraform.lock.hcl", whole);

    lab.write("tfbake.toml", "[[provider]]\nsource = 'hashicorp/tls'");
    lab.tfbake("mirror").ok();
    lock_units().never_says("Removed");
    check("").ok().says("not checked: whether the state still has");
    let resource = r#"{"provider": "provider[\"registry.terraform.io/hashicorp/tls\"]"}"#;
    lab.write("state", format!(r#"{{"version": 4, "resources": [{resource}]}}"#));
    check("--state state --strict").ok();
}
