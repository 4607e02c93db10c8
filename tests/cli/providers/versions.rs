//! Which versions are chosen, and how `tfbake.lock` keeps them.

use crate::support::{Lab, requiring};

#[test]
fn units_that_disagree_each_get_their_version() {
    let lab = Lab::with_widget();
    lab.write("new/main.tf", requiring(&[("acme/widget", ">= 2")]));
    lab.tfbake("mirror").ok();
    assert_eq!(lab.mirrored(), ["widget_1.2.0_linux_amd64", "widget_2.0.0_linux_amd64"]);
    lab.tfbake("scan --versions-tf").exits(2).says("new").says("unit");
}

#[test]
fn the_lock_holds_until_an_upgrade_is_asked_for() {
    let lab = Lab::requiring(&[("acme/widget", "~> 1.0"), ("hashicorp/tls", "~> 4.0")]);
    lab.tfbake("mirror").ok();
    lab.upstream.publish_stand_in("acme/widget", "1.3.0");
    lab.upstream.publish_stand_in("hashicorp/tls", "4.2.0");
    lab.tfbake("mirror").ok().never_says("1.3.0");
    lab.tfbake("mirror --upgrade-provider acme/widget").ok().says("1.3.0").never_says("4.2.0");
    lab.tfbake("mirror --upgrade").ok().says("4.2.0");
    assert!(!lab.read("tfbake.lock").contains("1.2.0"));
}

#[test]
fn locked_refuses_any_change() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror --locked").exits(1).says("--locked");
    lab.tfbake("mirror").ok();
    let lock = lab.read("tfbake.lock");
    lab.write("tfbake.lock", format!("\u{feff}{}", lock.replace('\n', "\r\n")));
    lab.tfbake("mirror --locked").ok();
    lab.require(&[("acme/widget", "2.0.0")]);
    lab.tfbake("mirror --locked").exits(1).says("2.0.0");
    assert_eq!(lab.mirrored(), ["widget_1.2.0_linux_amd64"]);
}

#[test]
fn a_unit_that_is_moved_by_another_is_named() {
    let lab = Lab::requiring(&[("acme/widget", ">= 1.0")]);
    lab.write("other/main.tf", requiring(&[("acme/widget", "1.0.0")]));
    lab.upstream.publish_stand_in("acme/widget", "2.0.0");
    lab.tfbake("mirror").ok();
    lab.upstream.publish_stand_in("acme/widget", "3.0.0");
    lab.write("other/main.tf", requiring(&[("acme/widget", "3.0.0")]));
    let moves = lab.tfbake("mirror --json").ok().json()["moves"].to_string();
    assert!(
        moves.contains("unit") && moves.contains("2.0.0") && moves.contains("3.0.0"),
        "{moves}"
    );
}

#[test]
fn a_providers_last_version_stays_until_it_is_pruned() {
    let lab = Lab::requiring(&[("acme/widget", "1.2.0"), ("hashicorp/tls", "4.1.0")]);
    lab.tfbake("mirror").ok();
    lab.require(&[("acme/widget", "2.0.0")]);
    lab.tfbake("mirror").ok();
    assert!(lab.read("tfbake.lock").contains("hashicorp/tls"));
    let said = lab.tfbake("mirror --prune").ok().says("`terraform init` fails if a state");
    said.says("\n    registry.terraform.io/hashicorp/tls\n").never_says("acme/widget\n");
    assert!(!lab.read("tfbake.lock").contains("hashicorp/tls"));
    assert_eq!(lab.mirrored(), ["widget_2.0.0_linux_amd64"]);
    assert!(!lab.exists("provider-mirror/registry.terraform.io/acme/widget/1.2.0.json"));
}

#[test]
fn a_run_on_fewer_paths_or_platforms_drops_nothing() {
    let lab = Lab::with_widget();
    lab.write("new/main.tf", requiring(&[("acme/widget", "2.0.0")]));
    lab.write(
        "tfbake.toml",
        "paths = ['unit', 'new']\nplatforms = ['linux_amd64', 'darwin_arm64']",
    );
    lab.tfbake("mirror").ok();
    let lock = lab.read("tfbake.lock");
    lab.tfbake("mirror new --prune").ok();
    lab.tfbake("mirror --platform linux_amd64 --prune").ok();
    assert_eq!((lab.read("tfbake.lock"), lab.mirrored().len()), (lock, 4));
}

#[test]
fn constraints_that_cannot_all_hold_are_shown_with_their_origins() {
    let lab = Lab::with_widget();
    lab.write("unit/call.tf", "module \"a\" {\n  source = \"../modules/a\"\n}\n");
    lab.write("modules/a/versions.tf", requiring(&[("acme/widget", ">= 2")]));
    let said = lab.tfbake("mirror").exits(2);
    said.says("~> 1.0").says("unit/main.tf:3").says(">= 2.0.0").says("modules/a/versions.tf:3");
}

#[test]
fn a_missing_platform_never_leads_to_an_older_version() {
    let lab = Lab::with_widget();
    lab.publish_binary("acme/widget", "1.3.0", b"#!/bin/sh\n");
    let said = lab.tfbake("mirror --platform linux_amd64,linux_arm64").exits(2);
    said.says("1.3.0").says("linux_arm64");
    assert!(lab.mirrored().is_empty());
}

#[test]
fn a_provider_that_only_the_settings_name_is_mirrored() {
    let lab = Lab::with_widget();
    lab.write("tfbake.toml", "[[provider]]\nsource = 'hashicorp/tls'\nversion = '~> 4.0.0'\n");
    lab.tfbake("mirror").ok();
    assert_eq!(lab.mirrored(), ["widget_1.2.0_linux_amd64", "tls_4.0.6_linux_amd64"]);
}

#[test]
fn pin_from_upgrades_nothing() {
    needs!("terraform");
    let lab = Lab::requiring(&[("acme/widget", "1.0.0")]);
    lab.run("terraform", "providers mirror -platform=linux_amd64 ../old").within("unit").ok();
    lab.require(&[("acme/widget", "~> 1.0"), ("hashicorp/tls", "~> 4.0")]);
    lab.tfbake("mirror --pin-from old").ok();
    assert_eq!(lab.mirrored(), ["widget_1.0.0_linux_amd64", "tls_4.1.0_linux_amd64"]);
}

#[test]
fn a_run_lists_what_it_has_changed_and_counts_the_rest() {
    let lab = Lab::requiring(&[("acme/widget", "1.0.0"), ("hashicorp/tls", "4.1.0")]);
    lab.tfbake("mirror").ok().prints("Added  hashicorp/tls");
    lab.require(&[("acme/widget", "2.0.0"), ("hashicorp/tls", "4.1.0")]);
    let said = lab
        .tfbake("mirror")
        .ok()
        .prints("Removed  acme/widget  1.0.0")
        .prints("Added    acme/widget  2.0.0");
    said.prints("2 packages").never_says("tls");
    lab.remove("provider-mirror");
    assert_eq!(
        lab.tfbake("mirror").ok().stdout,
        "2 packages in provider-mirror; tfbake.lock is unchanged\n"
    );
}
