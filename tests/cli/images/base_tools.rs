//! The versions of the base's tools: how they get on record, and where they show.

use serde_json::{Value, json};

use crate::support::Lab;
use crate::support::images::{BaseLayer, REGISTRY, docker_turn};
use crate::support::tools::DOCKER;

/// No container engine answers to it.
const UPGRADE_BLINDLY: &str = "mirror --upgrade-base --container-engine false";

fn configure(lab: &Lab, base: &str, more: &str) {
    lab.write(
        "tfbake.toml",
        format!("[image]\nbase = '{base}'\ntag = 'registry.example/a:v1'\n{more}"),
    );
}

fn tools_of_image(lab: &Lab) -> Value {
    let config = lab.archive("runner.tar").config();
    let label = config["config"]["Labels"]["tfbake.tools"].as_str();
    serde_json::from_str(label.unwrap_or("{}")).unwrap()
}

#[test]
fn the_real_tools_are_asked_once_and_recorded_in_the_lock_and_the_image() {
    needs!(DOCKER, REGISTRY, "skopeo", "terraform", "terragrunt", "busybox");
    let _turn = docker_turn();
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let base = lab.base_with_engines(&registry);
    configure(&lab, &base, "");
    let real = lab.run("terraform", "version -json").ok().json()["terraform_version"].clone();

    let tools =
        lab.tfbake("mirror --upgrade-base --json").ok().json()["base"]["tools"]["linux_amd64"]
            .clone();
    assert_eq!(
        [&tools["terraform"], &tools["tofu"], &tools["git"]],
        [&real, &json!("absent"), &json!("absent")]
    );
    assert!(tools["terragrunt"].is_string() && tools["terragrunt"] != "absent");
    lab.tfbake("build --locked").ok();
    assert_eq!(tools_of_image(&lab), tools);

    let lock = lab.read("tfbake.lock");
    lab.remove("tfbake.lock");
    lab.tfbake(UPGRADE_BLINDLY).ok().never_says("warning");
    assert_eq!(lab.read("tfbake.lock"), lock);
    configure(&lab, &base, "tools.terraform = '1.0.0'");
    lab.tfbake(UPGRADE_BLINDLY).ok().says("gives terraform as 1.0.0").says(real.as_str().unwrap());
}

#[test]
fn a_record_is_of_one_digest_and_diff_shows_how_it_moves() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let base = lab.small_base(&registry);
    configure(&lab, &base, "tools = { terraform = '1.9.8', git = '2.47.3' }");
    lab.tfbake(UPGRADE_BLINDLY).ok().says("tofu, terragrunt on linux_amd64").says("[image.tools]");
    lab.tfbake("build --locked --output old.tar").ok();
    lab.write("old.lock", lab.read("tfbake.lock"));
    lab.tfbake("diff old.lock old.tar").ok();

    lab.push_base(&base, &[("amd64", &BaseLayer::marked("newer"))], &json!({}));
    configure(&lab, &base, "tools = { terraform = 'v1.15.5', git = '2.47.3' }");
    lab.tfbake(UPGRADE_BLINDLY).ok();
    for old in ["old.lock", "old.tar"] {
        let said = lab.tfbake(&format!("diff {old} tfbake.lock")).exits(1);
        said.prints("- after: ").prints("- terraform 1.9.8 → 1.15.5\n").never_says("git");
    }

    configure(&lab, &base, "");
    lab.write_script("git", "true");
    lab.tfbake("build --locked --add git:/usr/bin/").ok();
    assert_eq!(tools_of_image(&lab), json!({"terraform": "1.15.5"}));
    lab.push_base(&base, &[("amd64", &BaseLayer::marked("newest"))], &json!({}));
    lab.tfbake("build").ok().says("no longer known");
    assert_eq!(tools_of_image(&lab), json!({}));
}

#[test]
fn a_declared_tool_needs_a_known_name_and_a_whole_version() {
    let lab = Lab::with_widget();
    for (entry, words) in [("helm = '3.0.0'", "is not one of"), ("tofu = '1.9'", "a full version")]
    {
        configure(&lab, "scratch", &format!("[image.tools]\n{entry}"));
        lab.tfbake("mirror").exits(2).says("tfbake.toml:5").says(words);
    }
}

#[test]
fn the_first_mirror_pins_the_base_and_a_later_one_does_not_follow_its_tag() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let base = format!("{}/later:v1", registry.host);
    configure(&lab, &base, "");
    lab.tfbake("mirror").ok().says("is not pinned").says("does not exist");
    lab.tfbake("mirror --locked").ok();
    lab.tfbake("check --locked").exits(1).prints("would add: base");

    lab.push_base(&base, &[("amd64", &BaseLayer::marked("first"))], &json!({}));
    lab.tfbake("mirror --offline").ok().says("is not pinned");
    let pinned = lab.tfbake("mirror --json").ok().never_says("warning").json()["base"].clone();
    assert_eq!(pinned["digest"], lab.digest_of(&base).unwrap());
    lab.tfbake("build --locked").ok();

    lab.push_base(&base, &[("amd64", &BaseLayer::marked("second"))], &json!({}));
    for flags in ["", "--base scratch"] {
        assert_eq!(lab.tfbake(&format!("mirror --json {flags}")).ok().json()["base"], pinned);
    }
    configure(&lab, "scratch", "");
    assert_eq!(lab.tfbake("mirror --json").ok().json()["base"], Value::Null);
}

#[test]
fn mirror_records_the_tools_once_a_unit_has_a_constraint_and_a_plain_build_does_not() {
    needs!(DOCKER, REGISTRY, "skopeo", "terraform", "terragrunt", "busybox");
    let _turn = docker_turn();
    let lab = Lab::with_widget();
    let registry = lab.registry();
    configure(&lab, &lab.base_with_engines(&registry), "");
    let has_record = || lab.read("tfbake.lock").contains("[base.tools.linux_amd64]");
    lab.tfbake("mirror").ok();
    assert!(!has_record());

    lab.write("unit/version.tf", "terraform {\n  required_version = \">= 1.5\"\n}\n");
    for command in ["build", "mirror --locked", "mirror --container-engine false"] {
        lab.tfbake(command).ok();
        assert!(!has_record(), "{command}");
    }
    lab.write_script("../bin/broken", "test $1 = info || { echo no space left >&2; exit 1; }");
    lab.tfbake("mirror --container-engine broken").ok().says("warning").says("no space left");
    lab.tfbake("mirror").ok();
    assert!(has_record());
    lab.tfbake("check --locked").ok().never_says("not checked");
}
