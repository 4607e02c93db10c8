//! Each unit's `.terraform.lock.hcl`: read as a pin, and written by `lock-units`.

use crate::support::{Lab, requiring};
use crate::upstream::package;

const LOCK: &str = "unit/.terraform.lock.hcl";

fn locked(version: &str, hashes: &[String]) -> String {
    format!(
        "provider \"registry.terraform.io/acme/widget\" {{\n  version = \"{version}\"\n  hashes = {hashes:?}\n}}\n"
    )
}

/// What `init` on a Mac writes: that platform's h1, and every platform's zh.
fn made_on_a_mac() -> String {
    let zip = |platform| package::stand_in("acme/widget", "1.0.0", platform);
    let zh = |platform| format!("zh:{}", package::sha256(zip(platform)));
    locked("1.0.0", &[package::h1(&zip("darwin_arm64")), zh("darwin_arm64"), zh("linux_amd64")])
}

#[test]
fn an_incomplete_lock_keeps_its_pins_and_the_rest_is_resolved() {
    let lab = Lab::requiring(&[("acme/widget", "~> 1.0"), ("hashicorp/tls", "~> 4.0")]);
    lab.write(LOCK, made_on_a_mac());
    lab.tfbake("mirror").ok();
    assert_eq!(lab.mirrored(), ["widget_1.0.0_linux_amd64", "tls_4.1.0_linux_amd64"]);
}

#[test]
fn a_package_that_the_units_hashes_rule_out_is_refused() {
    let lab = Lab::with_widget();
    lab.write(LOCK, locked("1.0.0", &[format!("zh:{}", package::sha256("other"))]));
    lab.tfbake("mirror").exits(1).says(LOCK);
    assert!(lab.mirrored().is_empty());
}

#[test]
fn a_macs_lock_against_the_unpacked_layout_is_foreseen_and_mended() {
    needs!("terraform");
    let lab = Lab::requiring(&[("acme/widget", "1.0.0")]);
    lab.tfbake("mirror --layout unpacked").ok();
    lab.write(LOCK, made_on_a_mac());
    lab.offline("terraform", "init").within("unit").exits(1);
    lab.tfbake("check --against provider-mirror").exits(1).says("lock-units");
    let build = "build --layout unpacked --base scratch --tag registry.example/runner:v1";
    lab.tfbake(build).exits(1).says("lock-units");
    lab.tfbake("lock-units").ok();
    lab.tfbake("check --against provider-mirror").ok();
    lab.offline("terraform", "init -lockfile=readonly").within("unit").ok();
}

#[test]
fn lock_units_writes_what_the_engines_write() {
    needs!("terraform", "tofu");
    for (engine, program) in [("terraform", "terraform"), ("opentofu", "tofu")] {
        let lab = Lab::requiring(&[("acme/widget", "<2,>=1"), ("hashicorp/tls", "~>4")]);
        let lock = "providers lock -platform=linux_amd64 -platform=darwin_arm64";
        lab.run(program, lock).within("unit").ok();
        let theirs = lab.read(LOCK);
        lab.remove(LOCK);
        lab.tfbake("lock-units --platform linux_amd64,darwin_arm64 --engine").arg(engine).ok();
        assert_eq!(lab.read(LOCK), theirs);
    }
}

#[test]
fn lock_units_fetches_a_package_once_and_keeps_pins() {
    let lab = Lab::with_widget();
    lab.write(LOCK, made_on_a_mac());
    for unit in 0..20 {
        lab.write(&format!("u{unit}/main.tf"), requiring(&[("acme/widget", "2.0.0")]));
    }
    lab.tfbake("lock-units").ok();
    assert_eq!(lab.take_paths(".zip").len(), 2);
    assert!(lab.read("u19/.terraform.lock.hcl").contains("\"2.0.0\""));
    let mac = package::h1(&package::stand_in("acme/widget", "1.0.0", "darwin_arm64"));
    assert!(lab.read(LOCK).contains("\"1.0.0\"") && lab.read(LOCK).contains(&mac));
}
