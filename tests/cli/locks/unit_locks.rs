//! Each unit's `.terraform.lock.hcl`: read as a pin, and written by `lock-units`.

use crate::support::{Lab, Run, requiring};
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
    lab.tfbake("check --against provider-mirror").exits(1).prints("lock-units");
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

#[test]
fn a_lock_file_is_a_gap_just_where_the_engines_refuse_it() {
    needs!("terraform");
    let lab = Lab::requiring(&[("acme/widget", "1.0.0")]);
    lab.tfbake("mirror").ok();
    let clean = "provider \"registry.terraform.io/acme/widget\" {\n  version = \"1.0.0\"\n}\n";
    let with = |line: &str| clean.replace('}', &format!("{line}\n}}"));
    let stale = "provider \"registry.terraform.io/acme/gone\" {\n version = \"1.0.0\"\n constraints = \"1\"\n}\n";
    let taken = [
        with("constraints = \">= 1.0.0, ~> 1.0\""),
        with("constraints = \"\""),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("{clean}module \"a\" {{}}\n"),
    ];
    let refused = [
        with("constraints = \">= 1.0\""),
        with("constraints = \"~> 1.0, >= 0.5.0\""),
        with("constraints = \"soon\""),
        with("note = \"x\""),
        with("note {}"),
        clean.replace("1.0.0", "1.0"),
        clean.replace("acme", "Acme"),
        clean.replace("registry.terraform.io/", ""),
        clean.replace(" {", " \"x\" {"),
        format!("{clean}note {{}}\n"),
        format!("{clean}note = 1\n"),
        format!("{clean}{stale}"),
        clean.to_owned()
            + &clean.replace("registry.terraform.io/acme/widget", "terraform.io/builtin/terraform"),
        clean.repeat(2),
        with("hashes = []"),
    ];
    for (texts, status) in [(&taken[..], 0), (&refused[..], 1)] {
        for text in texts {
            lab.write(LOCK, text);
            let report = lab.tfbake("check --against provider-mirror --json").exits(status).json();
            assert_eq!(report["gaps"][0]["kind"] == "lock-file", status == 1, "{text}");
            lab.offline("terraform", "init").within("unit").exits(status);
        }
    }

    lab.write(LOCK, with("constraints = \"= 1.0\"") + stale);
    lab.tfbake("mirror").ok().says("terraform init refuses the lock file");
    lab.tfbake("lock-units").ok();
    lab.tfbake("check --against provider-mirror").ok();
    lab.offline("terraform", "init").within("unit").ok();
}

#[test]
fn a_lock_file_that_init_may_not_complete_is_a_gap() {
    needs!("terraform");
    let lab = Lab::with_widget();
    let readonly = |run: Run| run.env("TF_CLI_ARGS_init", "-lockfile=readonly");
    lab.tfbake("mirror").ok();
    readonly(lab.tfbake("check --against provider-mirror")).exits(1).prints("-lockfile=readonly");
    readonly(lab.offline("terraform", "init")).within("unit").exits(1);
    lab.tfbake("lock-units").ok();
    readonly(lab.tfbake("check --against provider-mirror")).ok();
    readonly(lab.offline("terraform", "init")).within("unit").ok();
}

#[test]
fn an_upgrade_says_what_a_units_lock_holds_and_lock_units_moves_it() {
    needs!("terraform");
    let lab = Lab::requiring(&[("acme/widget", "~> 1.0"), ("hashicorp/tls", "~> 4.0")]);
    lab.tfbake("lock-units").ok();
    lab.tfbake("mirror --upgrade").ok().never_says("warning");
    lab.upstream.publish_stand_in("acme/widget", "1.3.0");
    lab.upstream.publish_stand_in("hashicorp/tls", "4.2.0");
    let held = format!("acme/widget stays at 1.2.0 because of {LOCK}; 1.3.0 is allowed");
    lab.tfbake("mirror --upgrade").ok().says(&held).says("4.2.0").says("lock-units --upgrade");
    lab.tfbake("mirror --upgrade-provider acme/widget").ok().says(&held).never_says("4.2.0");

    lab.tfbake("lock-units --upgrade-provider acme/widget").ok().says("from 1.2.0 to 1.3.0");
    assert!(lab.read(LOCK).contains("\"4.1.0\""));
    lab.tfbake("lock-units --upgrade").ok();
    let ours = lab.read(LOCK);
    lab.remove(LOCK);
    lab.run("terraform", "providers lock -platform=linux_amd64").within("unit").ok();
    assert_eq!(ours, lab.read(LOCK));
    lab.tfbake("mirror --upgrade").ok().never_says("hold");
    lab.offline("terraform", "init -lockfile=readonly").within("unit").ok();
}

#[test]
fn lock_units_takes_its_packages_from_the_mirror_beside_it() {
    for layout in ["packed", "unpacked"] {
        let lab = Lab::with_widget();
        lab.tfbake("lock-units").ok();
        let expected = lab.read(LOCK);
        lab.tfbake("mirror --layout").arg(layout).ok();
        lab.take_requests();
        for (removed, flags) in [("", ""), ("", "--offline"), ("tfbake.lock", "--offline")] {
            lab.remove(&format!("{LOCK} ../cache {removed}"));
            lab.tfbake(&format!("lock-units {flags}")).ok();
            assert_eq!(lab.read(LOCK), expected);
        }
        assert!(lab.take_requests().is_empty());
    }
}

#[test]
fn a_provider_that_lacks_a_platform_stops_only_its_own_units() {
    let lab = Lab::requiring(&[("acme/widget", "~> 1.0"), ("hashicorp/tls", "4.1.0")]);
    lab.publish_binary("acme/widget", "1.3.0", b"#!/bin/sh\n");
    lab.write("other/main.tf", requiring(&[("hashicorp/tls", "4.1.0")]));
    let said = lab.tfbake("lock-units --platform linux_amd64,darwin_arm64").exits(2);
    let said =
        said.says("was not built for darwin_arm64").says("no lock file was written for unit");
    said.prints("Wrote other/.terraform.lock.hcl");
    assert!(!lab.exists(LOCK));
}
