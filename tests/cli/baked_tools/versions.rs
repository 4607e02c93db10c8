//! Which version is pinned, and when it moves.

use super::{IMAGE, requiring_version};
use crate::support::Lab;

const RELEASES: [&str; 5] = ["1.5.7", "1.9.0", "1.9.8", "1.10.5", "1.11.0-rc1"];

#[test]
fn the_setting_comes_first_then_a_version_file_and_then_the_newest_that_the_units_allow() {
    let lab = Lab::with_terraforms(&RELEASES);
    lab.run("git", "init -q").ok();
    for (setting, file, text, constraint, pinned) in [
        ("", "", "", ">= 1", "1.10.5*"),
        ("", "", "", ">= 1.6, < 1.10", "1.9.8*"),
        ("'~> 1.5'", "", "", "< 1.9.5", "1.9.0*"),
        ("'v1.5.7'", ".terraform-version", "1.9.8", ">= 1", "1.5.7*"),
        ("'1.11.0-rc1'", "", "", ">= 1", "1.11.0-rc1*"),
        ("", ".terraform-version", "\u{feff}# ours\r\n v1.9.0 \r\n", ">= 1", "1.9.0*"),
        ("", ".terraform-version", "latest:^1.5", ">= 1", "1.5.7*"),
        ("", "unit/.terraform-version", "min-required", ">= 1.6", "1.9.0*"),
        (
            "",
            ".tool-versions",
            "terraform-docs 0.1.0\nterraform 1.9.0 1.5.7 # both",
            ">= 1",
            "1.9.0*",
        ),
        ("", "mise.toml", "[tools]\nterraform = '1.9'", ">= 1", "1.9.8*"),
        (
            "",
            ".config/mise/conf.d/a.toml",
            "tools.terraform = [{ version = '1.5.7' }]",
            ">= 1",
            "1.5.7*",
        ),
        ("", "../.terraform-version", "1.5.7", ">= 1", "1.10.5*"),
        ("['~> 1.9', '1.5.7']", "", "", "1.5.7", "1.10.5* 1.5.7"),
        ("['~> 1.9', '1.5.7']", "", "", "< 1.10", "1.5.7 1.9.8*"),
    ] {
        lab.ask_for("terraform", setting);
        lab.write("unit/version.tf", requiring_version(constraint));
        if !file.is_empty() {
            lab.write(file, text);
        }
        lab.tfbake("mirror").ok();
        assert_eq!(lab.pinned_tools(), pinned, "{setting} {file} {text} {constraint}");
        lab.tfbake("mirror --locked").ok();
        lab.remove(&format!("tfbake.lock {file}"));
    }
}

#[test]
fn what_cannot_be_decided_is_asked() {
    let lab = Lab::with_terraforms(&RELEASES);
    lab.ask_for("terraform", "");
    lab.write("old/main.tf", requiring_version("< 1.6"));
    lab.write("new/main.tf", requiring_version(">= 1.9"));
    lab.tfbake("mirror").exits(1).says("< 1.6 at old/main.tf:2").says(">= 1.9 at new/main.tf:2");

    lab.write(".terraform-version", "1.9.8");
    lab.write("old/.terraform-version", "1.5.7");
    let said = lab.tfbake("mirror").exits(2).says("the version files disagree");
    said.says("1.5.7 at old/.terraform-version:1").says("tfbake.toml:4");
    lab.write("old/.terraform-version", "ref:some-secret");
    lab.tfbake("mirror").exits(2).says("old/.terraform-version:1").never_says("some-secret");
    assert!(!lab.exists("tfbake.lock"));
}

#[test]
fn only_an_exact_version_does_without_a_list() {
    let lab = Lab::with_terraforms(&[]);
    lab.release("tofu", "1.9.1");
    lab.ask_for("tofu", "'~> 1.9'");
    lab.tfbake("mirror").exits(2).says("cannot list the releases of tofu").says("an exact version");
    lab.ask_for("tofu", "'1.9.1'");
    lab.take_requests();
    lab.tfbake("mirror").ok();
    assert!(lab.take_paths(".json").is_empty());
    lab.tfbake("outdated").exits(1).prints("tool tofu").prints("not known");

    lab.release("tofu", "1.10.0");
    lab.write("../upstream/tofu/api.json", r#"{"versions": [{"id": "1.10.0"}, {"id": "1.9.1"}]}"#);
    lab.ask_for("tofu", "'~> 1.9'");
    lab.tfbake("mirror --upgrade-tool opentofu").ok();
    assert_eq!(lab.pinned_tools(), "1.10.0*");
}

#[test]
fn a_pin_moves_on_request_or_where_it_no_longer_will_do() {
    let lab = Lab::with_terraforms(&["1.9.8"]);
    lab.ask_for("terraform", "'~> 1.9'");
    lab.write("unit/version.tf", requiring_version("< 1.11"));
    lab.tfbake("mirror").ok().prints("1 package and 1 tool");
    for version in ["1.10.5", "1.11.0", "2.0.0"] {
        lab.release("terraform", version);
    }
    lab.take_requests();
    lab.tfbake("mirror").ok().prints("is unchanged");
    assert!(lab.take_requests().is_empty());
    let report = lab.tfbake("outdated --json").exits(1).json();
    let entry = &report["entries"][1];
    assert_eq!(
        [&entry["pinned"], &entry["allowed"], &entry["newest"]],
        ["1.9.8", "1.10.5", "2.0.0"]
    );
    lab.tfbake("outdated")
        .exits(1)
        .prints("~> 1.9 at tfbake.toml:4")
        .prints("< 1.11 at unit/version.tf:2");

    lab.tfbake("mirror --upgrade-tool tofu").exits(2).says("no such [[tool]]");
    lab.tfbake("mirror --upgrade-tool terraform")
        .ok()
        .says("terraform 1.9.8 linux_amd64 -> 1.10.5");
    assert_eq!(lab.mirrored_tools().len(), 4);
    lab.tfbake("mirror --prune").ok().says("Pruned terraform 1.9.8");
    assert_eq!(lab.mirrored_tools().len(), 2);

    lab.write("unit/version.tf", requiring_version(">= 1.11"));
    lab.take_requests();
    lab.tfbake("check --locked").exits(1).prints("would add: tool terraform");
    lab.tfbake("mirror --locked").exits(1).says("would add: tool terraform");
    assert!(lab.take_requests().is_empty());
    lab.tfbake("mirror").ok();
    assert_eq!(lab.pinned_tools(), "1.11.0*");

    lab.write("tfbake.toml", IMAGE);
    lab.tfbake("mirror --locked").exits(1).says("would remove: tool terraform 1.11.0");
    lab.tfbake("mirror --prune").ok();
    assert!(lab.pinned_tools().is_empty() && lab.mirrored_tools().is_empty());
}

#[test]
fn the_plain_name_follows_the_order_of_the_list_and_other_platforms_keep_their_pins() {
    let lab = Lab::with_terraforms(&RELEASES);
    lab.ask_for("terraform", "['1.9.8', '1.5.7']");
    lab.tfbake("mirror --platform linux_amd64,darwin_arm64").ok();
    lab.ask_for("terraform", "['1.5.7', '1.9.8']");
    lab.tfbake("check --locked").exits(1).prints("1.5.7 linux_amd64 now has the plain name");
    lab.tfbake("mirror --offline").ok();
    assert_eq!(lab.pinned_tools(), "1.5.7* 1.5.7* 1.9.8 1.9.8");
}

#[test]
fn two_branches_that_each_add_a_tool_are_merged() {
    let lab = Lab::with_terraforms(&RELEASES);
    lab.ask_for("terraform", "'1.9.0'");
    lab.write(".gitignore", "provider-mirror\n.terraformrc\n");
    lab.sh(
        "git init -qb main; tfbake mirror; git add .; git commit -qm first; git checkout -qb other",
    )
    .ok();
    lab.ask_for("terraform", "'1.9.8'");
    lab.sh("tfbake mirror; git commit -qam other; git checkout -q main").ok();
    lab.ask_for("terraform", "'1.10.5'");
    lab.sh("tfbake mirror; git commit -qam main; ! git merge other").ok();
    lab.ask_for("terraform", "['1.10.5', '1.9.8']");
    lab.tfbake("mirror --offline").ok().says("taking both sides' pins");
    assert_eq!(lab.pinned_tools(), "1.10.5* 1.9.8");
}

#[test]
fn init_writes_a_tool_for_each_program_that_a_version_file_names() {
    let lab = Lab::with_terraforms(&RELEASES);
    lab.write(".tool-versions", "terraform 1.9.8\nterragrunt 1.0.6\nopentofu 1.9.1\n");
    lab.write("old/.terraform-version", "1.5.7");
    lab.write("old/terragrunt.hcl", "");
    lab.write("old/main.tf", "");
    lab.tfbake("init --engine terraform").ok().prints("A [[tool]] bakes terragrunt");
    let settings: toml::Table = lab.read("tfbake.toml").parse().unwrap();
    let expected =
        "tool = [{ name = 'terraform', version = ['1.9.8', '1.5.7'] }, { name = 'terragrunt' }]";
    assert_eq!(settings["tool"], expected.parse::<toml::Table>().unwrap()["tool"]);
}
